"""Frames and calls. A disagreement is recorded, not raised, so that one does not hide the next."""

import base64
import json
import socket
import struct
import time
import traceback

from .shapes import RESULTS, faults

NOT_JSON, NO_METHOD, UNKNOWN, BAD, FAILED, UNAVAILABLE, BUSY = -32700, -32600, -32601, -32602, -32001, -32003, -32005
MAX_BODY = 32 << 20
succeeded, disagreements, latest = set(), [], {}


def expect(holds, what=""):
    if not holds:
        at = [step for step in traceback.extract_stack() if not step.filename.endswith("wire.py")][-1]
        exchange = "".join(f"\n  {side} {str(text)[:600]}" for side, text in latest.items())
        disagreements.append(f"{at.name}, line {at.lineno}: {what or at.line}{exchange}")


def has(found, /, **fields):
    for name, value in fields.items():
        got = found.get(name, "absent")
        expect(got == value and type(got) is type(value), f"{name} is {got!r:.200}, not {value!r:.200}")
    return found


def shaped(value, shape):
    for fault in faults(value, shape):
        expect(False, fault)
    return value


def until(probe):
    deadline = time.monotonic() + 10
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError("the awaited state never came")
        time.sleep(0.05)
    return found


def b64(data):
    return base64.b64encode(data).decode()


def frame(body):
    body = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
    return struct.pack(">I", len(body)) + body


class Client(socket.socket):
    def __init__(self, port):
        super().__init__()
        self.port, self.last_id, self.notes = port, 0, []
        self.settimeout(20)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect(("127.0.0.1", port))

    def take(self, count):
        data = bytearray()
        while len(data) < count:
            if not (part := self.recv(min(count - len(data), 1 << 20))):
                raise ConnectionResetError("the daemon closed the connection")
            data += part
        return bytes(data)

    def ended(self):
        try:
            return self.recv(1) == b""
        except ConnectionError:
            return True
        except TimeoutError:
            return False

    def message(self):
        length = int.from_bytes(self.take(4), "big")
        if not 1 <= length <= MAX_BODY:
            raise ValueError(f"a frame of {length} bytes")
        latest["<-"] = self.take(length).decode("utf-8")
        message = has(json.loads(latest["<-"]), jsonrpc="2.0")
        if "id" not in message:
            self.notes.append(shaped(has(message, method="events.notify")["params"], "topic:s data:o"))
        return message

    def reply(self):
        for _ in range(1000):
            if "id" in (message := self.message()):
                expect(("result" in message) != ("error" in message), "not exactly one of result and error")
                return shaped(message, "error?{code message:s data?:o}")
        raise ValueError("notifications without end")

    def exchange(self, body):
        latest["->"] = body
        self.sendall(frame(body))
        return self.reply()

    def ask(self, method, /, **params):
        self.last_id += 1
        request = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        return has(self.exchange(request), id=self.last_id)

    def __call__(self, method, /, **params):
        reply = self.ask(method, **params)
        if "result" not in reply:
            raise ValueError(f"{method} failed")
        succeeded.add(method)
        return shaped(reply["result"], RESULTS[method])

    def fails(self, code, method, /, **params):
        """Returns the error's data, with its message."""
        error = has(self.ask(method, **params).get("error", {}), code=code)
        return {**error.get("data", {}), "message": error.get("message")}

    def read(self, path, **params):
        result = self("fs.read", path=path, **params)
        data = base64.b64decode(result["content_b64"], validate=True)
        has(result, path=path, size=len(data))
        return data

    def write(self, path, data):
        has(self("fs.write", path=path, content_b64=b64(data)), path=path, size=len(data))

    def pushed(self, topic):
        return [note["data"] for note in self.notes if note["topic"] == topic]
