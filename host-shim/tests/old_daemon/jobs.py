"""The exec.* methods."""

import itertools
import re
import threading
import time

from . import dos, events, shell
from .rpc import Error, check, method, options, output_text, since

MAX_JOBS, MAX_OUTPUT, MEM_FREE = 32, 1 << 20, 1_610_612_736
_jobs, _ids, _lock = {}, itertools.count(1), threading.Lock()


class Job:
    def __init__(self, command, cwd, priority, sandboxed):
        self.id, self.command, self.priority, self.sandboxed = next(_ids), command, priority, sandboxed
        self.file = options.root / f"RAM/T/mcpd_job_{self.id}.out"
        self.shell = shell.Shell(open(self.file, "wb", buffering=0), cwd)
        self.started, self.ended, self.code = time.monotonic(), None, None
        self.done, self.signals = threading.Event(), []
        events.running.add(self.id)
        threading.Thread(target=self.run, daemon=True).start()

    def run(self):
        with self.shell.output:
            self.code = self.shell.run(self.command)
        self.ended = time.monotonic()
        events.running.discard(self.id)
        self.done.set()

    def read(self, offset, length):
        check(self.file.exists(), "job output is no longer available", job_id=self.id)
        with open(self.file, "rb") as file:
            file.seek(offset)
            return file.read(length), file.seek(0, 2)

    def fields(self):
        elapsed = int(((self.ended or time.monotonic()) - self.started) * 1000)
        fields = {"job_id": self.id, "state": "running", "exit_code": None}
        if self.done.is_set():
            fields |= {"state": "exited", "exit_code": self.code, "result2": self.shell.ioerr}
        return fields | {"pid": 100 + self.id, "priority": self.priority, "elapsed_ms": elapsed}


def _quote(word):
    return '"' + re.sub('["*]', r"*\g<0>", word) + '"' if not word or re.search('[ \t\n"*]', word) else word


def _start(call):
    command = " ".join([call.need("command"), *(_quote(word) for word in call.get("args", []) if type(word) is str)])
    cwd = dos.real(dos.resolve(call.get("cwd", "")))
    dos.refuse(not cwd.is_dir(), dos.WRONG_TYPE if cwd.exists() else dos.NOT_FOUND)
    with _lock:
        if len(_jobs) == MAX_JOBS:
            if not (oldest := next((job for job in _jobs.values() if job.done.is_set()), None)):
                raise Error(-32005, "too many running jobs", max_jobs=MAX_JOBS)
            _jobs.pop(oldest.id).file.unlink(missing_ok=True)
        job = Job(command, cwd, call.clamped("priority", -2, -20, 0), call.get("sandboxed", False))
        if since("2.0"):
            _jobs[job.id] = job
    return job


def _wait(call, job, stream, timeout_ms):
    sent = 0
    while True:
        done = job.done.wait(0.04)
        while stream and (chunk := job.read(sent, 8192)[0]):
            sent += len(chunk)
            data = {"chunk": output_text(chunk), "size": len(chunk)} | ({"job_id": job.id} if since("2.0") else {})
            call.connection.notify("proc.stdout", data)
        if done or (stream or since("2.0")) and (time.monotonic() - job.started) * 1000 >= timeout_ms:
            return


@method("exec.cmd")
def cmd(call):
    job, stream = _start(call), call.get("stream", False)
    timeout_ms = max(0, call.get("timeout_ms", 0)) or call.get("timeout_s", 30) * 1000
    _wait(call, job, stream, timeout_ms)
    fields = job.fields()
    exited = fields["state"] == "exited"
    output, total = job.read(0, MAX_OUTPUT)
    result = {"output": output_text(output), "truncated": total > MAX_OUTPUT, "streamed": stream}
    if not since("2.0") or exited and not (since("2.5") and result["truncated"]):
        job.file.unlink()
    if not since("2.0"):
        return result | {"exit_code": job.code if exited else -1, "truncated": True, "streamed": True}
    if not exited and not call.get("return_running", False):
        raise Error(-32001, "command timed out", job_id=job.id, state="running", timeout_ms=timeout_ms)
    if (requested := call.get("priority", -2)) != job.priority:
        result["priority_requested"] = requested
    return result | fields | {"output_bytes": total}


def _find(call):
    job = _jobs.get(job_id := call.need("job_id", int))
    check(job, "unknown job", job_id=job_id)
    return job


@method("exec.status", added="2.0")
def status(call):
    job = _find(call)
    result = job.fields() | {"command": job.command[:95], "output_available": job.file.exists()}
    after = {"mem_free_after": MEM_FREE} if result["state"] == "exited" else {}
    return result | {"mem_free_before": MEM_FREE, "signals_sent": job.signals} | after


@method("exec.output", added="2.0")
def read_output(call):
    job, offset = _find(call), max(0, call.get("offset", 0))
    fields = job.fields()
    data, total = job.read(offset, call.clamped("max_bytes", 65536, 0, MAX_OUTPUT))
    fields["eof"] = fields["state"] == "exited" and offset + len(data) >= total
    return fields | {"output": output_text(data), "offset": offset, "bytes": len(data), "total_bytes": total}


@method("exec.kill", added="2.0")
def kill(call):
    job, signal, force = _find(call), call.get("signal", "c")[:1].lower(), call.get("force", False)
    check(signal in ("c", "d", "e", "f"), "signal must be c, d, e or f")
    if force and not job.sandboxed:
        raise Error(-32003, "force is only for sandboxed jobs", job_id=job.id)
    signal = "f" if force else signal
    if sent := not job.done.is_set():
        job.signals += [] if signal in job.signals else [signal]
        if signal == "c" or force:
            job.shell.ctrl_c.set()
    exited = job.done.wait(call.clamped("wait_ms", 2000, 0, 60000) / 1000)
    return job.fields() | {"signal": signal, "sent": sent, "exited": exited} | ({"forced": True} if force else {})


@method("exec.list", added="2.0")
def list_jobs(call):
    rows = [job.fields() | {"command": job.command[:95]} for job in reversed(list(_jobs.values()))]
    rows = [{key: value for key, value in row.items() if key != "result2" and value is not None} for row in rows]
    return {"jobs": rows, "worker_priority": 1, "default_priority": -2, "max_priority": 0}
