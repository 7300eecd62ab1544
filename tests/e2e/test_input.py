"""Standard input goes on where the program stood, whichever process is rank 0."""

import os
import signal

import pytest

from harness import PYTHON

NUMBERS = range(1, 30001)  # More than pipes and buffers hold.
INPUT = "".join(f"{number}\n" for number in [3, *NUMBERS])
RESULT = f"sum {3 * sum(NUMBERS)}\n"
HOSTS = ("--name", "job", "--hosts", "localhost:3")

IN_PYTHON = """
import os, sys, time
import ductile
factor = int(sys.stdin.readline() or -1)
job = ductile.Job()
step, total = job.track_replicated("step", 0), job.track_replicated("total", 0)
for epoch in job:
    while not job.should_resize():
        if step.value == 100 and not os.path.exists("go"):
            print(f"waiting epoch={epoch.number} pid={os.getpid()}")
            time.sleep(0.02)
        elif line := sys.stdin.readline():
            step.value, total.value = step.value + 1, total.value + factor * int(line)
        else:
            print("sum", total.value)
            break
"""


def start(ductile, *command, epoch=0, **options):
    job = ductile.start("run", *HOSTS, *command, input=INPUT, **options)
    job.wait_for_output(f"^waiting epoch={epoch}")
    return job


def kill_rank_0(ductile, job):
    taken = len(ductile.events("job", "snapshot_taken"))
    job.wait_for(lambda: len(ductile.events("job", "snapshot_taken")) > taken + 1, "a snapshot")
    os.kill(int(job.wait_for_output(r"^waiting .* pid=(\d+)")[-1]), signal.SIGKILL)


def finish(ductile, job, epoch):
    job.wait_for_output(f"^waiting epoch={epoch}")
    (ductile.cwd / "go").touch()
    assert job.wait().stdout.endswith(RESULT)
    ductile.assert_nothing_left()


@pytest.mark.core
@pytest.mark.mpis("openmpi", "mpich")
@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_input_follows_rank_0_through_resizes_and_a_recovery(ductile, mpi, mode):
    job = start(ductile, "-n", 1, "--mode", mode, "--snapshot-every", "100ms", mpi.program("summing_input"))
    ductile.run("resize", "job", 2)
    ductile.run("resize", "job", "--remove", 0)
    job.wait_for_output("^waiting epoch=2")
    kill_rank_0(ductile, job)
    finish(ductile, job, 3)


def test_a_recovery_without_a_snapshot_reads_it_from_the_start(ductile, openmpi):
    job = start(ductile, "-n", 1, "--snapshot-every", "1h", openmpi.program("summing_input"))
    os.kill(int(job.wait_for_output(r"pid=(\d+)")[0]), signal.SIGKILL)
    finish(ductile, job, 1)


def test_a_resumed_job_goes_on_in_the_same_input(ductile, openmpi):
    job = start(ductile, "-n", 1, openmpi.program("summing_input"))
    ductile.run("suspend", "job", "saved")
    job.wait(75)
    finish(ductile, start(ductile, "-n", 1, "--resume", "saved", openmpi.program("summing_input"), epoch=1), 1)


def test_input_fits_a_later_snapshot_than_the_coordinator_knows(ductile, openmpi):
    """A node that is lost may have sealed one without getting to say so."""
    ductile.env |= openmpi.python_environment()
    program = ["-n", 1, PYTHON, "-c", IN_PYTHON.replace("== 100", "== int(os.environ['WAIT_AT'])")]
    for epoch, folder in enumerate(["earlier", "later"]):
        resume = ["--resume", "earlier"] if epoch else []
        job = start(ductile, *resume, *program, epoch=epoch, env={"WAIT_AT": str(100 + 100 * epoch)})
        ductile.run("suspend", "job", folder)
        job.wait(75)
    ductile.run("pool", "start", "lab", "--hosts", "localhost:1")
    ductile.start("run", "--pool", "lab", "--name", "blocker", "-n", 1, "sleep", 600)
    ductile.wait_for_event("blocker", "process_started")
    (ductile.cwd / "go").touch()
    options = ["--pool", "lab", "--name", "job", "--resume", "earlier"]
    job = ductile.start("run", *options, *program, input=INPUT, env={"WAIT_AT": "0"})
    ductile.wait_for_event("lab", "job_submitted", name="job")
    (ductile.cwd / "earlier").rename(ductile.cwd / "replaced")
    (ductile.cwd / "later").rename(ductile.cwd / "earlier")
    ductile.run("cancel", "blocker")
    assert job.wait().stdout == RESULT


def test_python_reads_on_after_a_handover_and_a_recovery(ductile, openmpi):
    options = ("-n", 1, "--mode", "handover", "--snapshot-every", "100ms")
    job = start(ductile, *options, PYTHON, "-c", IN_PYTHON, env=openmpi.python_environment())
    ductile.run("resize", "job", 1, "--remove", 0)
    job.wait_for_output("^waiting epoch=1")
    kill_rank_0(ductile, job)
    finish(ductile, job, 2)


def test_input_that_could_not_be_kept_drops_the_resize_that_needs_it(ductile, openmpi):
    job = start(ductile, "-n", 1, openmpi.program("summing_input"), env={"TMPDIR": str(ductile.tmp / "missing")})
    assert "cannot be given standard input again" in ductile.run("resize", "job", 2, status=1).stderr
    finish(ductile, job, 0)


@pytest.mark.parametrize("language", ["c", "python"])
def test_a_file_that_a_wrapper_has_redirected_goes_on(ductile, openmpi, language):
    (ductile.cwd / "input").write_text(INPUT)
    ductile.env |= openmpi.python_environment()
    program = [openmpi.program("summing_input")] if language == "c" else [PYTHON, "-c", IN_PYTHON]
    options = ["-n", 1, "--mode", "handover", "--snapshot-every", "100ms"]
    job = start(ductile, *options, "sh", "-c", 'exec "$@" <input', "sh", *program)
    ductile.run("resize", "job", 1, "--remove", 0)
    job.wait_for_output("^waiting epoch=1")
    kill_rank_0(ductile, job)
    finish(ductile, job, 2)


def test_the_reader_of_a_wrappers_pipe_stays(ductile, openmpi):
    (ductile.cwd / "input").write_text(INPUT)
    job = start(ductile, "-n", 1, "sh", "-c", 'cat input | "$0"', openmpi.program("summing_input"))
    assert "pipe from its wrapper" in ductile.run("resize", "job", 1, "--remove", 0, status=1).stderr
    finish(ductile, job, 0)
