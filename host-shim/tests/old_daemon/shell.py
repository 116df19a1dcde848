"""A tiny AmigaDOS shell, so that no command ever reaches the host's."""

import calendar
import contextlib
import os
import re
import shutil
import threading
import time

from . import dos, events
from .rpc import options, since

VERSION = "Kickstart 54.57, Workbench 53.18"
WORD = re.compile(r'(;.*)|(>>|>|<|)(?:"((?:\*.|[^"*])*)"|([^ \t;]+))')


def _unescape(text):
    return re.sub(r"\*(.)", lambda found: {"n": "\n", "e": "\x1b"}.get(found[1].lower(), found[1]), text)


class Shell:
    def __init__(self, output, cwd=None):
        self.output, self.cwd = output, cwd
        self.ctrl_c = threading.Event()
        self.ioerr = 0

    def say(self, text):
        self.output.write(text.encode("latin-1") + b"\n")

    def run(self, script):
        """Runs the lines of a command. Which of them a real shell runs is not known, so that is an option."""
        code, output = 0, self.output
        for line in script.split("\n"):
            with contextlib.ExitStack() as redirections:
                try:
                    code = self.run_line(line, redirections) or 0
                except OSError as error:
                    self.ioerr, message = dos.explain(error)
                    self.say(message)
                    code = 20
                except (TypeError, ValueError, OverflowError):
                    self.say("Bad arguments")
                    code = 20
            self.output = output
            if options.script_lines == "first" or (code >= 10 and options.script_lines == "until-failure"):
                break
        return code

    def run_line(self, line, redirections):
        words = []
        for comment, arrow, quoted, bare in WORD.findall(line):
            if bare.startswith('"'):
                self.say("Unmatched quotes")
                return 10
            word = bare or _unescape(quoted)
            if arrow.startswith(">"):
                file = open(os.devnull, "wb") if word.upper() == "NIL:" else dos.open_path(word, arrow == ">", self.cwd)
                self.output = redirections.enter_context(file)
                file.seek(0, os.SEEK_END)
            elif not comment and not arrow:
                words.append(word)
        if not words:
            return 0
        if command := getattr(self, "do_" + words[0].lower().removeprefix("c:"), None):
            return command(*words[1:])
        if ":" in words[0] and (file := dos.resolve(words[0], self.cwd)).is_file():
            dos.refuse(dos.bits.get(file, 0) & (dos.SCRIPT | dos.NO_EXECUTE) != dos.SCRIPT, dos.WRONG_TYPE)
            return self.run(file.read_text("latin-1").strip())
        self.ioerr = dos.NOT_FOUND
        self.say(f"{words[0]}: Unknown command")
        return 10

    def do_echo(self, *words):
        self.say(" ".join(words))

    def do_wait(self, seconds="1"):
        if self.ctrl_c.wait(float(seconds)):
            self.ioerr = 304
            self.say("***Break")
            return 10

    def do_type(self, path):
        with dos.open_read(dos.resolve(path, self.cwd)) as file:
            self.output.write(file.read())

    def do_list(self, pattern, _lformat, line):
        """A pattern reads the drawer, and so shows a link itself. A plain name is followed, and a drawer entered."""
        if (files := dos.matches(pattern, self.cwd)) is None:
            named = dos.real(dos.resolve(pattern, self.cwd))
            files = sorted(named.iterdir()) if named.is_dir() else [named]
        for file in files:
            granted = dos.bits.get(file, 0) ^ 0xF
            letters = "".join(letter if granted & (0x80 >> at) else "-" for at, letter in enumerate("hsparwed"))
            fields = {"%A": letters, "%N": file.name, "%C": dos.comments.get(file, "")}
            fields["%L"] = "Dir" if file.is_dir() else str(file.lstat().st_size or "empty")
            self.say("".join(fields.get(part.upper(), part) for part in re.split("(%.)", line)))

    def do_filenote(self, path, *words):
        dos.comments[dos.real(dos.resolve(path, self.cwd))] = words[-1]

    def do_protect(self, path, letters):
        dos.refuse(not (file := dos.resolve(path, self.cwd)).exists(), dos.NOT_FOUND)
        dos.bits[dos.real(file)] = sum(0x80 >> "hsparwed".index(letter) for letter in letters) ^ 0xF

    def do_rename(self, src, dst, _quiet=None):
        dos.rename(src, dst, self.cwd)

    def do_setdate(self, path, day, clock):
        seconds = calendar.timegm(time.strptime(f"{day} {clock}", "%d-%b-%y %H:%M:%S"))
        os.utime(dos.resolve(path, self.cwd), (seconds, seconds))

    def do_version(self, *_):
        self.say(VERSION)

    def do_quit(self, code="0"):
        return int(code)

    def do_spew(self, size):
        self.output.write(b"".join(b"%063d\n" % line for line in range(int(size) // 64 + 1))[: int(size)])

    def do_crash(self):
        events.crash()
        return 20

    def do_dumpdebugbuffer(self):
        ready = f"[MCPd] ready name=MCPd version={options.version} build_date=20.11.2026 build_time=15:03:12"
        ready += f" port={options.port} input={'on' if options.enable_input else 'off'}"
        self.say((ready + " worker_pri=1" * since("2.0")) if since("1.3") else "[kernel] ExecSG 54.57")
        self.say("[usb] found Caf\xe9 keyboard")
        self.say("[net] link is up")

    def do_copy(self, *words):
        switches = {word.upper() for word in words} & {"ALL", "CLONE", "QUIET", "FROM", "TO"}
        src, dst = (word for word in words if word.upper() not in switches)
        found, target = dos.matches(src, self.cwd), dos.resolve(dst, self.cwd)
        if found is None and not (file := dos.resolve(src, self.cwd)).is_dir():
            self.copy_file(file, dos.child(target, file.name) if target.is_dir() else target, switches)
        else:
            self.copy_into(found or sorted(file.iterdir()), target, switches)

    def copy_into(self, files, drawer, switches):
        drawer.mkdir(exist_ok=True)
        for file in files:
            if not file.is_dir():
                self.copy_file(file, dos.child(drawer, file.name), switches)
            elif "ALL" in switches:
                dos.refuse(dos.real(drawer).is_relative_to(dos.real(file)), dos.IN_USE)
                self.copy_into(sorted(file.iterdir()), dos.child(drawer, file.name), switches)

    def copy_file(self, old, new, switches):
        old, new = dos.real(old), dos.real(new)
        dos.refuse(old == new, dos.IN_USE)
        with dos.open_read(old) as source, dos.open_write(new) as target:
            shutil.copyfileobj(source, target)
        if "CLONE" in switches:
            dos.bits[new] = dos.bits.get(old, 0)
            os.utime(new, (old.stat().st_atime, old.stat().st_mtime))

    def do_delete(self, *words):
        switches = {word.upper() for word in words} & {"ALL", "QUIET"}
        for path in (word for word in words if word.upper() not in switches):
            for file in dos.matches(path, self.cwd) or [dos.resolve(path, self.cwd)]:
                self.remove(file, "ALL" in switches)

    def remove(self, file, recursive):
        if recursive and file.is_dir() and not file.is_symlink():
            for inner in sorted(file.iterdir()):
                self.remove(inner, recursive)
        dos.delete(file)
