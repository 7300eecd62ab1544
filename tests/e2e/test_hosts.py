"""Jobs on several hosts, reached over real ssh, as an unprivileged account.

The coordinator's host has two interfaces, and what the nodes send to the first one vanishes. Open MPI dials
from that one, so no rank runs there.
"""

import dataclasses
import json
import random
import re
from pathlib import Path

import pytest

from harness import wait_until
from testbed import running_testbed

NODES = ["node1", "node2", "node3", "node4"]

# Debian's MPICH 4.0 hangs in MPI_Finalize across hosts, also under its own launcher.
pytestmark = pytest.mark.mpis("openmpi", "conda-mpich")
both_modes = pytest.mark.parametrize("mode", ["in-place", "handover"])


@pytest.fixture(scope="module")
def hosts():
    with running_testbed("hosts.sh", TESTBED_NODES=len(NODES), TESTBED_SECOND_INTERFACE=1) as testbed:
        yield testbed


@pytest.fixture
def ductile(hosts, ductile, stage, openmpi):
    hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
    yield ductile
    for host in ["head", *NODES]:
        hosts.output(host, "find", "/dev/shm", "-mindepth", "1", "-delete")


@pytest.fixture
def mpi(mpi, stage):
    return stage(mpi)


def node_names(ductile, pool):
    return [node["name"] for node in json.loads(ductile.run("node", "list", pool, "--json").stdout)["nodes"]]


def settle(job, wanted):
    """Waits until the job's latest epoch has one rank on each of these hosts, and returns its ranks."""

    def ranks_if_settled():
        epoch = max(rank.epoch for rank in job.ranks())
        ranks = job.wait_for_epoch(epoch)
        return ranks if sorted(rank.host for rank in ranks) == sorted(wanted) else None

    return job.wait_for(ranks_if_settled, f"an epoch on {wanted}")


def processes_of_tester(hosts, host):
    """Names, without that of the shell which looks."""
    script = """for p in /proc/[0-9]*; do
        [ -O "$p" ] && [ "$p" != /proc/$$ ] && read -r name <"$p/comm" && echo "$name"
    done; :"""
    return hosts.output(host, "sh", "-c", script).split()


def assert_clean(hosts, names):
    for host in names:
        wait_until(lambda host=host: not processes_of_tester(hosts, host), f"the end of all processes on {host}", 30)
        assert hosts.output(host, "ls", "-A", "/dev/shm") == ""


def test_hosts_come_go_and_return_under_a_job(hosts, ductile, mpi):
    job = ductile.start_worker(mpi, "-n", "1..", "--hosts", "node1:1")
    ductile.run("node", "add", "job", "node2:1", "node3:1")
    three = settle(job, NODES[:3])
    assert three[0].pid == job.wait_for_epoch(0)[0].pid
    ductile.run("node", "add", "job", "node4:1")
    settle(job, NODES)

    ductile.run("node", "remove", "job", "node1")
    assert settle(job, NODES[1:])[0].member == three[1].member
    assert node_names(ductile, "job") == NODES[1:]
    assert_clean(hosts, ["node1"])

    ductile.run("node", "add", "job", "node1:1")
    assert settle(job, NODES)[-1].host == "node1"
    job.finish()
    ductile.assert_nothing_left()
    assert_clean(hosts, NODES)


def test_twenty_rounds_of_random_hosts(hosts, ductile, mpi):
    chance = random.Random(mpi.name)
    present = {"node1"}
    job = ductile.start_worker(mpi, "-n", "1..", "--hosts", "node1:1")
    for _ in range(20):
        host = chance.choice([name for name in NODES if present != {name}])
        ductile.run("node", *(["remove", "job", host] if host in present else ["add", "job", f"{host}:1"]))
        present ^= {host}
        settle(job, present)
    job.finish()
    assert_clean(hosts, NODES)


@both_modes
def test_rank_0_migrates_with_its_input_and_exit_status(ductile, mpi, mode):
    command = ["run", "--name", "job", "--mode", mode, "-n", 2, "--hosts", "node[1-3]:1", mpi.program("echo_input")]
    job = ductile.start(*command, stdin=-1)

    def type_line(text):
        job.popen.stdin.write(f"{text}\n".encode())
        job.popen.stdin.flush()

    type_line("one")
    job.wait_for_output("^node1 read one$")
    # The program reads nothing more in this epoch, so the old rank 0 leaves with input waiting.
    type_line("pause\ntwo")
    job.wait_for_output("^node1 read pause$")
    ductile.run("node", "remove", "job", "node1")
    type_line("exit 7")
    job.wait(status=7)

    [(old, _), _, (new, waiting), (last_host, _)] = re.findall("^(.*) read (.*)$", job.stdout, re.MULTILINE)
    assert (old, waiting) == ("node1", "two")
    assert new == last_host != "node1"
    assert [event["size"] for event in ductile.events("job", "epoch_started")] == [2, 2]


@both_modes
def test_every_layout_survives_a_migration(ductile, mpi, mode):
    program = [mpi.program("layouts"), "late" if mode == "in-place" else "early", "wait"]
    job = ductile.start("run", "--name", "job", "--mode", mode, "-n", 2, "--hosts", "node[1-3]:1", *program)
    job.wait_for_output("checked epoch=0")
    ductile.run("node", "remove", "job", "node1", status=None)  # The job may end before the node has gone.
    assert job.wait().stdout == "checked epoch=0 size=2\nchecked epoch=1 size=2\n"


def test_a_handover_grows_shrinks_and_moves_a_whole_job(hosts, ductile, mpi):
    job = ductile.start_worker(mpi, "--mode", "handover", "-n", 1, "--hosts", "node[1-3]:1")
    ductile.run("resize", "job", 3)
    settle(job, NODES[:3])
    ductile.run("resize", "job", 1)
    ductile.run("node", "remove", "job", "node1")
    assert settle(job, ["node2"])[0].member > 2
    job.finish()
    assert_clean(hosts, NODES)


def test_settings_that_fail_on_a_further_host_stop_the_grow_and_not_the_job(ductile, stage, openmpi):
    job = ductile.start_worker(stage(openmpi), "-n", 1, "--hosts", "node[1-2]:1")
    ductile.run("tune", "job", "transport=shm")
    assert "in a trial of transport=shm" in ductile.run("resize", "job", 2, status=1).stderr
    ductile.run("tune", "job", "transport=tcp")
    ductile.run("resize", "job", 2)
    settle(job, NODES[:2])
    job.finish()


def test_an_unreachable_host_is_refused_and_the_job_goes_on(ductile, stage, openmpi):
    job = ductile.start_worker(stage(openmpi), "-n", "1..", "--hosts", "node1:1")
    # The testbed has no name server and no route out of its subnet.
    error = ductile.run("node", "add", "job", "node99", "10.77.1.1", "root@node2", status=1).stderr
    assert re.search("node99.*Could not resolve hostname", error)
    assert re.search(r"10\.77\.1\.1.*Network is unreachable", error)
    assert re.search("node2.*Permission denied", error)
    assert node_names(ductile, "job") == ["node1"]
    assert len(job.finish().ranks()) == 1


def test_a_first_host_that_fails_ends_a_private_job(hosts, ductile):
    assert "node99" in ductile.run("run", "-n", 1, "--hosts", "node1,node99", "true", status=1).stderr
    assert_clean(hosts, ["node1"])


def test_a_node_without_the_program_or_the_directory_fails_only_the_grow(hosts, ductile, stage, openmpi):
    staged = stage(openmpi)
    stop_file = ductile.cwd / "stop"
    for host in ("head", "node1", "node2"):
        hosts.output(host, "mkdir", "/dev/shm/work")
    for host in ("head", "node1", "node3"):
        hosts.output(host, "ln", "-s", staged.program("worker"), "/dev/shm/program")
    where = ["--hosts", "node1:1", "--directory", "/dev/shm/work"]
    job = ductile.start("run", "--name", "job", "-n", 1, *where, "/dev/shm/program", "--stop-file", stop_file)
    job.wait_for_output("^epoch=0")

    for host, missing in {"node2": "/dev/shm/program", "node3": "/dev/shm/work"}.items():
        ductile.run("node", "add", "job", f"{host}:1")
        assert re.search(f"{host}.*{missing}: No such file", ductile.run("resize", "job", 2, status=1).stderr)
        ductile.run("node", "remove", "job", host)
    stop_file.touch()
    assert "epoch=1" not in job.wait().stdout


def test_a_job_that_takes_offers_passes_over_a_node_without_its_program(hosts, ductile, stage, openmpi):
    staged = stage(openmpi)
    local = dataclasses.replace(staged, build=Path("/dev/shm/build"))
    for host in ("head", "node1", "node3"):
        hosts.output(host, "ln", "-s", staged.build, local.build)
    job = ductile.start_worker(local, "-n", "1..", "--hosts", "node1:1")
    ductile.run("node", "add", "job", "node2:1", "node3:1")
    settle(job, ["node1", "node3"])
    assert re.search("node2.*No such file", job.finish().stderr)


def test_the_setup_script_prepares_or_bars_each_node(ductile):
    script = ductile.cwd / "set up"
    script.write_text(
        f"""#!/bin/sh
        [ "$(hostname)" != node3 ] || {{ echo "no scratch disk" >&2; exit 4; }}
        id -un >"{ductile.cwd}/ready-$(hostname)"
        """
    )
    script.chmod(0o755)
    ductile.run("pool", "start", "lab", "--hosts", "node[1-2]:1", "--setup-script", script)
    assert re.search("node3.*4.*no scratch disk", ductile.run("node", "add", "lab", "node3", status=1).stderr)
    assert sorted(node_names(ductile, "lab")) == NODES[:2]
    job = ductile.run("run", "--pool", "lab", "-n", 2, "sh", "-c", 'cat "ready-$(hostname)"')
    assert job.stdout == "tester\ntester\n"
    ductile.run("pool", "stop", "lab")


def test_nodes_need_no_shared_home_and_the_key_shows_in_no_process(hosts, ductile):
    ductile.home = Path("/dev/shm/home")
    ductile.env["DUCTILE_HOME"] = str(ductile.home)
    ductile.run("pool", "start", "lab", "--hosts", "node1:1")
    assert ductile.run("run", "--pool", "lab", "-n", 1, "hostname").stdout == "node1\n"
    key = hosts.output("head", "cat", ductile.home / "pools/lab/key").strip()
    assert len(key) == 64
    for host in ("head", "node1"):
        visible = hosts.output(host, "sh", "-c", "cat /proc/*/cmdline /proc/*/environ 2>/dev/null; :")
        assert "--key-file=-" in visible
        assert key not in visible
    ductile.run("pool", "stop", "lab")


def test_an_agent_started_by_hand_dials_in_and_commands_work_from_its_host(hosts, ductile):
    ductile.run("pool", "start", "lab", "--empty")
    ductile.prefix = hosts.on("node2")
    agent = ductile.start("agent", "--pool", "lab", "--slots", 1)
    agent.wait_for(lambda: node_names(ductile, "lab") == ["node2"], "the agent to join")
    assert ductile.run("run", "--pool", "lab", "-n", 1, "sh", "-c", "hostname; cat", input="in").stdout == "node2\nin"
    ductile.run("pool", "stop", "lab")
    agent.wait()


def test_arguments_reach_a_remote_rank_and_shell_as_text(ductile):
    odd = 'it\'s $(id) `id` "a  b" \\ ! * ; #'
    program = ductile.cwd / odd
    program.symlink_to(ductile.command)
    job = ductile.run(
        "run", "-n", 1, "--hosts", "node1", "--remote-ductile", program, "printf", "<%s>", odd, "", "a\nb"
    )
    assert job.stdout == f"<{odd}><><a\nb>"
