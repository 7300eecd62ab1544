"""Coupled jobs that are resized at random across the test hosts."""

import os
import random
import re

import pytest

from partners import TRANSPORTS, await_call, await_changes, epochs, finish_partners, keep, start_partner
from testbed import running_testbed

NODES = ["node1", "node2", "node3"]
pytestmark = pytest.mark.mpis("openmpi", "conda-mpich")


@pytest.fixture(scope="module")
def hosts():
    with running_testbed("hosts.sh", TESTBED_NODES=len(NODES)) as testbed:
        yield testbed


@pytest.fixture
def ductile(hosts, ductile, stage, openmpi):
    hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
    ductile.env |= TRANSPORTS
    ductile.run("pool", "start", "lab", "--fan-out", 2, "--hosts", ",".join(f"{node}:2" for node in NODES))
    return ductile


@pytest.fixture
def mpi(mpi, stage):
    return stage(mpi)


def resize_at_random(ductile, names, count, seed):
    """Between 1 and 2 ranks, and often several jobs at once. Gives how often each was resized."""
    chance = random.Random(seed)
    done = dict.fromkeys(names, 0)
    while (left := count - sum(done.values())) > 0:
        chosen = chance.sample(sorted(names), chance.randint(1, min(2, left)))
        for name in chosen:
            done[name] += 1
        for request in [ductile.start("resize", name, 1 + done[name] % 2) for name in chosen]:
            ductile.processes.remove(request.wait())
    return done


def assert_hosts_are_clean(hosts):
    assert [hosts.output(node, "ls", "-A", "/dev/shm") for node in NODES] == [""] * len(NODES)


def descriptors_of_daemons(ductile):
    return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in ductile.pids_of("ductile"))


def test_two_hundred_resizes_of_either_side(hosts, ductile, mpi):
    across = ("--map-by", "node")
    a = start_partner(ductile, mpi, "a", "b", options=across)
    b = start_partner(ductile, mpi, "b", "--timed", "a", options=across)
    await_changes(a, "b", 1)
    # A renewal would sweep up what a job has kept of its peer's earlier worlds, so at first only the peer resizes.
    for count in range(1, 41):
        ductile.processes.remove(ductile.run("resize", "b", 1 + count % 2))
        await_changes(a, "b", count + 1)
    readings = [tuple(map(int, found)) for found in re.findall(r"size=1 .* descriptors=(\d+) kib=(\d+)", a.stdout)]
    # Open MPI keeps 70 KiB of each world that it has known, and MPICH nothing. A reading varies by 200 KiB.
    kib_per_world = 85 if mpi.name.startswith("openmpi") else 15
    (descriptors, kib), (last_descriptors, last_kib) = readings[2], readings[-1]
    assert last_descriptors <= descriptors + 4 and last_kib < kib + 36 * kib_per_world, readings

    before = descriptors_of_daemons(ductile)
    done = resize_at_random(ductile, "ab", 160, mpi.name)
    assert descriptors_of_daemons(ductile) <= before + 20
    assert len(set(re.findall(r" host=(\S+)", a.stdout + b.stdout))) > 1
    finish_partners(ductile, a, b)
    assert (epochs(a), epochs(b)) == (list(range(done["a"] + 1)), list(range(done["b"] + 41)))
    assert_hosts_are_clean(hosts)


@pytest.mark.parametrize("peers", [("b", "ac", "b"), ("bc", "ac", "ab")], ids=["chain", "ring"])
def test_three_jobs(hosts, ductile, mpi, peers):
    modes = [("--mode", "in-place"), ("--mode", "in-place"), ("--mode", "handover")]
    jobs = [
        start_partner(ductile, mpi, n, *its, options=mode) for n, its, mode in zip("abc", peers, modes, strict=True)
    ]
    await_changes(jobs[2], "b", 1)
    done = resize_at_random(ductile, "abc", 12, mpi.name)
    finish_partners(ductile, *jobs)
    assert [len(epochs(job)) - 1 for job in jobs] == list(done.values())
    assert_hosts_are_clean(hosts)


def test_a_node_that_is_lost_during_an_exchange_sends_both_jobs_back(hosts, ductile, mpi):
    options = ("-n", 2, "--snapshot-every", "1h")
    a = start_partner(ductile, mpi, "a", "b", options=options)
    b = start_partner(ductile, mpi, "b", "a", options=options)
    await_changes(b, "a", 1)
    inside = keep(ductile, b, "b", "inside")
    await_call(ductile, a, "a", "MPI_Allreduce")
    pid, host = re.search(r" pid=(\d+) host=(\S+)", b.stdout).groups()
    agent = int(hosts.output(host, "ps", "-o", "ppid=", "-p", pid))
    assert "agent" in hosts.output(host, "ps", "-o", "args=", "-p", agent)
    hosts.output(host, "kill", "-KILL", agent)
    inside.unlink()
    assert await_changes(a, "b", 2) == ["2 new", "2 recovered"]
    assert ductile.events("a", "job_recovered")[0]["cause"].startswith("it was in an exchange with b, which failed")
    finish_partners(ductile, a, b, lose_frames=True)


def test_a_host_that_falls_silent_while_its_job_waits_leaves_the_peer_alone(hosts, ductile, mpi):
    ductile.run("pool", "stop", "lab")
    ductile.run("pool", "start", "lab", "--silence-timeout", "5s", "--hosts", ",".join(f"{node}:1" for node in NODES))
    a = start_partner(ductile, mpi, "a", "b")
    b = start_partner(ductile, mpi, "b", "a", options=("--snapshot-every", "1h"))
    await_changes(a, "b", 1)
    apart = keep(ductile, a, "a", "apart")
    a.wait_for_output("goes on alone", 50)
    await_call(ductile, b, "b", "ductile_couple")
    with hosts.unplugged(re.findall(r" host=(\S+)", b.stdout)[0]):
        apart.unlink()
        assert await_changes(a, "b", 2) == ["1 new", "1 recovered"]
    finish_partners(ductile, a, b, lose_frames=True)
    assert (epochs(a), a.stderr) == ([0], "")


def test_jobs_whose_hosts_do_not_reach_each_other_are_told_so(hosts, ductile, openmpi, stage):
    ductile.run("pool", "stop", "lab")
    ductile.run("pool", "start", "lab", "--hosts", "node1:1,node2:1")
    with hosts.parted("node1", "node2"):
        for job in [start_partner(ductile, stage(openmpi), *names) for names in ("ab", "ba")]:
            assert re.search("cannot couple with .: node. has no TCP connection to node.", job.wait(1).stderr)


def test_a_world_whose_addresses_are_fetched_on_demand(ductile, mpi):
    a = start_partner(ductile, mpi, "a", "b", options=("-n", 3, "--map-by", "node"))
    b = start_partner(ductile, mpi, "b", "a", options=("--map-by", "node"))
    await_changes(a, "b", 1)
    ductile.run("resize", "b", 3)
    assert await_changes(a, "b", 2) == ["1 new", "3 resized"]
    finish_partners(ductile, a, b)
