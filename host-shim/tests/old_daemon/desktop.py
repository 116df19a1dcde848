"""Screenshots and the input.* methods."""

import random
import re
import struct
import zlib

from . import dos
from .rpc import Error, check, method, options, since

WIDTH, HEIGHT, MAX_EVENTS = 640, 480, 256
MODIFIER = "[lr]?(shift|alt|amiga)|[lr]command|capslock|ctrl|control"
KEY = "[ -~]|space|backspace|tab|return|enter|esc|escape|del|delete|help|up|down|right|left|f[1-9]|f10"
KEY += r"|kp(\d|dot|enter|minus|plus|mul|div|[lr]paren)"
_pointer = {"x": WIDTH // 2, "y": HEIGHT // 2}


def _chunk(body):
    return (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)


@method("wb.screenshot", added="1.3")
def screenshot(call):
    check(call.get("screen_index", 0) == 0, "no such screen")
    rows = [b"\xff\0\0" * (WIDTH // 2) + b"\0\0\xff" * (WIDTH // 2)] * HEIGHT
    if options.depth <= 8 and not since("2.4"):
        rows = [random.Random(row).randbytes(3 * WIDTH) for row in range(HEIGHT)]
    header = b"IHDR" + struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows))
    with dos.open_path(path := call.get("path", "T:mcpd-shot.png")) as file:
        size = file.write(b"\x89PNG\r\n\x1a\n" + _chunk(header) + _chunk(pixels) + _chunk(b"IEND"))
    result = {"path": path, "format": "png", "width": WIDTH, "height": HEIGHT}
    return result | {"depth": options.depth, "screen_index": 0, "bytes": size}


def gated(name, confirm=False):
    """The gate is checked before anything else."""

    def register(function):
        @method(f"input.{name}", added="1.3")
        def guarded(call):
            if not options.enable_input:
                raise Error(-32003, "input is disabled", reason="input_disabled", enable="start with --enable-input")
            if confirm:
                call.confirm()
            return function(call)

    return register


def _done(call, events, default_delay, **fields):
    delay = call.clamped("delay_ms", default_delay, 0, 1000)
    sent = min(events, MAX_EVENTS, 20_000 // max(1, delay))
    op = call.name.removeprefix("input.")
    return {"op": op, "events": sent, "duration_ms": sent * delay, "truncated": sent < events} | fields


def _move(x, y):
    _pointer.update(x=max(0, min(WIDTH - 1, x)), y=max(0, min(HEIGHT - 1, y)))
    return _pointer


def _choice(call, name, *choices):
    check((value := call.get(name, choices[0])) in choices, f"unknown {name}")
    return value


def _position(call):
    x, y = call.get("x", None, int), call.get("y", None, int)
    return {} if x is None or y is None else _move(x, y)


@gated("state")
def state(call):
    result = {"enabled": True, "pointer_x": _pointer["x"], "pointer_y": _pointer["y"]}
    result |= {"screen_width": WIDTH, "screen_height": HEIGHT, "active_window": "AmigaShell"}
    return result | {"frontmost_screen": "Workbench Screen", "active_screen": "Workbench Screen"}


@gated("type", confirm=True)
def type_text(call):
    text = call.need("text").encode("latin-1").decode("utf-8", "replace")
    check(1 <= len(text) <= 512, "text must be 1 to 512 characters")
    us = _choice(call, "keymap", "system", "us") == "us"
    unmapped = [f"U+{ord(letter):04X}" for letter in text if ord(letter) > (0x7F if us else 0xFF)]
    mapped, keymap = len(text) - len(unmapped), "us-fallback" if us else "keymap.library"
    result = _done(call, 2 * mapped, 25, text_len=len(text), unmapped=unmapped, keymap=keymap)
    return result | {"chars_mapped": result["events"] // 2}


@gated("key", confirm=True)
def key(call):
    keys = call.need("keys", list)
    check(1 <= len(keys) <= 8 and all(type(name) is str for name in keys), "keys must be 1 to 8 names")
    check(all(re.fullmatch(MODIFIER, name, re.I) for name in keys[:-1]), "only the last key may be no modifier")
    check(re.fullmatch(f"{MODIFIER}|{KEY}" + "|f11|f12" * since("2.0"), keys[-1], re.I), "unknown key")
    chord = ("ctrl|control", "l?amiga|lcommand", "ramiga|rcommand")
    if all(any(re.fullmatch(part, name, re.I) for name in keys) for part in chord):
        call.confirm("confirm_reset")
    return _done(call, 2 * len(keys), 15, keys=keys)


@gated("mouse_move")
def mouse_move(call):
    if not (absolute := _position(call)):
        check("dx" in call.params or "dy" in call.params, "x and y, or dx or dy, are required")
        _move(_pointer["x"] + call.clamped("dx", 0, -4096, 4096), _pointer["y"] + call.clamped("dy", 0, -4096, 4096))
    return _done(call, call.clamped("steps", 1, 1, 64), 10, mode="absolute" if absolute else "relative", **_pointer)


@gated("click", confirm=True)
def click(call):
    button, count = _choice(call, "button", "left", "right", "middle"), call.clamped("count", 1, 1, 8)
    return _done(call, 2 * count, 50, mode="click", button=button, count=count, **_position(call))


@gated("drag", confirm=True)
def drag(call):
    _, _, x, y = (call.need(name, int) for name in ("from_x", "from_y", "to_x", "to_y"))
    button = _choice(call, "button", "left", "right", "middle")
    return _done(call, call.clamped("steps", 16, 1, 64) + 3, 10, mode="drag", button=button, **_move(x, y))


@gated("scroll")
def scroll(call):
    direction, clicks = _choice(call, "direction", "down", "up", "left", "right"), call.clamped("clicks", 1, 1, 32)
    if since("2.0"):
        _choice(call, "style", "native", "newmouse")
    return _done(call, clicks, 10, mode="scroll", direction=direction, clicks=clicks)
