"""The system, the debugger and the desktop of an emulated X5000."""

import struct
import zlib

from .wire import BAD, FAILED, UNAVAILABLE, b64, expect, has

SCRATCH = 0x7F000000
STATES = "invalid added running ready waiting exception removed unknown".split()


def names(rows, key="name"):
    return [row.get(key) for row in rows]


def system(c):
    has(c("sys.version"), kickstart="54.57", workbench="53.18")
    tasks = c("sys.tasks")
    expect("Sample" in names(tasks["waiting"]))
    expect(all(task["state"] in STATES for task in tasks["ready"] + tasks["waiting"]))
    expect("dos.library" in names(c("sys.libraries")) and "timer.device" in names(c("sys.devices")))
    expect(all(names(c("sys.ports"))))
    expect(set(names(c("sys.modules")["modules"], "kind")) == {"library", "device", "resource"})
    expect("Work" in names(c("sys.volumes")) and "T" in names(c("sys.assigns")))
    expect(0 < c("sys.uptime")["seconds"] <= has(c("sys.uptime"), eclock_freq=25_000_000)["seconds"])
    memory = c("sys.memory")["any"]
    expect(0 < memory["largest"] <= memory["total"] and 0 < memory["free"] <= memory["total"])
    expect("Notepad" in names(has(c("sys.applications"), available=True)["applications"]))
    has(c("app.notify", title="Conformance", text="Hello"), queued=True)
    alert = has(c("sys.alert_decode", code=0x81000005), code=0x81000005)["decoded"]
    has(alert, dead_end=True, subsystem_id=1, subsystem="exec.library", specific=5, name="AN_MemCorrupt")
    alert = c("sys.alert_decode", code=0x07010001)["decoded"]
    has(alert, dead_end=False, subsystem="dos.library", general_id=1, general="NoMemory", name="AN_StartMem")
    found = c("sys.executable.symbols", path="RAM:fault", match="fault_", type="func", binding="global")
    expect(sorted(names(has(found, truncated=False)["symbols"])) == ["fault_inner", "fault_middle", "fault_outer"])
    has(c("sys.executable.symbols", path="RAM:fault", max=1), symbol_count=1, truncated=True)


def hardware(c):
    has(c("sys.hardware")["cpu"], family_id=7, family="E5500", model_id=21, model="P50XX")
    buses = has(c("sys.hardware.i2c", addr_low=80, addr_high=81), available=True)["buses"]
    expect({device["addr"] for bus in buses for device in bus["devices"]} == {80, 81})
    counters = c("sys.hardware.perfcounters")
    expect(len(counters["counters"]) == counters["counter_count"] > 0)
    ccsr = has(c("sys.read_ccsr", offset=0xE00A0, count=2), ccsr_base=0xFE000000, offset=0xE00A0, count=2)
    expect([int(text, 16) for text in ccsr["values_hex"]] == ccsr["values"] and all(ccsr["values"]))
    for offset in (2, 1 << 24):
        c.fails(BAD, "sys.read_ccsr", offset=offset)
    has(c("sys.read_pa", pa=SCRATCH + 4, count=2, width=2), values=[0x0405, 0x0607], bytes=4)
    for wrong in ({"pa": SCRATCH + 1}, {"width": 3}, {"count": 1025}):
        c.fails(BAD, "sys.read_pa", **{"pa": SCRATCH} | wrong)
    expect(names(has(c("sys.tlb_dump"), tlb=1, entries=64)["table"], "entry") == list(range(64)))
    mcu = has(c("sys.mcu_cmd", cmd="t"), cmd="t", unit=1, baud=38400, timed_out=False, aborted=False)
    expect(mcu["reply"].startswith("$t"))
    c.fails(UNAVAILABLE, "sys.mcu_cmd", cmd="t", unit=7)
    # The original cuts this to 32 bits, and reads another address.
    c.fails(BAD, "sys.read_pa", pa=(1 << 32) + SCRATCH + 4)


def debugging(c):
    registers = has(c("debug.task_snapshot", name="Sample"), name="Sample", state="waiting")["registers"]
    expect(len(registers["gpr"]) == 32 and registers["gpr"][1] == registers["sp"])
    expect(len(c("debug.task_snapshot", name="Sample", max_frames=2)["backtrace"]) == 2)
    symbol = has(c("debug.symbol", address=registers["pc"]), address=registers["pc"], resolved=True, function="Wait")
    expect({"type", "offset", "segment", "segment_offset"} <= symbol.keys())
    has(c("debug.symbol", address=16), resolved=False)
    trace = c("debug.stacktrace", name="Sample")
    expect("event_loop" in names(trace["frames"], "function") and trace["frame_count"] == len(trace["frames"]))
    has(trace["frames"][0], state=1, state_name="decoded")
    for method in ("debug.task_snapshot", "debug.stacktrace"):
        has(c.fails(FAILED, method, name="nobody"), name="nobody")
    poke = {"address": SCRATCH + 64, "bytes_b64": b64(b"poke")}
    has(c("debug.write_memory", **poke, confirm=True), address=SCRATCH + 64, bytes_written=4)
    has(c("sys.read_pa", pa=SCRATCH + 64), bytes_b64=poke["bytes_b64"])
    c.fails(BAD, "debug.write_memory", **poke | {"address": 0}, confirm=True)
    change = {"name": "Sample", "register": "gpr20", "value": 0xDEADBEEF}
    has(c("debug.write_register", **change, confirm=True), **change)
    expect(c("debug.task_snapshot", name="Sample")["registers"]["gpr"][20] == 0xDEADBEEF)
    c.fails(BAD, "debug.write_register", **change | {"register": "gpr32"}, confirm=True)


def confirmations(c):
    for method, params in {
        "debug.write_memory": {"address": SCRATCH, "bytes_b64": "AA=="},
        "debug.write_register": {"name": "Sample", "register": "ctr", "value": 0},
        "input.type": {"text": "a"},
        "input.key": {"keys": ["a"]},
        "input.click": {},
        "input.drag": {"from_x": 1, "from_y": 1, "to_x": 2, "to_y": 2},
        "sys.mcu_cmd": {"cmd": "s"},
        "sys.cold_reboot": {},
    }.items():
        for confirm in ({}, {"confirm": False}):
            c.fails(BAD, method, **params, **confirm)
    c.fails(BAD, "input.key", keys=["ctrl", "lamiga", "ramiga"], confirm=True)


def screens(c):
    (screen,) = c("wb.screens")
    has(screen, index=0, width=800, height=600, window_count=2)
    expect(sorted(names(c("wb.windows"), "title")) == ["Notepad", "Preferences"])
    expect(names(c("wb.publicscreens")) == ["Workbench"])
    has(c("wb.frontmost")["frontmost_screen"], title=screen["title"], width=800, height=600)
    shot = has(c("wb.screenshot"), path="T:mcpd-shot.png", format="png", width=800, height=600, screen_index=0)
    png, at, pixels = c.read(shot["path"]), 8, b""
    expect(len(png) == shot["bytes"] and png[:8] == b"\x89PNG\r\n\x1a\n")
    expect(struct.unpack(">IIBB", png[16:26]) == (800, 600, 8, 2))
    while at < len(png):
        end = at + 8 + int.from_bytes(png[at : at + 4], "big")
        expect(zlib.crc32(png[at + 4 : end]).to_bytes(4, "big") == png[end : end + 4])
        pixels += png[at + 8 : end] if png[at + 4 : at + 8] == b"IDAT" else b""
        at = end + 4
    expect(len(zlib.decompress(pixels)) == 600 * (1 + 800 * 3))
    c("fs.delete", path=shot["path"])
    c.fails(BAD, "wb.screenshot", screen_index=9)


def pointer(c):
    for params, mode, x, y in [
        ({"x": 9999, "y": 9999}, "absolute", 799, 599),
        ({"x": 100.7, "y": 400, "steps": 4}, "absolute", 100, 400),
        ({"dx": -3}, "relative", 97, 400),
        ({"x": 20, "y": 30, "absolute_mode": "raw"}, "absolute", 20, 30),
    ]:
        has(c("input.mouse_move", **params), mode=mode, x=x, y=y, truncated=False)
        has(c("input.state"), pointer_x=x, pointer_y=y, screen_width=800, screen_height=600)
    has(c("input.click", x=600, y=145, confirm=True), button="left", count=1, x=600, y=145)
    left = has(c("input.state"), active_window="Preferences")["active_window_left"]
    has(c("input.drag", from_x=540, from_y=145, to_x=560, to_y=155, confirm=True), button="left", x=560, y=155)
    has(c("wb.frontmost")["active_window"], title="Preferences", left=left + 20)
    has(c("input.scroll"), direction="down", clicks=1)
    has(c("input.scroll", clicks=3, direction="up"), direction="up", clicks=3)
    # The original sends these codes, which AmigaOS 4 ignores.
    c.fails(UNAVAILABLE, "input.scroll", style="newmouse")


def keyboard(c):
    has(c("input.type", text="Hi!", confirm=True), text_len=3, chars_mapped=3, unmapped=[], keymap="keymap.library")
    typed = c("input.type", text="aé", keymap="us", confirm=True)
    has(typed, text_len=2, chars_mapped=1, unmapped=["U+00E9"], keymap="us-fallback")
    typed = c("input.type", text="a" * 512, delay_ms=0, confirm=True)
    # The original stops after 256 events.
    has(typed, truncated=False, events=1024)
    has(c("input.key", keys=["shift", "F1"], confirm=True), keys=["shift", "F1"], events=4, truncated=False)
    for keys in ([], ["no such key"], ["shift"] * 9):
        c.fails(BAD, "input.key", keys=keys, confirm=True)
    for text in ("", "a" * 513):
        c.fails(BAD, "input.type", text=text, confirm=True)


CHECKS = [system, hardware, debugging, confirmations, screens, pointer, keyboard]
