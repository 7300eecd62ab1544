"""What `--resume` says and refuses, and the ways in which a job with a folder loses its user."""

import fcntl
import os
import pty
import shutil
import signal
import subprocess
import termios

import pytest

from harness import SOURCE, wait_until

JOB = ("run", "--name", "job", "--hosts", "localhost:2", "--snapshot-dir", "saved")


def worker(mpi):
    return (mpi.program("worker"), "--stop-file", "st op")


def test_a_run_is_resumed_with_its_arguments_and_finishes_once(ductile, openmpi):
    program, *arguments = worker(openmpi)
    job = ductile.start(*JOB, "-n", 1, program, *arguments)
    job.wait_for_output("epoch=0")
    ductile.run("suspend", "job", "saved")
    job.wait(75)
    shutil.copytree(ductile.cwd / "saved", ductile.cwd / "copy")
    (ductile.cwd / "st op").touch()
    (ductile.cwd / "moved").symlink_to(program)

    refusal = ductile.run(*JOB, "--resume", "saved", program, "--stop-file", "st", "op", status=2).stderr
    assert 'were "--stop-file" "st op", and are now "--stop-file" "st" "op"; pass --allow-changes' in refusal
    job = ductile.run(*JOB, "--resume", "saved", "-q", "-n", 2, "./moved", *arguments)
    assert f"job resumes from snapshot 1 of job in {ductile.cwd}/saved" in job.stderr
    assert "result" in job.stdout

    def is_finished(*words):
        job = ductile.run(*words)
        assert ("is not run again" in job.stderr) != ("result" in job.stdout)
        return not job.stdout

    assert is_finished(*JOB, "--resume", "saved", program, *arguments)
    assert is_finished(*JOB, "--resume", "saved", "--allow-changes", program, *arguments)
    others = (program, "--stop-file", "./st op")
    assert "its run has finished, and the arguments" in ductile.run(*JOB, "--resume", "saved", *others, status=2).stderr
    assert not is_finished(*JOB, "--resume", "saved", "--allow-changes", *others)
    assert is_finished(*JOB, "--resume", "saved", *others)
    assert [is_finished("run", "-n", 1, "--resume", "copy", program, *arguments) for _ in range(2)] == [False, True]


def test_a_run_without_a_snapshot_is_finished_until_another_starts_there(ductile):
    ductile.run(*JOB, "true")
    assert "is not run again" in ductile.run(*JOB, "--resume", "saved", "false").stderr
    ductile.run(*JOB, "false", status=1)
    assert "it has no manifest" in ductile.run(*JOB, "--resume", "saved", "false", status=2).stderr


@pytest.mark.parametrize("arguments", [(), ("wait",), ("early", 4, "wait")])
def test_a_snapshot_of_the_first_release_knows_its_arguments(ductile, arguments):
    shutil.copytree(SOURCE / "tests/fixtures/snapshot-format-1", ductile.cwd / "saved")
    refusal = ductile.run(*JOB, "--resume", "saved", "true", *arguments, status=2).stderr
    assert "layouts_c early 3 wait, and the arguments are now" in refusal


def assert_suspended(ductile):
    assert ductile.wait_for_event("job", "job_ended")["status"] == 75
    ductile.run("snapshot", "show", "--verify", "saved")
    ductile.assert_nothing_left()


def test_a_closed_terminal_suspends_the_job(ductile, openmpi):
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    job = ductile.start(*JOB, *worker(openmpi), **streams, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.close(terminal)
    ductile.wait_for_event("job", "epoch_started")
    os.close(keyboard)
    job.wait(75)
    assert_suspended(ductile)


@pytest.mark.parametrize("loss", ["closed pipe", "killed run"])
def test_a_job_whose_output_has_backed_up_is_suspended_when_its_reader_goes(ductile, openmpi, loss):
    script = 'yes | head -c 20000000; exec "$@"'
    job = ductile.start(*JOB, "-n", 1, "sh", "-c", script, "sh", *worker(openmpi), stdout=subprocess.PIPE)
    assert job.popen.stdout.read(2) == b"y\n"
    if loss == "killed run":
        job.signal(signal.SIGKILL)
        wait_until(lambda: job.returncode, "its end")
    job.popen.stdout.close()
    job.wait(-signal.SIGKILL if loss == "killed run" else 75)
    assert_suspended(ductile)
