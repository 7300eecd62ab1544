"""petsc_vectors.c with petsc4py. It also leaves objects and views in its variables when an epoch ends."""

import sys
import time

import ductile.petsc
import numpy as np
import petsc4py

petsc4py.init([sys.argv[0], "-greeting", 'say "hello"'])
from petsc4py import PETSc  # noqa: E402


class Doubling:
    def mult(self, _, x, y):
        y.axpby(2, 0, x)


def numbered(vector):
    vector.array = np.arange(*vector.getOwnershipRange()) + 0.5
    return vector


def expected_vectors(comm):
    yield numbered(PETSc.Vec().createMPI(3))
    yield numbered(PETSc.Vec().createMPI((7 if comm.rank == comm.size - 1 else 0, 7)))
    for sizes, dof, boundary in (((9,), 2, "ghosted"), ((9, 10), 1, "none"), ((9, 10, 11), 3, "periodic")):
        grid = PETSc.DMDA().create(sizes=sizes, dof=dof, boundary_type=(boundary,) * len(sizes), stencil_width=2)
        natural, whole, local = numbered(grid.createNaturalVec()), grid.createGlobalVec(), grid.createLocalVec()
        grid.naturalToGlobal(natural, whole)
        grid.globalToLocal(whole, local)
        yield from (natural, whole, local)
    yield numbered(PETSc.Vec().createGhost([10 if comm.rank == 0 else 0], 11))


def refusal(vector):
    try:
        ductile.petsc.load_vec(job, "0", vector)
    except ductile.UsageError as error:
        return str(error)
    return "accepted"


def check_refusals(old_vector):
    grid = PETSc.DMDA().create(sizes=(9, 10))
    composite = PETSc.DMComposite().create()
    composite.addDM(grid)
    assert "has no DM" in refusal(grid.createMat().createVecRight())
    assert "DM of type composite" in refusal(composite.createGlobalVec())
    assert "shape (3,), but this Vec has (2,)" in refusal(PETSc.Vec().createMPI(2))
    assert old_vector is None or "from an earlier epoch" in refusal(old_vector)


def solve_in_python(right_side):
    solver, solution = PETSc.KSP().create(), right_side.duplicate()
    solver.setOperators(PETSc.Mat().createPython((right_side.sizes,) * 2, Doubling()).setUp())
    solver.solve(right_side, solution)
    assert np.allclose(2 * solution.array, right_side.array)
    solver.compose("solution", solution)
    assert type(solver.query("solution")) is PETSc.Vec
    return solver


def save():
    for name, vector in vectors.items():
        ductile.petsc.put_vec(job, name, vector)


job = ductile.Job()
job.on_save(save)
vectors, view_without_variable = {}, None
for epoch in job:
    assert PETSc.Options().getString("greeting") == 'say "hello"'
    assert PETSc.COMM_WORLD.size == epoch.comm.size
    if not epoch.is_fresh:
        check_refusals(vectors.get("0"))
    for number, expected in enumerate(expected_vectors(epoch.comm)):
        vector = vectors[str(number)] = expected.copy() if epoch.is_fresh else expected.duplicate()
        if not epoch.is_fresh:
            ductile.petsc.load_vec(job, str(number), vector)
        assert np.array_equal(vector.array, expected.array)
    with vector.localForm() as local_form:
        assert epoch.is_fresh or local_form.array[-1] == (10.5 if epoch.comm.rank == 0 else 0.5)
    solver, view = solve_in_python(vectors["2"]), vectors["6"].array
    assert view_without_variable is None or view_without_variable[0] % 1 == 0.5
    view_without_variable = numbered(PETSc.Vec().createMPI(9)).array
    epoch.comm.Barrier()
    PETSc.Sys.Print("step", epoch.number)
    while not job.should_resize():
        time.sleep(0.001)
