"""Hosts that reach the coordinator, but not each other."""

import signal
import subprocess

import pytest

from fault_hosts import FaultHosts
from testbed import running_testbed

# Debian's MPICH 4.0 hangs in MPI_Finalize across hosts, also under its own launcher.
pytestmark = pytest.mark.mpis("openmpi", "conda-mpich")
OPTIONS = ("--resize-timeout", "6s")


@pytest.fixture(scope="module")
def hosts():
    """A firewall keeps node1 and node3 apart."""
    with running_testbed("hosts.sh", TESTBED_NODES=3) as testbed:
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
