"""In a world on more nodes than the fan-out, addresses stay on their nodes until a rank asks for them."""

import contextlib
import os
import re
import signal

import pytest

from harness import process_stat, text_of, wait_until, wait_until_gone
from testbed import running_testbed

# Debian's MPICH 4.0 hangs in MPI_Finalize across nodes, and cannot spawn.
across_nodes = pytest.mark.mpis("openmpi", "conda-mpich")
pmix_only = pytest.mark.mpis("openmpi")

# Speaks PMI-1 up to the first barrier. Each rank has put a card, and the last one a key that names no rank.
PMI_CLIENT = r"""
say() { echo "cmd=$*" >&$PMI_FD; }
hear() { read -r -u $PMI_FD "$@" answer; }
ask() { say "$@"; hear; }
get() { ask get kvsname=$world key=$1; echo "${answer#*value=}"; }
await() { until [ -e $1 ]; do sleep 0.02; done; }
ask init pmi_version=1 pmi_subversion=1
ask get_my_kvsname; world=${answer#*kvsname=}
ask put kvsname=$world key=P$PMI_RANK-businesscard value=card$PMI_RANK
[ $PMI_RANK = $((PMI_SIZE - 1)) ] && ask put kvsname=$world key=notice value=hello
ask barrier_in
"""


def start_pool(ductile, nodes, slots=1):
    """Gives the agents. With seven, a rank that talks to all makes its node call a collection."""
    ductile.env |= {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    ductile.env |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    ductile.env |= {"OMPI_MCA_mpi_yield_when_idle": "1"}
    ductile.run("pool", "start", "lab", "--hosts", f"localhost:{slots}", "--fan-out", 2)
    verbose = {"PMIX_MCA_pmix_server_get_verbose": "2"}
    agents = [
        ductile.start("agent", "--pool", "lab", "--name", f"node{number}", "--slots", slots, env=verbose)
        for number in range(1, nodes)
    ]
    wait_until(lambda: len(ductile.events("lab", "node_joined")) == nodes, "all nodes", interval=0.1)
    return agents


def worlds_fetched_from(agents):
    """As libpmix tells it."""
    return set(re.findall(r"process dmdx reply from (\S+):\d+", "".join(agent.stderr for agent in agents)))


def start(ductile, *command):
    return ductile.start("run", "--pool", "lab", "--name", "job", *command)


def start_client(ductile, ranks, script):
    return start(ductile, "-n", ranks, "bash", "-c", PMI_CLIENT + script + "\nask finalize")


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: process_stat(pid)[0] == "T", f"the stop of {pid}")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def epochs(*sizes):
    return [f"epoch {epoch} of {size}" for epoch, size in enumerate(sizes) for _ in range(size)]


def test_a_get_waits_for_the_node_that_keeps_its_key(ductile):
    start_pool(ductile, 3)
    script = """
    if [ $PMI_RANK = 2 ]; then echo $PPID >keeper; await done; fi
    if [ $PMI_RANK = 1 ]; then
        touch passed; await stopped
        echo $(get notice) $(get P0-businesscard) $(get nothing)
        say get kvsname=$world key=P2-businesscard
        hear -t 0.2 && echo "it was here"
        touch asked
        hear; echo "${answer#*value=}" $(get P2-other)
        touch done
    fi"""
    job = start_client(ductile, 3, script)
    keeper = int(job.wait_for(lambda: text_of(ductile.cwd / "keeper"), "the keeper's agent"))
    job.wait_for((ductile.cwd / "passed").exists, "the asker's barrier")
    with stopped(keeper):
        (ductile.cwd / "stopped").touch()
        job.wait_for((ductile.cwd / "asked").exists, "the question")
    assert job.wait().stdout == "hello card0 unknown\ncard2 unknown\n"


def test_a_rank_reads_the_cards_of_all_that_have_exited(ductile):
    start_pool(ductile, 7)
    script = """
    if [ $PMI_RANK = 3 ]; then
        await go
        for rank in 0 1 2 3 4 5 6; do get P$rank-businesscard; done
    fi"""
    job = start_client(ductile, 7, script)
    job.wait_for(lambda: len(ductile.events("job", "process_ended")) == 6, "the end of the others", interval=0.1)
    (ductile.cwd / "go").touch()
    assert job.wait().stdout.split() == [f"card{rank}" for rank in range(7)]


@across_nodes
@pytest.mark.parametrize("mode", [pytest.param("in-place", marks=pytest.mark.core), "handover"])
def test_all_talk_to_all_after_each_resize(ductile, mpi, mode):
    agents = start_pool(ductile, 7)
    job = start(ductile, "--mode", mode, "-n", 3, mpi.program("contacts"), 7, 2).wait()
    assert sorted(job.stdout.splitlines()) == epochs(3, 7, 2)
    if mpi.name.startswith("openmpi"):
        assert len(worlds_fetched_from(agents)) >= 2


@pmix_only
def test_a_small_world_fetches_nothing(ductile, mpi):
    agents = start_pool(ductile, 2, slots=2)
    (ductile.cwd / "go").touch()
    assert start(ductile, "-n", 4, mpi.program("plain_contacts")).wait().stdout.count("done") == 4
    assert "EXECUTE GET" in agents[0].stderr
    assert not worlds_fetched_from(agents)


@pmix_only
def test_first_contacts_outlast_the_coordinator(ductile, mpi):
    agents = start_pool(ductile, 3, slots=2)
    job = start(ductile, "-n", 6, mpi.program("plain_contacts"))
    job.wait_for_output("^ready$", 6)
    assert not worlds_fetched_from(agents)
    coordinator = ductile.coordinator_pid("lab")
    os.kill(coordinator, signal.SIGKILL)
    wait_until_gone([coordinator])
    (ductile.cwd / "go").touch()
    job.wait_for((ductile.cwd / "begun").exists, "the first contact")
    ductile.run("pool", "start", "lab")
    assert job.wait().stdout.count("done") == 6
    assert worlds_fetched_from(agents)


@pmix_only
def test_an_agent_outlasts_a_job_that_ends_with_open_questions(ductile, mpi):
    agents = start_pool(ductile, 3)
    job = start(ductile, "-n", 3, mpi.program("plain_contacts"))
    job.wait_for_output("^ready$", 3)
    asker, keeper = (ductile.wait_for_event("job", "process_started", member=member)["pid"] for member in (1, 2))
    with stopped(int(process_stat(keeper)[1])):
        (ductile.cwd / "go").touch()
        wait_until(lambda: any("TRACKER CREATED" in agent.stderr for agent in agents), "the question")
        os.kill(asker, signal.SIGKILL)
        wait_until_gone([asker])
    job.wait(128 + signal.SIGKILL)
    again = ductile.run("run", "--pool", "lab", "-n", 3, mpi.program("plain_contacts"))
    assert again.stdout.count("done") == 3


@across_nodes
@pytest.mark.parametrize(("parents", "children"), [(4, 1), (1, 6)], ids=["large parent", "large child"])
def test_large_and_small_worlds_connect(ductile, mpi, parents, children):
    start_pool(ductile, 4, slots=2)
    spawner = mpi.program("spawner")
    nodes = ("--nodes", parents)
    job = start(ductile, "-n", parents, *nodes, spawner, "try", spawner, children).wait()
    assert job.stdout.count(f"started {children}") == parents
    assert job.stdout.count("report done") == children


@pytest.fixture(scope="module")
def hosts():
    with running_testbed("hosts.sh", TESTBED_NODES=4) as testbed:
        yield testbed


@across_nodes
def test_all_talk_to_all_across_hosts(hosts, ductile, stage, openmpi, mpi):
    hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
    program = stage(mpi).program("contacts")
    job = ductile.run("run", "--hosts", "node[1-4]:1", "--fan-out", 2, "-n", 2, program, 4, 3)
    assert sorted(job.stdout.splitlines()) == epochs(2, 4, 3)
