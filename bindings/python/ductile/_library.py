"""Loads libductile, and converts what crosses between it and Python: arguments, error codes and exceptions."""

import contextlib
import ctypes
import functools
import operator
import os
import shutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, ParamSpec, TypeVar

from mpi4py import MPI

from . import _abi

P = ParamSpec("P")
T = TypeVar("T")

SONAME = "libductile.so.0"


class Error(RuntimeError):
    """The system, MPI or the job failed."""


class UsageError(Error):
    """A bad argument, or a call at the wrong time. Nothing has changed."""


def _path() -> str:
    if path := os.environ.get("DUCTILE_LIBRARY"):
        return path
    command = shutil.which("ductile")
    beside_command = command and Path(command).resolve().parents[1] / "lib" / SONAME
    return str(beside_command) if beside_command and beside_command.exists() else SONAME


def _mpi_of(user: ctypes.CDLL) -> tuple[int | None, str]:
    """The identity and the name of the MPI library that `user` is linked with."""
    version = ctypes.create_string_buffer(1 << 16)
    user.PMPI_Get_library_version(version, ctypes.byref(ctypes.c_int()))
    name = version.value.decode(errors="replace").splitlines()[0].partition(",")[0]
    return ctypes.cast(user.PMPI_Initialized, ctypes.c_void_p).value, " ".join(name.split())


@functools.cache
def library() -> ctypes.CDLL:
    path = _path()
    advice = "put the ductile command of the right installation on PATH, or set DUCTILE_LIBRARY to its libductile.so"
    try:
        loaded = ctypes.CDLL(path)
        loaded.ductile_last_error.restype = ctypes.c_char_p
    except (OSError, AttributeError) as error:
        raise Error(f"cannot load libductile: {error}; {advice}") from None
    (own, own_name), (theirs, their_name) = _mpi_of(loaded), _mpi_of(ctypes.CDLL(MPI.__file__))
    if own != theirs:
        raise Error(
            f"mpi4py uses one MPI library ({their_name}) and {path} another ({own_name}); "
            f"build both with the same mpicc, then {advice}"
        )
    loaded.ductile_group_name.restype = ctypes.c_char_p
    loaded.ductile_time.restype = ctypes.c_double
    loaded.ductile_set_error_mode(_abi.ERRORS_RETURN)
    return loaded


def checked(result: int) -> int:
    if result >= 0:
        return result
    text = library().ductile_last_error().decode(errors="replace")
    raise UsageError(text) if result == _abi.ERR_USAGE else Error(text)


def _converted(argument: object) -> object:
    if isinstance(argument, str):
        if "\0" in argument:
            raise UsageError(f"{argument!r} has a NUL character")
        return os.fsencode(argument)
    return ctypes.byref(argument) if isinstance(argument, ctypes.Structure) else argument


def call(function: str, *arguments: object) -> int:
    """Calls ductile_FUNCTION. Strings go as text and structs by address; numbers must have their C type."""
    return checked(getattr(library(), f"ductile_{function}")(*map(_converted, arguments)))


def call_for_rank(function: str, *arguments: object) -> int | None:
    rank = getattr(library(), f"ductile_{function}")(*arguments)
    return None if rank == MPI.UNDEFINED else checked(rank)


def fitting(number: int, bits: int) -> int:
    """ctypes would cut off the excess in silence."""
    number = operator.index(number)
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise UsageError(f"{number} does not fit into {bits} bits")
    return number


def int32(number: int) -> ctypes.c_int:
    return ctypes.c_int(fitting(number, 32))


def int64(number: int) -> ctypes.c_int64:
    return ctypes.c_int64(fitting(number, 64))


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It is None, broken or closed.
            stream.flush()


def abort(cause: str) -> NoReturn:
    flush_output()
    library().ductile_abort(cause.encode(errors="backslashreplace"))
    raise AssertionError("ductile_abort returned")


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def ending_job_on_error(callback: Callable[P, T]) -> Callable[P, T]:
    """For what libductile calls. ctypes would print an exception and go on with a made-up result."""

    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return callback(*arguments, **keywords)
        except BaseException as error:
            traceback.print_exc()
            abort(f"a callback raised {describe(error)}")

    return guarded
