"""The objects that hold tracked data.

NumPy owns all of the memory, and libductile reaches it through a ductile_container. So no view can dangle: an array
that has been replaced lives for as long as the program refers to it.
"""

import contextlib
import math
import pickle
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _abi
from ._library import UsageError, describe, ending_job_on_error

T = TypeVar("T")
Shape = tuple[int, ...]


class Container:
    """Taken for its contents, it raises: `u.value = x` or `step == 0` would otherwise do the wrong thing in silence."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Container):
            raise self._misuse("compared")
        return self is other

    def __bool__(self) -> bool:
        raise self._misuse("true or false")

    def _misuse(self, use: str) -> TypeError:
        attribute = "array" if isinstance(self, Array) else "value"
        return TypeError(f"a ductile.{type(self).__name__} cannot be {use}; use its .{attribute}")

    def _contents(self) -> NDArray[Any]:
        """Contiguous, and at the same address until `_replace`."""
        raise NotImplementedError

    def _replace(self, contents: NDArray[np.uint8]) -> None:
        raise NotImplementedError

    def _settle(self) -> None:
        """libductile has returned from a call in which it may have changed the contents."""
        raise NotImplementedError

    def _for_library(self) -> _abi.Container:
        return _abi.Container(self, *_CALLBACKS)


class Array(Container):
    """This rank's part of a tracked array. Ask for `array` anew in each epoch."""

    __slots__ = (
        "_any_length",
        "_awaits_share",
        "_data",
        "_dtype",
        "_is_shaped",
        "_item_bytes",
        "_item_shape",
        "_order",
        "_share",
    )

    def __init__(
        self,
        dtype: DTypeLike,
        item_shape: Shape,
        share: Callable[[], Shape] | None = None,
        order: Literal["C", "F"] = "C",
        any_length: bool = False,
    ) -> None:
        """`share` gives the extents in items, where they do not follow from the size."""
        template = np.empty((0, *item_shape), dtype)  # This moves the shape of a dtype such as "3f8" to the items.
        if template.dtype.hasobject:
            raise UsageError("arrays of Python objects cannot move as bytes; use track_packed")
        self._dtype, self._item_shape = template.dtype, template.shape[1:]
        self._item_bytes = self._dtype.itemsize * math.prod(self._item_shape)
        self._share, self._order, self._any_length = share, order, any_length
        self._data: NDArray[Any] = template
        self._is_shaped = False
        self._awaits_share = False  # Before the first epoch, when it may be given any number of items.

    @property
    def array(self) -> NDArray[Any]:
        """Change it in place, or assign another array of its dtype and shape, which is then tracked without a copy."""
        if not self._is_shaped:
            share = self._share() if self._share else (self._data.nbytes // self._item_bytes,)
            if self._data.shape != share + self._item_shape or self._data.dtype != self._dtype:
                self._data = np.ndarray(share + self._item_shape, self._dtype, _bytes_of(self._data), order=self._order)
            self._is_shaped = True
        return self._data

    @array.setter
    def array(self, array: NDArray[Any]) -> None:
        if type(array) is not np.ndarray:  # What a subclass adds, such as a mask, would not move.
            raise UsageError(f"a {type(array).__name__} is not a plain NumPy array")
        shape = self.array.shape
        if self._any_length or self._awaits_share:
            dims = len(shape) - len(self._item_shape)
            shape = (*array.shape, 0, 0, 0)[:dims] + self._item_shape
        if (array.dtype, array.shape) != (self._dtype, shape):
            raise UsageError(f"the array is {array.dtype} {array.shape}, but must be {self._dtype} {shape}")
        is_contiguous = array.flags.c_contiguous if self._order == "C" else array.flags.f_contiguous
        if not (is_contiguous and array.flags.writeable):
            raise UsageError(f"the array must be writeable and contiguous; assign its copy(order={self._order!r})")
        self._data, self._is_shaped = array, True

    def _contents(self) -> NDArray[Any]:
        return self._data

    def _replace(self, contents: NDArray[np.uint8]) -> None:
        # A program that goes on with the old array is told so when it writes to it.
        self._data.flags.writeable = False
        self._data, self._is_shaped, self._awaits_share = contents, False, False

    def _settle(self) -> None:
        filled = self._data.shape
        is_kept = self._awaits_share and self._data.size > 0
        self._is_shaped = self._awaits_share = False
        if is_kept and self.array.shape != filled:  # libductile has compared only the number of items.
            raise UsageError(f"an array is filled with the shape {filled}, but this rank's share is {self.array.shape}")


class Replicated(Container, Generic[T]):
    """A Python object that all ranks have alike. After a resize, `value` is equal to the previous rank 0's."""

    __slots__ = ("_opened", "_own_pickle", "_pickle", "value")

    def __init__(self, value: T, opened: list[Container]) -> None:
        """It is pickled only when libductile looks at it, and then adds itself to `opened`."""
        try:
            pickle.dumps(value)
        except Exception as error:
            raise UsageError(f"a replicated value must be picklable: {describe(error)}") from error
        self.value = value
        self._opened = opened
        self._own_pickle = b""
        self._pickle: NDArray[np.uint8] | None = None

    def _contents(self) -> NDArray[np.uint8]:
        if self._pickle is None:
            self._own_pickle = pickle.dumps(self.value)
            self._pickle = np.frombuffer(self._own_pickle, np.uint8).copy()
            self._opened.append(self)
        return self._pickle

    def _replace(self, contents: NDArray[np.uint8]) -> None:
        self._pickle = contents

    def _settle(self) -> None:
        arrived = b"" if self._pickle is None else self._pickle.tobytes()
        if arrived not in (b"", self._own_pickle):
            self.value = pickle.loads(arrived)
        self._pickle, self._own_pickle = None, b""


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.ravel(order="K").view(np.uint8)


_detached: dict[int, NDArray[Any]] = {}


def _view(container: Container, size: Any, capacity: Any) -> int:
    contents = container._contents()
    size[0] = capacity[0] = contents.nbytes
    return contents.ctypes.data


def _reserve(container: Container, size: int) -> None:
    """An array has no spare capacity."""


def _resize(container: Container, size: int) -> None:
    with contextlib.suppress(MemoryError):  # libductile sees that the size has not changed, and reports it.
        contents = np.empty(size, np.uint8)
        front = _bytes_of(container._contents())[:size]
        contents[: len(front)] = front
        container._replace(contents)


def _detach(container: Container) -> int:
    contents = container._contents().view()  # An object of its own, should two names hold the same array.
    _detached[id(contents)] = contents
    container._replace(np.empty(0, np.uint8))
    return id(contents)


_CALLBACKS = (
    _abi.View(ending_job_on_error(_view)),
    _abi.Resize(ending_job_on_error(_reserve)),
    _abi.Resize(ending_job_on_error(_resize)),
    _abi.Detach(ending_job_on_error(_detach)),
    _abi.Destroy(ending_job_on_error(_detached.__delitem__)),
)
