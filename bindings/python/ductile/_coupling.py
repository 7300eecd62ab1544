"""Exchanges with other jobs; <ductile/coupling.h> has the contracts."""

import ctypes

from mpi4py import MPI

from ._library import call

_MAX_JOB_NAME = 128
_NEW, _RESIZED, _RECOVERED = 1, 2, 4


class Exchange:
    """An open exchange with the job `job`, over the intercommunicator `comm`. It ends with its `with` block."""

    def __init__(self, job: str, handle: ctypes.c_int) -> None:
        self.job = job
        self.comm = MPI.Intercomm(MPI.Comm.f2py(handle.value))
        self._is_open = True
        changes = call("peer_changes", job)
        self.peer_is_new = bool(changes & _NEW)
        self.peer_has_resized = bool(changes & _RESIZED)
        self.peer_has_recovered = bool(changes & _RECOVERED)

    def uncouple(self) -> None:
        """Collective. Ends the exchange, unless it has ended already."""
        if self._is_open:
            self._is_open = False
            call("uncouple", self.job)

    def __enter__(self) -> "Exchange":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After an exception, this rank would wait for the others for ever.
        if kind is None:
            self.uncouple()
        elif self._is_open:
            call("abandon_exchange", self.job)


class Coupler:
    """A part of Job. The calls are collective."""

    def couple(self, job: str) -> Exchange:
        handle = ctypes.c_int()
        call("couple_f", job, ctypes.byref(handle))
        return Exchange(job, handle)

    def couple_within(self, job: str, timeout: float) -> Exchange | None:
        """None if it did not come within so many seconds."""
        handle = ctypes.c_int()
        has_come = call("couple_within_f", job, ctypes.c_double(timeout), ctypes.byref(handle))
        return Exchange(job, handle) if has_come else None

    def couple_any(self, timeout: float) -> Exchange | None:
        """The same with whichever job names this one."""
        job, handle = ctypes.create_string_buffer(_MAX_JOB_NAME), ctypes.c_int()
        has_come = call("couple_any_f", job, ctypes.c_double(timeout), ctypes.byref(handle))
        return Exchange(job.value.decode(), handle) if has_come else None
