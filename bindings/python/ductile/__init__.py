"""MPI jobs that grow and shrink while they run. Import this before mpi4py.MPI, which would start MPI by itself.

job = ductile.Job()
u = job.track_block("u", total)
step = job.track_replicated("step", 0)
for epoch in job:
    while step.value < steps and not job.should_resize():
        advance(epoch.comm, u.array)
        step.value += 1
"""

import mpi4py

mpi4py.rc(initialize=False, finalize=False)

from ._containers import Array, Replicated  # noqa: E402
from ._coupling import Exchange  # noqa: E402
from ._events import Event, EventKind  # noqa: E402
from ._job import Epoch, Job  # noqa: E402
from ._library import Error, UsageError  # noqa: E402
from ._resources import Host, resource_map  # noqa: E402
from ._tracker import GridShare, MatrixShare, Packer  # noqa: E402

__all__ = [
    "Array",
    "Epoch",
    "Error",
    "Event",
    "EventKind",
    "Exchange",
    "GridShare",
    "Host",
    "Job",
    "MatrixShare",
    "Packer",
    "Replicated",
    "UsageError",
    "resource_map",
]
