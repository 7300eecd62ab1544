"""Deadlines measure lack of progress. However long honest work takes, it never ends a job."""

import subprocess
import time

import pytest

from harness import Worker

TIMEOUT_S = 2
OPTIONS = ("--name", "job", "-n", 2, "--hosts", "localhost:3", "--resize-timeout", f"{TIMEOUT_S}s")
both_modes = pytest.mark.parametrize("mode", ["in-place", "handover"])


def start(ductile, mpi, fault, member, mode="in-place"):
    job = ductile.start("run", *OPTIONS, "--mode", mode, mpi.program("faulty"), fault, member, kind=Worker)
    job.wait_for_epoch(0)
    return job


def shrink(ductile):
    return ductile.start("resize", "job", 1, "--timeout", "1m")


@both_modes
def test_a_rank_that_works_alone_costs_only_the_resize(ductile, openmpi, mode):
    job = start(ductile, openmpi, "alone", 0, mode)
    job.wait_for_output("^alone")
    refusal = ductile.run("resize", "job", 1, "--timeout", "4s", status=1).stderr
    assert "a rank on localhost did not come to call" in refusal
    (ductile.cwd / "go").touch()
    shrink(ductile).wait()
    ductile.finish(job)


@both_modes
def test_a_resize_waits_for_work_after_the_agreed_call(ductile, openmpi, mode):
    job = start(ductile, openmpi, "work-after-commit", 1, mode)
    resize = shrink(ductile)
    resize.wait_for_output("rank 1 on localhost is between ductile_should_resize and ductile_next_epoch, and still at")
    (ductile.cwd / "go").touch()
    resize.wait()
    ductile.finish(job)


def test_a_leaver_finishes_its_work(ductile, openmpi):
    job = start(ductile, openmpi, "work-after-leaving", 1)
    shrink(ductile).wait()
    time.sleep(2 * TIMEOUT_S)  # What is to be shown is that nothing happens.
    (ductile.cwd / "go").touch()
    ductile.finish(job)
    assert "written" in job.stdout


def test_a_resize_waits_for_the_reader_of_the_output(ductile, openmpi):
    job = ductile.start("run", *OPTIONS, openmpi.program("faulty"), "print-after-commit", 1, stdout=subprocess.PIPE)
    ductile.wait_for_event("job", "epoch_started")
    resize = shrink(ductile)
    resize.wait_for_output("has taken over 2 s and goes on")
    (ductile.cwd / "stop").touch()
    assert sum(line.startswith(b" ") for line in job.popen.stdout) == 100000
    job.wait()


def test_a_rank_may_finish_saying_why_another_has_failed(ductile):
    script = '[ "$PMI_RANK" = 1 ] && exit 3; for word in the real cause; do sleep 0.2; echo $word >&2; done; sleep 100'
    job = ductile.run("run", "-n", 2, "--hosts", "localhost:2", "sh", "-c", script, status=3)
    assert job.stderr.startswith("the\nreal\ncause\n")
