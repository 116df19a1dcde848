"""Runs the examples in the manual, and compares their output with what the pages show.

Each page runs in one bash, in a temporary home, with the programs that `cargo xtask test` builds.

- In a `console` block, a line that starts with `$ ` is a command, and the lines after it are its output. A command
  continues after a final backslash, and to the end of a `<<EOF` document.
- In the output, `...` alone on a line stands for any number of lines. Inside a line it stands for any text.
  Dates, job ids and the other values in `VARYING` may differ without being marked.
- The `console setup` blocks of Getting started, which start a machine under os4run, run before every other page too.
- A block that is marked `file=NAME` is saved under that name, as the page tells the reader to do.
- An `sh` block is for commands that cannot run here. It is counted, and it must not show output.
"""

import argparse
import contextlib
import difflib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from pages import ROOT, CodeBlock, code_blocks

SETUP_PAGE = ROOT / "docs/start/getting-started.md"
PROGRAMS = ["debug/amiga-fleet-mcp", "debug/mcpd-relay"]
PROGRAMS += ["amigaos/os4run", "amigaos/MCPd", "amigaos/amiga-rexx", "amigaos/guests/tally"]
# The daemon's port in the pages. Each page really gets a free one, so that runs do not disturb each other.
SHOWN_PORT = "4322"
# A page takes a few seconds. This only ends one that hangs.
PAGE_TIMEOUT_S = 600

VARYING = [
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d",  # a date
    r"\b\d{8}\b",  # a job id
    r"(?<=-)[0-9a-f]{8}\b",  # the hash in the name of a build's drawer
    r"\b\d+\.\d+ s\b",  # a duration
    r"(?<=by )\S+@\S+",  # the user and the computer
    r"(?<=\[)[wgm][0-9a-f]{6}(?=\])",  # a reference to a window, a gadget or a menu item
]


@dataclass
class Example:
    page: Path
    # The index in the page of the command's first line.
    start: int
    indent: str
    command: list[str]
    shown: list[str] = field(default_factory=list)

    def continues(self) -> bool:
        if "<<EOF" in self.command[0]:
            return self.command[-1] != "EOF"
        return self.command[-1].endswith("\\")


@dataclass
class File:
    name: str
    text: str


@dataclass
class Mismatch:
    example: Example
    # None if the shell ended or hung before the command had finished.
    actual: list[str] | None

    def __str__(self) -> str:
        example = self.example
        place = f"{example.page.relative_to(ROOT)}:{example.start + 1}: $ {example.command[0]}"
        if self.actual is None:
            return f"{place}\nIt did not finish."
        difference = difflib.unified_diff(example.shown, self.actual, "the page", "the real output", lineterm="")
        return "\n".join([place, *difference])


def examples_in(page: Path, block: CodeBlock) -> list[Example]:
    examples: list[Example] = []
    for index, line in enumerate(block.lines, block.start):
        if examples and examples[-1].continues():
            examples[-1].command.append(line)
        elif line.startswith("$ "):
            examples.append(Example(page, index, block.indent, [line.removeprefix("$ ")]))
        elif examples:
            examples[-1].shown.append(line)
        else:
            sys.exit(f"{page}:{index + 1}: a console block must begin with a command")
    return examples


def blocks_of(page: Path) -> list[CodeBlock]:
    return list(code_blocks(page.read_text("utf-8")))


def steps_of(page: Path, blocks: list[CodeBlock]) -> list[Example | File]:
    steps: list[Example | File] = []
    for block in blocks:
        if block.info[:1] == ["console"]:
            steps += examples_in(page, block)
        elif any(line.startswith("$ ") for line in block.lines):
            sys.exit(f"{page}:{block.start}: this block shows a prompt but would not be run; mark it as console")
        for word in block.info:
            if word.startswith("file="):
                steps.append(File(word.removeprefix("file="), "".join(f"{line}\n" for line in block.lines)))
    return steps


def normalised(line: str) -> str:
    return re.sub("|".join(VARYING), "<varies>", line.rstrip())


def matches(shown: list[str], actual: list[str]) -> bool:
    pattern = ""
    for line in shown:
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(re.escape(part) for part in normalised(line).split("...")) + r"\n"
    return re.fullmatch(pattern, "".join(f"{normalised(line)}\n" for line in actual)) is not None


def script_for(steps: list[Example | File], results: Path) -> str:
    """A script that leaves the output of step N in the file N, and makes N.done once the step has finished."""
    lines = ["_restore_status() { return $_status; }", "_status=0"]
    for number, step in enumerate(steps):
        result = shlex.quote(str(results / str(number)))
        if isinstance(step, File):
            lines.append(f"printf %s {shlex.quote(step.text)} > {shlex.quote(step.name)}")
        else:
            # Restoring the status lets a page show `echo $?`.
            lines += ["_restore_status; {", *step.command, f"}} > {result} 2>&1; _status=$?; : > {result}.done"]
    return "\n".join(lines)


def run_script(script: str, home: Path) -> None:
    """Runs a script in a folder that stands in for the checkout, and then ends all that it has started."""
    checkout = home / "amiga-fleet"
    checkout.mkdir()
    (checkout / "target").symlink_to(ROOT / "target")
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PATH": f"{ROOT / 'target/debug'}:{os.defpath}",
        "LC_ALL": "C.UTF-8",
        "AMIGA_FLEET_NO_BROADCAST": "1",
    }
    with subprocess.Popen(
        ["bash", "-c", script], cwd=checkout, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    ) as shell:
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(PAGE_TIMEOUT_S)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def run_steps(steps: list[Example | File]) -> list[Mismatch]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, socket.socket() as reservation:
        # A socket that is bound but does not listen keeps the port from others, and still lets the daemon bind it.
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = str(reservation.getsockname()[1])
        home = Path(folder).resolve()
        results = home / "results"
        results.mkdir()
        run_script(re.sub(rf"\b{SHOWN_PORT}\b", port, script_for(steps, results)), home)

        mismatches: list[Mismatch] = []
        for number, step in enumerate(steps):
            if isinstance(step, File):
                continue
            if not (results / f"{number}.done").exists():
                return [*mismatches, Mismatch(step, None)]
            output = (results / str(number)).read_text("utf-8", errors="replace")
            actual = output.replace(str(home), "/home/me").replace(f":{port}", f":{SHOWN_PORT}").splitlines()
            if not matches(step.shown, actual):
                mismatches.append(Mismatch(step, actual))
        return mismatches


def update_page(page: Path, mismatches: list[Mismatch]) -> None:
    lines = page.read_text("utf-8").splitlines()
    for mismatch in reversed(mismatches):
        example = mismatch.example
        if example.page == page and mismatch.actual is not None:
            first = example.start + len(example.command)
            lines[first : first + len(example.shown)] = [(example.indent + line).rstrip() for line in mismatch.actual]
    page.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, help="the pages to run; by default the README and all of docs")
    parser.add_argument("--update", action="store_true", help="paste in the real output, for you to shorten again")
    arguments = parser.parse_args()
    for program in PROGRAMS:
        if not (ROOT / "target" / program).exists():
            sys.exit(f"target/{program} is missing; run: cargo xtask test")

    pages = [page.resolve() for page in arguments.pages] or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    setup = steps_of(SETUP_PAGE, [block for block in blocks_of(SETUP_PAGE) if "setup" in block.info])
    own_steps = {page: steps for page in pages if (steps := steps_of(page, blocks_of(page)))}
    sessions = [steps if page == SETUP_PAGE else setup + steps for page, steps in own_steps.items()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = dict(zip(own_steps, pool.map(run_steps, sessions), strict=True))

    for page, mismatches in outcomes.items():
        for mismatch in mismatches:
            print(mismatch, end="\n\n")
        if arguments.update and mismatches:
            update_page(page, mismatches)
    ran = sum(isinstance(step, Example) for steps in own_steps.values() for step in steps)
    failed = sum(len(mismatches) for mismatches in outcomes.values())
    not_run = sum(block.info[:1] == ["sh"] for page in pages for block in blocks_of(page))
    print(f"Ran {ran} commands on {len(own_steps)} pages, of which {failed} differ. Not run: {not_run} sh blocks.")
    return 1 if failed or not ran else 0


if __name__ == "__main__":
    sys.exit(main())
