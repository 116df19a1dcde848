"""Connections: framing, the envelope, the record of calls and the one-shot faults."""

import contextlib
import fcntl
import itertools
import json
import select
import socket
import struct
import termios
import threading
import time

from . import dos, events
from .rpc import MAX_FRAME, Call, Error, options, served, since

_record_lock = threading.Lock()
_slots = threading.Semaphore(16)


def accept(listener):
    for number in itertools.count(1):
        peer, _ = listener.accept()
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if since("2.0") and not _slots.acquire(blocking=False):
            peer.close()
        else:
            threading.Thread(target=Connection(peer, number).serve, daemon=True).start()


def _as_bytes(value):
    if isinstance(value, str):
        return value.partition("\0")[0].encode("utf-8", "surrogateescape").decode("latin-1")
    if isinstance(value, dict):
        return {_as_bytes(key): _as_bytes(item) for key, item in value.items()}
    return [_as_bytes(item) for item in value] if isinstance(value, list) else value


def _parse(body):
    """Raw bytes stay as they are, but a \\u escape becomes its UTF-8 bytes, as in any C parser."""
    with contextlib.suppress(ValueError, RecursionError):
        return _as_bytes(json.loads(body.decode("utf-8", "surrogateescape"), parse_constant=int))


def _record(number, name, params):
    if isinstance(params, dict):
        params = {k: len(v) if k.endswith("_b64") and isinstance(v, str) else v for k, v in params.items()}
    with open(options.root / "calls.ndjson", "a") as log:
        print(json.dumps({"connection": number, "method": name, "params": params}, separators=(",", ":")), file=log)


def _take_fault(name):
    file = options.root / "fault"
    words = file.read_text().split() if file.exists() else []
    if len(words) < 2 or words[0] != name:
        return None
    if words[2:] and int(words[2]) > 0:
        file.write_text(f"{name} {words[1]} {int(words[2]) - 1}")
        return None
    file.unlink()
    return words[1]


class Connection:
    def __init__(self, peer, number):
        self.peer, self.number = peer, number
        self.watch = events.Watch([])
        self.last_stream = None
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        peer.settimeout(120 if since("2.3") else None)

    def serve(self):
        try:
            while True:
                while not select.select([self.peer], [], [], 0.2)[0]:
                    self.push()
                length = int.from_bytes(self.receive(4))
                if not 0 < length <= MAX_FRAME:
                    break
                self.handle(_parse(self.receive(length)))
        except OSError:
            pass
        finally:
            self.drain()
            _slots.release()
            self.peer.close()

    def drain(self):
        """A reset discards what is still queued, which would make the point of a cut a matter of luck."""
        for _ in range(100):
            if not any(fcntl.ioctl(self.peer, termios.TIOCOUTQ, bytes(4))):
                return
            time.sleep(0.002)

    def pieces(self, length):
        while length:
            if not (piece := self.peer.recv(min(length, 1 << 20))):
                raise ConnectionError
            length -= len(piece)
            yield piece

    def receive(self, length):
        return b"".join(self.pieces(length))

    def send(self, message):
        body = json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False, separators=(",", ":"))
        # The daemon's numbers are doubles, and a large one may be printed as such.
        body = body.replace('"speed_hz":2000000000', '"speed_hz":2e+09').encode("latin-1", "replace")
        if len(body) > MAX_FRAME:
            raise ConnectionError
        self.peer.sendall(len(body).to_bytes(4) + body)

    def notify(self, topic, data):
        self.send({"method": "events.notify", "params": {"topic": topic, "data": data}})

    def push(self):
        for event in events.take_stray_report() + self.watch.poll():
            self.notify(**event)

    def reply(self, request_id, outcome):
        self.push()
        self.send({"id": request_id} | outcome)

    def handle(self, request):
        if not isinstance(request, dict):
            return self.reply(None, {"error": Error(-32700, "Parse error").body})
        name, params = request.get("method"), request.get("params")
        with _record_lock:
            _record(self.number, name, params)
            fault = _take_fault(name)
        if fault == "swallow":
            return
        if fault == "cut-before":
            raise ConnectionError
        call = Call(self, name, params, fault)
        try:
            if not isinstance(name, str):
                raise Error(-32600, "Invalid Request")
            if name not in served():
                raise Error(-32601, "Method not found", method=name)
            with dos.reported(call):
                outcome = {"result": served()[name](call)}
        except Error as error:
            outcome = {"error": error.body}
        with call.stream or contextlib.nullcontext():
            if fault == "cut-after" and not call.stream:
                raise ConnectionError
            self.reply(request.get("id"), outcome)
            if call.stream:
                call.stream.run()
        if fault in ("cut-after", "cut-midway"):
            raise ConnectionError
