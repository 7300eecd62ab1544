"""The Fortran module, from a program of the `mpi` module. test_examples.py resizes one of `mpi_f08`."""

import pytest


@pytest.mark.parametrize(("name", "mode"), [("openmpi", "in-place"), ("mpich", "in-place"), ("mpich", "handover")])
def test_every_layout_survives_a_grow_and_the_removal_of_rank_0(ductile, find_mpi, name, mode):
    options = ["-n", 2, "--hosts", "localhost:4", "--group", "sea", "--mode", mode, "--strict"]
    job = ductile.run("run", *options, find_mpi(name).program("fortran_api"), "layouts")
    assert job.stdout.splitlines() == [
        "epoch 0 of sea size 2 newcomers 0 left 0",
        "epoch 1 of sea size 4 newcomers 2 left 0",
        "epoch 2 of sea size 3 newcomers 0 left 1",
    ]


def test_every_layout_is_resumed_at_another_size(ductile, find_mpi):
    ductile.env["SUSPEND"] = "1"
    command = [
        "--name",
        "job",
        "--hosts",
        "localhost:4",
        "--group",
        "sea",
        find_mpi("mpich").program("fortran_api"),
        "layouts",
    ]
    job = ductile.start("run", "-n", 2, *command)
    job.wait_for(lambda: ductile.events("job", "snapshot_taken"), "the snapshot that it asks for")
    ductile.run("suspend", "job", "saved")
    job.wait(75)
    assert ductile.run("run", "--resume", "saved", "-n", 3, *command).stdout.startswith("epoch 2 of sea size 3 ")


def test_filled_arrays_keep_their_contents(ductile, openmpi):
    ductile.run("run", "--name", "job", "-n", 1, "--hosts", "localhost:2", openmpi.program("fortran_api"), "filled")
    assert [event["size"] for event in ductile.events("job", "epoch_started")] == [1, 2]


def test_groups_meet_through_mpi_f08_handles(ductile, openmpi):
    program = [openmpi.program("fortran_api"), "groups"]
    groups = ["-n", 1, "--group", "sea", *program, ":", "-n", 2, "--group", "air", *program]
    job = ductile.run("run", "--hosts", "localhost:3", *groups)
    assert sorted(job.stdout.splitlines()) == ["air has 2 from rank 1", *["sea has 1 from rank 0"] * 2]


def test_a_bid_grows_the_job(ductile, find_mpi):
    program = find_mpi("mpich").program("fortran_api")
    job = ductile.run("run", "--name", "job", "-n", 1, "--hosts", "localhost:2", program, "offer")
    assert job.stdout == "offer of 1\n"
    assert [event["size"] for event in ductile.events("job", "epoch_started")] == [1, 2]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("no_item_shape", 'cannot track "rows": the array has rank 2, but the layout takes 1 and item_shape gives 0'),
        ("section", 'cannot track "table": the array is not contiguous'),
        ("unallocated", 'cannot track "history": the array is not allocated'),
        ("own_bounds", 'cannot track "rows": dimension 1 begins at 0, but Ductile allocates it from 1'),
        ("later_bounds", 'cannot track "few": dimension 1 begins at -1'),
        ("other_size", "it is filled with 3 items, but this rank's share is 2 items of 4 bytes"),
        ("other_shape", "it is filled with the shape 5 x 7, but this rank's share is 7 x 5"),
        ("real_total", "must be an integer"),
        ("tracked_twice", 'the same object is tracked as "few" already'),
    ],
)
def test_a_mistake_is_named(ductile, openmpi, case, message):
    assert message in ductile.execute(openmpi.program("fortran_api"), case, status=1).stderr
