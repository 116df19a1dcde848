"""The fs.* methods."""

import base64
import contextlib
import hashlib
import io
import os
import threading
import time
import zlib

from . import dos, shell
from .rpc import MAX_FRAME, Error, check, method, output_text, since

transfers_allowed = threading.Event()
transfers_allowed.set()


def _walk(drawer, prefix, depth):
    for file in sorted(drawer.iterdir(), reverse=True):  # No order is promised.
        if file.is_dir():
            yield {"name": prefix + file.name, "type": "dir"}
            if depth > 1:
                yield from _walk(file, f"{prefix}{file.name}/", depth - 1)
        else:
            yield {"name": prefix + file.name, "type": "file", "size": file.stat().st_size if file.exists() else 0}


@method("fs.list")
def list_drawer(call):
    depth = call.clamped("max_depth", 8, 1, 16) if call.get("recursive", False) else 1
    return list(_walk(dos.resolve(call.need("path")), "", depth))


@method("fs.stat")
def stat(call):
    file = dos.real(dos.resolve(call.need("path")))
    modified = time.strftime("%y-%b-%d %H:%M:%S", time.gmtime(file.stat().st_mtime))
    kind, size = ("dir", 0) if file.is_dir() else ("file", file.stat().st_size)
    return {"name": file.name, "type": kind, "size": size, "modified": modified}


def _range(call):
    transfers_allowed.wait()
    path, offset, length = call.need("path"), call.get("offset", 0), call.get("length", -1)
    check(offset >= 0, "offset must not be negative")
    total = dos.resolve(path).stat().st_size
    left = max(0, total - offset)
    return path, offset, left if length < 0 else min(length, left), total


@method("fs.read")
def read(call):
    path, offset, length, total = _range(call)
    if length > (limit := 25_116_672 if since("2.5") else MAX_FRAME):
        raise Error(-32001, "read too large", path=path, requested=length, max=limit)
    with dos.open_read(dos.resolve(path)) as file:
        file.seek(min(offset, total))
        content = base64.b64encode(call.damaged(file.read(length))).decode()
    return {"path": path, "size": length, "offset": offset, "total_size": total, "content_b64": content}


def _payload(call):
    transfers_allowed.wait()
    data = call.decoded("content_b64")
    if call.get("compression", "none") == "zlib":
        inflater = zlib.decompressobj()
        with contextlib.suppress(zlib.error):
            data = inflater.decompress(data, 128 << 20)
        check(inflater.eof, "zlib decompression failed")
    check(call.get("raw_size", len(data)) == len(data), "raw_size does not match")
    return call.damaged(data)


@method("fs.write")
def write(call):
    path, data = call.need("path"), _payload(call)
    with dos.open_path(path) as file:
        size = file.write(data)
    if call.fault == "vanish":  # Another program deletes the file.
        dos.delete(dos.resolve(path))
    return {"path": path, "size": size}


@method("fs.write_chunk")
def write_chunk(call):
    path, offset, data = call.need("path"), call.need("offset", int), _payload(call)
    check(offset >= 0, "offset must not be negative")
    with dos.open_path(path, replace=offset == 0 and call.get("truncate", True)) as file:
        dos.refuse(offset > (0 if dos.is_pipe(path) else file.seek(0, os.SEEK_END)), dos.SEEK_ERROR)
        file.seek(offset)
        return {"path": path, "offset": offset, "written": file.write(data), "total_so_far": offset + len(data)}


def _through_shell(template, **paths):
    """Quotes in a name are not escaped, and a star reaches the command as a wildcard."""
    check(len(template.format(**paths)) < 1024, "path too long")
    output = io.BytesIO()
    if code := shell.Shell(output).run(template.format(**paths).replace("*", "**")):
        raise Error(-32001, f"{template.split()[0]} failed", **paths, rc=code, output=output_text(output.getvalue()))
    return output_text(output.getvalue())


@method("fs.delete")
def delete(call):
    path, recursive = call.need("path"), call.get("recursive", False)
    if recursive:
        _through_shell('Delete "{path}" ALL QUIET', path=path)
    else:
        dos.delete(dos.resolve(path))
    return {"path": path, "ok": True, "recursive": recursive or not since("2.0")}


@method("fs.copy")
def copy(call):
    paths = {"src": call.need("src"), "dst": call.need("dst")}
    return paths | {"output": _through_shell('Copy "{src}" "{dst}" CLONE', **paths), "ok": True}


@method("fs.makedir")
def makedir(call):
    path = call.need("path")
    dos.refuse(path.endswith("/"), dos.NOT_FOUND)
    dos.resolve(path).mkdir()
    return {"path": path, "ok": True}


@method("fs.rename")
def rename(call):
    dos.rename(src := call.need("src"), dst := call.need("dst"))
    return {"src": src, "dst": dst, "ok": True}


@method("fs.protect")
def protect(call):
    path, bits = call.need("path"), call.need("bits", int)
    dos.refuse(not dos.resolve(path).exists(), dos.NOT_FOUND)
    dos.bits[dos.real(dos.resolve(path))] = bits
    return {"path": path, "bits": bits, "ok": True}


@method("fs.hash")
def hash_file(call):
    path, algo = call.need("path"), call.get("algo", "sha256")
    if algo != "sha256":
        raise Error(-32003, "unsupported algorithm", requested=algo, supported="sha256")
    with dos.open_read(dos.resolve(path)) as file:
        return {"path": path, "algo": algo, "hash": hashlib.file_digest(file, algo).hexdigest(), "size": file.tell()}


@method("fs.sync", added="2.0")
def sync(call):
    path = call.get("path", "SYS:")
    return {"path": path, "flushed": not dos.is_pipe(path) and bool(dos.resolve(path).stat())}


class Stream(contextlib.AbstractContextManager):
    """The unframed bytes that follow a reply."""

    def __init__(self, call, direction, file, offset, length):
        self.call, self.file, self.put = call, file, direction == "put"
        self.length = length // 2 if call.fault == "cut-midway" else length
        self.status = {"dir": direction, "offset": offset, "bytes": 0, "complete": False, "crc32": 0}
        call.connection.last_stream = self.status
        file.seek(offset)
        if self.put:
            dos.held.add(dos.real(file.name))

    def __exit__(self, *_):
        if self.put:
            dos.held.discard(dos.real(self.file.name))
        self.file.close()

    def run(self):
        while left := min(self.length - self.status["bytes"], 1 << 20):
            if self.put:
                self.file.write(piece := self.call.damaged(next(self.call.connection.pieces(left))))
                self.file.flush()
            else:
                dos.refuse(not (piece := self.file.read(left)), dos.SEEK_ERROR)
                self.call.connection.peer.sendall(self.call.damaged(piece))
            self.status["bytes"] += len(piece)
            self.status["crc32"] = zlib.crc32(piece, self.status["crc32"])
        self.status["complete"] = True


@method("fs.stream_get", added="2.3")
def stream_get(call):
    path, offset, length, total = _range(call)
    check(offset <= total, "offset is beyond the end", path=path, offset=offset, total_size=total)
    call.stream = Stream(call, "get", dos.open_read(dos.resolve(path)), offset, length)
    return {"path": path, "offset": offset, "length": length, "total_size": total}


@method("fs.stream_put", added="2.3")
def stream_put(call):
    transfers_allowed.wait()
    path, offset, length = call.need("path"), call.get("offset", 0), call.need("length", int)
    check(offset >= 0 and length >= 0, "offset and length must not be negative")
    if offset:
        size = dos.resolve(path).stat().st_size if dos.resolve(path).exists() else 0
        check(offset == size, "offset must equal the current size", path=path, offset=offset, size=size)
    call.stream = Stream(call, "put", dos.open_path(path, replace=offset == 0), offset, length)
    return {"path": path, "offset": offset, "length": length, "ready": True}


@method("fs.stream_status", added="2.4")
def stream_status(call):
    check(call.connection.last_stream, "no stream on this connection")
    return call.connection.last_stream
