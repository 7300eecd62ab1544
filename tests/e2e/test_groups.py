"""Named groups, and the removal of chosen members."""

import json
import re

import pytest

from harness import wait_until, wait_until_gone

both_families = pytest.mark.mpis("openmpi", "mpich")


def start_groups(ductile, mpi, *options, **sizes):
    sections = [(":", "--group", name, "-n", size, mpi.program("groups"), *sizes) for name, size in sizes.items()]
    return ductile.start("run", "--name", "job", "--strict", *options, *sum(sections, ())[1:])


def epoch_of(job, epoch, size):
    """What each rank printed, in rank order."""
    ranks = map(json.loads, job.wait_for_output(rf'^{{"epoch":{epoch},.*}}$', size))
    return sorted(ranks, key=lambda rank: rank["rank"])


def seating(ranks):
    return " ".join(f"{rank['group']}{rank['member']}" for rank in ranks)


def changes(ranks):
    assert len({str((rank["joined"], rank["left"])) for rank in ranks}) == 1
    return ranks[0]["joined"], ranks[0]["left"]


@both_families
def test_one_group_changes_and_slots_move_on_a_full_pool(ductile, mpi):
    job = start_groups(ductile, mpi, "--hosts", "localhost:4", sea=1, air=1, land=1)
    first = epoch_of(job, 0, 3)
    assert (seating(first), changes(first)) == ("sea0 air1 land2", ([0, 1, 2], []))

    ductile.run("resize", "job", 2, "--group", "air")
    grown = epoch_of(job, 1, 4)
    assert (seating(grown), changes(grown)) == ("sea0 air1 air3 land2", ([3], []))
    assert [rank["items"] for rank in grown] == [101, 51, 50, 101]
    assert [rank["pid"] for rank in grown if rank["member"] < 3] == [rank["pid"] for rank in first]

    assert "4 slots" in ductile.run("resize", "job", "sea=2", status=1).stderr
    assert "sea, air, land" in ductile.run("resize", "job", 2, status=2).stderr
    ductile.run("resize", "job", "sea=2", "air=-1")
    moved = epoch_of(job, 2, 4)
    assert (seating(moved), changes(moved)) == ("sea0 sea4 air1 land2", ([4], [3]))
    ductile.finish(job)


@both_families
def test_chosen_members_leave(ductile, mpi):
    job = start_groups(ductile, mpi, "--hosts", "localhost:4", sea=3, air=1)
    first = epoch_of(job, 0, 4)
    assert "no member 7" in ductile.run("resize", "job", "--remove", "0,7", status=2).stderr
    assert "1-1 is not from 1" in ductile.run("resize", "job", "--remove", 3, status=2).stderr

    ductile.run("resize", "job", "--remove", 0)
    assert seating(epoch_of(job, 1, 3)) == "sea1 sea2 air3"
    wait_until_gone([first[0]["pid"]])

    # With sizes, a member is replaced; even the only one of its group.
    ductile.run("resize", "job", "air=1", "--remove", 3)
    replaced = epoch_of(job, 2, 3)
    assert (seating(replaced), changes(replaced)) == ("sea1 sea2 air4", ([4], [3]))

    # Every rank asks, at every step, and the group shrinks by one.
    (ductile.cwd / "remove-1").touch()
    assert seating(epoch_of(job, 3, 2)) == "sea2 air4"
    assert [group["wanted"] for group in ductile.status("job")["groups"]] == ["1", "1"]
    ductile.finish(job)
    assert "cannot" not in job.stderr


def test_a_removal_obeys_the_limits_and_one_that_fails_is_forgotten(ductile, openmpi):
    program = (openmpi.program("faulty"), "never-asks", 0)
    job = ductile.start("run", "--name", "job", "-n", 4, "--tile", 2, "--hosts", "localhost:4", *program)
    job.wait_for_output("epoch=0", 4)
    assert "--tile takes 2" in ductile.run("resize", "job", "--remove", 1, status=2).stderr
    ductile.run("resize", "job", "--remove", "0,2", "--timeout", "200ms", status=1)
    wishes = [(wish["sizes"], wish["leavers"]) for wish in ductile.events("job", "sizes_wanted")]
    assert wishes == [(["2"], [0, 2]), (["4"], [])]
    ductile.finish(job)


def test_the_calls_work_without_a_launcher(ductile, openmpi):
    (ductile.cwd / "stop").touch()
    rank = json.loads(ductile.execute(openmpi.program("groups")).stdout)
    assert (rank["group"], rank["joined"], rank["left"]) == ("", [0], [])


def test_the_coupled_example_moves_a_slot_to_its_slower_half(ductile, openmpi):
    def start(size, steps):
        half = ("-n", size, openmpi.example("coupled"), steps)
        return ductile.start("run", "--hosts", "localhost:4", "--group", "ocean", *half, ":", "--group", "air", *half)

    job = start(2, 10**9)
    job.wait_for_output("epoch 1;")
    wait_until(lambda: [group["size"] for group in ductile.status("coupled")["groups"]] == [3, 1], "3 and 1")
    (ductile.cwd / "STOP").touch()
    steps = re.search(r"after (\d+) steps", job.wait().stdout)[1]
    (ductile.cwd / "STOP").unlink()
    assert sorted(start(1, steps).wait().stdout.splitlines()) == sorted(job.stdout.splitlines())
