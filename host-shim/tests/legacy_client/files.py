"""Files and raw streams."""

import hashlib
import random
import re
import socket
import zlib

from .wire import BAD, FAILED, UNAVAILABLE, Client, b64, expect, has, until

DATA = random.Random(1).randbytes(300_001)
TOP = "Work:conform"
FILE = TOP + "/file"


def contents(c):
    has(c("fs.makedir", path=TOP), path=TOP)
    for data in (b"", DATA):
        c.write(FILE, data)
        expect(c.read(FILE) == data)
        has(c("fs.hash", path=FILE), path=FILE, algo="sha256", hash=hashlib.sha256(data).hexdigest(), size=len(data))
    stat = has(c("fs.stat", path=FILE), name="file", type="file", size=len(DATA))
    expect(re.fullmatch(r"\d\d-[A-Z][a-z]{2}-\d\d \d\d:\d\d:\d\d", stat["modified"]))
    has(c("fs.read", path=FILE, offset=2.9, length=3.9), offset=2, total_size=len(DATA), content_b64=b64(DATA[2:5]))
    expect(c.read(FILE, offset="9", length=None) == DATA)
    expect(c.read(FILE, offset=len(DATA) + 9) == c.read(FILE, length=0) == b"")
    expect("supported" in has(c.fails(UNAVAILABLE, "fs.hash", path=FILE, algo="md5"), requested="md5"))
    has(c("fs.sync"), path="SYS:", flushed=True)


def packed_and_chunked(c):
    text = b"squeeze me\n" * 9000
    packed = {"path": FILE, "content_b64": b64(zlib.compress(text)), "compression": "zlib"}
    has(c("fs.write", **packed, raw_size=len(text)), size=len(text))
    has(c("fs.write_chunk", **packed, offset=len(text)), written=len(text), total_so_far=2 * len(text))
    expect(c.read(FILE) == text * 2)
    for wrong in ({"raw_size": len(text) - 1}, {"raw_size": len(text) + 1}, {"content_b64": b64(b"not zlib")}):
        c.fails(BAD, "fs.write", **packed | wrong)
    c("fs.write", path=FILE, content_b64=b64(b"as it is"), compression="lzma")
    expect(c.read(FILE) == b"as it is")
    for offset, more, whole in [
        (0, {}, b"abc"),
        (3, {"total_size": 1}, b"abcabc"),
        (1, {"truncate": True}, b"aabcbc"),
        (0, {"truncate": False}, b"abccbc"),
    ]:
        result = c("fs.write_chunk", path=FILE, offset=offset, content_b64=b64(b"abc"), **more)
        has(result, path=FILE, offset=offset, written=3, total_so_far=offset + 3)
        expect(c.read(FILE) == whole)


def drawers(c):
    def listing(**params):
        return [(entry["name"], entry["type"], entry.get("size")) for entry in c("fs.list", path=top, **params)]

    top = TOP + "/tree"
    a, b, old, new = f"{top}/a", f"{top}/a/b", f"{top}/a/b/old", f"{top}/a/b/né w"
    for path in (top, a, b):
        c("fs.makedir", path=path)
    c.write(FILE, b"12345")
    has(c("fs.copy", src=FILE, dst=old), src=FILE, dst=old)
    has(c("fs.rename", src=old, dst=new), src=old, dst=new)
    expect(c.read(new) == c.read(FILE) == b"12345")
    tree = [("a", "dir", None), ("a/b", "dir", None), ("a/b/né w", "file", 5)]
    expect(listing(recursive=True) == listing(recursive=True, max_depth=99) == tree)
    expect(listing() == listing(recursive="yes") == listing(recursive=True, max_depth=0) == tree[:1])
    has(c("fs.stat", path=a), name="a", type="dir", size=0)
    for method in ("fs.stat", "fs.read", "fs.list", "fs.hash", "fs.delete"):
        has(c.fails(FAILED, method, path=old), message="Object not found", path=old)
    has(c.fails(FAILED, "fs.protect", path=old, bits=0), message="Object not found", path=old)
    has(c.fails(FAILED, "fs.makedir", path=a), message="Object already exists", path=a)
    has(c.fails(FAILED, "fs.rename", src=new, dst=FILE), message="Object already exists")
    has(c.fails(FAILED, "fs.read", path=a), message="Object wrong type", path=a)
    has(c.fails(FAILED, "fs.delete", path=a), message="Directory not empty", path=a)
    expect({"rc", "output"} <= c.fails(FAILED, "fs.copy", src=old, dst=FILE).keys())
    has(c("fs.protect", path=new, bits=1), path=new, bits=1)
    has(c.fails(FAILED, "fs.delete", path=new), message="Object is protected from deletion", path=new)
    expect({"rc", "output"} <= c.fails(FAILED, "fs.delete", path=a, recursive=True).keys())
    c("fs.protect", path=new, bits=0)
    has(c("fs.delete", path=new), path=new, recursive=False)
    has(c("fs.delete", path=a, recursive=True), recursive=True)
    expect(listing() == [])


def streams(c):
    def status(direction, offset, data):
        has(c("fs.stream_status"), dir=direction, offset=offset, bytes=len(data), complete=True, crc32=zlib.crc32(data))

    def put(offset, data):
        has(c("fs.stream_put", path=FILE, offset=offset, length=len(data)), path=FILE, offset=offset, length=len(data))
        c.sendall(data)
        status("put", offset, data)

    def get(data, **params):
        offset = params.get("offset", 0)
        result = has(c("fs.stream_get", path=FILE, **params), offset=offset, length=len(data), total_size=len(big))
        expect(c.take(result["length"]) == data)
        status("get", offset, data)

    big, cut = DATA * 5, 100_003
    c.fails(BAD, "fs.stream_status")
    put(0, b"")
    has(c("fs.stat", path=FILE), size=0)
    with Client(c.port) as other:
        other("fs.stream_put", path=FILE, length=len(big))
        other.sendall(big[:cut])
        other.shutdown(socket.SHUT_WR)
        expect(other.ended())
    until(lambda: c.ask("fs.read", path=FILE).get("result", {}).get("content_b64") == b64(big[:cut]))
    has(c.fails(BAD, "fs.stream_put", path=FILE, offset=cut - 1, length=1), path=FILE, offset=cut - 1, size=cut)
    put(cut, big[cut:])
    get(big)
    get(big[7:107], offset=7, length=100)
    get(big[-5:], offset=len(big) - 5, length=100)
    get(b"", offset=len(big))
    has(c.fails(BAD, "fs.stream_get", path=FILE, offset=1 << 24), path=FILE, offset=1 << 24, total_size=len(big))
    has(c.fails(FAILED, "fs.stream_get", path="RAM:none"), path="RAM:none", ioerr=205)
    c.fails(BAD, "fs.stream_put", path=FILE)
    c("fs.delete", path=TOP, recursive=True)


CHECKS = [contents, packed_and_chunked, drawers, streams]
