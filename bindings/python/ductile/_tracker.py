"""The verbs for tracked data; <ductile/data.h> has their contracts."""

import ctypes
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _abi
from ._containers import Array, Container, Replicated, Shape
from ._library import UsageError, call, ending_job_on_error, fitting, int32, int64

T = TypeVar("T")


@dataclass(frozen=True)
class GridShare:
    """The cells [first, first + count) of each dimension, at `coords` on a process grid of `ranks`."""

    first: Shape
    count: Shape
    ranks: Shape
    coords: Shape


@dataclass(frozen=True)
class MatrixShare:
    count: Shape
    ranks: Shape
    coords: Shape


class Packer:
    """What a `pack` callback sends its parcels with. `new_rank` is None where this process keeps nothing."""

    def __init__(self, handle: int, new_rank: int, new_size: int) -> None:
        self._handle: int | None = handle
        self.new_rank = None if new_rank < 0 else new_rank
        self.new_size = new_size

    def send(self, to: int, parcel: object) -> None:
        if self._handle is None:
            raise UsageError("a Packer ends with the callback that it was given to")
        data = pickle.dumps(parcel)
        call("pack", ctypes.c_void_p(self._handle), int32(to), data, int64(len(data)))


def _per_dimension(what: str, numbers: int | Sequence[int], dims: int, bits: int) -> Shape:
    each = (numbers,) * dims if isinstance(numbers, int) else tuple(numbers)
    if len(each) != dims:
        raise UsageError(f"{what} is {each}, but must have {dims} numbers")
    return tuple(fitting(number, bits) for number in each)


def _rank(rank: int | None) -> ctypes.c_int:
    return int32(_abi.THIS_RANK if rank is None else rank)


class Tracker:
    """The base of Job. Tracking a name again gives the same object, with the contents that it has."""

    def __init__(self) -> None:
        # libductile has the addresses of these.
        self._containers: dict[str, tuple[Container, ...]] = {}
        self._callbacks: dict[str, object] = {}
        self._grid_dims: dict[str, int] = {}
        self._opened: list[Container] = []
        self._has_begun = False

    def track_replicated(self, name: str, value: T) -> Replicated[T]:
        """Any object that can be pickled. `value` counts only where the group has none yet."""
        known = self._containers.get(name, (None,))[0]
        held = cast(Replicated[T], known) if isinstance(known, Replicated) else Replicated(value, self._opened)
        self._track("replicated_list_in", name, [held], int64(1))
        return held

    def track_block(self, name: str, total: int, item_shape: Shape = (), dtype: DTypeLike = float) -> Array:
        """This rank's even share of `total` items, along the first axis. Zeroed when fresh, unless assigned."""
        array = self._known_or(name, Array(dtype, item_shape))
        self._track("block_in", name, [array], int64(total), int64(array._item_bytes))
        return array

    def track_partition(
        self,
        name: str,
        total: int,
        weight: Callable[[int], float] | None = None,
        first: Callable[[int, int], int] | None = None,
    ) -> None:
        """Boundaries that balance `weight(item)`, or are `first(rank, size)`, or else are even."""
        split = _abi.Split()
        if weight is not None:
            weigh = weight  # mypy forgets inside a lambda that an argument is not None.
            split.weight = _abi.Weight(ending_job_on_error(lambda _, item: float(weigh(item))))
        if first is not None:
            place = first
            split.first = _abi.First(ending_job_on_error(lambda _, rank, size: fitting(place(rank, size), 64)))
        self._track("partition", name, [], int64(total), split)

    def track_block_on(self, name: str, partition: str, item_shape: Shape = (), dtype: DTypeLike = float) -> Array:
        array = self._known_or(name, Array(dtype, item_shape))
        self._track("block_on_in", name, [array], partition, int64(array._item_bytes))
        return array

    def track_ragged(self, name: str, partition: str, dtype: DTypeLike = float) -> tuple[Array, Array]:
        """Gives values and offsets: this rank's row i is values[offsets[i] : offsets[i + 1]]."""
        values = self._known_or(name, Array(dtype, (), any_length=True))
        offsets = self._known_or(name, Array(np.int64, ()), 1)
        self._track("ragged_in", name, [values, offsets], partition, int64(values._item_bytes))
        return values, offsets

    def track_grid(
        self,
        name: str,
        extent: Sequence[int],
        ghost: int | Sequence[int] = 0,
        max_ranks: int | Sequence[int] = 0,
        item_shape: Shape = (),
        dtype: DTypeLike = float,
    ) -> Array:
        """This rank's box of a grid, inside a frame of ghost cells, in C's order."""
        dims = len(extent)
        if not 1 <= dims <= 3:
            raise UsageError(f"a grid has 1 to 3 dimensions, not {dims}; further ones can go into item_shape")
        frame = _per_dimension("ghost", ghost, dims, 32)
        limits = _per_dimension("max_ranks", max_ranks, dims, 32)
        shape = _abi.GridShape(dims, _per_dimension("extent", extent, dims, 64), frame, limits)

        def share() -> Shape:
            if array._contents().size == 0:
                return (0,) * dims
            return tuple(count + 2 * cells for count, cells in zip(self.grid_of(name).count, frame, strict=True))

        array: Array = self._known_or(name, Array(dtype, item_shape, share))
        self._grid_dims.setdefault(name, dims)
        self._track("grid_in", name, [array], shape, int64(array._item_bytes))
        self._grid_dims[name] = dims
        return array

    def track_matrix(
        self,
        name: str,
        extent: Sequence[int],
        block: int | Sequence[int],
        max_ranks: int | Sequence[int] = 0,
        dtype: DTypeLike = float,
    ) -> Array:
        """This rank's part of a block-cyclic matrix, in Fortran's order as ScaLAPACK wants it."""
        sizes = _per_dimension("extent", extent, 2, 64), _per_dimension("block", block, 2, 64)
        shape = _abi.MatrixShape(*sizes, _per_dimension("max_ranks", max_ranks, 2, 32))

        def share() -> Shape:
            try:
                return self.matrix_of(name).count
            except UsageError:  # Before the first epoch, or after this rank's last.
                return (0, 0)

        array = self._known_or(name, Array(dtype, (), share, "F"))
        if array._item_shape:
            raise UsageError(f"the items of a matrix must be scalars, not {dtype}")
        self._track("matrix_in", name, [array], shape, int64(array._item_bytes))
        return array

    def track_items(
        self,
        name: str,
        item_shape: Shape = (),
        dtype: DTypeLike = float,
        owner: Callable[[Any, int], int] | None = None,
    ) -> Array:
        """Items in no order; assign an array of any length. They go to `owner(item, size)`, or are evened out."""
        array = self._known_or(name, Array(dtype, item_shape, any_length=True))

        def ask(_: None, address: int, size: int) -> int:
            assert owner is not None
            item = np.frombuffer(ctypes.string_at(address, array._item_bytes), array._dtype)
            return fitting(owner(item.reshape(1, *array._item_shape)[0], size), 32)

        callback = None if owner is None else _abi.Owner(ending_job_on_error(ask))
        self._track("items_in", name, [array], int64(array._item_bytes), callback, None)
        return array

    def track_packed(self, name: str, pack: Callable[[Packer], object], unpack: Callable[[Any], object]) -> None:
        """Anything else. `pack` sends objects to their new ranks, where `unpack` gets each."""

        def pack_all(_: None, handle: int, new_rank: int, new_size: int) -> int:
            packer = Packer(handle, new_rank, new_size)
            pack(packer)
            packer._handle = None
            return 0

        def unpack_one(_: None, address: int, size: int) -> int:
            self._settle_opened()  # As in C, it finds all other data in place.
            unpack(pickle.loads((ctypes.c_char * size).from_address(address).raw))
            return 0

        packing = _abi.Packing(_abi.Pack(ending_job_on_error(pack_all)), _abi.Unpack(ending_job_on_error(unpack_one)))
        self._track("packed", name, [], packing)

    def untrack(self, name: str) -> None:
        """The program keeps the object and its contents."""
        for container in self._containers.get(name, ()):
            if isinstance(container, Array):
                container.array = container.array  # Its shape can be asked for only until now.
        call("untrack", name)
        self._containers.pop(name, None)
        self._callbacks.pop(name, None)
        self._grid_dims.pop(name, None)

    def rebalance(self) -> None:
        """Collective in the group. Places partitions, items and packed data anew."""
        try:
            call("rebalance")
        finally:
            self._settle_all()

    def block_of(self, name: str, rank: int | None = None) -> range:
        """The items of a block, a partition or ragged rows that `rank` holds; by default this rank."""
        block = _abi.Block()
        call("block_of", name, _rank(rank), block)
        return range(block.first, block.first + block.count)

    def grid_of(self, name: str, rank: int | None = None) -> GridShare:
        grid = _abi.Grid()
        call("grid_of", name, _rank(rank), grid)
        fields = grid.first, grid.count, grid.ranks, grid.coords
        return GridShare(*(tuple(field[: self._grid_dims.get(name)]) for field in fields))

    def matrix_of(self, name: str, rank: int | None = None) -> MatrixShare:
        matrix = _abi.Matrix()
        call("matrix_of", name, _rank(rank), matrix)
        return MatrixShare(tuple(matrix.count), tuple(matrix.ranks), tuple(matrix.coords))

    def rank_of(self, name: str, item: int) -> int:
        return call("rank_of", name, int64(item))

    def _known_or(self, name: str, array: Array, index: int = 0) -> Array:
        for known in self._containers.get(name, ())[index : index + 1]:
            # libductile compares layouts and sizes, but knows nothing of types.
            if not isinstance(known, Array) or (known._dtype, known._item_shape) != (array._dtype, array._item_shape):
                raise UsageError(f'"{name}" is tracked with another type of item; to start anew, untrack it first')
            return known
        array._awaits_share = not self._has_begun
        return array

    def _track(self, layout: str, name: str, containers: Sequence[Container], *arguments: object) -> None:
        try:
            call(f"track_{layout}", name, *(container._for_library() for container in containers), *arguments)
            self._containers[name], self._callbacks[name] = tuple(containers), arguments
        finally:
            self._settle_opened()

    def _settle_opened(self) -> None:
        while self._opened:
            self._opened.pop()._settle()

    def _settle_all(self) -> None:
        self._has_begun = True
        self._opened.clear()
        for containers in self._containers.values():
            for container in containers:
                container._settle()
