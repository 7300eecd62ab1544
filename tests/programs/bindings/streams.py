"""As ../streams.cpp, for Python's files.

streams.py waiting|input|iteration|binary|characters STEPS
"""

import gc
import io
import os
import signal
import sys
import threading
import time
from pathlib import Path

files = [open("early.out", "a")]  # noqa: SIM115
gc.freeze()

import ductile  # noqa: E402

READERS = {
    "waiting": lambda: "0",
    "input": input,
    "iteration": lambda: next(sys.stdin),
    "binary": lambda: sys.stdin.buffer.readline().decode(),
    "characters": lambda: sys.stdin.read(8),
}

how, steps = sys.argv[1], int(sys.argv[2])
if how == "waiting":
    threading.Thread(target=sys.stdin.readline, daemon=True).start()
job = ductile.Job()
step, total = job.track_replicated("step", 0), job.track_replicated("total", 0)
files += [io.TextIOWrapper(io.BufferedWriter(io.FileIO("wrapped.out", "a"))), sys.stdout]
binary = Path("binary.out").open("ab")  # noqa: SIM115
for _ in job:
    with open("epoch.out", "a+") as of_epoch:
        while step.value < steps and not job.should_resize():
            if step.value == 20 and not Path("go").exists():
                time.sleep(0.002)
                continue
            if step.value == 30 and Path("die").exists():
                Path("die").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            total.value += int(READERS[how]().split()[0])
            for file in (*files, of_epoch):
                print(step.value, end=" ", file=file)
            binary.write(b"%d\n" % step.value)
            step.value += 1
            if step.value == 20:
                job.request_snapshot()
if not job.has_left:
    Path("sum").write_text(str(total.value))
if how == "waiting":  # The interpreter cannot shut down around the thread.
    job.finalize()
    for file in (*files, binary):
        file.flush()
    os._exit(0)
