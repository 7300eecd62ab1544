"""A port for `ductile verify`. With the argument `rebound` it computes on an array that is no longer tracked."""

import sys

import ductile
import numpy as np

job = ductile.Job()
tracked = job.track_block("u", 24)
state = job.track_replicated("state", {"step": 0, "norm": 0.0, "history": [np.zeros(2)], "tags": {"a", "b", "c"}})
for epoch in job:
    u = tracked.array
    if epoch.is_fresh:
        u[:] = np.sin(job.block_of("u"))
    while state.value["step"] < 12 and not job.should_resize():
        norm = epoch.comm.allreduce(float(u @ u))
        if "rebound" in sys.argv:
            u = u + 1 / norm
        else:
            u += 1 / norm
        state.value["step"] += 1
        state.value["norm"] = norm
        state.value["history"].append(np.array([norm, 1.0]))
if not job.has_left and epoch.comm.rank == 0:
    print("norm", state.value["norm"])
