"""libductile's epoch loop, and what it says when it is misused."""

import re
from pathlib import Path

import pytest

ROOM = ("--hosts", "localhost:4")


def lines(process, prefix=""):
    return sorted(line for line in process.stdout.splitlines() if line.startswith(prefix))


@pytest.mark.core
def test_members_keep_their_identity_through_sync(ductile, mpi):
    job = ductile.run("run", "-n", 1, *ROOM, mpi.program("members"), 3, 2)
    assert lines(job) == [
        "epoch=0 rank=0 member=0 previous=none fresh=1 group=1 others=0",
        "epoch=1 rank=0 member=0 previous=0 fresh=0 group=3 others=2",
        "epoch=1 rank=1 member=1 previous=none fresh=0 group=3 others=1",
        "epoch=1 rank=2 member=2 previous=none fresh=0 group=3 others=1",
        "epoch=2 rank=0 member=0 previous=0 fresh=0 group=2 others=0",
        "epoch=2 rank=1 member=1 previous=1 fresh=0 group=2 others=0",
        "member=2 has left",
        "member=2 leaves as rank 2",
    ]
    assert "warning" not in job.stderr


@pytest.mark.mpis("openmpi", "mpich")
def test_one_group_gives_a_slot_to_another_in_one_epoch(ductile, mpi):
    program = (mpi.program("members"), "ocean=1 air=2")
    job = ductile.run("run", *ROOM, "--group", "ocean", "-n", 2, *program, ":", "--group", "air", "-n", 1, *program)
    assert lines(job, "epoch=1") == [
        "epoch=1 rank=0 member=0 previous=0 fresh=0 group=1 others=1",
        "epoch=1 rank=1 member=2 previous=2 fresh=0 group=2 others=1",
        "epoch=1 rank=2 member=3 previous=none fresh=0 group=2 others=2",
    ]
    assert lines(job, "member") == ["member=1 has left", "member=1 leaves as rank 1"]


def test_one_epoch_under_mpiexec_and_alone(ductile, mpi):
    for launcher, size in (((*mpi.mpiexec, "-n", 2), 2), ((), 1)):
        assert lines(ductile.execute(*launcher, mpi.program("members"))) == [
            f"epoch=0 rank={rank} member={rank} previous=none fresh=1 group={size} others=0" for rank in range(size)
        ]


def test_an_exception_on_one_rank_ends_the_job(ductile, openmpi):
    job = ductile.run("run", "-n", 2, *ROOM, openmpi.program("members"), "throw", status=7)
    assert re.search(r"caught -2: ductile_request_size: .*many", job.stdout)


@pytest.mark.mpis("openmpi", "mpich")
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("own-init", "the program has called MPI_Init itself; call ductile_init in its place"),
        ("own-finalize", "the program called MPI_Finalize; call ductile_finalize in its place"),
        ("null", "ductile_request_size: `sizes` is NULL"),
        ("goes-on", "has been told 100 times to resize"),
        ("finalizes", "called ductile_finalize in the middle of a resize"),
    ],
)
def test_misuse_ends_the_job_with_one_message(ductile, mpi, mistake, message):
    job = ductile.run("run", "-n", 2, *ROOM, mpi.program("misuse"), mistake, status=1)
    assert job.stderr.count(message) == 1


def test_an_error_ends_the_job_under_mpiexec(ductile, mpi):
    job = ductile.execute(mpi.program("misuse"), "null", status=1)
    assert "ductile: ductile_request_size: `sizes` is NULL" in job.stderr


@pytest.mark.parametrize("is_launched", [True, False])
def test_a_program_can_ask_for_codes(ductile, openmpi, is_launched):
    launcher = (ductile.command, "run", "-n", 1) if is_launched else ()
    refusals = ductile.execute(*launcher, openmpi.program("misuse"), "codes").stdout.splitlines()
    assert [refusal.partition(";")[0] for refusal in refusals] == [
        "ductile_next_epoch: call ductile_init first",
        "ductile_init: 99 is not a thread level",
        "ductile_init: it has been called before",
        "ductile_should_resize: no epoch has begun",
        "ductile_request_size: `sizes` is NULL",
        'ductile_group_comm: there is no group "ocean"',
        "ductile_bid: cannot bid for 0 slots",
        "ductile_bid: the gain is nan",
        "ductile_next_event: the timeout is -1.000000",
        "ductile_sync: ductile_finalize has been called",
    ]


def test_a_link_that_was_closed_on_the_way(ductile, openmpi):
    job = ductile.execute(openmpi.program("members"), env={"DUCTILE_LINK_FD": "77"}, status=1)
    assert "DUCTILE_LINK_FD is 77, which is not the socket" in job.stderr


def test_the_library_exports_and_needs_little(ductile, mpi):
    library = mpi.build / "lib/libductile.so"
    symbols = ductile.execute("nm", "-D", "--defined-only", "--just-symbols", library).stdout.split()
    assert "ductile_init" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("ductile_")] == []
    dynamic = ductile.execute("readelf", "-d", library).stdout
    assert "soname: [libductile.so.0]" in dynamic
    needed = {Path(name).name.partition(".so")[0] for name in re.findall(r"Shared library: \[(.*)\]", dynamic)}
    runtime = {"libc", "libm", "libstdc++", "libgcc_s", "libasan", "libubsan"}
    assert {name for name in needed - runtime if not name.startswith("ld-linux")} in ({"libmpi"}, {"libmpich"})
