"""Commands, jobs and events."""

from .shapes import HOOK_CRASH
from .wire import BAD, BUSY, FAILED, UNAVAILABLE, Client, expect, frame, has, shaped, until


def commands(c):
    done = has(c("exec.cmd", command="Echo", args=['a "b" *c']), output='a "b" *c\n', output_bytes=9, exit_code=0)
    expect("priority_requested" not in has(done, state="exited", priority=-2, truncated=False, streamed=False))
    has(c("exec.cmd", command="RAM:exitcode 7", timeout_ms=0, stream="yes"), exit_code=7, result2=212, streamed=False)
    expect(c("exec.cmd", command="RAM:whoami", cwd="Work:")["output"].startswith("priority=-2 stack=65536 cwd=Work"))
    has(c("exec.cmd", command="Echo", priority=-99), priority=-20, priority_requested=-99)
    has(c("exec.cmd", command="Echo", priority=99), priority=c("exec.list")["max_priority"], priority_requested=99)
    has(c.fails(FAILED, "exec.cmd", command="Echo", cwd="RAM:none"), path="RAM:none")
    has(c.fails(BAD, "exec.cmd"), missing="command")
    for method in ("exec.status", "exec.output", "exec.kill"):
        has(c.fails(BAD, method, job_id=99999), job_id=99999)


def long_output(c):
    text = "café au lait\n" * 2000
    c.write("RAM:text", text.encode("latin-1"))
    has(c("exec.cmd", command="Type RAM:text"), output=text, output_bytes=len(text))
    job = has(c("exec.cmd", command="Type RAM:text", stream=True), streamed=True, exit_code=0)["job_id"]
    chunks = [shaped(data, "chunk:s size job_id?") for data in c.pushed("proc.stdout")]
    expect("".join(data["chunk"] for data in chunks) == text)
    expect(all(data["size"] == len(data["chunk"]) <= 8192 and data.get("job_id", job) == job for data in chunks))
    c.write("RAM:text", b"x" * ((1 << 20) + 5))
    job = has(c("exec.cmd", command="Type RAM:text"), truncated=True, output="x" * (1 << 20))["job_id"]
    has(c("exec.output", job_id=job), bytes=65536, total_bytes=(1 << 20) + 5, eof=False)
    has(c("exec.output", job_id=job, offset=1 << 20), output="xxxxx", eof=True)
    c("fs.delete", path="RAM:text")


def running_jobs(c):
    with Client(c.port) as other:
        late = has(other.fails(FAILED, "exec.cmd", command="RAM:spin", timeout_ms=100), state="running", timeout_ms=100)
    spin = late["job_id"]
    result = c("exec.cmd", command="RAM:stubborn", timeout_s=1, return_running=True)
    stubborn = has(result, state="running", exit_code=None, job_id=spin + 1)["job_id"]
    expect("result2" not in result and "waiting\n".startswith(result["output"]))
    expect([job["job_id"] for job in has(c("exec.list"), default_priority=-2)["jobs"][:2]] == [stubborn, spin])
    has(c("exec.status", job_id=spin), state="running", command="RAM:spin", signals_sent=[])
    until(lambda: c("exec.output", job_id=spin)["output"] == "spinning\n")
    has(c("exec.output", job_id=spin, offset=2, max_bytes=3), output="inn", offset=2, bytes=3, total_bytes=9, eof=False)
    c.fails(UNAVAILABLE, "exec.kill", job_id=spin, force=True)
    c.fails(BAD, "exec.kill", job_id=spin, signal="x")
    has(c("exec.kill", job_id=spin, wait_ms=10000), signal="c", sent=True, exited=True, exit_code=5, result2=304)
    has(c("exec.output", job_id=spin), output="spinning\n", state="exited", eof=True)
    until(lambda: c("exec.output", job_id=stubborn)["output"] == "waiting\n")
    has(c("exec.kill", job_id=stubborn, wait_ms=100), sent=True, exited=False, state="running")
    has(c("exec.kill", job_id=stubborn, signal="Dee", wait_ms=10000), exited=True, state="exited")
    expect([name[-1].lower() for name in c("exec.status", job_id=stubborn)["signals_sent"]] == ["c", "d"])


def full_table(c):
    jobs = [c("exec.cmd", command="Wait 60", timeout_ms=1, return_running=True)["job_id"] for _ in range(32)]
    has(c.fails(BUSY, "exec.cmd", command="Echo"), max_jobs=32)
    for job in jobs:
        has(c("exec.kill", job_id=job, wait_ms=10000), exited=True)
    # The original keeps half as many records.
    for _ in range(33):
        c("exec.cmd", command="Echo")
    expect(len(c("exec.list")["jobs"]) == 64)
    has(c.fails(BAD, "exec.status", job_id=jobs[0]), job_id=jobs[0])


def subscriptions(c):
    has(c("events.wait", topics=["sys.lastalert"], timeout_ms=0), events=[])
    has(c("events.subscribe", topics=["sys.lastalert"]), topics_mask=1, subscribed=["sys.lastalert"])
    has(c("events.subscribe", topics=["debug.exception"]), topics_mask=2, subscribed=["debug.exception"])
    c("events.unsubscribe")
    for count in (1, 2):
        has(c("events.test_emit", topic="any", data={"count": count}), topic="any")
        expect(c.pushed("any") == [{"count": n + 1} for n in range(count)], "the notification comes before the reply")


def waited(c, topic, cause):
    """Nothing tells when a wait has begun, so the cause is repeated until a wait sees it."""

    def attempt():
        waiter.sendall(frame({"id": 1, "method": "events.wait", "params": {"topics": [topic], "timeout_ms": 1000}}))
        c("events.wait", topics=["sys.lastalert"], timeout_ms=200)
        cause()
        return shaped(waiter.reply()["result"], "events[{topic:s data:o}] elapsed_ms")["events"]

    with Client(c.port) as waiter:
        return [has(event, topic=topic)["data"] for event in until(attempt)]


def task_events(c):
    for data in waited(c, "sys.task", lambda: c("exec.cmd", command="Wait 1")):
        expect(shaped(data, "action:s name:s")["action"] in ("added", "removed"))


def crashes(c):
    def crash():
        # A crashed job never ends; under Run the job is only the launcher.
        c("exec.cmd", command="Run >NIL: RAM:fault write 1230")

    has(c("sys.lastalert"), alert_code=0xFFFFFFFF, no_alert_recorded=True)
    before = has(c("sys.crashhook_status"), registered=True)["exception_count"]
    with Client(c.port) as first, Client(c.port) as second:
        for client in (c, first, second):
            has(client("events.subscribe", topics=["sys.lastalert", "debug.exception"]), topics_mask=3)
        c("events.unsubscribe")
        crash()
        for client in (first, second):
            client.message()
            until(lambda client=client: client("sys.uptime") and client.pushed("sys.lastalert"))
            (hook,) = [data for data in client.pushed("debug.exception") if data.get("source") == "crash_hook"]
            has(shaped(hook, HOOK_CRASH), dar=0x1230, alert_code=0x80000000 + (hook["traptype"] & 0xFFFF))
            expect(len(hook["gpr"]) == 8)
        alert = c("sys.lastalert")
        expect(len(alert["values"]) == 4 and alert["decoded"]["dead_end"] and "no_alert_recorded" not in alert)
        has(first.pushed("sys.lastalert")[0], alert_code=alert["alert_code"], previous=0xFFFFFFFF)
        first("events.wait", topics=["sys.lastalert"], timeout_ms=400)
        expect(len(first.pushed("debug.exception")) == 1, "a crash that the hook saw was pushed again for its alert")
    expect(c("sys.crashhook_status")["exception_count"] > before)
    expect(c.notes == [], "a client that had unsubscribed was notified")
    expect(any(data.get("source") == "crash_hook" for data in waited(c, "debug.exception", crash)))


CHECKS = [commands, long_output, running_jobs, full_table, subscriptions, task_events, crashes]
