"""Each line goes to ductile-mpiexec and to the launcher that it comes from. Each rank must get the same host and CPUs.

The test hosts pretend to have two sockets. A preloaded library takes the place of the kernel's binding, so all
launchers work as they do on such a machine.
"""

import shlex
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE
from testbed import running_testbed

# With the numbering of most Intel machines, on which the threads of a core are far apart; and with more NUMA domains
# than sockets.
THREADS = ("package:2 [numa] l3:1 l2:4 l1:1 core:1 pu:2(indexes=2*8:1*2)", 16)
DOMAINS = ("package:2 l3:2 [numa] l2:3 l1:1 core:1 pu:1", 12)

FILES = {
    "bare": "node1\nnode2\n",
    "slots": "node1 slots=4\nnode2 slots=4\n",
    "uneven": "node1 slots=3\nnode2 slots=1\nnode3 slots=2\n",
    "counts": "node1:2\nnode2:1\n",
    "pbs": "node1\nnode1\nnode2\nnode2\n",
    "mixed": "node1\nnode2\nnode1\nnode3\n",
    "ranks": "rank 0=node2 slot=1:0-1\nrank 1=node1 slot=3\nrank 2=node2 slot=0:*\n",
    "where": """#!/bin/sh
cpus=all
[ ! -e /dev/shm/cpus-$$ ] || read -r cpus </dev/shm/cpus-$$
read -r host </proc/sys/kernel/hostname
echo "${OMPI_COMM_WORLD_RANK:-$PMI_RANK} ${OMPI_COMM_WORLD_SIZE:-$PMI_SIZE} $host $cpus" >>places
""",
}

OPEN_MPI = """
-n 2
-n 3
-n 6 -hostfile slots
-n 4 -machinefile mixed
-H node1,node2
-hostfile slots -H node2:2
-npernode 1 -hostfile slots
-npernode 3 -n 4 -hostfile slots
-N 2 -n 4 -H node1,node2 --oversubscribe
-npersocket 2 -hostfile slots
-n 6 --map-by node -hostfile uneven
-n 4 --map-by slot
-n 4 --bind-to core
-n 2 --bind-to socket
-n 3 --bind-to none
-n 4 --map-by socket --bind-to core
-n 4 --map-by socket:PE=2
-n 4 --map-by node:PE=2 -H node1:2,node2:2
--map-by ppr:2:socket --bind-to core
--map-by ppr:1:socket:PE=3 -hostfile slots
-n 4 --map-by core --rank-by node -H node1:2,node2:2
-n 4 --use-hwthread-cpus
-n 4 --map-by hwthread
-n 2 -cpus-per-proc 2
-n 2 --cpu-set 1,2,3
-n 2 --cpu-set 1,2,3 --bind-to core
-n 4 --map-by numa:PE=2 --bind-to core
-n 4 --map-by ppr:2:socket --rank-by node -hostfile slots
-n 4 --map-by ppr:2:node -hostfile slots
-n 4 -H node1:2,node2:2 --bind-to none --map-by slot
-n 1 -H node2 ./where : -n 2 -H node1:2
OMPI_MCA_rmaps_base_mapping_policy=core -npernode 1 -n 2 -hostfile slots
"""
OPEN_MPI_4 = """
-hostfile bare
-n 5 -H node1,node2 --oversubscribe
-n 4 --map-by socket --rank-by core
-n 6 --map-by socket:span -hostfile slots
-n 4 --bind-to hwthread
-n 2 --cpu-list 1,5 --bind-to cpu-list:ordered
-rf ranks
-n 4 -bynode -bind-to-core -hostfile slots
-n 3 --mca hwloc_base_binding_policy core --mca rmaps_base_mapping_policy core
OMPI_MCA_orte_default_hostfile=pbs -n 3
-n 4 -npernode 2 -hostfile slots -bind-to none -map-by slot
-n 6 -npernode 3 -hostfile slots --map-by socket --bind-to core
-n 9 --oversubscribe
-n 4 -hostfile mixed --map-by seq
OMP_NUM_THREADS=3 -npernode 2 -H head:2,node1:2
"""
OPEN_MPI_5 = """
-n 4 --map-by package --rank-by slot
-hostfile mixed --map-by seq
-hostfile slots --map-by rankfile:file=ranks
-n 3 --map-by pe-list=1,2,5:ordered
--map-by slot:PE=2
-n 4 --map-by core:HWTCPUS --bind-to hwthread
-n 3 --oversubscribe
-n 5 --map-by numa:span -hostfile slots
"""
OPEN_MPI_DOMAINS = """
-n 5
-n 6 --map-by numa --bind-to core
-n 4 --map-by ppr:1:numa:PE=3
-n 3 --map-by ppr:1:l3cache
-n 4 --map-by socket
-n 2 --map-by ppr:1:socket
-n 6 --map-by ppr:3:socket
-n 4 --map-by socket --bind-to numa
-n 4 --map-by node:PE=4 -hostfile slots
"""
HYDRA = """
-n 2
-n 5 -hostfile bare
-f counts
-n 6 -f pbs
-n 4 -machinefile mixed
-n 5 -hosts node1:2,node2
-ppn 2 -hosts node1,node2
-ppn 2 -n 7 -f bare
-ppn 1 -n 4 -f pbs
-hosts node1,node2 -n 1 ./where : -n 2
HYDRA_HOST_FILE=counts -n 4
-n 9 -bind-to core
-n 4 -bind-to socket
-n 4 -bind-to core -map-by socket
-n 3 -bind-to core:2
-n 4 -bind-to core:2 -map-by socket
-n 5 -bind-to socket -map-by core
-n 4 -bind-to core -map-by core:2
-n 3 -bind-to hwthread
-n 3 -bind-to hwthread -map-by core
-n 3 -bind-to rr
-n 2 -bind-to user:1+2,5
-n 3 -map-by socket
-n 4 -ppn 2 -f bare -bind-to numa
"""
HYDRA_DOMAINS = """
-n 5 -bind-to numa
-n 3 -bind-to numa:2
-n 4 -bind-to core -map-by l3cache
"""
# Intel MPI counts a host's cores without hwloc, so these say how many ranks each gets.
INTEL = """
-n 1
-n 4
-n 8
-n 6 -ppn 2 -hosts node1,node2
-n 4 -perhost 1 -f pbs
-n 4 -rr -hosts node1,node2
-machinefile mixed
-n 5 -machinefile counts
-n 1 -host node1 ./where : -n 2 -host node2
I_MPI_PIN=0 -n 2
OMP_NUM_THREADS=2 -n 2
OMP_NUM_THREADS=2 I_MPI_PIN_DOMAIN=omp -n 4
OMP_NUM_THREADS=2 I_MPI_PIN_DOMAIN=omp:compact -n 2
-genv I_MPI_PIN_DOMAIN core -n 4
I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=compact -n 4
I_MPI_PIN_DOMAIN=socket -n 4
I_MPI_PIN_DOMAIN=4 -n 2
I_MPI_PIN_DOMAIN=auto I_MPI_PIN_ORDER=scatter -n 4
I_MPI_PIN_DOMAIN=[0x3,0xc0] -n 2
I_MPI_PIN_PROCESSOR_LIST=1,3-4 -n 4
I_MPI_PIN_PROCESSOR_LIST=allcores -n 4
OMP_NUM_THREADS=2 I_MPI_PIN_DOMAIN=omp:compact I_MPI_PIN_ORDER=scatter -n 4
I_MPI_PIN_DOMAIN=2 I_MPI_PIN_PROCESSOR_LIST=4-7 -n 2
I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=3,7,11,15 -n 2
-n 3
-n 6
-n 11
I_MPI_PIN_ORDER=compact -n 5
I_MPI_PIN_ORDER=spread -n 6
I_MPI_PIN_CELL=core -n 3
I_MPI_PIN_CELL=core I_MPI_PIN_DOMAIN=socket -n 2
OMP_NUM_THREADS=2 I_MPI_PIN_CELL=core I_MPI_PIN_DOMAIN=omp -n 4
I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=scatter -n 4
OMP_NUM_THREADS=2 I_MPI_PIN_DOMAIN=omp I_MPI_PIN_ORDER=spread -n 4
I_MPI_PIN_DOMAIN=2:scatter -n 3
I_MPI_PIN_DOMAIN=3:compact -n 4
"""
INTEL_DOMAINS = """
-n 2
-n 4
I_MPI_PIN_DOMAIN=numa -n 4
-n 5
-n 7
I_MPI_PIN_ORDER=scatter -n 6
I_MPI_PIN_DOMAIN=core -n 3
"""

CASES = [
    pytest.param(launcher, topology, line, id=f"{launcher} {topology[1]} CPUs {line}")
    for launcher, topology, lines in [
        ("openmpi4", THREADS, OPEN_MPI + OPEN_MPI_4),
        ("openmpi4", DOMAINS, OPEN_MPI_DOMAINS),
        ("openmpi5", THREADS, OPEN_MPI + OPEN_MPI_5),
        ("openmpi5", DOMAINS, OPEN_MPI_DOMAINS),
        ("hydra", THREADS, HYDRA),
        ("hydra", DOMAINS, HYDRA_DOMAINS),
        ("intel", THREADS, INTEL),
        ("intel", DOMAINS, INTEL_DOMAINS),
    ]
    for line in lines.split("\n")
    if line
]


@pytest.fixture(scope="module")
def launchers():
    def prefix(name):
        return subprocess.check_output([SOURCE / "tools/install-deps", "--prefix-of", name], text=True).strip()

    return {
        "openmpi4": Path("/usr/bin/mpirun.openmpi"),
        "openmpi5": Path(prefix("openmpi5"), "bin/mpirun"),
        "hydra": Path("/usr/bin/mpiexec.hydra"),
        "intel": Path(prefix("intelmpi"), "bin/mpiexec.hydra"),
    }


@pytest.fixture(scope="module")
def hosts():
    with running_testbed("hosts.sh", TESTBED_NODES=3) as testbed:
        source = SOURCE / "tests/programs/linking/made_up_cpus.c"
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", testbed.folder / "made_up_cpus.so", source], check=True)
        (testbed.folder / "made_up_cpus.so").chmod(0o755)
        yield testbed


@pytest.fixture
def ductile(hosts, ductile, stage, openmpi):
    hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
    for name, text in FILES.items():
        (ductile.cwd / name).write_text(text)
        (ductile.cwd / name).chmod(0o755)
    return ductile


def pretend(hosts, topology):
    """The variables for that, which every login gets too."""
    description, cpus = topology
    file = hosts.folder / f"{cpus}.xml"
    if not file.exists():
        subprocess.run(["lstopo-no-graphics", "--input", description, file], check=True)
        file.chmod(0o644)
    variables = {"HWLOC_XMLFILE": file, "HWLOC_THISSYSTEM": 1, "MADE_UP_CPUS": cpus}
    variables["LD_PRELOAD"] = hosts.folder / "made_up_cpus.so"
    words = [f"{name}={value}" for name, value in variables.items()]
    # Open MPI 5 names a daemon's folder by its pid alone. The hosts share /tmp, and their pids often agree.
    (hosts.folder / "home/.bashrc").write_text(f"export TMPDIR=/dev/shm {shlex.join(words)}\n")
    (hosts.folder / "home/.bashrc").chmod(0o644)
    return words


def take_places(ductile, cpus):
    """The host and CPUs of each rank, once all have written theirs."""
    file = ductile.cwd / "places"
    ranks = [line.split() for line in file.read_text().split("\n")[:-1]] if file.exists() else []
    if not ranks or len(ranks) < int(ranks[0][1]):
        return None
    file.unlink()
    return [
        (host, [cpu for cpu in range(cpus) if mask == "all" or mask[cpu] == "1"])
        for _, _, host, mask in sorted(ranks, key=lambda rank: int(rank[0]))
    ]


@pytest.mark.parametrize(("launcher", "topology", "line"), CASES)
def test_each_rank_gets_the_same_host_and_cpus(hosts, ductile, launchers, launcher, topology, line):
    if not launchers[launcher].exists():
        pytest.skip(f"{launchers[launcher]} is not installed; `tools/install-deps sites` gets it")
    words = line.split()
    first_flag = next(index for index, word in enumerate(words) if word.startswith("-"))
    # The program is a script, and so does not tell which MPI the line is for.
    env = ["env", *pretend(hosts, topology), f"DUCTILE_MPIEXEC={launcher}", *words[:first_flag]]
    ductile.execute(*env, ductile.command.with_name("ductile-mpiexec"), *words[first_flag:], "./where")
    ours = take_places(ductile, topology[1])
    # Open MPI 5's mpirun now and then hangs after ranks that end at once, so its own end is not waited for.
    theirs = ductile.spawn(*env, launchers[launcher], *words[first_flag:], "./where")
    assert ours == theirs.wait_for(lambda: take_places(ductile, topology[1]), "a line from each rank")


def test_an_address_and_a_name_are_one_node(ductile):
    ductile.run("run", "--name", "job", "--hosts", "node1:1,10.77.0.11:1,10.77.0.10:1,head:1", "true")
    assert [seat["node"] for seat in ductile.events("job", "job_started")[0]["seats"]] == ["node1"] * 2 + [
        "10.77.0.10"
    ] * 2
