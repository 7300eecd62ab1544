"""A job's shape, its activation and its resource map, on two test hosts and on this machine."""

import json
import os
import re
import xml.etree.ElementTree as ET

import pytest

from testbed import running_testbed

JSDL = "{http://schemas.ggf.org/jsdl/2005/11/jsdl}"

# Says who it is, and then each new map that it sees, until it is warned or told to stop.
WATCHER = """
trap 'echo "warned $DUCTILE_INDEX"; exit 0' USR1
echo "start $DUCTILE_INDEX/$DUCTILE_COUNT on $(hostname) slots=$DUCTILE_SLOTS"
until [ -e stop ]; do
    map=$(echo $(cat "$DUCTILE_HOST_FILE"))
    [ "$map" = "$seen" ] || echo "$DUCTILE_INDEX sees $map."
    seen=$map
    sleep 0.1
done
"""


@pytest.fixture(scope="module")
def hosts():
    with running_testbed("hosts.sh", TESTBED_NODES=2) as testbed:
        yield testbed


@pytest.fixture
def remote(hosts, ductile, stage, openmpi):
    hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
    return ductile


def start_watchers(ductile, activation, *options):
    plain = ("--activation", activation, "--warning-signal", "USR1")
    return ductile.start("run", "--name=job", "--hosts=node1:2,node2:2", *plain, *options, "sh", "-c", WATCHER)


def started(job, count):
    return sorted(job.wait_for_output("^start (.*)", count))


def stop(ductile, job):
    (ductile.cwd / "stop").touch()
    job.wait()


def test_multi_gains_processes_and_loses_them_after_a_warning(remote):
    job = start_watchers(remote, "multi", "-n", 2)
    assert started(job, 2) == ["0/2 on node1 slots=1", "1/2 on node1 slots=1"]
    remote.run("resize", "job", 3)
    assert started(job, 3)[2] == "2/3 on node2 slots=1"
    job.wait_for_output(r"^\d sees node1 slots=2 node2 slots=1\.", 3)
    remote.run("resize", "job", 1)
    assert sorted(job.wait_for_output(r"^warned (\d)", 2)) == ["1", "2"]
    job.wait_for_output(r"^0 sees node1 slots=1\.")
    stop(remote, job)


def test_spreadsingle_has_one_process_on_each_node(remote):
    job = start_watchers(remote, "spreadsingle", "-n", 1)
    assert started(job, 1) == ["0/1 on node1 slots=1"]
    remote.run("resize", "job", 4)
    job.wait_for_output(r"^\d sees node1 slots=2 node2 slots=2\.", 2)
    remote.run("resize", "job", 3)
    job.wait_for_output(r"^\d sees node1 slots=2 node2 slots=1\.", 2)
    assert "warned" not in job.stdout
    remote.run("resize", "job", 2)
    job.wait_for_output("^warned 1")
    stop(remote, job)
    assert started(job, 2) == ["0/1 on node1 slots=1", "1/2 on node2 slots=2"]


def test_single_sees_its_map_change_and_stays_where_it_is(remote):
    job = start_watchers(remote, "single", "-n", 3)
    job.wait_for_output(r"^0 sees node1 slots=2 node2 slots=1\.")
    remote.run("resize", "job", 1)
    job.wait_for_output(r"^0 sees node1 slots=1\.")
    assert "its one process cannot move off node1" in remote.run("node", "remove", "job", "node1", status=1).stderr
    assert "member 0 is its one process" in remote.run("resize", "job", 1, "--remove", 0, status=2).stderr
    assert "it has no MPI world" in remote.run("tune", "job", "transport=tcp", status=2).stderr
    remote.run("resize", "job", 4)
    job.wait_for_output(r"^0 sees node1 slots=2 node2 slots=2\.")
    stop(remote, job)
    assert started(job, 1) == ["0/1 on node1 slots=2"]


def test_an_mpi_job_keeps_its_shape_and_every_rank_has_the_map(remote, stage, openmpi):
    shape = ("--processes-per-node", 1, "--cpus-per-node", 2)
    reader = stage(openmpi).program("map_reader")
    job = remote.start("run", "--name=job", "--hosts=node1:4,node2:4", *shape, "-n", 1, reader, "stop")
    job.wait_for_output("^epoch=0 map=node1:2 threads=2$")
    remote.run("resize", "job", 2)
    job.wait_for_output("^epoch=1 map=node1:2,node2:2 threads=2$", 2)
    assert remote.run("resources", "job", "--format=machinefile").stdout == "node1:2\nnode2:2\n"
    assert "shape: 2 CPUs per node, 1 process per node, 2 threads" in remote.run("status", "job").stdout
    refusal = remote.run("resize", "job", 3, status=1).stderr
    assert "8 slots exist (node1 2/4, node2 2/4), and it takes 2 CPUs per node" in refusal
    stop(remote, job)


def test_the_map_has_every_form(ductile):
    script = 'cp "$DUCTILE_RESOURCE_MAP" map.xml; cp "$DUCTILE_RESOURCE_JSON" map.json; "$0" resources'
    shape = ("--activation=single", "--cpus=3", "--hosts=localhost:4")
    job = ductile.run("run", "--name=job", *shape, "sh", "-c", script, ductile.command)
    assert job.stdout == (ductile.cwd / "map.xml").read_text()
    [resources] = ET.fromstring(job.stdout)
    assert resources.tag == f"{JSDL}Resources"
    assert resources.findtext(f"{JSDL}CandidateHosts/{JSDL}HostName") == "localhost"
    assert resources.findtext(f"{JSDL}IndividualCPUCount/{JSDL}Exact") == "3"
    expected = {"format": 1, "job": "job", "epoch": 0, "cpus": 3, "hosts": [{"name": "localhost", "cpus": 3}]}
    assert json.loads((ductile.cwd / "map.json").read_text()) == expected
    ductile.assert_nothing_left()


def test_a_change_replaces_the_map_and_a_deaf_leaver_is_killed(ductile):
    script = """trap "" TERM; exec 3<"$DUCTILE_RESOURCE_MAP"; echo "ready $$"
        until [ -e stop ]; do sleep 0.1; done; cat - "$DUCTILE_RESOURCE_MAP" <&3"""
    options = ("--activation=multi", "--warning-time=100ms", "--hosts=localhost:2", "-n", 2)
    job = ductile.start("run", "--name=job", *options, "sh", "-c", script)
    job.wait_for_output("^ready", 2)
    ductile.run("resize", "job", 1)
    ductile.wait_for_event("job", "process_ended", member=1, status=137)
    stop(ductile, job)
    # The file that it had opened is untouched.
    assert re.findall(r"Exact>(\d)", job.stdout) == ["2", "1"]


def test_multi_goes_on_without_the_process_that_had_its_input(ductile):
    options = ("--activation=multi", "--warning-signal=USR1", "--hosts=localhost:3", "-n", 2)
    job = ductile.start("run", "--name=job", *options, "sh", "-c", WATCHER, input="unread")
    started(job, 2)
    ductile.run("resize", "job", "--remove", 0)
    job.wait_for_output("^warned 0")
    ductile.run("resize", "job", 3)
    assert [line.split()[0] for line in started(job, 4)] == ["0/2", "0/3", "1/2", "2/3"]
    stop(ductile, job)


def test_no_two_processes_have_one_index_at_once(remote):
    # A leaver never gives way, so it has its lock until it is killed.
    script = """trap "" TERM; exec 3>"lock$DUCTILE_INDEX"; flock -n 3 || exit 9
        echo "start $DUCTILE_INDEX on $(hostname)"; until [ -e stop ]; do sleep 0.1; done"""
    options = ("--activation=multi", "--warning-time=500ms", "--hosts=node1:1,node2:1", "-n", 1)
    job = remote.start("run", "--name=job", *options, "sh", "-c", script)
    assert started(job, 1) == ["0 on node1"]
    remote.run("node", "remove", "job", "node1")
    assert started(job, 2) == ["0 on node1", "0 on node2"]
    stop(remote, job)


def test_single_starts_the_rest_from_its_host_file(ductile, openmpi):
    script = 'exec "$@" --hostfile "$DUCTILE_HOST_FILE" echo started'
    options = ("--activation=single", "--hosts=localhost:4", "--cpus=3")
    assert ductile.run("run", *options, "sh", "-c", script, "sh", *openmpi.mpiexec).stdout == "started\n" * 3


def test_the_wall_time_ends_a_job(ductile):
    job = ductile.run("run", "--activation=single", "--wall-time=1s", "-n", 1, "sleep", 600, status=124)
    assert "its wall time of 1 s is over" in job.stderr


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--nodes=2", "--cpus-per-node=4", "--cpus=10"), 2, "2 nodes with 4 CPUs each make 8 CPUs, not 10"),
        (("--nodes=2", "--hosts=localhost:4"), 1, "4 slots exist (localhost 0/4), and it takes 2 nodes"),
        (("--memory-per-node=500T",), 1, "per node (localhost has "),
        (("--candidate-hosts=a:4",), 2, "give a without slots"),
        (("--candidate-hosts=elsewhere",), 1, "only elsewhere (localhost is no candidate)"),
    ],
)
def test_a_shape_that_cannot_be_had_is_refused_with_its_numbers(ductile, options, status, message):
    assert message in ductile.run("run", *options, "true", status=status).stderr


def test_this_machine_is_a_candidate_by_its_own_name(ductile):
    name = os.uname().nodename
    job = ductile.run("run", "--candidate-hosts", name, "-n", 1, "sh", "-c", 'cat "$DUCTILE_HOST_FILE"')
    assert job.stdout == f"{name} slots=1\n"
