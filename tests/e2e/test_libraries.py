"""PETSc and parallel HDF5 inside epochs. Debian's are for Open MPI."""

import numpy as np
import pytest

from harness import SOURCE

ENDLESS = 10**9
both_modes = pytest.mark.parametrize("mode", ["in-place", "handover"])


def build(ductile, mpi, name, package):
    flags = ductile.execute("pkg-config", "--cflags", "--libs", package).stdout.split()
    own = [f"-I{SOURCE}/include", f"-L{mpi.build}/lib", f"-Wl,-rpath,{mpi.build}/lib", "-lductile"]
    ductile.execute(mpi.mpicc, "-Wall", "-Werror", SOURCE / f"examples/libraries/{name}.c", *own, *flags, "-o", name)
    return f"./{name}"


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
    command = [build(ductile, openmpi, "petsc_heat", "PETSc"), "-size", 101, "-steps", ENDLESS]
    job = run_through_resizes(ductile, mode, *command, sign_of_work=lambda epoch: f"^epoch {epoch} ")
    _, steps, _, overlap = job.stdout.splitlines()[-1].split()
    assert int(steps) >= 3
    assert float(overlap) == pytest.approx(implicit_overlap(101, int(steps)), rel=1e-9)


@both_modes
def test_all_epochs_write_one_hdf5_dataset(ductile, openmpi, mode):
    size = 151
    (ductile.cwd / "input").write_text(f"{size} {ENDLESS}\n")
    program = build(ductile, openmpi, "hdf5_heat", "hdf5-openmpi")
    job = run_through_resizes(ductile, mode, program, "input", sign_of_work=lambda epoch: f"^epoch {epoch} frame")

    ductile.execute("h5dump", "--dataset=u", "--binary=LE", "--output=frames", "heat.h5")
    frames = np.fromfile(ductile.cwd / "frames").reshape(-1, size, size)
    assert [int(line.split()[-1]) for line in job.stdout.splitlines()] == list(range(len(frames)))
    row, column = np.indices((size, size))
    u = np.where(row == 0, 100.0, 20 + (row * 7 + column * 3) % 11)
    for frame in frames:
        assert np.array_equal(frame, u)
        for _ in range(200):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
