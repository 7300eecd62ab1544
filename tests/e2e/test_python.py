"""The Python package, on Debian's mpi4py, which is built for Open MPI. test_examples.py resizes its heat program."""

import shutil

import pytest

from harness import PYTHON, SOURCE

PROGRAM = SOURCE / "tests/programs/bindings/python_api.py"


@pytest.fixture(autouse=True)
def package(ductile, openmpi):
    ductile.env |= openmpi.python_environment()


def run_case(ductile, case, *options, **expected):
    return ductile.run("run", "--name", "job", "--hosts", "localhost:4", *options, PYTHON, PROGRAM, case, **expected)


@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_every_layout_survives_a_grow_and_the_removal_of_rank_0(ductile, mode):
    job = run_case(ductile, "layouts", "-n", 2, "--group", "sea", "--mode", mode, "--strict")
    assert job.stdout.splitlines() == [
        "epoch 0 of sea size 2 newcomers 0 left 0",
        "epoch 1 of sea size 4 newcomers 2 left 0",
        "epoch 2 of sea size 3 newcomers 0 left 1",
    ]


def test_every_layout_is_resumed_at_another_size(ductile):
    ductile.env["SUSPEND"] = "1"
    command = ["--name", "job", "--hosts", "localhost:4", "--group", "sea", PYTHON, PROGRAM, "layouts"]
    job = ductile.start("run", "-n", 2, *command)
    job.wait_for(lambda: ductile.events("job", "snapshot_taken"), "the snapshot that it asks for")
    ductile.run("suspend", "job", "saved")
    job.wait(75)
    assert ductile.run("run", "--resume", "saved", "-n", 3, *command).stdout.startswith("epoch 2 of sea size 3 ")


def test_an_old_array_can_be_read_but_not_written(ductile):
    assert run_case(ductile, "old_views", "-n", 1).stdout == f"7000.0 {7.0 * 2**19}\n"


def test_arrays_that_are_filled_before_the_first_epoch_keep_their_contents(ductile):
    run_case(ductile, "filled", "-n", 1)
    assert [event["size"] for event in ductile.events("job", "epoch_started")] == [1, 2]
    for case, error in [
        ("other_size", "it is filled with 5 items, but this rank's share is 4 items of 8 bytes"),
        ("other_shape", "filled with the shape (3, 4), but this rank's share is (4, 3)"),
    ]:
        assert error in ductile.execute(PYTHON, PROGRAM, case, status=1).stderr


def test_a_bid_grows_the_job(ductile):
    assert run_case(ductile, "offer", "-n", 1).stdout == "offer of 1\n"
    assert [event["size"] for event in ductile.events("job", "epoch_started")] == [1, 2]


def test_groups_talk_across_a_resize(ductile):
    sea = ["-n", 1, "--group", "sea", PYTHON, PROGRAM, "groups"]
    run_case(ductile, "groups", "--strict", *sea, ":", "-n", 1, "--group", "air")
    assert [event["size"] for event in ductile.events("job", "epoch_started")] == [2, 3]


@pytest.mark.parametrize(
    ("case", "status", "message"),
    [
        ("raises", 1, "the program raised ValueError: no good"),
        ("exits", 3, "rank 1"),
        ("callback_raises", 1, "a callback raised ZeroDivisionError"),
    ],
)
def test_one_failing_rank_ends_the_job(ductile, case, status, message):
    ductile.env.pop("PYTHONUNBUFFERED", None)
    job = run_case(ductile, case, "-n", 2, status=status)
    assert message in job.stderr
    assert job.stdout == ("rank 0 is at work\n" if case == "raises" else "")  # It is killed, and cannot flush.
    ductile.assert_nothing_left()


def test_mistakes_raise_and_change_nothing(ductile):
    ductile.execute(PYTHON, PROGRAM, "mistakes")


def test_importing_mpi4py_first_is_an_error(ductile):
    script = "from mpi4py import MPI; import ductile; ductile.Job()"
    assert "import ductile before mpi4py.MPI" in ductile.execute(PYTHON, "-c", script, status=1).stderr


def test_a_library_for_another_mpi_is_an_error(ductile, find_mpi):
    process = ductile.execute(PYTHON, PROGRAM, "mistakes", env=find_mpi("mpich").python_environment(), status=1)
    assert "mpi4py uses one MPI library (Open MPI v4" in process.stderr
    assert "another (MPICH Version: 4" in process.stderr


def test_pip_installs_a_typed_package_that_finds_the_library_by_the_command(ductile, openmpi):
    # pip builds inside the folder that it is given.
    shutil.copytree(SOURCE / "bindings/python", ductile.cwd / "source")
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir"]
    ductile.execute(PYTHON, "-m", "pip", "install", *offline, "--target", "site", "./source")
    version = ductile.run("--version").stdout.split()[1]
    assert (ductile.cwd / f"site/ductile-{version}.dist-info").is_dir()
    assert (ductile.cwd / "site/ductile/py.typed").is_file()

    del ductile.env["DUCTILE_LIBRARY"]
    ductile.env["PYTHONPATH"] = "site"
    heat = [PYTHON, SOURCE / "examples/python/heat.py", 256, 100]
    assert "cannot load libductile" in ductile.execute(*heat, env={"PATH": "/nowhere"}, status=1).stderr
    found = ductile.execute(*heat, env={"PATH": f"{ductile.command.parent}:{ductile.env['PATH']}"})
    assert found.stdout == "steps 100 checksum e1b9802359422bdb\n"
