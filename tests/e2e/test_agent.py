"""What the agent does around a job: binding, clean-up, input across resizes, and its life as a node of a pool."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import is_alive, process_stat, wait_until

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the account needs root")


def parent(pid):
    return int(process_stat(pid)[1])


def cpus_of(pid):
    """The one set of processors that all threads of the process have, or None."""
    sets = {frozenset(os.sched_getaffinity(int(thread))) for thread in os.listdir(f"/proc/{pid}/task")}
    return sets.pop() if len(sets) == 1 else None


@pytest.fixture
def two_cores(ductile):
    """Confines the test's commands to one processor of each of two cores."""
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    cores = {Path(siblings.format(cpu)).read_text(): cpu for cpu in os.sched_getaffinity(0)}
    if len(cores) < 2:
        pytest.skip("binding needs two cores")
    cpus = frozenset(list(cores.values())[:2])
    ductile.prefix = ["taskset", "-c", ",".join(map(str, cpus))]
    return cpus


@pytest.fixture
def shm(ductile):
    """Gives the test's commands a /dev/shm of their own, and the test its path."""
    folder = ductile.root / "shm"
    folder.mkdir()
    prefix = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /dev/shm && exec "$@"', folder]
    if subprocess.run([*prefix, "true"], check=False, capture_output=True).returncode != 0:
        pytest.skip("a private /dev/shm needs user namespaces")
    ductile.prefix = prefix
    return folder


def join_by_hand(ductile, name, *options, **popen):
    agent = ductile.start("agent", "--pool", "pool", "--name", name, "--slots", 2, *options, **popen)
    agent.wait_for(lambda: name in ductile.run("node", "list", "pool").stdout, f"node {name}", interval=0.1)
    return agent


def start_empty_pool(ductile, *options):
    ductile.run("pool", "start", "pool", "--hosts", "localhost:1", *options)
    ductile.run("node", "remove", "pool", "localhost")


def test_ranks_are_rebound_with_all_their_threads(ductile, openmpi, two_cores):
    job = ductile.start_worker(openmpi, "-n", 2, "--hosts", "localhost:3")
    apart = {frozenset([cpu]) for cpu in two_cores}
    assert {cpus_of(rank.pid) for rank in job.wait_for_epoch(0)} == apart
    ductile.run("resize", "job", 3)
    assert {cpus_of(rank.pid) for rank in job.wait_for_epoch(1)} == {two_cores}
    ductile.run("resize", "job", 2)
    wait_until(lambda: {cpus_of(rank.pid) for rank in job.wait_for_epoch(2)} == apart, "the ranks to be bound")
    job.finish()


def test_separate_jobs_get_separate_cores(ductile, two_cores):
    def start(name, *options):
        job = ductile.start("run", "--name", name, "-n", 1, *options, "sh", "-c", "echo $$; exec sleep 600")
        return cpus_of(int(job.wait_for_output(r"^\d+$")[0]))

    assert start("free", "--bind-to", "none") == two_cores
    assert {start("first"), start("second")} == {frozenset([cpu]) for cpu in two_cores}
    assert start("third") == two_cores


def test_slots_and_yielding_follow_the_topology(ductile):
    machine = {"HWLOC_SYNTHETIC": "package:1 core:3 pu:2"}
    report = ("sh", "-c", "echo $OMPI_MCA_mpi_yield_when_idle")
    assert ductile.run("run", *report, env=machine).stdout.split() == ["0"] * 3
    assert ductile.run("run", "-n", 4, "--oversubscribe", *report, env=machine).stdout.split() == ["1"] * 4


@pytest.mark.parametrize("activation", ["mpi", "multi"])
def test_a_node_that_cannot_read_its_topology_costs_only_the_resize(ductile, openmpi, activation):
    ductile.run("pool", "start", "pool", "--hosts", "localhost:1")
    job = ductile.start_worker(openmpi, "--pool", "pool", "-n", 1, "--activation", activation)
    join_by_hand(ductile, "broken", env={"HWLOC_COMPONENTS": "stop"})
    assert "topology" in ductile.run("resize", "job", 2, status=1).stderr
    job.finish()


@pytest.mark.mpis("openmpi", "mpich")
@pytest.mark.parametrize("victim", ["run", "agent", "guardian"])
def test_sigkill_leaves_no_process_and_no_file(ductile, mpi, shm, victim):
    wrapper = ("sh", "-c", '(setsid sleep 600 &); "$@"; true', "sh")
    job = ductile.start("run", "--hosts", "localhost:2", "-n", 2, *wrapper, mpi.program("plain"), "sleep")
    agent = parent(parent(int(job.wait_for_output(r"pid=(\d+)", 2)[0])))
    os.kill({"run": job.pid, "agent": agent, "guardian": parent(agent)}[victim], signal.SIGKILL)
    assert job.wait(None).returncode != 0
    ductile.assert_nothing_left()
    assert list(shm.iterdir()) == []


@pytest.mark.mpis("openmpi", "conda-mpich")  # MPICH 4.0 makes no file before all ranks are there.
def test_a_job_that_fails_within_mpi_init_leaves_no_file(ductile, mpi, shm):
    late = '[ "$PMI_RANK" = 0 ] && exec "$0"; until [ -e fail ]; do sleep 0.05; done; exit 3'
    job = ductile.start(
        "run", "--name", "job", "--hosts", "localhost:2", "-n", 2, "sh", "-c", late, mpi.program("plain")
    )
    wait_until(lambda: [path for path in shm.rglob("*") if path.is_file()], "a shared-memory file")
    (ductile.cwd / "fail").touch()
    job.wait(3)
    ductile.assert_nothing_left()
    assert list(shm.iterdir()) == []


def test_a_rank_that_is_killed_while_it_greets_the_pmix_server_does_not_take_the_agent_along(ductile, openmpi):
    # A silent connection holds up the library's thread, so the rank is dead by the time that its greeting is answered.
    script = 'exec 5<>"/dev/tcp/127.0.0.1/${PMIX_SERVER_URI4##*:}"; timeout -s KILL 2 "$0"; exit 3'
    ductile.run("pool", "start", "lab", "--hosts", "localhost:1")
    ductile.run("run", "--pool", "lab", "-n", 1, "bash", "-c", script, openmpi.program("worker"), status=3)
    ductile.run("run", "--pool", "lab", "-n", 1, openmpi.program("worker"), "--steps", 1)
    ductile.run("pool", "stop", "lab")
    ductile.assert_nothing_left()


@pytest.mark.mpis("openmpi", "mpich")
def test_epochs_leave_nothing_behind_in_the_agent(ductile, mpi, shm):
    job = ductile.start_worker(mpi, "-n", 1, "--hosts", "localhost:2", args=("--step-ms", 1))
    agent = parent(job.wait_for_epoch(0)[0].pid)

    def holdings():
        return len(os.listdir(f"/proc/{agent}/fd")), len(list(shm.iterdir()))

    ductile.run("resize", "job", 2)
    ductile.run("resize", "job", 1)
    before = holdings()
    for size in (2, 1) * 4:
        ductile.run("resize", "job", size)
    wait_until(lambda: all(now <= then for now, then in zip(holdings(), before, strict=True)), f"{before} at most")
    job.finish()
    assert list(shm.iterdir()) == []


@needs_root
def test_an_ordinary_user_runs_a_job_that_others_cannot_reach(ductile, openmpi, stage):
    staged = stage(openmpi)
    ductile.command, ductile.prefix = staged.build / "bin/ductile", AS_NOBODY
    ductile.give_to(NOBODY)
    ductile.env["HOME"] = str(ductile.root)
    job = ductile.start_worker(staged, "-n", 1, "--hosts", "localhost:2")
    environment = Path(f"/proc/{job.wait_for_epoch(0)[0].pid}/environ").read_text()

    folder = Path(re.findall(r"vader_backing_directory=([^\0]+)", environment)[0])
    assert (folder.stat().st_uid, folder.stat().st_mode & 0o777) == (NOBODY, 0o700)
    # The server would wait for this client's first words, if it let it in.
    port = int(re.findall(r"tcp4://127\.0\.0\.1:(\d+)", environment)[0])
    with socket.create_connection(("127.0.0.1", port), timeout=5) as stranger:
        assert stranger.recv(1) == b""

    ductile.run("resize", "job", 2)
    job.finish()


@pytest.mark.mpis("openmpi", "conda-mpich")
def test_a_world_spans_two_agents_of_one_machine(ductile, mpi):
    start_empty_pool(ductile)
    for name in ("one.a", "one.b"):
        join_by_hand(ductile, name)
    loopback = {"OMPI_MCA_btl_tcp_if_include": "lo", "UCX_NET_DEVICES": "lo"}
    job = ductile.run("run", "--pool", "pool", "-n", 3, mpi.program("plain"), env=loopback)
    assert sorted(re.findall(r"on_node=(\d) sum=3", job.stdout)) == ["1", "2", "2"]


@pytest.mark.mpis("openmpi", "conda-mpich")
def test_a_warning_moves_rank_0_and_its_input_and_kills_nobody(ductile, mpi):
    start_empty_pool(ductile)
    doomed = join_by_hand(ductile, "doomed", "--evict-on", "USR2")
    job = ductile.start(
        *("run", "--pool", "pool", "--name", "job", "-n", 1, mpi.program("echo_input")),
        env={"OMPI_MCA_btl_tcp_if_include": "lo", "UCX_NET_DEVICES": "lo"},
        stdin=subprocess.PIPE,
        bufsize=0,
    )
    job.popen.stdin.write(b"pause\nsecond\nexit 0\n")
    job.popen.stdin.close()
    job.wait_for_output("read pause")
    join_by_hand(ductile, "safe")

    # As a scheduler does, warn every process of the node.
    rank = ductile.wait_for_event("job", "process_started")["pid"]
    for pid in (rank, parent(rank), doomed.pid):
        os.kill(pid, signal.SIGUSR2)
    doomed.wait()
    assert re.findall("read (.*)", job.wait().stdout) == ["pause", "second", "exit 0"]


def test_sigterm_ends_an_agent_unless_a_scheduler_started_it(ductile):
    start_empty_pool(ductile)
    plain = join_by_hand(ductile, "plain")
    plain.signal(signal.SIGTERM)
    assert "ended by SIGTERM" in plain.wait(1).stderr

    batch = join_by_hand(ductile, "batch", env={"PBS_JOBID": "1"})
    batch.signal(signal.SIGTERM)
    batch.wait(0)
    assert "warned with SIGTERM" in ductile.run("events", "pool").stdout


def test_an_agent_ends_its_ranks_when_the_coordinator_falls_silent(ductile):
    start_empty_pool(ductile, "--coordinator-timeout", "3s")
    [coordinator] = wait_until(lambda: len(pids := ductile.live_pids()) == 1 and pids, "the first agent's end")
    agent = join_by_hand(ductile, "node")
    job = ductile.start("run", "--pool", "pool", "-n", 1, "sh", "-c", "echo $$; exec sleep 600")
    rank = int(job.wait_for_output(r"^\d+$")[0])
    os.kill(coordinator, signal.SIGSTOP)
    try:
        assert "lost its coordinator" in agent.wait(1).stderr
        assert not is_alive(rank)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(coordinator, signal.SIGCONT)


def test_the_setup_script_comes_first_and_has_a_deadline(ductile):
    def run(text, *options, status):
        path = ductile.cwd / "setup"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return ductile.run("run", "--setup-script", path, *options, "-n", 1, "cat", "node", status=status)

    assert run(f'echo "$DUCTILE_NODE" > {ductile.cwd}/node', status=0).stdout == "localhost\n"
    assert "no licence" in run("echo no licence >&2; exit 4", status=1).stderr
    assert "within 200 ms" in run("sleep 600", "--setup-timeout", "200ms", status=1).stderr
    ductile.assert_nothing_left()
