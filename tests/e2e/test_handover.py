"""--mode handover: every process is replaced, and only tracked data goes on."""

import os
import signal

import pytest

from harness import is_alive, wait_until, wait_until_gone

HANDOVER = ("--mode", "handover")


@pytest.mark.core
def test_members_go_on_in_new_processes(ductile, mpi):
    job = ductile.start_worker(mpi, *HANDOVER, "-n", 2, "--hosts", "localhost:4")
    first = job.wait_for_epoch(0)
    ductile.run("resize", "job", 3)
    grown = job.wait_for_epoch(1)
    assert [rank.member for rank in grown] == [0, 1, 2]
    assert [rank["member"] for rank in ductile.status("job")["ranks"]] == [0, 1, 2]
    assert not {rank.pid for rank in first} & {rank.pid for rank in grown}
    wait_until_gone(rank.pid for rank in first)

    ductile.run("resize", "job", 1)
    assert [rank.member for rank in job.wait_for_epoch(2)] == [0]
    wait_until_gone(rank.pid for rank in grown)
    job.finish()
    ductile.assert_nothing_left()


def gated_worker(ductile, mpi, *options, script):
    """The worker behind a script that runs `script` first, once the file `gate` exists."""
    wrapper = ductile.cwd / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nif [ -e gate ]; then {script}; fi\nexec "$@"\n')
    wrapper.chmod(0o755)
    return ductile.start_worker(mpi, *HANDOVER, *options, "--hosts", "localhost:4", wrapper)


@pytest.mark.mpis("openmpi", "mpich")
def test_a_world_that_fails_to_start_costs_nothing(ductile, mpi):
    job = gated_worker(ductile, mpi, "-n", 1, script='[ "${PMI_RANK:-$PMIX_RANK}" != 1 ] || exit 7')
    (first,) = job.wait_for_epoch(0)
    (ductile.cwd / "gate").touch()
    assert "exited with status 7" in ductile.run("resize", "job", 2, status=1).stderr
    assert is_alive(first.pid)
    assert {rank.epoch for rank in job.ranks()} == {0}

    (ductile.cwd / "gate").unlink()
    ductile.run("resize", "job", 2)
    job.wait_for_epoch(1)
    job.finish()
    ductile.assert_nothing_left()


@pytest.mark.mpis("openmpi", "mpich")
def test_successors_sleep_until_the_commit(ductile, mpi):
    job = ductile.start_worker(mpi, *HANDOVER, "-n", 1, "--hosts", "localhost:2")
    (first,) = job.wait_for_epoch(0)
    os.kill(first.pid, signal.SIGSTOP)
    resize = ductile.start("resize", "job", 2)

    def successors():
        pids = [event["pid"] for event in ductile.events("job", "process_started")][1:]
        return pids if len(pids) == 2 else None

    def switches(pids):
        lines = [line for pid in pids for line in open(f"/proc/{pid}/status")]  # noqa: SIM115
        return [line for line in lines if "ctxt_switches" in line]

    pids = wait_until(successors, "the successors")
    seen = []

    def undisturbed():
        seen.append(switches(pids))
        return seen[-10:].count(seen[-1]) == 10

    wait_until(undisturbed, "a second in which no successor runs", interval=0.1)
    os.kill(first.pid, signal.SIGCONT)
    resize.wait()
    assert sorted(rank.pid for rank in job.wait_for_epoch(1)) == sorted(pids)
    job.finish()


def test_the_old_worlds_finalize_need_not_return(ductile, openmpi):
    program = openmpi.program("handover_stuck")
    options = [*HANDOVER, "--resize-timeout", "5s", "-n", 1, "--hosts", "localhost:2"]
    job = ductile.start("run", "--name", "job", *options, program)
    job.wait_for_output("epoch 0")
    ductile.run("resize", "job", 2)
    job.wait_for_output("stuck in MPI_Finalize")
    job.wait_for_output("epoch 1", count=2)
    job.wait()
    ductile.assert_nothing_left()
