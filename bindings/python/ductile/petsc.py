"""Saves and loads a Vec of petsc4py, as <ductile/petsc.h> does.

Import this before petsc4py.PETSc, which would start MPI by itself. PETSc is then up in every epoch, on `epoch.comm`
and with the arguments of petsc4py.init. Its objects are destroyed when their epoch ends.
"""

import math
from dataclasses import dataclass
from typing import Any

import petsc4py.lib  # type: ignore[import]
from numpy.typing import NDArray

from . import _petsc4py
from ._job import Job
from ._library import UsageError

_PETSc = petsc4py.lib.ImportPETSc()
_petsc4py.start_with_each_epoch(_PETSc)


@dataclass(frozen=True)
class _Share:
    """This rank's part of a vector. The first axis runs fastest: the values of a point, and then x, y and z."""

    extent: tuple[int, ...]
    owned: tuple[range, ...]
    stored: tuple[range, ...]

    @property
    def first(self) -> list[int]:
        return [owned.start for owned in self.owned]

    def cells(self, values: NDArray[Any]) -> NDArray[Any]:
        pairs = zip(self.owned, self.stored, strict=True)
        inside = tuple(slice(owned.start - stored.start, owned.stop - stored.start) for owned, stored in pairs)
        return values.reshape([len(stored) for stored in self.stored], order="F")[inside]


def _share_on_grid(name: str, vector: Any, grid: Any) -> _Share:
    owned, ghosted = (
        (range(grid.dof), *(range(*ends) for ends in ranges)) for ranges in (grid.getRanges(), grid.getGhostRanges())
    )
    for stored in (owned, ghosted):
        if math.prod(map(len, stored)) == vector.getLocalSize():
            return _Share((grid.dof, *grid.getSizes()), owned, stored)
    raise UsageError(f'"{name}" is neither a global nor a local vector of its DMDA')


def _mesh_of(vector: Any) -> Any:
    """In petsc4py 3.18, what getDM gives lacks the methods of a DMDA, and drops a reference that it never took."""
    return vector.query("__PETSc_dm")


def _has_local_form(vector: Any) -> bool:
    with vector.localForm() as local:
        return bool(local) and local != vector


def _share(name: str, vector: Any) -> _Share:
    if not isinstance(vector, _PETSc.Vec):
        raise UsageError(f'"{name}" is of type {type(vector).__name__}, not a Vec')
    if not vector:
        raise UsageError(f'the Vec for "{name}" has been destroyed, or is from an earlier epoch')
    mesh = _mesh_of(vector)
    kind = mesh.getType() if mesh else None
    if kind == "da":
        return _share_on_grid(name, vector, mesh)
    if kind not in (None, "shell"):  # A solver that is given no DM makes a shell for itself.
        raise UsageError(
            f'"{name}" belongs to a DM of type {kind}, whose order changes with the number of ranks; '
            "use put_ids, with ids that do not"
        )
    # Mat.createVecs gives such a vector for the matrix of a DMDA. By index, it would come back scrambled.
    if vector.getLGMap() and not _has_local_form(vector):
        raise UsageError(
            f'"{name}" is numbered by a mesh but has no DM, so its order may change with the number of ranks; '
            "name its DMDA with setDM, or use put_ids"
        )
    owned = (range(*vector.getOwnershipRange()),)
    return _Share((vector.getSize(),), owned, owned)


def put_vec(job: Job, name: str, vector: Any) -> None:
    """Inside the hook of `job.on_save`. Ghost values are left out."""
    share = _share(name, vector)
    job.put(name, share.cells(vector.array_r), share.first)


def load_vec(job: Job, name: str, vector: Any) -> None:
    """Collective in the group, in an epoch that is not fresh. It calls `job.load`, and updates the ghost values."""
    share = _share(name, vector)
    saved = tuple(len(axis) for axis in job.saved_box(name))
    if saved != share.extent:
        raise UsageError(f'"{name}" was saved with the shape {saved}, but this Vec has {share.extent}')
    with vector as values:
        job.get(name, share.cells(values), share.first)
        job.load()
    if share.stored != share.owned:
        _mesh_of(vector).localToLocal(vector, vector)
    elif _has_local_form(vector):
        vector.ghostUpdate()
