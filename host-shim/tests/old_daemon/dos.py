"""AmigaDOS on top of a folder: paths, protection bits, locks and errors."""

import contextlib
import errno
import os
import re
from pathlib import Path

from .rpc import Error, options

ASSIGNS = {"SYS": "System", "T": "RAM/T", "S": "System/S"}
LIBS = ("System/Libs", "System/Classes")
NO_DELETE, NO_EXECUTE, NO_WRITE, SCRIPT = 1, 2, 4, 64
IN_USE, EXISTS, NOT_FOUND, BAD_NAME, WRONG_TYPE, ACROSS_VOLUMES = 202, 203, 205, 210, 212, 215
NOT_EMPTY, NOT_MOUNTED, SEEK_ERROR, DISK_FULL, DELETE_PROTECTED, WRITE_PROTECTED = 216, 218, 219, 221, 222, 223
MESSAGES = {
    IN_USE: "Object in use",
    EXISTS: "Object already exists",
    NOT_FOUND: "Object not found",
    WRONG_TYPE: "Object wrong type",
    NOT_EMPTY: "Directory not empty",
    DISK_FULL: "Disk full",
    DELETE_PROTECTED: "Object is protected from deletion",
}
FROM_ERRNO = {errno.ENOENT: NOT_FOUND, errno.EEXIST: EXISTS, errno.ENOTEMPTY: NOT_EMPTY, errno.ENOSPC: DISK_FULL}
FROM_ERRNO |= {errno.EISDIR: WRONG_TYPE, errno.ENOTDIR: WRONG_TYPE}

bits = {}
comments = {}
held = set()  # Files that a stream is writing.


class DosError(OSError):
    def __init__(self, ioerr):
        self.ioerr = ioerr


def refuse(condition, ioerr):
    if condition:
        raise DosError(ioerr)


def explain(error):
    ioerr = error.ioerr if isinstance(error, DosError) else FROM_ERRNO.get(error.errno, BAD_NAME)
    return ioerr, MESSAGES.get(ioerr, "I/O error")


@contextlib.contextmanager
def reported(call):
    """Turns a file error into the daemon's: only streams give the number."""
    try:
        yield
    except (ConnectionError, TimeoutError):
        raise
    except OSError as error:
        ioerr, message = explain(error)
        path = call.get("path", call.get("src", call.get("cwd", "")))
        raise Error(-32001, message, path=path, **({"ioerr": ioerr} if "stream" in call.name else {})) from None


def volumes():
    return sorted(entry for entry in options.root.iterdir() if entry.is_dir())


def child(drawer, name):
    # "." and ".." mean nothing to AmigaDOS, and must not lead out of the root.
    refuse(name in (".", "..") or ":" in name, BAD_NAME)
    return drawer / next((entry for entry in os.listdir(drawer) if entry.lower() == name.lower()), name)


def resolve(path, cwd=None):
    """The host's path, in which only the last name may be missing or a link."""
    refuse(is_pipe(path), WRONG_TYPE)
    if path.upper().startswith("LIBS:"):  # A multi-assign: the first drawer that has the name, or else the first.
        files = [resolve(path[5:], options.root / drawer) for drawer in LIBS]
        return next((file for file in files if os.path.lexists(file)), files[0])
    here = cwd or options.root / "System"
    if ":" in path:
        volume, path = path.split(":", 1)
        roots = {entry.name.upper(): entry for entry in volumes()} | {"": _volume_of(here)}
        here = (roots | {name: options.root / to for name, to in ASSIGNS.items()}).get(volume.upper())
        refuse(here is None, NOT_MOUNTED)
    for name in path.removesuffix("/").split("/") if path else []:  # An empty name is the parent.
        refuse(not name and here.parent == options.root, NOT_FOUND)
        here = child(real(here), name) if name else real(here).parent
    return here


def real(file):
    return Path(os.path.realpath(file))


def _volume_of(file):
    return next((above for above in (file, *file.parents) if above.parent == options.root), None)


def is_pipe(path):
    return path.upper().startswith("PIPE:")


def matches(path, cwd):
    """What the wildcards in the last name match, or None if it has none."""
    drawer, name = re.fullmatch("(.*[:/]|)(.*)", path, re.S).groups()
    if not re.search("[?*]", name):
        return None
    wild = {"#?": ".*", "*": ".*", "?": "."}
    pattern = "".join(wild.get(part) or re.escape(part) for part in re.findall(r"#\?|.", name))
    found = sorted(f for f in real(resolve(drawer, cwd)).iterdir() if re.fullmatch(pattern, f.name, re.I))
    refuse(not found, NOT_FOUND)
    return found


def open_read(file):
    refuse(real(file) in held, IN_USE)
    return open(file, "rb")


def open_write(file, replace=True):
    """Replacing destroys the old content at once."""
    file = real(file)
    new = not file.exists()
    refuse(file in held, IN_USE)
    refuse(not new and replace and bits.get(file, 0) & NO_DELETE, DELETE_PROTECTED)
    refuse(not new and bits.get(file, 0) & NO_WRITE, WRITE_PROTECTED)
    handle = open(file, "wb" if new or replace else "r+b")
    if new or replace:
        bits[file] = NO_EXECUTE
        comments.pop(file, None)
    return handle


def open_path(path, replace=True, cwd=None):
    return open(options.root / "pipe.bin", "ab") if is_pipe(path) else open_write(resolve(path, cwd), replace)


def delete(file):
    refuse(file in held or file.parent == options.root, IN_USE)
    refuse(any(file == options.root / to for to in ASSIGNS.values()), IN_USE)
    refuse(bits.get(file, 0) & NO_DELETE, DELETE_PROTECTED)
    (os.rmdir if file.is_dir() and not file.is_symlink() else os.unlink)(file)
    bits.pop(file, None)
    comments.pop(file, None)


def rename(src, dst, cwd=None):
    old, new = resolve(src, cwd), resolve(dst, cwd)
    old.lstat()
    refuse(old in held or old in new.parents or old.parent == options.root, IN_USE)
    refuse(_volume_of(old) != _volume_of(new), ACROSS_VOLUMES)
    if old == new:  # Only the case changes.
        new = new.with_name(re.split("[:/]", dst)[-1] or new.name)
    else:
        refuse(os.path.lexists(new), EXISTS)
    old.rename(new)
    for table in (bits, comments):
        for file in [file for file in list(table) if file.is_relative_to(old)]:
            table[new / file.relative_to(old)] = table.pop(file)
