"""Real MPI jobs through a tree of depth three, with a fan-out of two, on test hosts that are reached over real ssh."""

import json
import random
import re
import signal

import pytest

from fault_hosts import FaultHosts
from harness import wait_until
from testbed import running_testbed

NODES = [f"node{number}" for number in range(1, 9)]
# Of those that have one, when all have just joined.
PARENTS = {"node2": "node1", "node3": "node2", "node4": "node2", "node5": "node1", "node7": "node6", "node8": "node6"}

# Debian's MPICH 4.0 hangs in MPI_Finalize across hosts, also under its own launcher.
both_mpis = pytest.mark.mpis("openmpi", "conda-mpich")
one_mpi = pytest.mark.mpis("openmpi")


@pytest.fixture(scope="module")
def hosts():
    with running_testbed("hosts.sh", TESTBED_NODES=len(NODES)) as testbed:
        yield FaultHosts(testbed)


@pytest.fixture
def ductile(hosts, ductile, stage, openmpi):
    hosts.hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
    yield ductile
    hosts.heal()
    for host in ["head", *NODES]:
        hosts.wipe(host)


@pytest.fixture
def mpi(mpi, stage):
    return stage(mpi)


def log_of(ductile):
    return (ductile.home / "pools/lab/messages.log").read_text()


def nodes_of(ductile):
    listing = ductile.run("node", "list", "lab", "--json")
    ductile.processes.remove(listing)  # Polling would bury the commands that matter in a failure's report.
    return [node["name"] for node in json.loads(listing.stdout)["nodes"]]


def parents_in(ductile):
    latest = dict(re.findall(r"(\S+) links to (.*)$", log_of(ductile), re.MULTILINE))
    present = nodes_of(ductile)
    return {node: parent for node, parent in latest.items() if node in present and parent != "the coordinator"}


def await_tree(ductile):
    """Until all nodes but two at most have a parent that is in the pool."""

    def is_whole():
        parents, present = parents_in(ductile), nodes_of(ductile)
        return len(parents) >= len(present) - 2 and set(parents.values()) <= set(present)

    wait_until(is_whole, "the tree", interval=0.1)


def start_pool(ductile, *options):
    ductile.run("pool", "start", "lab", "--hosts", "node[1-8]:1", "--fan-out", 2, *options)
    await_tree(ductile)
    assert parents_in(ductile) == PARENTS


def stop_pool(ductile, hosts):
    ductile.run("pool", "stop", "lab")
    for host in ["head", *NODES]:
        wait_until(lambda host=host: not hosts.processes(host), f"the end of all processes on {host}", 20)


def resize(ductile, job, size):
    epoch = max(rank.epoch for rank in job.ranks()) + 1
    ductile.run("resize", "job", size)
    ranks = job.wait_for_epoch(epoch)
    assert len(ranks) == size
    return ranks


def links_to_head(hosts, ductile):
    """The connections of nodes to its coordinator."""
    port = re.findall(r":(\d+)$", (ductile.home / "pools/lab/contact").read_text(), re.MULTILINE)[0]
    return len(hosts.hosts.output("head", "ss", "-Htn", "state", "established", f"sport = :{port}").splitlines())


@both_mpis
@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_a_job_resizes_through_three_levels(hosts, ductile, mpi, mode):
    start_pool(ductile)
    # Each keeps a connection for its heartbeats.
    wait_until(lambda: links_to_head(hosts, ductile) == len(NODES) + 2, "the end of the moved agents' own links")
    assert all(len(hosts.processes(host, "ssh")) <= 2 for host in ["head", *NODES])
    assert sum(len(hosts.processes(host, "ssh")) for host in NODES) == len(NODES) - 2

    job = ductile.start_worker(mpi, "--pool", "lab", "--mode", mode, "-n", 7)
    assert sorted(rank.host for rank in resize(ductile, job, 8)) == NODES
    resize(ductile, job, 2)
    resize(ductile, job, 8)
    job.finish()
    assert parents_in(ductile) == PARENTS
    stop_pool(ductile, hosts)


@one_mpi
def test_a_private_pool_ends_with_a_job_that_is_over_while_its_agents_move(hosts, ductile, mpi):
    for wait in ("0", "0.1", "0.2"):
        job = ductile.run(
            "run", "-n", 8, "--hosts", "node[1-8]:1", "--fan-out", 2, "sh", "-c", f"sleep {wait}; hostname"
        )
        assert sorted(job.stdout.split()) == NODES
        for host in ["head", *NODES]:
            wait_until(lambda host=host: not hosts.processes(host), f"the end of all processes on {host}", 20)


@one_mpi
@pytest.mark.parametrize("fault", ["killed", "stopped", "host lost", "removed"])
def test_the_loss_of_an_inner_agent_costs_only_its_own_ranks(hosts, ductile, mpi, fault):
    start_pool(ductile, "--silence-timeout", "3s")
    # It fills the two above, so that the next job has nodes below both.
    above = ductile.start("run", "--pool", "lab", "--name", "above", "-n", 2, "sh", "-c", "echo up; exec sleep 600")
    above.wait_for_output("up", 2)
    job = ductile.start_worker(mpi, "--pool", "lab", "-n", 5)
    before = job.wait_for_epoch(0)
    assert [rank.host for rank in before] == NODES[2:7]

    if fault == "removed":
        ductile.run("cancel", "above")
    for victim in ("node1", "node2"):
        if fault == "host lost":
            hosts.lose(victim)
        elif fault == "removed":
            ductile.run("node", "remove", "lab", victim)
        else:
            hosts.agent(victim)[1].signal(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)

    assert [rank.pid for rank in resize(ductile, job, 4)] == [rank.pid for rank in before[:4]]
    assert above.wait(None).returncode != 0
    wait_until(lambda: nodes_of(ductile) == NODES[2:], "the loss of these two nodes alone")
    await_tree(ductile)
    resize(ductile, job, 6)
    job.finish()
    hosts.heal()
    stop_pool(ductile, hosts)


@one_mpi
def test_a_child_whose_parent_hangs_up_on_it_stays_in_the_pool(hosts, ductile, mpi):
    start_pool(ductile)
    job = ductile.start_worker(mpi, "--pool", "lab", "-n", 1)
    hosts.reset_connections("node2", "node3")
    wait_until(lambda: "node3 links to the coordinator" in log_of(ductile), "its return")
    assert nodes_of(ductile) == NODES
    job.finish()
    stop_pool(ductile, hosts)


@one_mpi
def test_those_behind_a_stopped_agent_end_with_the_pool(hosts, ductile, mpi):
    start_pool(ductile, "--silence-timeout", "10m")
    hosts.agent("node1")[1].signal(signal.SIGSTOP)
    ductile.run("pool", "stop", "lab")
    for host in NODES[1:]:
        wait_until(lambda host=host: not hosts.processes(host), f"the end of all processes on {host}", 20)


@one_mpi
def test_the_death_of_a_whole_branch_is_seen_without_the_silence_timeout(hosts, ductile, mpi):
    start_pool(ductile, "--silence-timeout", "10m")
    agents = [hosts.agent(node)[1] for node in ("node1", "node2", "node3")]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for agent in agents:
            agent.signal(number)
    wait_until(lambda: nodes_of(ductile) == NODES[3:], "the loss of the branch")
    stop_pool(ductile, hosts)


@one_mpi
def test_no_line_is_lost_or_doubled_while_parents_and_the_coordinator_come_and_go(hosts, ductile, mpi):
    start_pool(ductile, "--silence-timeout", "6s")
    script = 'n=0; until [ -e stop ]; do seq -f "$(hostname) %.0f" $n $((n + 49)); n=$((n + 50)); sleep 0.02; done'
    job = ductile.start("run", "--pool", "lab", "-n", 8, "sh", "-c", script + '; echo "$(hostname) $n"')
    job.wait_for_output("^node8 0$")
    for victim in (max, "coordinator", min):
        moves = log_of(ductile).count(" links to ")
        if victim == "coordinator":
            pid = ductile.coordinator_pid("lab")
            next(one for one in hosts.processes("head") if one.pid == pid).signal(signal.SIGKILL)
            wait_until(lambda pid=pid: all(one.pid != pid for one in hosts.processes("head")), "its death")
            ductile.run("pool", "start", "lab")
        else:
            agent = hosts.agent(victim(parents_in(ductile).values()))[1]
            agent.signal(signal.SIGSTOP)
            wait_until(lambda moves=moves: log_of(ductile).count(" links to ") > moves, "its children's return")
            agent.signal(signal.SIGCONT)
        await_tree(ductile)
    (ductile.cwd / "stop").touch()
    lines = [line.split() for line in job.wait().stdout.splitlines()]
    for node in NODES:
        numbers = [int(number) for host, number in lines if host == node]
        assert numbers == list(range(numbers[-1] + 1))
    assert nodes_of(ductile) == NODES
    stop_pool(ductile, hosts)


@one_mpi
def test_a_job_follows_random_hosts_as_they_come_and_go(hosts, ductile, mpi):
    start_pool(ductile)
    job = ductile.start_worker(mpi, "--pool", "lab", "-n", "1..")
    chance, present = random.Random(1), set(NODES)

    def is_on_all():
        return {rank.host for rank in job.wait_for_epoch(max(rank.epoch for rank in job.ranks()))} == present

    for host in chance.choices(NODES[:4], k=6):
        ductile.run("node", *(["remove", "lab", host] if host in present else ["add", "lab", f"{host}:1"]))
        present ^= {host}
        job.wait_for(is_on_all, f"an epoch on {present}")
    job.finish()
    stop_pool(ductile, hosts)


@one_mpi
def test_nodes_that_cannot_reach_each_other_are_started_and_linked_by_the_coordinator(hosts, ductile, mpi):
    for node in NODES:
        hosts.keep_from_other_nodes(node)
    ductile.run("pool", "start", "lab", "--hosts", "node[1-8]:1", "--fan-out", 2)
    wait_until(lambda: "keeps its own link: cannot reach its parent" in log_of(ductile), "a failed move")
    assert len(hosts.processes("head", "ssh")) == len(NODES)
    assert sorted(ductile.run("run", "--pool", "lab", "-n", 8, "hostname").stdout.split()) == NODES
    assert parents_in(ductile) == {}
    stop_pool(ductile, hosts)
