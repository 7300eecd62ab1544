"""Coupled jobs on one host. sites/test_coupled_hosts.py has the long runs across hosts."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from harness import PYTHON, SOURCE, wait_until_gone
from partners import (
    LOOPBACK,
    await_call,
    await_changes,
    await_exchange,
    changes,
    epochs,
    finish_partners,
    keep,
    start_pair,
    start_partner,
)

# Debian's MPICH cannot connect.
with_connect = pytest.mark.mpis("openmpi", "conda-mpich")
SNAPSHOTS = ("--snapshot-every", "1h")


@pytest.fixture(autouse=True)
def transports(ductile):
    ductile.env |= LOOPBACK


def rank_0(job):
    return int(re.findall(r" pid=(\d+)", job.stdout)[-1])


def kill_rank_0(job):
    os.kill(rank_0(job), signal.SIGKILL)


def couple(ductile, mpi, a, b, *options, **expected):
    program = mpi.program("partner")
    first, second = ("--name", "a", "-n", 1, program, "a", *a), ("--name", "b", "-n", 1, program, "b", *b)
    return ductile.run("couple", "--hosts", "localhost:3", *options, *first, "::", *second, **expected)


@with_connect
@pytest.mark.core
@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_one_job_resizes_and_tunes_while_the_other_keeps_its_epoch(ductile, mpi, mode):
    a, b = start_pair(ductile, mpi, b=("--mode", mode, "--strict"))
    for count, request in enumerate([("resize", "b", 2), ("tune", "b", "transport=tcp"), ("resize", "b", 1)], 2):
        ductile.run(*request)
        await_changes(a, "b", count)
    finish_partners(ductile, a, b)
    assert changes(a, "b") == ["1 new", "2 resized", "2 resized", "1 resized"]
    assert (changes(b, "a"), epochs(a), epochs(b)) == (["1 new"], [0], [0, 1, 2, 3])


def test_exchanges_do_not_wake_the_agent(ductile, openmpi):
    a, b = start_pair(ductile, openmpi)
    agent = Path("/proc", ductile.execute("ps", "-o", "ppid=", "-p", rank_0(a)).stdout.strip())

    def watches_only_what_it_holds():
        with contextlib.suppress(FileNotFoundError):
            listing = "".join(file.read_text() for file in (agent / "fdinfo").iterdir())
            watched = {int(inode, 16) for inode in re.findall(r"^tfd:.* ino:(\w+)", listing, re.MULTILINE)}
            return watched and watched <= {file.stat().st_ino for file in (agent / "fd").iterdir()}

    a.wait_for(watches_only_what_it_holds, "an agent that has let the line go")
    finish_partners(ductile, a, b)


def test_a_job_of_two_groups_couples_as_a_whole(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:4")
    second = [":", "--group", "second", "-n", 1, openmpi.program("partner"), "b", "a"]
    a, b = start_partner(ductile, openmpi, "a", "b"), start_partner(ductile, openmpi, "b", "a", *second)
    await_changes(a, "b", 1)
    ductile.run("resize", "b", "second=2")
    assert await_changes(a, "b", 2) == ["2 new", "3 resized"]
    finish_partners(ductile, a, b)


def test_a_resize_needs_nothing_of_the_peer_and_waits_for_an_open_exchange(ductile, openmpi):
    a, b = start_pair(ductile, openmpi)
    inside = keep(ductile, b, "b", "inside")
    resize = ductile.start("resize", "b", 2)
    b.wait_for_output("puts a resize off", 3)
    (ductile.cwd / "b.apart").touch()
    inside.unlink()
    resize.wait()
    b.wait_for_output("^b: apart$")

    pid = int(re.findall(r" pid=(\d+)", a.stdout)[0])
    os.kill(pid, signal.SIGSTOP)
    ductile.run("resize", "b", 3)
    os.kill(pid, signal.SIGCONT)
    (ductile.cwd / "b.apart").unlink()
    assert await_changes(a, "b", 2) == ["1 new", "3 resized"]
    finish_partners(ductile, a, b)


@with_connect
@pytest.mark.core
def test_a_death_between_exchanges_leaves_the_peer_alone(ductile, mpi):
    a, b = start_pair(ductile, mpi, b=SNAPSHOTS)
    # The survivor waits in ductile_couple at first, and later computes.
    apart = keep(ductile, b, "b", "apart")
    kill_rank_0(b)
    ductile.wait_for_event("b", "job_recovered")
    apart.unlink()
    await_changes(a, "b", 2)
    apart = keep(ductile, a, "a", "apart")
    kill_rank_0(b)
    ductile.wait_for_event("b", "job_recovered", epoch=2)
    apart.unlink()
    assert await_changes(a, "b", 3) == ["1 new", "1 recovered", "1 recovered"]
    finish_partners(ductile, a, b, lose_frames=True)
    assert (epochs(a), a.stderr) == ([0], "")


@with_connect
@pytest.mark.parametrize(("rank", "way"), [(0, ()), (1, ()), (1, ("--timed",))])
def test_a_death_in_the_peers_wait_leaves_this_job_alone_however_late_it_is_known(ductile, mpi, rank, way):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:3")
    a = start_partner(ductile, mpi, "a", *way, "b")
    b = start_partner(ductile, mpi, "b", "a", options=("-n", 2, *SNAPSHOTS))
    await_changes(a, "b", 1)
    apart = keep(ductile, a, "a", "apart")
    a.wait_for_output("goes on alone", 50)
    await_call(ductile, b, "b", "ductile_couple")
    # Like one on a silent host, a stopped process closes no connection.
    pid = ductile.wait_for_event("b", "process_started", member=rank)["pid"]
    os.kill(pid, signal.SIGSTOP)
    apart.unlink()
    await_call(ductile, a, "a", "ductile_couple")
    os.kill(pid, signal.SIGKILL)
    assert await_changes(a, "b", 2) == ["2 new", "2 recovered"]
    finish_partners(ductile, a, b, lose_frames=True)
    assert (epochs(a), a.stderr) == ([0], "")


@with_connect
@pytest.mark.parametrize(("rank", "way"), [(0, ("--peek", "b", "c")), (1, ("--timed", "b", "c")), (1, ("--serve", 2))])
def test_a_waiting_peer_that_stops_answering_holds_no_timed_call_and_is_met_later(ductile, mpi, rank, way):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:4")
    a = start_partner(ductile, mpi, "a", *way)
    b = start_partner(ductile, mpi, "b", "a", options=("-n", 2))
    c = start_partner(ductile, mpi, "c", "a")
    for job in (b, c):
        await_changes(job, "a", 1)
    apart = keep(ductile, a, "a", "apart")
    await_call(ductile, b, "b", "ductile_couple")
    pid = ductile.wait_for_event("b", "process_started", member=rank)["pid"]
    os.kill(pid, signal.SIGSTOP)
    apart.unlink()
    for _ in range(3):
        await_exchange(ductile, c, "c")
    os.kill(pid, signal.SIGCONT)
    await_exchange(ductile, b, "b")
    finish_partners(ductile, a, b, c)


@with_connect
@pytest.mark.core
@pytest.mark.parametrize("recovers", [True, False], ids=["recovers", "ends"])
def test_a_death_during_an_exchange_reaches_the_peer(ductile, mpi, recovers):
    a, b = start_pair(ductile, mpi, a=SNAPSHOTS if recovers else (), b=SNAPSHOTS)
    inside = keep(ductile, b, "b", "inside")
    # Its call may have come back before the other's has.
    await_call(ductile, a, "a", "MPI_Allreduce")
    kill_rank_0(b)
    inside.unlink()
    cause = "it was in an exchange with b, which failed: rank 0 on localhost was killed"
    if recovers:
        assert await_changes(b, "a", 2) == ["1 new", "1 recovered"]
        finish_partners(ductile, a, b, lose_frames=True)
        assert ductile.events("a", "job_recovered")[0]["cause"].startswith(cause)
    else:
        assert f"a: {cause}" in a.wait(128 + signal.SIGKILL).stderr
        assert f"cannot couple with a: it has ended: {cause}" in b.wait(1).stderr


def test_a_peer_that_has_ended_is_an_error_until_another_has_its_name(ductile, openmpi):
    a, b = start_pair(ductile, openmpi)
    apart = keep(ductile, b, "b", "apart")
    ductile.run("cancel", "b")
    apart.unlink()
    assert "ductile_couple: cannot couple with b: it has ended: cancelled" in a.wait(1).stderr
    a = start_partner(ductile, openmpi, "a", "b")
    a.wait_for_output("epoch=0")
    finish_partners(ductile, a, start_partner(ductile, openmpi, "b", "a"))


def test_a_refusal_is_not_kept_for_a_later_call(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:2")
    a = start_partner(ductile, openmpi, "a", "--poll", "b")

    def poll():
        count = len(a.stdout.splitlines())
        (ductile.cwd / "a.poll").touch()
        return a.wait_for_output("^a: (.*)$", count + 1)[-1]

    ductile.wait_for_event("a", "job_submitted")
    ductile.run("run", "--pool", "lab", "--name", "b", "-n", 1, "true")
    a.wait_for(lambda: poll().endswith("it has ended"), "a refusal")
    # The refusal of this one mostly comes when it has returned.
    poll()
    b = start_partner(ductile, openmpi, "b", "--misuse", "none", "a")
    b.wait_for(lambda: any(event["job"] == 3 for event in ductile.events("b", "job_submitted")), "its submission")
    while (answer := poll()) != "polled 1":
        assert answer == "polled 0"
    b.wait()


def test_many_short_waits_are_no_hang(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:3")
    first = start_partner(ductile, openmpi, "a", "--insist", "b", options=("--hang-timeout", "4s"))
    clock = start_partner(ductile, openmpi, "c", "--poll", "d", options=("--hang-timeout", "7s"))
    assert "it made no step for 7 s" in clock.wait(1).stderr
    start_partner(ductile, openmpi, "b", "--insist", "a").wait()
    assert first.wait().stdout == "a: met\n"


def test_steps_within_an_exchange_are_no_hang(ductile, openmpi):
    a, b = start_pair(ductile, openmpi, b=("--hang-timeout", "3s"))
    inside = keep(ductile, b, "b", "inside")
    # A job that does hang is the clock.
    clock = start_partner(ductile, openmpi, "c", "--poll", "d", options=("--hang-timeout", "5s"))
    assert "it made no step for 5 s" in clock.wait(1).stderr
    inside.unlink()
    finish_partners(ductile, a, b)


@pytest.mark.mpis("conda-mpich")
def test_no_two_ranks_connect_to_each_other_at_once(ductile, mpi):
    ductile.env |= {"FI_LOG_LEVEL": "info", "FI_LOG_PROV": "tcp"}
    a, b = start_pair(ductile, mpi, a=("-n", 3))
    for count, size in enumerate([3, 2], 2):
        ductile.run("resize", "b", size)
        await_changes(a, "b", count)
    finish_partners(ductile, a, b, lose_frames=True)
    assert "connreq for" in a.stderr + b.stderr
    assert not re.findall("simultaneous.*|old connection exists", a.stderr + b.stderr)


@with_connect
def test_a_server_takes_turns_with_patient_and_impatient_clients(ductile, mpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:5")
    server = start_partner(ductile, mpi, "server", "--serve", 2)
    clients = start_partner(ductile, mpi, "a", "server"), start_partner(ductile, mpi, "b", "--timed", "server")
    for count, size in enumerate([2, 1], 1):
        for client in clients:
            await_changes(client, "server", count)
        ductile.run("resize", "server", size)
    ductile.run("resize", "b", 2)
    assert await_changes(server, "b", 2) == ["1 new", "2 resized"]
    finish_partners(ductile, server, *clients)


def test_a_server_waits_for_one_silent_client_in_a_call(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:3")
    server = start_partner(ductile, openmpi, "s", "--serve", 2)
    clients = {name: start_partner(ductile, openmpi, name, "s") for name in "ab"}
    for client in clients.values():
        await_changes(client, "s", 1)
    apart = keep(ductile, server, "s", "apart")
    server.wait_for_output("goes on alone", 50)
    for name, client in clients.items():
        await_call(ductile, client, name, "ductile_couple")
        os.kill(rank_0(client), signal.SIGSTOP)
    apart.unlink()
    server.wait_for_output("has waited for an answer", 2)
    for client in clients.values():
        os.kill(rank_0(client), signal.SIGCONT)
    finish_partners(ductile, server, *clients.values())


def test_a_client_that_only_looks_meets_a_server_that_waits(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:3")
    server = start_partner(ductile, openmpi, "s", "--serve", 2)
    clients = [start_partner(ductile, openmpi, name, "--peek", "s") for name in "ab"]
    for client in clients:
        await_changes(client, "s", 1)
    finish_partners(ductile, server, *clients)


@pytest.mark.parametrize(
    ("server", "client", "message"),
    [
        (["--wait"], "exit 0", "no other is left\n"),
        (["--serve", 1], "exit 1", "no other is left; as for b, it has ended: rank 0"),
    ],
)
def test_a_server_does_not_wait_for_ever_once_it_is_alone(ductile, openmpi, server, client, message):
    parts = ["--name", "a", "-n", 1, openmpi.program("partner"), "a", *server, "::", "--name", "b", "-n", 1]
    job = ductile.run("couple", "--hosts", "localhost:2", *parts, "sh", "-c", client, status=1)
    assert f"cannot couple with any job: {message}" in job.stderr


def test_a_job_that_is_refused_before_its_start_has_ended_for_its_peers(ductile, openmpi):
    program = openmpi.program("partner")
    first = ["--name", "a", "-n", 1, program, "a", "--timed", "b"]
    second = ["--name", "b", "-n", 1, "--snapshot-dir", "/proc/none", program, "b", "a"]
    job = ductile.run("couple", "--hosts", "localhost:2", *first, "::", *second, status=2)
    assert "cannot couple with b: it has ended with status 2 before it began" in job.stderr


def test_the_jobs_of_one_task_of_an_array_need_not_know_its_index(ductile, openmpi):
    ductile.env["SLURM_ARRAY_TASK_ID"] = "7"
    (ductile.cwd / "stop").touch()
    output = couple(ductile, openmpi, ["b"], ["a_7"]).stdout
    assert "a: b stops at frames=1" in output
    assert "b: a_7 stops at frames=1" in output
    assert ductile.events("b_7", "job_ended")


def test_a_name_may_end_in_the_index_of_its_task(ductile, openmpi):
    ductile.env["SLURM_ARRAY_TASK_ID"] = "1"
    (ductile.cwd / "stop").touch()
    program = openmpi.program("partner")
    server, client = (
        ["--name", "s_1", "-n", 1, program, "s", "--serve", 1],
        ["--name", "c_1", "-n", 1, program, "c", "s_1"],
    )
    assert "s: c_1 stops at frames=1" in ductile.run("couple", "--hosts", "localhost:2", *server, "::", *client).stdout


def test_a_job_that_was_renamed_is_not_the_peer_of_every_timed_call(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:5")
    words = ["run", "-q", "--pool", "lab", "-n", 1, openmpi.program("partner")]
    ductile.start(*words, "first", "--poll", "nobody")
    ductile.wait_for_event("lab", "epoch_started")
    renamed = ductile.start(*words, "x", "a")
    waiting = start_partner(ductile, openmpi, "a", "b"), start_partner(ductile, openmpi, "b", "--insist", "nobody")
    clock = start_partner(ductile, openmpi, "c", "--poll", "d", options=("--hang-timeout", "7s"))
    assert "it made no step for 7 s" in clock.wait(1).stderr
    assert [job.popen.poll() for job in (renamed, *waiting)] == [None] * 3


def test_a_sender_may_be_through_with_an_exchange_before_its_peer_has_begun_it(ductile, openmpi):
    job = couple(ductile, openmpi, ("--hurry", "b"), ("--hurry", "a"))
    assert sorted(job.stdout.splitlines()) == ["a: done", "b: done"]


def test_exchanges_go_on_without_the_coordinator(ductile, openmpi):
    a, b = start_pair(ductile, openmpi)
    pid = ductile.coordinator_pid("lab")
    os.kill(pid, signal.SIGKILL)
    wait_until_gone([pid])
    (ductile.cwd / "a.note").touch()
    a.wait_for(lambda: (ductile.cwd / "a.noted").exists(), "an exchange")
    ductile.run("pool", "start", "lab")
    ductile.run("resize", "b", 2)
    assert await_changes(a, "b", 2) == ["1 new", "2 resized"]
    finish_partners(ductile, a, b, lose_frames=True)
    assert "another frame" not in a.stdout


@pytest.mark.parametrize("where", ["apart", "inside"])
def test_a_death_while_the_coordinator_is_away_has_its_usual_outcome(ductile, openmpi, where):
    a, b = start_pair(ductile, openmpi, a=SNAPSHOTS, b=SNAPSHOTS)
    held = keep(ductile, b, "b", where)
    await_call(ductile, a, "a", "MPI_Allreduce" if where == "inside" else "ductile_couple")
    for pid in [ductile.coordinator_pid("lab"), rank_0(b)]:
        os.kill(pid, signal.SIGKILL)
        wait_until_gone([pid])
    held.unlink()
    ductile.run("pool", "start", "lab")
    assert await_changes(a, "b", 2) == ["1 new", "1 recovered"]
    finish_partners(ductile, a, b, lose_frames=True)
    assert epochs(a) == ([0, 1] if where == "inside" else [0])


def test_jobs_that_wait_in_a_circle_are_ended_and_one_that_only_waits_is_not(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:6")
    patient = start_partner(ductile, openmpi, "d", "e", options=("--hang-timeout", "3s"))
    slow = start_partner(ductile, openmpi, "e", "d")
    await_changes(patient, "e", 1)
    apart = keep(ductile, slow, "e", "apart")
    # Each circle takes 3 s to be found.
    for circle in (["ab", "bc", "ca"], ["ab", "bc", "cf", "fa"]):
        for job in [start_partner(ductile, openmpi, *step) for step in circle]:
            assert re.search(r"wait in a circle: .*a for b", job.wait(1).stderr)
    apart.unlink()
    finish_partners(ductile, patient, slow)


def test_mistakes_that_change_nothing(ductile, openmpi):
    quiet = {"DUCTILE_LOOKUP_TIMEOUT": "0"}
    ductile.run("pool", "start", "lab", "--hosts", "localhost:2")
    peer = start_partner(ductile, openmpi, "b", "--misuse", "none", "a")
    ductile.wait_for_event("b", "job_submitted")
    command = [openmpi.program("partner"), "a", "--misuse", "harmless", "b"]
    job = ductile.run("run", "--pool", "lab", "--name", "a", "-n", 1, *command, env=quiet)
    assert [line.partition(": ")[2] for line in job.stdout.splitlines()] == [
        "no epoch has begun; call ductile_next_epoch first",
        "job is empty",
        "`intercomm` is NULL",
        "the timeout is nan; pass 0 or more seconds, or INFINITY",
        "no exchange with b is open; call ductile_couple first",
        "no exchange with b is open; call ductile_couple first",
        "cannot couple with a: that is this job's own name",
        "cannot couple with nobody: no job of that name came to pool lab within 0 ms (DUCTILE_LOOKUP_TIMEOUT); "
        "it has b, a",
        "an exchange with b is open already; call ductile_uncouple first",
    ]
    peer.wait()


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("open", "none", "the exchange with b is still open"),
        ("throw", "throw", "an exception has left the exchange with"),
        ("free", "none", "freed the intercommunicator of ductile_couple"),
        ("stale", "none", "MPI_Barrier was given the intercommunicator of an exchange that has ended"),
        ("probe", "send", "a message from rank 0 of b with tag 7 has not been received at ductile_uncouple"),
    ],
)
def test_a_mistake_that_would_hang_is_named(ductile, openmpi, a, b, message):
    assert message in couple(ductile, openmpi, ("--misuse", a, "b"), ("--misuse", b, "a"), status=1).stderr
    ductile.assert_nothing_left()


@pytest.mark.parametrize(
    ("name", "size", "mistake", "message"),
    [
        ("openmpi", 2, "differ", "its ranks differ in their calls of ductile_couple"),
        ("openmpi", 1, "none", "cannot couple with b: both jobs need one pool"),
        ("mpich", 1, "none", "coupling needs MPI_Comm_connect and MPI_Comm_accept, which MPICH"),
    ],
)
def test_a_first_call_that_cannot_work(ductile, find_mpi, name, size, mistake, message):
    del ductile.env["MPIR_CVAR_CH4_NETMOD"]
    command = [find_mpi(name).program("partner"), "a", "--misuse", mistake, "b"]
    assert message in ductile.run("run", "--hosts", "localhost:2", "-n", size, *command, status=1).stderr


def test_jobs_of_two_mpis_are_refused(ductile, openmpi, find_mpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:2")
    a = start_partner(ductile, openmpi, "a", "b")
    start_partner(ductile, find_mpi("conda-mpich"), "b", "--serve", 1)
    assert re.search("it uses MPICH .*, and this job Open MPI .*; build both with one MPI", a.wait(1).stderr)


def test_worlds_without_a_transport_in_common_do_not_hang(ductile, openmpi):
    job = couple(ductile, openmpi, ["b"], ["a"], status=None, env={"OMPI_MCA_btl": "self,vader"})
    assert job.returncode != 0 and "cannot connect to" in job.stderr


def test_a_connect_that_does_not_end_has_a_deadline(ductile, openmpi):
    stuck = "#include <unistd.h>\nint PMIx_Connect(void) { for (;;) pause(); }\n"
    ductile.execute("gcc", "-shared", "-fPIC", "-o", "stuck.so", "-xc", "-", input=stuck)
    ductile.run("pool", "start", "lab", "--hosts", "localhost:2")
    ductile.env["LD_PRELOAD"] = str(ductile.cwd / "stuck.so")
    options = ("--resize-timeout", "5s")
    a = start_partner(ductile, openmpi, "a", "--misuse", "none", "b", options=options)
    b = start_partner(ductile, openmpi, "b", "--misuse", "none", "a", options=options)
    for job in (a, b):
        assert re.search("MPI did not connect it to . within 5 s", job.wait(1).stderr)


def test_fortran_and_python(ductile, openmpi):
    fortran = ["--name", "fortran", "-n", 1, openmpi.program("fortran_coupled")]
    python = ["--name", "python", "-n", 1, PYTHON, SOURCE / "tests/programs/bindings/coupled.py"]
    job = ductile.run("couple", "--hosts", "localhost:3", *fortran, "::", *python, env=openmpi.python_environment())
    assert sorted(job.stdout.splitlines()) == [
        "ductile_couple: cannot couple with fortran: it has ended",
        "fortran 1 False False False",
        "fortran 1 True False False",
        "fortran 2 False True False",
        "python 10 F",
        "python 10 F",
        "python 10 T",
    ]


def test_python_names_an_exchange_that_an_exception_has_left(ductile, openmpi):
    script = """
import contextlib, ductile
job = ductile.Job()
for _ in job:
    with contextlib.suppress(KeyError), job.couple("b"):
        raise KeyError
    job.should_resize()
"""
    python = ["--name", "a", "-n", 1, PYTHON, "-c", script]
    other = ["--name", "b", "-n", 1, openmpi.program("partner"), "b", "--misuse", "none", "a"]
    job = ductile.run(
        "couple", "--hosts", "localhost:2", *python, "::", *other, env=openmpi.python_environment(), status=1
    )
    assert "an exception has left the exchange with b open" in job.stderr


@with_connect
def test_the_example_grows_with_its_backlog(ductile, mpi):
    simulation, analysis = ["-n", 1, mpi.example("simulation"), 400], ["-n", 1, mpi.example("analysis"), 2]
    job = ductile.run("couple", "--hosts", "localhost:3", *simulation, "::", *analysis)
    energy = sum(((point + step) % 17 - 8) ** 2 for point in range(256) for step in range(400))
    assert job.stdout == f"frames 400 energy {energy}\n"
    assert ductile.events("analysis", "sizes_wanted", sizes=["2"])
    ductile.assert_nothing_left()


@with_connect
def test_a_plain_connect_between_two_private_pools_works_or_says_why_not(ductile, mpi):
    server = ductile.start("run", "--name", "server", "-n", 1, mpi.program("ports"), "open")
    port = server.wait_for_output("^port (.*)$")[0]
    client = ductile.run("run", "--name", "client", "-n", 1, mpi.program("ports"), "dial", port, status=None)
    if mpi.name.startswith("openmpi"):
        assert client.returncode != 0 and "both need one pool" in client.stderr
    else:
        assert (client.stdout, server.wait().stdout.splitlines()[-1]) == ("client - heard 1\n", "server - heard 1")


@pytest.mark.core
@pytest.mark.mpis("openmpi")
def test_a_plain_connect_within_one_job_still_waits_for_its_accept(ductile, mpi):
    job = ductile.run("run", "--hosts", "localhost:2", "-n", 2, mpi.program("ports"), "within")
    assert sorted(job.stdout.splitlines()) == ["client - heard 1", "server - heard 1"]
