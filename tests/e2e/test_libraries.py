"""PETSc, petsc4py, p4est and parallel HDF5 inside epochs. Debian's are for Open MPI."""

import numpy as np
import pytest

from crossings import cross_in_every_way
from harness import PYTHON, SOURCE

ENDLESS = 10**9
EXAMPLES = SOURCE / "examples/libraries"
PROGRAMS = SOURCE / "tests/programs/libraries"
P4EST = ["-lp4est", "-lsc", "-lm"]
both_modes = pytest.mark.parametrize("mode", ["in-place", "handover"])


def build(ductile, mpi, source, *flags):
    """Gives the command that runs it. A flag without a dash is a package."""
    if source.suffix == ".py":
        ductile.env |= mpi.python_environment()
        return [PYTHON, source]
    if not flags[0].startswith("-"):
        flags = ductile.execute("pkg-config", "--cflags", "--libs", *flags).stdout.split()
    own = [f"-I{SOURCE}/include", f"-L{mpi.build}/lib", f"-Wl,-rpath,{mpi.build}/lib", "-lductile"]
    ductile.execute(mpi.mpicc, "-Wall", "-Werror", source, *own, *flags, "-o", source.stem)
    return [f"./{source.stem}"]


def example(ductile, mpi, name):
    """Gives the command, which lacks only the number of steps."""
    if name.startswith("petsc"):
        return [*build(ductile, mpi, EXAMPLES / name, "PETSc"), "-steps"]
    return build(ductile, mpi, EXAMPLES / "p4est_spot.c", *P4EST, *(["-DIN_3D"] if name == "p8est" else []))


def checker(ductile, mpi, name):
    return build(ductile, mpi, PROGRAMS / name, *(P4EST if name.startswith("p4est") else ["PETSc"]))


@both_modes
@pytest.mark.parametrize("name", ["petsc_grid.c", "petsc_grid.py", "p4est", "p8est"])
def test_an_example_gives_the_undisturbed_result(ductile, openmpi, name, mode):
    command = example(ductile, openmpi, name)
    lines = cross_in_every_way(ductile, mode, *command, ENDLESS)
    assert len({line.split(maxsplit=2)[2] for line in lines}) == len(lines), "the state must keep changing"
    assert lines == ductile.execute(*command, lines[-1].split()[1]).stdout.splitlines()


@pytest.mark.parametrize("name", ["petsc_grid.c", "petsc_grid.py", "p4est"])
def test_an_example_passes_verify(ductile, openmpi, name):
    assert ductile.run("verify", *example(ductile, openmpi, name), 30, timeout=300).stdout.endswith("PASS\n")


def test_the_examples_with_tracked_data_pass_verify(ductile, openmpi):
    (ductile.cwd / "input").write_text("8 6\n")
    petsc = [*build(ductile, openmpi, EXAMPLES / "petsc_heat.c", "PETSc"), "-size", 8, "-steps", 6]
    hdf5 = [*build(ductile, openmpi, EXAMPLES / "hdf5_heat.c", "hdf5-openmpi"), "input"]
    for command in (petsc, hdf5):
        assert ductile.run("verify", "-n", 2, "--allow", 2, *command, timeout=300).stdout.endswith("PASS\n")


@both_modes
@pytest.mark.parametrize("name", ["petsc_vectors.c", "petsc_vectors.py", "p4est_forests.c"])
def test_every_kind_of_vector_and_forest_comes_back(ductile, openmpi, name, mode):
    lines = cross_in_every_way(ductile, mode, *checker(ductile, openmpi, name), lines_per_epoch=1)
    assert lines == [f"step {epoch}" for epoch in range(4)]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [("matrix", "is numbered by a mesh but has no DM"), ("composite", "belongs to a DM of type composite")],
)
def test_a_vector_whose_order_may_change_drops_the_resize(ductile, openmpi, mistake, cause):
    command = checker(ductile, openmpi, "petsc_vectors.c")
    job = ductile.start("run", "--name", "job", "-n", 2, "--hosts", "localhost:2", *command, mistake)
    job.wait_for_output(f'"v0" {cause}')
    ductile.wait_for_event("job", "resize_dropped")
    ductile.run("cancel", "job")
    assert job.wait(143).stdout == "step 0\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("petsc_vectors.c", '"v0" was saved with 5 points along x, but this Vec has 4'),
        ("p4est_forests.c", '"adapted" was saved with 3 trees, but this connectivity has 2'),
    ],
)
def test_loading_into_less_than_was_saved_is_an_error(ductile, openmpi, name, cause):
    job = ductile.run(
        "run", "-n", 2, "--hosts", "localhost:2", *checker(ductile, openmpi, name), "smaller", status=None
    )
    assert job.returncode != 0
    assert cause in job.stderr


@pytest.mark.parametrize("arguments", [[], ["finalize"]], ids=["left up", "ended"])
def test_petsc4py_starts_again_without_the_adapter(ductile, openmpi, arguments):
    command = checker(ductile, openmpi, "petsc_by_hand.py")
    job = ductile.run("run", "-n", 1, "--hosts", "localhost:2", "--strict", *command, *arguments)
    assert job.stdout == "1 10.0\n2 10.0\n1 10.0\n"


@pytest.mark.parametrize("status", [0, 3])
def test_petsc4py_ends_with_a_process_only_if_that_succeeds(ductile, openmpi, status):
    script = f"""import sys, ductile.petsc
from petsc4py import PETSc
for epoch in ductile.Job():
    vector, viewer = PETSc.DMDA().create(sizes=(4, 4)).createGlobalVec(), PETSc.Viewer().createVTK("late.vts", "w")
    vector.view(viewer)  # The file is written when the viewer is destroyed.
    if epoch.comm.rank == 1 and {status}:
        sys.exit({status})
    epoch.comm.Barrier()
"""
    command = ["run", "-n", 2, "--hosts", "localhost:2", PYTHON, "-c", script]
    ductile.run(*command, env=openmpi.python_environment(), status=status)
    assert (ductile.cwd / "late.vts").exists() == (status == 0)


def test_each_group_has_its_own_petsc4py(ductile, openmpi):
    command = checker(ductile, openmpi, "petsc_vectors.py")
    groups = ["--group", "a", "-n", 1, *command, ":", "--group", "b", "-n", 1, *command]
    job = ductile.start("run", "--name", "job", "--hosts", "localhost:3", "--strict", *groups)
    job.wait_for_output("^step 0$", 2)
    ductile.run("resize", "job", "a=2")
    job.wait_for_output("^step 1$", 2)
    ductile.run("cancel", "job")


def run_through_resizes(ductile, mode, *command, sign_of_work):
    job = ductile.start(
        "run", "--name", "heat", "-n", 2, "--hosts", "localhost:3", "--mode", mode, "--strict", *command
    )
    for epoch, size in enumerate((3, 1, None)):
        job.wait_for_output(sign_of_work(epoch))
        if size:
            ductile.run("resize", "heat", size)
    (ductile.cwd / "STOP").touch()
    job.wait()
    assert [event["size"] for event in ductile.events("heat", "epoch_started")] == [2, 3, 1]
    ductile.assert_nothing_left()
    return job


def implicit_overlap(size, steps):
    """Sine waves are the eigenvectors of the example's matrix, so no system has to be solved."""
    angles = np.arange(1, size + 1) * np.pi / (size + 1)
    waves = np.sqrt(2 / (size + 1)) * np.sin(np.outer(angles, np.arange(1, size + 1)))
    amplitudes = waves @ (np.arange(size * size) % 1009).reshape(size, size) @ waves
    curvature = 2 - 2 * np.cos(angles)
    return np.sum(amplitudes**2 * (1 + 0.01 * np.add.outer(curvature, curvature)) ** -float(steps))


@both_modes
def test_a_petsc_vector_survives_resizes(ductile, openmpi, mode):
    command = [*build(ductile, openmpi, EXAMPLES / "petsc_heat.c", "PETSc"), "-size", 101, "-steps", ENDLESS]
    job = run_through_resizes(ductile, mode, *command, sign_of_work=lambda epoch: f"^epoch {epoch} ")
    _, steps, _, overlap = job.stdout.splitlines()[-1].split()
    assert int(steps) >= 3
    assert float(overlap) == pytest.approx(implicit_overlap(101, int(steps)), rel=1e-9)


@both_modes
def test_all_epochs_write_one_hdf5_dataset(ductile, openmpi, mode):
    size = 151
    (ductile.cwd / "input").write_text(f"{size} {ENDLESS}\n")
    command = build(ductile, openmpi, EXAMPLES / "hdf5_heat.c", "hdf5-openmpi")
    job = run_through_resizes(ductile, mode, *command, "input", sign_of_work=lambda epoch: f"^epoch {epoch} frame")

    ductile.execute("h5dump", "--dataset=u", "--binary=LE", "--output=frames", "heat.h5")
    frames = np.fromfile(ductile.cwd / "frames").reshape(-1, size, size)
    assert [int(line.split()[-1]) for line in job.stdout.splitlines()] == list(range(len(frames)))
    row, column = np.indices((size, size))
    u = np.where(row == 0, 100.0, 20 + (row * 7 + column * 3) % 11)
    for frame in frames:
        assert np.array_equal(frame, u)
        for _ in range(200):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
