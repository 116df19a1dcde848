"""The proto.*, sys.*, app.* and debug.* methods. Answers that never vary are in fixed.json."""

import base64
import json
import re
import threading
from pathlib import Path

from . import dos, events, files
from .rpc import MAX_FRAME, Error, check, method, options, served, since

FIXED = json.loads(Path(__file__).with_name("fixed.json").read_text())
SYMBOLS = [
    {"name": "main", "value": 116, "size": 64, "abs_value": 116, "binding": 1, "type": 2},
    {"name": "caf\xe9", "value": 180, "size": 4, "abs_value": 180, "binding": 0, "type": 1},
]
CODE = {"module": "Work:demo", "function": "main", "offset": 0x234}
PC, SP = events.REGISTERS["pc"], events.REGISTERS["sp"]


@method(*FIXED)
def fixed(call):
    return FIXED[call.name]


@method("proto.version")
def version(call):
    result = {"server": f"mcpd/{options.version}", "protocol": "1.0", "build_date": "20.11.2026", "sdk": "54.16"}
    return result | ({"build_time": "15:03:12"} if since("1.3") else {})


@method("proto.capabilities")
def capabilities(call):
    names, clients = list(served()), 16 if since("2.0") else 1
    build = {"date": "20.11.2026", "compiler": "gcc 11.5.0", "sdk": "54.16"}
    board = {"detected": options.board, "cpld_hwrev": None, "cpld_build": None}
    return {
        "server": f"mcpd/{options.version}",
        "protocol": "1.0",
        "protocol_version": "1.0",
        "build": build | ({"time": "15:03:12"} if since("1.3") else {}),
        "methods": [{"name": name, "description": f"The {name} method"} for name in names],
        "method_names": names,
        "features": sorted({name.split(".")[0] for name in names}),
        "limits": {"max_payload_bytes": MAX_FRAME, "max_concurrent_clients": clients, "max_in_flight_per_client": 1},
        "board": board | ({"machine": options.board.upper()} if since("2.0") else {}),
    } | ({"input": {"enabled": options.enable_input}} if since("1.3") else {})


@method("sys.volumes")
def volumes(call):
    return [{"name": re.sub("[^ -~]", "?", volume.name), "type": 2, "port": 0x6FF00000} for volume in dos.volumes()]


@method("sys.crashhook_status")
def crashhook_status(call):
    return {"registered": True, "fire_count": len(events.reports), "exception_count": len(events.reports)}


@method("sys.lastalert")
def lastalert(call):
    code = events.alert[0]
    detail = {"no_alert_recorded": True} if code == events.NO_ALERT else {"decoded": events.decode(code)}
    return {"values": events.alert, "alert_code": code} | detail


@method("sys.alert_decode")
def alert_decode(call):
    code = call.need("code", int) & 0xFFFFFFFF
    return {"code": code, "decoded": events.decode(code)}


@method("sys.executable.symbols")
def symbols(call):
    path, limit = call.need("path"), call.clamped("max", 256, 1, 4096)
    dos.open_read(dos.resolve(path)).close()
    found = [symbol for symbol in SYMBOLS if call.get("match", "") in symbol["name"]]
    for key, names in ("binding", ["local", "global"]), ("type", ["notype", "object", "func"]):
        found = [symbol for symbol in found if call.get(key, "") in ("", names[symbol[key]])]
    result = {"path": path, "num_sections": 12, "symbol_count": len(found[:limit])}
    return result | {"truncated": len(found) > limit, "symbols": found[:limit]}


@method("sys.cold_reboot")
def cold_reboot(call):
    call.confirm()
    return {"queued": True, "delay_ms": call.clamped("delay_ms", 500, 100, 5000)}


def _words(count, width):
    value = 0x12345678 >> 32 - 8 * width
    return {"count": count, "values": [value] * count, "values_hex": [f"0x{value:0{2 * width}x}"] * count}


@method("sys.read_ccsr")
def read_ccsr(call):
    offset, count = call.need("offset", int), call.get("count", 1)
    check(offset % 4 == 0 and 0 <= offset < 16 << 20 and 1 <= count <= 256, "bad offset or count")
    return {"ccsr_base": 0xFE000000, "offset": offset} | _words(count, 4)


@method("sys.read_pa")
def read_pa(call):
    pa, count, width = call.need("pa", int) & 0xFFFFFFFF, call.get("count", 1), call.get("width", 4)
    check(width in (1, 2, 4) and pa % width == 0 and 1 <= count * width <= 4096, "bad address, count or width")
    data = base64.b64encode(b"\x12\x34\x56\x78"[:width] * count).decode()
    return {"pa": pa, "width": width, "bytes": count * width, "bytes_b64": data} | _words(count, width)


@method("sys.tlb_dump")
def tlb_dump(call):
    empty = dict.fromkeys("v iprot tid ts tsize_raw epn wimge rpnh rpnl perms mas1 mas2 mas3 mas7".split(), 0)
    table = [{"entry": entry, **empty, "rpn_36bit_hex": "0x000000000"} for entry in range(64)]
    table[0] |= {"v": 1, "iprot": 1, "tsize_raw": 7, "epn": 0xFE000, "wimge": 10, "rpnl": 0xFE000, "perms": 5}
    table[0] |= {"mas1": 0xC0000700, "mas2": 0xFE00000A, "mas3": 0xFE000005, "rpn_36bit_hex": "0x0fe000000"}
    return {"tlb": 1, "entries": 64, "table": table}


@method("sys.mcu_cmd")
def mcu_cmd(call):
    cmd, unit = call.need("cmd"), call.get("unit", 1)
    check(1 <= len(cmd) <= 16 and 0 <= unit <= 7, "bad cmd or unit")
    if cmd == "s":
        call.confirm()
    if unit > 1:
        raise Error(-32003, "no such serial unit")
    reply = "$t+20+30+28" if (cmd, unit) == ("t", 1) else ""
    result = {"cmd": cmd, "unit": unit, "baud": 38400, "tx_len": len(cmd) + 2, "reply": reply}
    return result | {"reply_len": len(reply), "timed_out": not reply, "aborted": False}


@method("app.notify")
def notify(call):
    call.need("title")
    call.need("text")
    if options.version == "2.4":
        files.transfers_allowed.clear()
    if not since("2.5"):
        threading.Event().wait()
    return {"result_code": 1, "queued": True}


def _task(call):
    name = call.need("name")
    for task in FIXED["sys.tasks"]["ready"] + FIXED["sys.tasks"]["waiting"]:
        if task["name"] == name:
            return {key: task[key] for key in ("name", "priority", "state")}
    raise Error(-32001, "task not found", name=name)


@method("debug.task_snapshot")
def task_snapshot(call):
    registers = events.REGISTERS | {"ctr": 0, "xer": 0, "traptype": 0, "gpr": list(range(32))}
    return _task(call) | {"rtcf_filled": 7, "registers": registers, "backtrace": [{"index": 0, "pc": PC, "sp": SP}]}


@method("debug.symbol")
def symbol(call):
    address = call.need("address", int)
    found = CODE | {"type": 1, "segment": 1, "segment_offset": 0x1234} if address >> 24 == PC >> 24 else {}
    return {"address": address, "resolved": bool(found)} | found


@method("debug.stacktrace")
def stacktrace(call):
    frames = [
        {"index": 0, "state": 1, "state_name": "decoded", "address": PC, "stack_pointer": SP} | CODE,
        {"index": 1, "state": 2, "state_name": "invalid_backchain", "address": 0, "stack_pointer": SP + 32},
    ][: call.clamped("max_frames", 32, 1, 128)]
    return {"name": _task(call)["name"], "stacktrace_rc": 0, "frame_count": len(frames), "frames": frames}


@method("debug.write_memory")
def write_memory(call):
    call.confirm()
    check(address := call.need("address", int), "address must not be 0")
    return {"address": address, "bytes_written": len(call.decoded("bytes_b64"))}


@method("debug.write_register")
def write_register(call):
    call.confirm()
    register, value = call.need("register"), call.need("value", int)
    check(re.fullmatch(r"pc|lr|ctr|xer|cr|msr|dar|dsisr|gpr([12]?\d|3[01])", register), "unknown register")
    return {"name": _task(call)["name"], "register": register, "value": value, "wtcf_filled": 7}
