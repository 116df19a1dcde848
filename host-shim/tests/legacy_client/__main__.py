"""Usage: python3 -B -m legacy_client PORT GUESTS_FOLDER

The daemon has to be freshly started on an emulated X5000, with input enabled. The last call reboots the machine.
"""

import sys
import traceback
from pathlib import Path

from . import files, frames, jobs, machine
from .shapes import RESULTS
from .wire import Client, disagreements, expect, has, succeeded

advertised = set()


def prepare(c):
    advertised.update(c("proto.capabilities")["method_names"])
    for name in ("exitcode", "fault", "spin", "stubborn", "whoami"):
        c.write(f"RAM:{name}", Path(sys.argv[2], name).read_bytes())
        c("fs.protect", path=f"RAM:{name}", bits=0)


def finish(c):
    for job in c("exec.list")["jobs"]:
        if has(job, state="exited")["state"] != "exited":
            for signal in "cd":
                c("exec.kill", job_id=job["job_id"], signal=signal)
    has(c("sys.cold_reboot", confirm=True, delay_ms=300), delay_ms=300)


def main():
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    # Counting clients comes first, while no earlier connection can still hold a place.
    for check in [*frames.CHECKS, prepare, *files.CHECKS, *machine.CHECKS, *jobs.CHECKS, finish]:
        try:
            with Client(int(sys.argv[1])) as client:
                check(client)
        except Exception:
            expect(False, traceback.format_exc())
    unmatched = (succeeded ^ set(RESULTS)) | (advertised ^ set(RESULTS))
    expect(len(RESULTS) == 67 and not unmatched, f"methods not both advertised and successful: {sorted(unmatched)}")
    if disagreements:
        sys.exit("\n".join([*disagreements, f"{len(disagreements)} disagreements"]))
    print("67 methods conform")


main()
