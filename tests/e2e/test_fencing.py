"""A pool that is frozen as a whole loses nothing. A node that is given up runs nothing. A job harms no other."""

import os
import re
import resource
import signal
import time
from pathlib import Path

import pytest

from harness import PYTHON, is_alive, process_stat, wait_until

LOOPBACK = {"OMPI_MCA_btl_tcp_if_include": "lo"}
SLEEPER = ("sh", "-c", "echo $$; exec sleep 600")


def parent_of(pid):
    return int(process_stat(pid)[1])


def join(ductile, name, over_tcp=True):
    folder = ductile.home / "pools/lab"
    address = re.findall("^address (.*)$", (folder / "contact").read_text(), re.MULTILINE)[0]
    way = ("--address", address, "--key-file", folder / "key") if over_tcp else ("--pool", "lab")
    agent = ductile.start("agent", *way, "--name", name, "--slots", 1)
    ductile.wait_for_event("lab", "node_joined", node=name)
    return agent


def signal_all(pids, number):
    for pid in pids:
        if is_alive(pid):
            os.kill(pid, number)


@pytest.mark.parametrize("thawed_first", ["coordinator", "nodes"])
def test_a_freeze_of_everything_costs_nothing(ductile, openmpi, thawed_first):
    """$DUCTILE_TEST_FREEZE asks for a longer one, in seconds."""
    ductile.run("pool", "start", "lab", "--empty", "--silence-timeout", "1s", "--coordinator-timeout", "3s")
    join(ductile, "near", over_tcp=False)
    join(ductile, "far")
    options = ("--pool", "lab", "-n", 2, "--snapshot-every", "1ms", "--resize-timeout", "3s")
    job = ductile.start_worker(openmpi, *options, env=LOOPBACK)
    ductile.wait_for_event("job", "snapshot_taken")
    coordinator = [ductile.coordinator_pid("lab")]
    others = [pid for pid in ductile.live_pids() if pid not in coordinator]
    signal_all(coordinator + others, signal.SIGSTOP)
    time.sleep(float(os.environ.get("DUCTILE_TEST_FREEZE", 3.2)))  # Not a wait: it is the fault, as is the next.
    signal_all(coordinator if thawed_first == "coordinator" else others, signal.SIGCONT)
    time.sleep(1.3)
    signal_all(coordinator + others, signal.SIGCONT)

    taken = len(ductile.events("job", "snapshot_taken"))
    job.wait_for(lambda: len(ductile.events("job", "snapshot_taken")) > taken, "a further snapshot")
    assert not ductile.events("job", "snapshot_failed") + ductile.events("lab", "node_left")
    assert {rank.epoch for rank in job.finish().ranks()} == {0}

    # The fence stands again.
    rank = int(ductile.start("run", "--pool", "lab", "-n", 1, *SLEEPER).wait_for_output(r"^\d+$")[0])
    os.kill(parent_of(rank), signal.SIGSTOP)
    ductile.wait_for_event("lab", "node_left")
    assert not is_alive(rank)


@pytest.mark.parametrize("over_tcp", [False, True], ids=["unix", "tcp"])
def test_a_frozen_node_that_was_given_up_has_nothing_left_to_thaw(ductile, over_tcp):
    ductile.run("pool", "start", "lab", "--empty", "--silence-timeout", "1s")
    guardian = join(ductile, "node", over_tcp)
    job = ductile.start("run", "--pool", "lab", "-n", 1, "sh", "-c", "sleep 600 & echo $!; echo $$; wait")
    ranks = list(map(int, job.wait_for_output(r"^\d+$", 2)))
    spared = (ductile.coordinator_pid("lab"), job.pid)
    signal_all([pid for pid in ductile.live_pids() if pid not in spared], signal.SIGSTOP)
    assert ductile.wait_for_event("lab", "node_left")["cause"] == "nothing was heard from it for 1 s"
    assert not any(map(is_alive, ranks))
    guardian.wait(128 + signal.SIGKILL)
    job.wait(1)
    ductile.run("pool", "stop", "lab")
    ductile.assert_nothing_left()


def test_a_fence_of_any_size_is_carried(ductile):
    """Two nodes together give more than a frame holds, in the words of PMI-1."""
    script = """
import os, socket
pmi = socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw")
def ask(line):
    print(line, file=pmi, flush=True)
    return dict(word.split("=", 1) for word in pmi.readline().split())
ask("cmd=init pmi_version=1 pmi_subversion=1")
store, rank = ask("cmd=get_my_kvsname")["kvsname"], int(os.environ["PMI_RANK"])
for first in range(0, 34000, 50):
    for key in range(first, first + 50):
        print(f"cmd=put kvsname={store} key={rank}-{key} value={key:01000}", file=pmi)
    pmi.flush()
    assert all("rc=0" in pmi.readline() for _ in range(50))
ask("cmd=barrier_in")
print(int(ask(f"cmd=get kvsname={store} key={1 - rank}-33999")["value"]))
ask("cmd=finalize")
"""
    ductile.run("pool", "start", "lab", "--empty")
    join(ductile, "a", over_tcp=False)
    join(ductile, "b")
    assert ductile.run("run", "--pool", "lab", "-n", 2, PYTHON, "-c", script).stdout == "33999\n33999\n"
    assert not ductile.events("lab", "node_left")


def test_an_error_of_the_agent_ends_only_the_job_that_it_is_about(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:2")
    bystander = ductile.start("run", "--pool", "lab", "-n", 1, *SLEEPER)
    agent = parent_of(int(bystander.wait_for_output(r"^\d+$")[0]))
    job = ductile.start_worker(openmpi, "--pool", "lab", "-n", 1)
    # This leaves no room for the stack of the thread that a snapshot needs.
    resource.prlimit(agent, resource.RLIMIT_AS, (int(process_stat(agent)[20]) + 2**20, resource.RLIM_INFINITY))
    ductile.run("suspend", "job", "saved", status=1)
    assert "the agent of localhost cannot serve it" in job.wait(1).stderr
    resource.prlimit(agent, resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    ductile.run("run", "--pool", "lab", "-n", 1, "true")
    assert bystander.returncode is None


def test_a_snapshot_that_is_shortened_after_its_check_still_resumes(ductile, openmpi):
    program = (openmpi.program("worker"), "--stop-file", "stop")
    job = ductile.start("run", "--name", "job", "-n", 1, *program)
    job.wait_for_output("epoch=0")
    ductile.run("suspend", "job", "saved")
    job.wait(75)
    gate = 'echo $PPID; until [ -e stop ]; do sleep 0.01; done; exec "$@"'
    job = ductile.start("run", "--resume", "saved", "--allow-changes", "-n", 1, "sh", "-c", gate, "sh", *program)
    agent = job.wait_for_output(r"^\d+$")[0]
    (piece,) = (ductile.cwd / "saved").glob("*.piece")

    def has_read_it():
        files = ductile.execute("ls", "-l", Path("/proc", agent, "fd"), status=None).stdout
        return "ductile-restored" in files and piece.name not in files and copied(agent) == piece.stat().st_size

    wait_until(has_read_it, "the agent's copy")
    piece.write_bytes(b"")
    (ductile.cwd / "stop").touch()
    assert "result" in job.wait().stdout


def copied(agent):
    return sum(fd.stat().st_size for fd in Path("/proc", agent, "fd").iterdir() if "restored" in os.readlink(fd))
