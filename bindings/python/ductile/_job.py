"""The loop over epochs, and a job's groups and members; <ductile/ductile.h> has the contracts."""

import atexit
import ctypes
import io
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import TracebackType
from typing import NoReturn

from mpi4py import MPI

from . import _abi, _petsc4py, _streams
from ._coupling import Coupler
from ._events import Bidder
from ._library import (
    UsageError,
    abort,
    call,
    call_for_rank,
    checked,
    describe,
    ending_job_on_error,
    flush_output,
    int32,
    library,
)
from ._saver import Saver
from ._tracker import Tracker


def _init_mpi(_: None, thread_level: int) -> int:
    MPI.Init_thread(thread_level)
    return MPI.SUCCESS


def _finalize_mpi(_: None) -> int:
    if petsc := _petsc4py.loaded():
        petsc.end_world()
    MPI.Finalize()
    return MPI.SUCCESS


# mpi4py keeps a keyval for each world, and drops it only in its own Finalize.
_HOOKS = _abi.MpiHooks(_abi.Init(ending_job_on_error(_init_mpi)), _abi.Finalize(ending_job_on_error(_finalize_mpi)))


def _lent_comm(function: str, *arguments: object) -> MPI.Comm | None:
    handle = ctypes.c_int()
    call(function, *arguments, ctypes.byref(handle))
    comm = MPI.Comm.f2py(handle.value)
    return None if comm == MPI.COMM_NULL else comm


def _members(function: str) -> list[int]:
    members = (ctypes.c_int * call(function, None, int32(0)))()
    call(function, members, int32(len(members)))
    return list(members)


@dataclass(frozen=True)
class Epoch:
    """One MPI world. `previous_rank` is None for a newcomer, in epoch 0, and after a recovery or a resume."""

    number: int
    is_fresh: bool
    previous_rank: int | None

    @property
    def comm(self) -> MPI.Intracomm:
        """The ranks of this process's group: MPI.COMM_WORLD in a job of one group. Do not free it."""
        if call("epoch") != self.number:
            raise UsageError(f"epoch {self.number} has ended, and its communicator with it")
        return MPI.Intracomm(_lent_comm("group_comm_f", None))


class Job(Tracker, Saver, Bidder, Coupler):
    """A process has one. `for epoch in job:` starts MPI, and it is finalised when the process exits with status 0."""

    def __init__(self, thread_level: int = MPI.THREAD_MULTIPLE) -> None:
        Tracker.__init__(self)
        Saver.__init__(self)
        self._should_resize = library().ductile_should_resize
        if MPI.Is_initialized():
            raise UsageError(
                "MPI is up already; import ductile before mpi4py.MPI and ductile.petsc before petsc4py.PETSc, "
                "and make one Job"
            )
        call("init", int32(thread_level))
        call("set_mpi_hooks", _HOOKS)
        call("set_stream_hooks", _streams.HOOKS)
        self._is_finalized = False
        if isinstance(sys.stdout, io.TextIOWrapper):  # It is a pipe, where mpiexec would give a terminal.
            sys.stdout.reconfigure(line_buffering=True)
        self._show_exception, sys.excepthook = sys.excepthook, self._end_job
        atexit.register(self._at_exit)

    def __iter__(self) -> Iterator[Epoch]:
        """Collective. Ends after an epoch that no resize has cut short, with MPI still up, or when this rank leaves."""
        while self._next_epoch():
            epoch = Epoch(call("epoch"), bool(call("is_fresh")), call_for_rank("previous_rank"))
            if petsc := _petsc4py.loaded():
                petsc.begin_epoch(epoch.comm)
            yield epoch

    def should_resize(self) -> bool:
        """All ranks call it equally often. True: go on to the next epoch."""
        answer = self._should_resize()
        if self._opened:  # A snapshot has been taken.
            self._settle_opened()
        return answer != 0 and checked(answer) != 0

    @property
    def resize_pending(self) -> bool:
        """For programs that are not in lock step: a local hint that all ranks should come to `sync`."""
        return bool(call("resize_pending"))

    def sync(self) -> bool:
        """Collective and blocking. Answers as `should_resize` does."""
        answer = call("sync")
        self._settle_opened()
        return bool(answer)

    def finalize(self) -> None:
        """Collective. Only for a program that wants MPI to end before the process does."""
        call("finalize")
        self._is_finalized = True

    def abort(self, cause: str) -> NoReturn:
        abort(cause)

    @property
    def is_leaving(self) -> bool:
        """A resize without this process is agreed, and MPI is still up: hand in results now."""
        return bool(call("is_leaving"))

    @property
    def has_left(self) -> bool:
        """This process's work goes on elsewhere or later. MPI is down, and its arrays are empty."""
        return bool(call("has_left"))

    @property
    def member_id(self) -> int:
        return call("member_id")

    def time(self) -> float:
        """Seconds on a job-wide clock; MPI.Wtime may restart with each epoch."""
        return float(library().ductile_time())

    def request_size(self, sizes: int | str, group: str | None = None) -> None:
        """Asks, without waiting, for 8, "2..8", "+2" or "ocean=6 air=2..4"."""
        call("request_size", group, str(sizes))

    def request_removal(self, members: Iterable[int]) -> None:
        ids = [int32(member) for member in members]
        call("request_removal", (ctypes.c_int * len(ids))(*ids), int32(len(ids)))

    def request_snapshot(self) -> None:
        """Does not wait. It is taken in a later `should_resize` or `sync`."""
        call("request_snapshot")

    def tune(self, settings: str) -> None:
        call("tune", settings)

    @property
    def group_name(self) -> str:
        return bytes(library().ductile_group_name()).decode()

    def group_size(self, group: str | None = None) -> int:
        return call("group_size", group)

    def group_first_rank(self, group: str | None = None) -> int:
        return call("group_first_rank", group)

    def group_comm(self, group: str | None = None) -> MPI.Intracomm | None:
        """None outside that group. Ductile owns this communicator and the next two, and they end with the epoch."""
        comm = _lent_comm("group_comm_f", group)
        return None if comm is None else MPI.Intracomm(comm)

    def group_intercomm(self, other: str) -> MPI.Intercomm:
        """The first call of an epoch is collective over the two groups, each naming the other."""
        return MPI.Intercomm(_lent_comm("group_intercomm_f", other))

    def newcomers_intercomm(self) -> MPI.Intercomm | None:
        """Collective. Between the ranks that stayed and the newcomers; None if either side is empty."""
        comm = _lent_comm("newcomers_intercomm_f")
        return None if comm is None else MPI.Intercomm(comm)

    def member_of_rank(self, rank: int) -> int:
        return call("member_of_rank", int32(rank))

    def rank_of_member(self, member: int) -> int | None:
        return call_for_rank("rank_of_member", int32(member))

    def members_joined(self) -> list[int]:
        return _members("members_joined")

    def members_left(self) -> list[int]:
        return _members("members_left")

    def _next_epoch(self) -> bool:
        flush_output()  # The lines of an epoch come before those of the next, whichever process writes them.
        begins = call("next_epoch")
        self._settle_all()
        return bool(begins)

    def _end_job(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        """Exiting would wait for the program's other threads, while the other ranks wait for this one."""
        self._show_exception(kind, error, trace)
        is_interactive = hasattr(sys, "ps1") or sys.flags.inspect
        if not (is_interactive or self._is_finalized or isinstance(error, KeyboardInterrupt)):
            abort(f"the program raised {describe(error)}")

    def _at_exit(self) -> None:
        call("set_stream_hooks", None)
        if not self._is_finalized:
            call("finalize_at_exit")
            if petsc := _petsc4py.loaded():
                petsc.end_at_exit()
