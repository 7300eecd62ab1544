"""As in_flight.c with the ways "send" and "correct"."""

import time
from pathlib import Path

import ductile

job = ductile.Job()
for epoch in job:
    comm = epoch.comm
    if epoch.number > 0:
        print("ended with", comm.size)
        continue
    if comm.rank == 1:
        comm.send({"secret": 42}, 0, tag=7)
    else:
        print("holding send")
    while not comm.bcast(Path("send").exists()):
        assert not job.should_resize()
        time.sleep(0.005)
    if comm.rank == 0:
        assert comm.recv(source=1) == {"secret": 42}
        print("holding correct")
    while not job.should_resize():
        assert comm.allreduce(1) == 2
        time.sleep(0.005)
