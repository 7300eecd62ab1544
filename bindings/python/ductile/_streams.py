"""Python's buffered files, for ductile_set_stream_hooks."""

import contextlib
import ctypes
import fcntl
import gc
import io
import os
import stat
import sys
import weakref

from ._library import ending_job_on_error, flush_output
from ._standard_input import StandardInput

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
# A file is closed, detached or broken, or this thread is inside it. The program hears of that when it uses the file.
_UNUSABLE = (OSError, ValueError, RuntimeError, AttributeError)


def _outputs() -> set[tuple[int, int, int]]:
    """The descriptor, device and inode of each file and pipe that is open for writing."""
    found = set()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            status, access = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
            if access == os.O_WRONLY or (access == os.O_RDWR and stat.S_ISREG(status.st_mode)):
                found.add((descriptor, status.st_dev, status.st_ino))
    return found


def _all_objects() -> list[object]:
    if not gc.get_freeze_count():
        return gc.get_objects()
    gc.unfreeze()  # Frozen objects are not listed.
    objects = gc.get_objects()
    gc.freeze()
    return objects


class OutputFiles:
    """Only the garbage collector knows all files, however they were made. Its list is long, so it is searched only
    when a descriptor is new, or may have been closed and opened again."""

    def __init__(self) -> None:
        self._outputs: set[tuple[int, int, int]] = set()
        self._files: list[weakref.ref[io.IOBase]] = []

    def flush(self) -> None:
        flush_output()
        outputs = _outputs()
        if not (outputs <= self._outputs and self._flush_known()):
            self._search({descriptor for descriptor, _, _ in outputs})
            self._flush_known()
        self._outputs = outputs

    def _flush_known(self) -> bool:
        """False if one of them is gone."""
        flushed = 0
        for reference in self._files:
            with contextlib.suppress(*_UNUSABLE):
                if (file := reference()) is not None:
                    file.flush()
                    flushed += 1
        return flushed == len(self._files)

    def _search(self, descriptors: set[int]) -> None:
        self._files = []
        # isinstance would run the code of proxies.
        files: list[io.IOBase] = [one for one in _all_objects() if issubclass(type(one), _BUFFERED)]  # type: ignore[misc]
        for file in files:
            with contextlib.suppress(*_UNUSABLE):
                # What lies on a compressor is left alone: that is not safe against other threads.
                raw = getattr(binary := getattr(file, "buffer", file), "raw", binary)
                if isinstance(raw, io.FileIO) and raw.writable() and raw.fileno() in descriptors:
                    self._files.append(weakref.ref(file))


_Action = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_Count = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p)


class _Hooks(ctypes.Structure):
    _fields_ = [("flush", _Action), ("unread_input", _Count), ("forget_input", _Action), ("context", ctypes.c_void_p)]


_files, _input = OutputFiles(), StandardInput(sys.__stdin__)
HOOKS = _Hooks(
    _Action(ending_job_on_error(lambda _: _files.flush())),
    _Count(ending_job_on_error(lambda _: _input.unread())),
    _Action(ending_job_on_error(lambda _: _input.forget())),
)
