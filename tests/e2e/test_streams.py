"""What the runtimes of C++, Fortran and Python buffer is neither lost nor repeated.

Each language has a program with the same script. A step reads a number and writes the step's own to all `*.out` and to
standard output. Before step 20 the program asks for a snapshot and waits for the file `go`. At step 30 it kills itself
if it can remove the file `die`. At the end it writes the sum of its input to `sum`.
"""

import subprocess

import pytest

from harness import PYTHON, SOURCE

STEPS = 3000  # Their input takes several buffers.


def start(ductile, mpi, language, how, *options, **popen):
    ductile.env |= mpi.python_environment()
    ductile.env.pop("PYTHONUNBUFFERED", None)
    program = {
        "c++": [mpi.program("streams")],
        "fortran": [mpi.program("fortran_streams")],
        "python": [PYTHON, SOURCE / "tests/programs/bindings/streams.py"],
    }[language]
    return ductile.start("run", "--name", "job", "-n", 1, *options, *program, how, STEPS, **popen)


def recover(ductile, job):
    ductile.wait_for_event("job", "snapshot_taken")
    (ductile.cwd / "die").touch()
    (ductile.cwd / "go").touch()
    job.wait()
    assert len(ductile.events("job", "job_interrupted")) == 1


@pytest.mark.parametrize(("language", "files"), [("c++", 6), ("fortran", 5), ("python", 4)])
def test_output_of_saved_steps_survives_while_a_thread_waits_for_input(ductile, openmpi, language, files):
    job = start(ductile, openmpi, language, "waiting", stdin=subprocess.PIPE)
    with job.popen.stdin:
        recover(ductile, job)
    outputs = {file.name: file.read_text() for file in ductile.cwd.glob("*.out")}
    assert len(outputs) == files
    for name, text in (outputs | {"stdout": job.stdout}).items():
        steps = list(map(int, text.split()))
        lost = len(steps) - STEPS  # Steps after the snapshot may be there twice.
        assert steps == [*range(20 + lost), *range(20, STEPS)], name


def test_snapshots_do_not_disturb_a_thread_that_writes_to_a_cpp_stream(ductile, openmpi):
    job = start(ductile, openmpi, "c++", "thread", "--snapshot-every", "10ms")
    job.wait_for(lambda: len(ductile.events("job", "snapshot_taken")) >= 20, "20 snapshots")
    (ductile.cwd / "go").touch()
    job.wait()
    lines = (ductile.cwd / "thread.out").read_text().splitlines()
    assert lines == list(map(str, range(len(lines))))
