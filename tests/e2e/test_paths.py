"""Hosts that reach the coordinator, but not each other."""

import signal
import subprocess

import pytest

from fault_hosts import FaultHosts
from testbed import running_testbed

# Debian's MPICH 4.0 hangs in MPI_Finalize across hosts, also under its own launcher.
pytestmark = pytest.mark.mpis("openmpi", "conda-mpich")
OPTIONS = ("--resize-timeout", "6s")
DOCKER = """
ip link add docker0 up type bridge
ip address add 172.17.0.1/16 dev docker0
ip link add port master docker0 up type veth peer name container
ip link set container up
"""
WITH_DOCKER = ("-n", 1, "--hosts", "node4:1,node5:1")


@pytest.fixture(scope="module")
def hosts():
    """A firewall keeps node1 and node3 apart. Both node4 and node5 have Docker's bridge."""
    with running_testbed("hosts.sh", TESTBED_NODES=5) as testbed:
        for node in ("node4", "node5"):
            subprocess.run([testbed.folder / "bin/on", node, "sh", "-ec", DOCKER], cwd="/", check=True)
        address = testbed.output("node1", "getent", "hosts", "node1").split()[0]
        rules = f"table inet wall {{ chain in {{ type filter hook input priority 0; ip saddr {address} drop; }}; }}"
        subprocess.run([testbed.folder / "bin/on", "node3", "nft", rules], cwd="/", check=True)
        yield testbed


@pytest.fixture
def ductile(hosts, ductile, stage, openmpi):
    hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
    return ductile


@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_a_grow_onto_a_host_out_of_reach_is_dropped(ductile, stage, mpi, mode):
    job = ductile.start_worker(stage(mpi), *OPTIONS, "--mode", mode, "-n", 1, "--hosts", "node1:1,node3:1,node2:1")
    assert "a trial of MPI between node1 and node3" in ductile.run("resize", "job", 2, status=1).stderr
    ductile.run("resize", "job", 2)
    assert [rank.host for rank in job.wait_for_epoch(1)] == ["node1", "node2"]
    job.finish()


@pytest.mark.mpis("openmpi")
def test_so_is_a_restart_there(ductile, stage, mpi):
    restart = ("--mode", "restart", "--stop-file", "STOP")
    job = ductile.start("run", "--name", "job", *OPTIONS, *restart, "-n", 1, "--hosts", "node1:1,node3:1",
                        stage(mpi).program("plain"), "sleep")  # fmt: skip
    job.wait_for(lambda: job.stdout, "MPI_Init")
    assert "a trial of MPI between node1 and node3" in ductile.run("resize", "job", 2, status=1).stderr
    assert not (ductile.cwd / "STOP").exists()
    assert job.returncode is None


@pytest.mark.mpis("openmpi")
def test_a_recovery_goes_on_without_that_host(hosts, ductile, stage, mpi):
    options = (*OPTIONS, "--snapshot-every", "100ms", "-n", "1..2", "--hosts", "node[1-3]:1")
    job = ductile.start_worker(stage(mpi), *options)
    ductile.wait_for_event("job", "snapshot_taken")
    for victim in FaultHosts(hosts).processes("node2", "ductile"):
        victim.signal(signal.SIGKILL)
    assert ductile.wait_for_event("job", "job_recovered")["size"] == 1
    job.finish()


@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_a_bridge_for_containers_is_not_taken_for_a_path(ductile, stage, mpi, mode):
    job = ductile.start_worker(stage(mpi), *OPTIONS, "--mode", mode, *WITH_DOCKER)
    for size in (2, 1, 2):
        ductile.run("resize", "job", size)
    job.finish()


@pytest.mark.mpis("openmpi")
def test_interfaces_that_a_file_has_chosen_stay(ductile, stage, mpi):
    (ductile.cwd / "site.conf").write_text("pml = ob1\nbtl = self,tcp\nbtl_tcp_if_include = eth0\n")
    ductile.env["OMPI_MCA_mca_base_param_files"] = str(ductile.cwd / "site.conf")
    job = ductile.start_worker(stage(mpi), *OPTIONS, *WITH_DOCKER)
    ductile.run("resize", "job", 2)
    job.finish()


@pytest.mark.mpis("openmpi")
def test_one_bad_interface_among_those_chosen_drops_the_grow(ductile, stage, mpi):
    ductile.env["OMPI_MCA_btl_tcp_if_include"] = "eth0,docker0"
    job = ductile.start_worker(stage(mpi), *OPTIONS, *WITH_DOCKER)
    assert "a trial of MPI between node4 and node5" in ductile.run("resize", "job", 2, status=1).stderr
    job.finish()


@pytest.mark.mpis("openmpi")
def test_a_program_without_libductile_is_not_restarted_across_such_bridges(ductile, stage, mpi):
    restart = ("--mode", "restart", "--stop-file", "STOP")
    job = ductile.start("run", "--name", "job", *OPTIONS, *restart, *WITH_DOCKER, stage(mpi).program("plain"), "sleep")
    job.wait_for(lambda: job.stdout, "MPI_Init")
    assert "a trial of MPI between node4 and node5" in ductile.run("resize", "job", 2, status=1).stderr
    assert job.returncode is None
