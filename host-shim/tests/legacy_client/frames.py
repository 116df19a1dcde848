"""Framing and the envelope."""

import contextlib
import re
import time

from .shapes import RESULTS
from .wire import BAD, MAX_BODY, NO_METHOD, NOT_JSON, UNKNOWN, Client, expect, frame, has, until


def client_limit(c):
    with contextlib.ExitStack() as stack:
        others = [stack.enter_context(Client(c.port)) for _ in range(15)]
        for client in [c, *others]:
            client("sys.uptime")
        # Which wire a client speaks shows only once it does.
        with contextlib.suppress(ConnectionError), Client(c.port) as extra:
            extra.sendall(frame({"id": 1, "method": "sys.uptime"}))
            expect(extra.ended(), "a 17th client was not closed")
        others[-1]("sys.uptime")

    def admitted():
        with contextlib.suppress(ConnectionError), Client(c.port) as client:
            return client("sys.uptime")

    until(admitted)


def identity(c):
    version = has(c("proto.version"), protocol="1.0")
    expect(re.fullmatch(r"mcpd/\d+\.\d+", version["server"]))
    expect(re.fullmatch(r"\d\d\.\d\d\.\d{4}", version["build_date"]))
    able = has(c("proto.capabilities"), server=version["server"], protocol="1.0")
    has(able["limits"], max_payload_bytes=MAX_BODY, max_concurrent_clients=16, max_in_flight_per_client=1)
    has(able["board"], detected="x5000")
    has(able["input"], enabled=True)
    expect(sorted(method["name"] for method in able["methods"]) == sorted(able["method_names"]) == sorted(RESULTS))
    expect({name.rstrip(".") for name in able["features"]} == {name.split(".")[0] for name in RESULTS})


def framing(c):
    for byte in frame({"id": "slow", "method": "proto.version"}):
        c.sendall(bytes([byte]))
        time.sleep(0.003)
    expect(has(c.reply(), id="slow")["result"])
    # The first is the slowest, so a daemon that overlapped them would answer out of order.
    methods = ["events.wait", "sys.uptime", "no.such", "sys.volumes", "proto.version"]
    c.sendall(b"".join(frame({"id": name, "method": name, "params": {"timeout_ms": 250}}) for name in methods))
    expect([c.reply()["id"] for _ in methods] == methods)
    for length in (0, MAX_BODY + 1, 0xFFFFFFFF):
        with Client(c.port) as other:
            other("sys.uptime")
            other.sendall(length.to_bytes(4, "big"))
            expect(other.ended(), f"a length of {length} was answered")


def envelope(c):
    for body in (b"not JSON", b'{"id":1,', b"7", b"null", [{"id": 1, "method": "sys.uptime"}]):
        has(has(c.exchange(body), id=None)["error"], code=NOT_JSON)
    for body in ({"id": 4}, {"id": 4, "method": 5}):
        has(has(c.exchange(body), id=4)["error"], code=NO_METHOD)
    expect("result" in has(c.exchange({"method": "sys.uptime"}), id=None))
    for odd in (None, 0, -100, 1.5, 2**40, "", 'é"\n', True, [1, "a"], {"a": {"b": None}}):
        expect("result" in has(c.exchange({"jsonrpc": "9", "id": odd, "method": "sys.uptime"}), id=odd))
    has(c.fails(UNKNOWN, "no.such"), method="no.such")
    has(c.fails(BAD, "fs.stat"), missing="path")
    c.fails(BAD, "fs.stat", path=5)
    c("fs.stat", path="RAM:", unheard_of=[1])


CHECKS = [client_limit, identity, framing, envelope]
