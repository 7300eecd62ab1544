"""`ductile couple` as a command: its slots, signals and exit status."""

import os
import signal
import time
from pathlib import Path

import pytest


def test_jobs_that_could_each_take_all_slots_share_them(ductile):
    parts = [word for name in "abc" for word in ("::", "--name", name, "sh", "-c", f"echo {name}; exec sleep 600")]
    job = ductile.start("couple", "--hosts", "localhost:6", *parts[1:])
    assert sorted(job.wait_for_output("^[abc]$", 6)) == list("aabbcc")


def test_one_command_has_the_highest_status_and_gives_its_input_to_the_first(ductile):
    parts = ["--name", "a", "-n", 1, "sh", "-c", "cat; exit 3", "::", "--name", "b", "-n", 1, "sh", "-c", "cat; exit 5"]
    third = ["::", "-n", 1, "echo", "\\::"]
    job = ductile.run("couple", "--hosts", "localhost:3", *parts, *third, input="words\n", status=5)
    assert sorted(job.stdout.splitlines()) == ["::", "words"]
    ductile.assert_nothing_left()


@pytest.mark.parametrize(("other", "status"), [(0, 75), (75, 75), (1, 1)])
def test_that_command_reports_a_suspension_only_if_no_job_has_failed(ductile, other, status):
    parts = ["--name", "a", "-n", 1, "sh", "-c", "exit 75", "::", "--name", "b", "-n", 1, "sh", "-c", f"exit {other}"]
    assert ductile.run("couple", "--hosts", "localhost:2", *parts, status=None).returncode == status


def test_that_command_refuses_jobs_that_do_not_fit_a_running_pool_together(ductile):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:3")
    job = ductile.run("couple", "--pool", "lab", "-n", 2, "true", "::", "-n", 2, "false", status=1)
    assert "need 4 slots together, and the hosts have 3" in job.stderr


def test_an_interrupt_of_every_process_of_that_command_counts_once(ductile):
    slow = ["-n", 1, "sh", "-c", "trap 'sleep 0.5; echo tidy; exit' INT; echo up; while sleep 0.05; do :; done"]
    job = ductile.start("couple", "--hosts", "localhost:2", "--name", "a", *slow, "::", "--name", "b", *slow)
    job.wait_for_output("^up$", 2)
    for pid in [*Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[-2:], job.pid]:
        os.kill(int(pid), signal.SIGINT)
        time.sleep(0.01)
    assert job.wait(130).stdout.count("tidy") == 2


def start_waiting(ductile):
    waiting = ["-n", 1, "sh", "-c", "echo up; until test -e stop; do sleep 0.05; done"]
    job = ductile.start("couple", "--hosts", "localhost:2", "--name", "a", *waiting, "::", "--name", "b", *waiting)
    job.wait_for_output("^up$", 2)
    return job


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_end_of_that_command_ends_all_jobs_and_their_pool(ductile, number):
    job = start_waiting(ductile)
    job.signal(number)
    job.wait(128 + number if number == signal.SIGINT else -number)
    ductile.assert_nothing_left()


@pytest.mark.parametrize(("deaths", "status"), [(1, 0), (4, 128 + signal.SIGTERM)])
def test_that_command_starts_its_coordinator_again_but_not_for_ever(ductile, deaths, status):
    job = start_waiting(ductile)
    for count in range(1, deaths + 1):
        os.kill(ductile.coordinator_pid("a-pool"), signal.SIGKILL)
        job.wait_for_output("has been started again|is given up", count)
    if status == 0:
        (ductile.cwd / "stop").touch()
    assert job.wait(status).stdout == "up\nup\n"
    ductile.assert_nothing_left()


@pytest.mark.parametrize("cause", ["without a journal", "after 3 restarts"])
def test_that_command_ends_when_no_coordinator_can_take_its_pool_up(ductile, cause):
    job = start_waiting(ductile)
    pid = ductile.coordinator_pid("a-pool")
    os.kill(pid, signal.SIGSTOP)
    journal = ductile.home / "pools/a-pool/journal"
    journal.write_bytes(journal.read_bytes().replace(b"sleep", b"sheep"))
    if cause == "without a journal":
        journal.unlink()
    os.kill(pid, signal.SIGKILL)
    assert f"a-pool is given up: its coordinator has died {cause}" in job.wait(128 + signal.SIGTERM).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("true", 2, "needs two jobs or more"),
        ("true :: true", 2, "two jobs are named true"),
        ("true :: --hosts localhost:2 false", 2, "--hosts is for all the jobs"),
        ("--scheduler slurm -n 1 true :: false", 2, "--scheduler needs -n"),
        ("--hosts localhost:2 true :: --hosts localhost:2 false", 2, "--hosts is for all the jobs"),
        ("--detach true :: false", 2, "--detach is for one job"),
        ("--hosts localhost:3 -n 2 true :: -n 2.. false", 1, "need 4 slots together, and the hosts have 3"),
    ],
)
def test_that_command_refuses(ductile, words, status, message):
    assert message in ductile.run("couple", *words.split(), status=status).stderr
    ductile.assert_nothing_left()
