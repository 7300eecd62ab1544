"""Whatever goes wrong in a resize, the job either goes on untouched or ends promptly with the cause."""

import os
import re
import signal

import pytest

from harness import Worker, wait_until, wait_until_gone

both_families = pytest.mark.mpis("openmpi", "mpich")
HOSTS = ("--hosts", "localhost:4")
SHORT = "5s"  # A deadline that is meant to be missed, and that a healthy step on a busy machine still meets.


def start_faulty(ductile, mpi, fault, member, *options, size=2):
    program = (mpi.program("faulty"), fault, member)
    job = ductile.start("run", "--name", "job", "-n", size, *HOSTS, *options, *program, kind=Worker)
    job.wait_for_epoch(0)
    return job


def stop_faulty(ductile, job):
    (ductile.cwd / "stop").touch()
    return job.wait()


class Trapped:
    """The worker behind a script, which later processes can find missing or changed."""

    def __init__(self, ductile, mpi, *options):
        self.script = ductile.cwd / "program"
        self._worker = mpi.program("worker")
        self.set_trap("")
        options = ("--name", "job", "-n", 2, "--allow-changes", *HOSTS, *options)
        self.job = ductile.start("run", *options, self.script, kind=Worker)
        self.job.stop_file = ductile.cwd / "stop"
        self.pids = [rank.pid for rank in self.job.wait_for_epoch(0)]

    def set_trap(self, command):
        self.script.write_text(f'#!/bin/sh\n{command}\nexec "{self._worker}" --stop-file stop\n')
        self.script.chmod(0o755)


def cause_of(process):
    return [line for line in process.stderr.splitlines() if line.startswith("ductile: ")][-1]


@both_families
def test_newcomers_that_fail_before_the_commit_leave_the_job_untouched(ductile, mpi):
    trapped = Trapped(ductile, mpi)

    def failed_grow(*options):
        cause = cause_of(ductile.run("resize", "job", 3, *options, status=1))
        status = ductile.status("job")
        assert (status["epoch"], status["resize"], status["groups"][0]["wanted"]) == (0, None, "2")
        assert [rank["pid"] for rank in status["ranks"]] == trapped.pids
        return cause

    trapped.script.unlink()
    assert "No such file" in failed_grow()
    trapped.set_trap("kill -KILL $$")
    assert "signal 9" in failed_grow()
    trapped.set_trap("exit 0")
    assert "status 0" in failed_grow()
    trapped.set_trap("exec sleep 1000")
    assert "1 s" in failed_grow("--timeout", "1s")

    trapped.set_trap("")
    ductile.run("resize", "job", 3)
    assert [rank.pid for rank in trapped.job.wait_for_epoch(1)][:2] == trapped.pids
    trapped.job.finish()
    ductile.assert_nothing_left()


def test_a_stalled_newcomer_misses_the_jobs_own_deadline(ductile, openmpi):
    trapped = Trapped(ductile, openmpi, "--resize-timeout", SHORT)
    trapped.set_trap("echo stalled $$; exec sleep 1000")
    cause = cause_of(ductile.run("resize", "job", 3, status=1))
    assert "localhost" in cause and "5 s" in cause
    wait_until_gone(map(int, trapped.job.wait_for_output(r"stalled (\d+)")))
    trapped.job.finish()


@both_families
def test_a_job_that_ends_with_a_resize_pending_exits_0(ductile, mpi):
    trapped = Trapped(ductile, mpi, "--resize-timeout", "1h")
    trapped.set_trap("echo stalled; exec sleep 1000")
    resize = ductile.start("resize", "job", 4)
    trapped.job.wait_for_output("stalled", 2)
    trapped.job.finish()
    assert "finished first" in cause_of(resize.wait(1))
    ductile.assert_nothing_left()


@both_families
def test_a_job_that_never_asks_makes_resize_time_out(ductile, mpi):
    job = start_faulty(ductile, mpi, "never-asks", 0, "--resize-timeout", "1h")
    assert "should_resize" in cause_of(ductile.run("resize", "job", 1, "--timeout", "1s", status=1))
    assert ductile.status("job")["size"] == 2

    # It also ends at once while the ranks are held for an agreement.
    ductile.run("resize", "job", 1, "--no-wait")
    wait_until(lambda: ductile.status("job")["resize"], "the resize")
    stop_faulty(ductile, job)
    ductile.assert_nothing_left()


@both_families
@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP], ids=["crash", "stall"])
def test_a_newcomer_that_fails_after_the_commit_ends_the_job(ductile, mpi, harm):
    job = start_faulty(ductile, mpi, "wait-after-commit", 0, "--resize-timeout", SHORT, size=1)
    resize = ductile.start("resize", "job", 2)
    job.wait_for_output("committed")
    os.kill(ductile.wait_for_event("job", "process_started", member=1)["pid"], harm)
    (ductile.cwd / "go").touch()
    job.wait(137 if harm == signal.SIGKILL else 1)
    assert re.search(r"(rank|member|newcomer) 1\b.* on localhost", cause_of(job))
    assert ("signal 9" if harm == signal.SIGKILL else "stopped") in cause_of(job)
    resize.wait(1)
    ductile.assert_nothing_left()


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [("crash-after-commit", 137, "signal 9"), ("stall-after-commit", 1, "ductile_next_epoch")],
)
def test_a_rank_that_fails_after_the_commit_ends_the_job(ductile, openmpi, fault, status, words):
    job = start_faulty(ductile, openmpi, fault, 1, "--resize-timeout", SHORT)
    resize = ductile.run("resize", "job", 1, status=1)
    job.wait(status)
    for cause in map(cause_of, (job, resize)):
        assert "rank 1 on localhost" in cause and words in cause
    ductile.assert_nothing_left()


@both_families
@pytest.mark.parametrize("when", ["resize", "end"])
def test_a_stuck_finalize_ends_the_job_and_names_the_rank(ductile, mpi, when):
    job = start_faulty(ductile, mpi, "stuck-finalize", 1, "--resize-timeout", SHORT)
    if when == "resize":
        ductile.run("resize", "job", 1, status=1)
    else:
        (ductile.cwd / "stop").touch()
    cause = cause_of(job.wait(1))
    assert "rank 1 on localhost" in cause and "MPI_Finalize" in cause and "rank 0" not in cause
    ductile.assert_nothing_left()


@both_families
def test_a_leaver_that_crashes_after_leaving_harms_nobody(ductile, mpi):
    job = start_faulty(ductile, mpi, "crash-after-leaving", 1)
    ductile.run("resize", "job", 1)
    assert ductile.wait_for_event("job", "process_ended", member=1)["status"] == 137
    ductile.run("resize", "job", 2)
    assert [rank.member for rank in job.wait_for_epoch(2)] == [0, 2]
    stop_faulty(ductile, job)


def test_a_leaver_that_lingers_does_not_hold_the_job(ductile, openmpi):
    job = start_faulty(ductile, openmpi, "stall-after-leaving", 1, "--resize-timeout", SHORT)
    ductile.run("resize", "job", 1)
    stop_faulty(ductile, job)
    ductile.assert_nothing_left()


@both_families
def test_ten_requests_at_once_end_at_the_last_ones_size(ductile, mpi):
    job = ductile.start_worker(mpi, "-n", 2, *HOSTS)
    requests = [ductile.start("resize", "job", size) for size in (3, 1, 4, 2, 3, 1, 4, 1, 4, 3)]
    for request in requests:
        assert request.wait(None).returncode in (0, 1)
    wishes = ductile.events("job", "sizes_wanted")
    assert {wish["by"] for wish in wishes} == {"user"}
    last = int(wishes[-1]["sizes"][0])
    wait_until(lambda: (status := ductile.status("job"))["size"] == last and not status["resize"], f"size {last}")

    # Without waiting, the order is certain.
    for size in (4, 1, 3, 4, 1, 2, 4, 3, 1, 2):
        ductile.run("resize", "job", size, "--no-wait")
    wait_until(lambda: (status := ductile.status("job"))["size"] == 2 and not status["resize"], "size 2")
    job.finish()
    assert ductile.status("job")["size"] == 2
    ductile.assert_nothing_left()


def test_a_stopped_coordinator_hangs_no_command(ductile):
    sleeper = ("sh", "-c", "echo up; exec sleep 1000")
    job = ductile.start("run", "--name", "job", "-n", 1, "--coordinator-timeout", "8s", *sleeper)
    job.wait_for_output("up")
    ductile.wait_for_event("job", "process_started")
    coordinator = ductile.coordinator_pid("job")
    os.kill(coordinator, signal.SIGSTOP)
    try:
        commands = [("status", "job"), ("status",), ("resize", "job", 2), ("cancel", "job"), ("node", "list", "job")]
        processes = [ductile.start(*command) for command in commands]
        assert ductile.events("job", "job_started")
        for process in processes:
            assert "10 s" in process.wait(1).stderr
        assert "job: running" in processes[0].stdout
        assert "unreachable" in processes[1].stdout
        assert "has not answered for 8 s" in job.wait(1).stderr
    finally:
        os.kill(coordinator, signal.SIGCONT)
    ductile.assert_nothing_left()
