"""As ../logger.cpp. It also imports the module `settings`."""

import os
import sys
import time

import ductile
import settings

job = ductile.Job()
step = job.track_replicated("step", 0)
with open("python.log", "w") as log:
    print("header", file=log)
    for epoch in job:
        first, stops = step.value, False
        while not stops and not job.should_resize():
            if epoch.comm.rank == 0:
                print(step.value, file=log)
                if step.value == first + 3:
                    sys.stderr.write(f"epoch {epoch.number} pid {os.getpid()}\n")
            stops = epoch.comm.bcast(os.path.exists("stop"))
            time.sleep(settings.PAUSE)
            step.value += 1
if not job.has_left and epoch.comm.rank == 0:
    sys.stderr.write(f"steps {step.value}\n")
