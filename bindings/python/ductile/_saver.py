"""The verbs for save and load; <ductile/saving.h> has their contracts."""

import ctypes
import traceback
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _abi
from ._library import UsageError, call, describe, ending_job_on_error, int32

Indices = ArrayLike | None


def _numbers(what: str, numbers: Indices) -> _abi.Numbers:
    if numbers is None:
        return _abi.Numbers()
    given = np.asarray(numbers)
    if given.ndim > 1 or (given.size > 0 and (given.dtype.kind not in "iu" or int(given.max()) >= 1 << 63)):
        raise UsageError(f"{what} must be a list of integers that fit into 64 bits, not {numbers!r}")
    # Mostly no copy, since ids may be a large part of a rank's memory.
    values = np.require(given, np.int64, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])
    return _abi.Numbers((ctypes.c_int64 * given.size).from_buffer(values.data), given.size)


def _placement(first: Indices, ghost: Indices, split: Indices) -> _abi.Placement:
    return _abi.Placement(_numbers("first", first), _numbers("ghost", ghost), _numbers("split", split))


def _fail_save(cause: str) -> None:
    call("fail_save", cause.encode(errors="backslashreplace"))


def _type_name(dtype: np.dtype[Any]) -> str:
    return "char" if dtype.kind == "S" else str(dtype)


def _usable(name: str, array: object, is_filled: bool) -> NDArray[Any]:
    if isinstance(array, np.ma.MaskedArray):
        raise UsageError(f'"{name}" is a masked array; pass its data and its mask under two names')
    if is_filled and not isinstance(array, np.ndarray):
        raise UsageError(f'"{name}" is of type {type(array).__name__}, but load can fill only a NumPy array')
    cells = np.asarray(array)
    if cells.dtype.hasobject:
        raise UsageError(f'"{name}" holds Python objects, which cannot move as bytes; track_packed can move them')
    if is_filled and not cells.flags.writeable:
        raise UsageError(f'"{name}" is read-only, so load cannot fill it')
    return cells


def _described(array: NDArray[Any]) -> _abi.Array:
    each = ctypes.c_int64 * array.ndim
    type_name = _type_name(array.dtype).encode()
    return _abi.Array(
        array.ctypes.data, array.itemsize, type_name, array.ndim, each(*array.shape), each(*array.strides)
    )


def _owner(array: NDArray[Any]) -> NDArray[Any] | None:
    """The array that `array` is a view of, or None where its memory is not NumPy's."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if array.base is None and array.flags.owndata else None


class Saver:
    """A base of Job.

    `first` has the global indices of the array's first cell that is no ghost, and `ghost` the number of cells to leave
    out at both ends; each has a number for every axis. Beyond 8 axes, `split` names those in which pieces differ.
    """

    def __init__(self) -> None:
        self._save: Callable[[], object] | None = None
        self._hook = _abi.Save(ending_job_on_error(self._run_save))
        self._to_fill: list[tuple[str, NDArray[Any]]] = []  # libductile has their addresses.

    def on_save(self, save: Callable[[], object] | None) -> None:
        """An exception from `save` drops the resize or snapshot, with its text as the cause."""
        if save is not None and not callable(save):
            raise UsageError(f"the hook must be a function, not {save!r}")
        call("on_save", None if save is None else self._hook, None)
        self._save = save

    def save_and_load(self, carry_all: Callable[[], object]) -> None:
        """Makes `carry_all` the hook. Unless the epoch is fresh, it also calls it and loads. Collective."""
        self.on_save(carry_all)
        if not call("is_fresh"):
            carry_all()
            self.load()

    @property
    def is_saving(self) -> bool:
        return bool(call("is_saving"))

    def put(
        self, name: str, array: ArrayLike, first: Indices = None, ghost: Indices = None, split: Indices = None
    ) -> None:
        """Inside the hook. The cells are copied at once."""
        self._pass("array", _abi.PUT, name, array, lambda: _placement(first, ghost, split))

    def get(
        self, name: str, array: NDArray[Any], first: Indices = None, ghost: Indices = None, split: Indices = None
    ) -> None:
        """The array, which may be any view, is filled by `load`."""
        self._pass("array", _abi.GET, name, array, lambda: _placement(first, ghost, split))

    def carry(
        self, name: str, array: NDArray[Any], first: Indices = None, ghost: Indices = None, split: Indices = None
    ) -> None:
        """A put inside the hook, nothing in a fresh epoch, and else a get."""
        self._pass("array", _abi.CARRY, name, array, lambda: _placement(first, ghost, split))

    def put_ids(self, name: str, array: ArrayLike, ids: ArrayLike) -> None:
        """One id for each index of the first axis."""
        self._pass("items", _abi.PUT, name, array, lambda: _numbers("ids", ids))

    def get_ids(self, name: str, array: NDArray[Any], ids: ArrayLike) -> None:
        self._pass("items", _abi.GET, name, array, lambda: _numbers("ids", ids))

    def carry_ids(self, name: str, array: NDArray[Any], ids: ArrayLike) -> None:
        self._pass("items", _abi.CARRY, name, array, lambda: _numbers("ids", ids))

    def ids_within(self, name: str, lower: ArrayLike, upper: ArrayLike) -> NDArray[np.int64]:
        """Collective. The ids of the points in lower <= x < upper, where `name` was put with ids as their positions."""
        ends = [np.asarray(end, float).ravel() for end in (lower, upper)]
        if ends[0].size != ends[1].size:
            raise UsageError(f"lower is {lower!r} and upper is {upper!r}, but each must have a number for every axis")
        found, each = _abi.List(), ctypes.c_double * ends[0].size
        call("ids_within", name, found, _abi.Region(ends[0].size, each(*ends[0]), each(*ends[1]), 0))
        ids = np.empty(found.count, np.int64)
        ctypes.memmove(ids.ctypes.data, found.data, ids.nbytes)
        ctypes.CDLL(None).free(ctypes.c_void_p(found.data))
        return ids

    def saved_box(self, name: str) -> tuple[range, ...]:
        """The least box around all that was put."""
        box = _abi.Box()
        call("saved_box", name, box)
        return tuple(range(box.first[dim], box.first[dim] + box.count[dim]) for dim in range(box.dims))

    def load(self) -> None:
        """Collective in the group. Fills all that was asked for since the last call."""
        owners = self._weak_owners()
        try:
            call("load")
        finally:
            self._to_fill.clear()
        for name, owner in owners:
            if owner() is None:
                raise UsageError(
                    f'"{name}" was loaded into an array that the program no longer has: a copy, as from u[mask] or '
                    "u.astype(...), or one whose variable was assigned to before the load"
                )

    def _weak_owners(self) -> list[tuple[str, Callable[[], object]]]:
        owners = ((name, _owner(array)) for name, array in self._to_fill if array.size > 0)
        return [(name, weakref.ref(owner)) for name, owner in owners if owner is not None]

    def _pass(self, form: str, verb: int, name: str, array: object, where: Callable[[], ctypes.Structure]) -> None:
        is_saving = self.is_saving
        try:
            cells = _usable(name, array, is_filled=verb != _abi.PUT)
            call(f"pass_{form}", int32(verb), name, _described(cells), where())
        except Exception as error:
            if is_saving:  # Even if the hook catches it, since data would be missing.
                _fail_save(str(error))
            raise
        if not is_saving and not call("is_fresh"):
            self._to_fill.append((name, cells))

    def _run_save(self, _: None) -> int:
        assert self._save is not None
        try:
            self._save()
        except Exception as error:
            traceback.print_exc()
            _fail_save(describe(error))
        return 0
