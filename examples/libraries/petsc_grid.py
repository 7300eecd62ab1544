"""petsc_grid.c with petsc4py. It takes the same options, and prints the same numbers."""

import functools
import sys
from typing import Any

import ductile.petsc
import numpy as np
import petsc4py  # type: ignore[import]

petsc4py.init(sys.argv)
from petsc4py import PETSc  # noqa: E402


def seed(grid: Any, state: Any) -> None:
    i, j = np.meshgrid(*(range(*ends) for ends in grid.getRanges()), indexing="ij")
    cells = grid.getVecArray(state)
    cells[:, :, 0], cells[:, :, 1] = 1, np.where((i < 9) & (j < 4 + i // 2), 0.5, 0)


def advance(grid: Any, state: Any, ghosted: Any) -> None:
    grid.globalToLocal(state, ghosted)
    source, cells = grid.getVecArray(ghosted), grid.getVecArray(state)
    old = source[:, :]
    centre = old[1:-1, 1:-1]
    spread = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:] - 4 * centre
    a, b = centre[..., 0], centre[..., 1]
    cells[:, :, 0] += 0.16 * spread[..., 0] - a * b * b + 0.02 * (1 - a)
    cells[:, :, 1] += 0.08 * spread[..., 1] + a * b * b - 0.07 * b


job = ductile.Job()
step = job.track_replicated("step", 0)
for epoch in job:  # PETSc is up, and the last epoch's objects have been destroyed.
    steps = PETSc.Options().getInt("steps", 1000)
    grid = PETSc.DMDA().create(sizes=(48, 40), dof=2, boundary_type=("periodic",) * 2, stencil_width=1, setup=False)
    grid.setFromOptions()
    grid.setUp()
    state, ghosted = grid.createGlobalVec(), grid.createLocalVec()
    if epoch.is_fresh:
        seed(grid, state)
    else:
        ductile.petsc.load_vec(job, "state", state)
    job.on_save(functools.partial(ductile.petsc.put_vec, job, "state", state))
    while step.value < steps and not job.should_resize():
        advance(grid, state, ghosted)
        step.value += 1
        if step.value % 100 == 0:
            PETSc.Sys.Print(f"step {step.value} most {state.strideMax(1)[1]:.17g}")
