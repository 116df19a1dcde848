"""The alert record, the crash hook and the events.* methods."""

import re
import time

from .rpc import method, since


def _table(text):
    return {int(code, 16): name for code, name in re.findall(r"(\w+) (\S+)", text)}


NO_ALERT = 0xFFFFFFFF
TOPICS = ["sys.lastalert", "debug.exception", "sys.task"]
SUBSYSTEMS = _table("""
    01 exec.library 02 graphics.library 03 layers.library 04 intuition.library 05 math.library 07 dos.library 08 ramlib
    09 icon.library 0A expansion.library 0B diskfont.library 0E newlib.library 10 audio.device 11 console.device
    12 gameport.device 13 keyboard.device 14 trackdisk.device 15 timer.device 16 cybppc.device 20 cia.resource
    21 disk.resource 22 misc.resource 30 bootstrap 31 Workbench 32 DiskCopy 33 GadTools 34 utility.library""")
GENERAL = "NoMemory MakeLib OpenLib OpenDev OpenRes IOError NoSignal BadParm CloseLib CloseDev ProcCreate Obsolete"
NAMES = _table("""
    80000002 ACPU_BusErr 80000003 ACPU_AddressErr 80000004 ACPU_InstErr 80000005 ACPU_DivZero 80000008 ACPU_PrivErr
    81000005 AN_MemCorrupt 81000006 AN_IntrMem 01000007 AN_InitAPtr 01000008 AN_SemCorrupt 01000009 AN_FreeTwice
    0100000B AN_IOUsedTwice 0100000C AN_MemoryInsane 0100000D AN_IOAfterClose 0100000E AN_StackProbe
    0100000F AN_BadFreeAddr 01000010 AN_BadSemaphore 01000011 AN_BadMemory 01000012 AN_BadHook 07010001 AN_StartMem
    07000002 AN_EndTask 07000003 AN_QPktFail 07000005 AN_FreeVec 07000007 AN_BitMap 0700000F AN_NoBootNode""")
REGISTERS = {"pc": 0x7F001234, "sp": 0x5F00FF00, "lr": 0x7F001200, "msr": 0x2F030, "cr": 0x24, "dar": 4, "dsisr": 0}

alert = [NO_ALERT] * 4
reports = []
running = set()  # Job ids.
_unclaimed = []


def decode(code):
    subsystem, general = code >> 24 & 0x7F, code >> 16 & 0xFF
    fields = {"code": code, "dead_end": bool(code >> 31), "subsystem_id": subsystem, "general_id": general}
    fields |= {"subsystem": SUBSYSTEMS.get(subsystem, "unknown"), "specific": code & 0xFFFF}
    fields |= {"general": GENERAL.split()[general - 1]} if 1 <= general <= 12 else {}
    return fields | ({"name": NAMES[code]} if code in NAMES else {})


def crash():
    report = {"task": "Crash\xe9", "traptype": 0x300, **REGISTERS, "gpr": list(range(8))}
    report |= {"alert_code": 0x80000300, "decoded": decode(0x80000300)}
    reports.append(report | ({"source": "crash_hook"} if since("2.5") else {}))
    if not since("2.5"):
        _unclaimed[:] = [report]
    # The code alternates because watchers notice only a change.
    alert[:] = [0x80000003 if len(reports) % 2 else 0x80000004, 0x5F001000, 0, 0]


def take_stray_report():
    """Before 2.5 the one stored report goes to whoever polls first, subscribed or not."""
    try:
        return [{"topic": "debug.exception", "data": _unclaimed.pop()}]
    except IndexError:
        return []


class Watch:
    """Sees only what changes after it was made."""

    def __init__(self, topics):
        self.topics, self.code, self.seen, self.busy = topics, alert[0], len(reports), bool(running)

    def poll(self):
        (code, *payload), fresh, busy, found = list(alert), reports[self.seen :], bool(running), []
        if code != self.code:
            found.append(("sys.lastalert", {"alert_code": code, "previous": self.code}))
            found.append(("debug.exception", {"alert_code": code, "decoded": decode(code), "payload": payload}))
        if since("2.5"):
            found += [("debug.exception", report) for report in fresh]
        if busy != self.busy:
            found.append(("sys.task", {"action": "added" if busy else "removed", "name": "Background CLI"}))
        self.code, self.seen, self.busy = code, self.seen + len(fresh), busy
        return [{"topic": topic, "data": data} for topic, data in found if topic in self.topics]


@method("events.wait")
def wait(call):
    watch = Watch([topic for topic in TOPICS if topic in call.get("topics", [])] or TOPICS)
    started, timeout = time.monotonic(), call.clamped("timeout_ms", 5000, 0, 60000) / 1000
    while not (found := watch.poll()) and (left := started + timeout - time.monotonic()) > 0:
        time.sleep(min(0.2, left))
    return {"events": found, "elapsed_ms": int((time.monotonic() - started) * 1000)}


@method("events.subscribe")
def subscribe(call):
    topics = [topic for topic in TOPICS[:2] if topic in call.need("topics", list)]
    call.connection.watch = Watch(topics)
    return {"topics_mask": sum(1 << TOPICS.index(topic) for topic in topics), "subscribed": topics}


@method("events.unsubscribe")
def unsubscribe(call):
    call.connection.watch = Watch([])
    return {"ok": True}


@method("events.test_emit")
def test_emit(call):
    call.connection.notify(topic := call.need("topic"), call.get("data", {}))
    return {"queued": True, "topic": topic}
