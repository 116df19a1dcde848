"""A stand-in for the daemon of MCP-AmigaOS4, with the faults of each version. It runs until stdin closes."""

import argparse
import os
import socket
import sys
import threading
from pathlib import Path

from . import desktop, files, jobs, machine, wire  # noqa: F401 (importing a module registers its methods)
from .rpc import options

parser = argparse.ArgumentParser(prog="old_daemon", description=__doc__)
parser.add_argument("--version", required=True, choices=["1.2", "1.3", "2.0", "2.3", "2.4", "2.5"])
parser.add_argument("--root", required=True, type=lambda text: Path(text).resolve())
parser.add_argument("--board", default="x5000")
parser.add_argument("--depth", default=32, type=int)
parser.add_argument("--enable-input", action="store_true")
parser.add_argument("--script-lines", default="until-failure", choices=["until-failure", "all", "first"])
parser.parse_args(namespace=options)

for drawer in ("System/S", "Work", "RAM/T"):
    (options.root / drawer).mkdir(parents=True, exist_ok=True)
options.enable_input |= (options.root / "System/System/MCPd/ENABLE-INPUT").exists()
listener = socket.create_server(("127.0.0.1", 0), backlog=4)
options.port = listener.getsockname()[1]
threading.Thread(target=wire.accept, args=(listener,), daemon=True).start()
print("port", options.port, flush=True)
sys.stdin.buffer.read()
os._exit(0)  # Some threads are stuck on purpose.
