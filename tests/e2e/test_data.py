"""Tracked data crosses real resizes and migrations. The programs check every item themselves."""

import re

import pytest

debian_mpis = pytest.mark.mpis("openmpi", "mpich")
ENDLESS = 10**9


def start(ductile, mpi, size, program, *args, options=("--hosts", "localhost:6")):
    return ductile.start("run", "--name", "job", "--strict", "-n", size, *options, mpi.program(program), *args)


def assert_checked(job, sizes):
    assert job.wait().stdout.splitlines() == [f"checked epoch={epoch} size={size}" for epoch, size in enumerate(sizes)]


def assert_dropped(ductile, size, pattern):
    """The second try shows that the job has gone on."""
    for _ in range(2):
        assert re.search(pattern, ductile.run("resize", "job", size, status=1).stderr)
    assert [event["epoch"] for event in ductile.events("job", "epoch_started")] == [0]


@debian_mpis
@pytest.mark.parametrize("when", ["early", "late"])
@pytest.mark.parametrize("program", [pytest.param("layouts", marks=pytest.mark.core), "layouts_c"])
def test_every_layout_follows_the_size(ductile, mpi, program, when):
    sizes = [2, 3, 1, 2] if when == "late" else [1, 4, 3] if mpi.name == "mpich" else [1, 4, 6, 3, 2]
    assert_checked(start(ductile, mpi, sizes[0], program, when, *sizes[1:]), sizes)
    ductile.assert_nothing_left()


@debian_mpis
@pytest.mark.parametrize("program", ["layouts", "layouts_c"])
def test_every_layout_is_handed_over(ductile, mpi, program):
    options = ("--mode", "handover", "--hosts", "localhost:3")
    assert_checked(start(ductile, mpi, 2, program, "early", 3, 1, 2, options=options), [2, 3, 1, 2])
    ductile.assert_nothing_left()


@debian_mpis
def test_every_layout_under_mpiexec(ductile, mpi):
    assert_checked(ductile.spawn(*mpi.mpiexec, "-n", 2, mpi.program("layouts"), "early"), [2])


@pytest.mark.parametrize("program", ["layouts", "layouts_c"])
def test_every_layout_passes_to_a_successor_that_tracks_it_inside_the_epoch(ductile, openmpi, program):
    options = ("--hosts", "localhost:3", "--mode", "handover")
    assert_checked(start(ductile, openmpi, 2, program, "late", 3, 2, options=options), [2, 3, 2])


@pytest.mark.parametrize(
    ("name", "mode", "when"),
    [("openmpi", "handover", "early"), ("mpich", "handover", "late"), ("openmpi", "in-place", "early")],
)
def test_only_processes_that_compute_are_called_back_and_pack_once(ductile, find_mpi, name, mode, when):
    program = [find_mpi(name).program("callbacks"), when, "a=1 b=2", "a=3 b=1", "a=2 b=1", "wait", "wait"]
    groups = ["--group", "a", "-n", 1, *program, ":", "--group", "b", "-n", 1, *program]
    job = ductile.start("run", "--name", "job", "--mode", mode, "--hosts", "localhost:6", *groups)
    job.wait_for_output("checked epoch=3")
    ductile.run("resize", "job", "a=2", "--remove", 0)
    job.wait_for_output("checked epoch=4")
    ductile.run("tune", "job", "bcast=binomial")
    assert_checked(job, [2, 3, 4, 3, 3, 3])


@pytest.mark.parametrize(("mode", "when"), [("in-place", "early"), ("in-place", "late"), ("handover", "early")])
def test_filled_arrays_keep_their_contents(ductile, openmpi, mode, when):
    options = ("--mode", mode, "--hosts", "localhost:2")
    assert_checked(start(ductile, openmpi, 1, "filled", when, 2, options=options), [1, 2])


def test_structs_that_only_look_filled_get_zeros(ductile, openmpi):
    assert start(ductile, openmpi, 1, "filled", "unfilled").wait().stdout == ""


@pytest.mark.parametrize("mistake", ["vector", "early_vector", "struct", "early_struct", "no_offsets", "no_count"])
def test_contents_that_do_not_fit_are_not_discarded(ductile, openmpi, mistake):
    error = {
        "no_offsets": "it is filled with 5 values, but has no offsets",
        "no_count": "bytes from malloc, but its count does not say so",
    }.get(mistake, "it is filled with 5 items, but this rank's share is 8 items of 8 bytes")
    assert error in ductile.execute(openmpi.program("filled"), mistake, status=1).stderr


def test_each_group_has_its_own_data(ductile, openmpi):
    script = ["a=2 b=1", "a=1 b=3"]
    groups = [["--group", "a", "-n", 1, openmpi.program("layouts"), "early", *script], [":"]]
    groups.append(["--group", "b", "-n", 2, openmpi.program("layouts"), "late", *script])
    assert_checked(ductile.start("run", "--hosts", "localhost:6", *sum(groups, [])), [3, 3, 4])


def test_held_data_travels_on_until_it_is_tracked(ductile, openmpi):
    assert_checked(start(ductile, openmpi, 1, "data_cases", "held", 2, 3), [1, 2, 3])


def test_a_newcomer_drops_what_the_others_have_untracked(ductile, openmpi):
    assert_checked(start(ductile, openmpi, 1, "data_cases", "retired", 2, 3), [1, 2, 3])


def test_more_items_than_an_int_counts(ductile, openmpi):
    assert_checked(start(ductile, openmpi, 1, "data_cases", "huge", 2), [1, 2])


@pytest.mark.parametrize(
    ("mistake", "size", "error"),
    [
        ("size", 1, 'rank 1 tracks "u" as a block of 101 items of 4 bytes, but rank 0 tracks "u" as a block of 100 '),
        ("name", 3, 'rank 1 does not track "step", but rank 0 tracks "step" as a replicated value of 4 bytes'),
        ("length", 1, 'rank 1 cannot move "u": its vector holds 49 items, but it must hold 50 items of 4 bytes'),
        ("pointer", 1, 'rank 1 cannot move "bytes": its pointer is NULL, but it must hold 50 items of 1 byte'),
        ("boundary", 1, 'rank 1 has a boundary of "p" at item 4, but rank 0 has it at 5'),
        ("owner", 3, 'rank 1 cannot move "v": its callback gives an item to rank 7, but the ranks are 0 to 2'),
    ],
)
def test_data_that_cannot_move_drops_the_resize(ductile, openmpi, mistake, size, error):
    job = start(ductile, openmpi, 2, "data_cases", mistake, "wait")
    job.wait_for_output("checked epoch=0")
    assert_dropped(ductile, size, re.escape(error))


@pytest.mark.parametrize(
    ("mistake", "size", "error"),
    [
        ("newcomer", 3, 'new rank 2 tracks "u" as a block of 99 items of 4 bytes, but rank 0 tracks "u" as a block'),
        ("afterwards", 1, 'rank 1 cannot move "u": its vector holds 49 items, but it must hold 50 items of 4 bytes'),
    ],
)
def test_a_mistake_that_shows_only_after_the_commit_gives_one_error(ductile, openmpi, mistake, size, error):
    job = start(ductile, openmpi, 2, "data_cases", mistake, size).wait(status=1)
    assert job.stderr.count(error) == 1, job
    assert "epoch=1" not in job.stdout
    ductile.assert_nothing_left()


def test_bad_calls_are_refused_and_change_nothing(ductile, openmpi):
    output = start(ductile, openmpi, 2, "data_cases", "refusals").wait().stdout
    for error in [
        "it is tracked as a block of 10 items of 4 bytes, and cannot become a block of 11 items",
        'the same object is tracked as "u" already',
        "name is empty",
        "the number of items is -1",
        "exceed the limit of 2^60 bytes",
        "an item cannot have 0 elements",
        "not a partition",
        "dims is 4",
        "max_ranks is 2 x 2, but one must be 0",
        "the block size is 0 x 1",
        "gives 11 as the first item of rank 1 of 2, but that must be from 0 to 10",
        '"w" is not tracked; this rank has "u"',
        "rank is 2, but the group has the ranks 0 to 1",
        "not a grid",
        'item is 10, but "u" has 10',
        "declare it with ductile::Allocator",
        '"v" follows "p"; untrack it first',
        'rank 1 cannot move "p": item 9 has the weight -1',
        "gives an item to rank 2, but the ranks are 0 to 1",
        'rank 1 cannot move "v": its callback threw',
    ]:
        assert output.count(error) == 2, error


@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_a_shrink_that_would_not_fit_is_dropped_and_the_job_goes_on(ductile, openmpi, mode):
    job = start(
        ductile, openmpi, 2, "data_cases", "cramped", "wait", options=("--mode", mode, "--hosts", "localhost:3")
    )
    job.wait_for_output("checked epoch=0")
    error = ductile.run("resize", "job", 1, status=1).stderr
    assert re.search(r"rank 0 would need 200\.0 MiB more.*ulimit -v\) leaves \d+\.\d MiB", error)
    ductile.run("resize", "job", 3)
    assert_checked(job, [2, 3])


@pytest.mark.parametrize(
    ("mode", "case", "size", "error"),
    [
        ("in-place", "to_0", 1, "rank 0 would need 200.0 MiB more"),
        ("in-place", "to_2", 3, "new rank 2 would need 400.0 MiB more"),
        ("in-place", "many_parcels", 1, "rank 0 would need .* with parcels"),
        ("handover", "many_parcels", 1, "rank 0 would need .* with parcels"),
        ("handover", "to_0", 3, "the successor of rank 0 would need 400.0 MiB more"),
    ],
)
def test_uneven_data_that_would_not_fit_drops_the_resize(ductile, openmpi, mode, case, size, error):
    limited = ["prlimit", f"--data={380 << 20}", openmpi.program("data_cases"), case, "wait"]
    job = ductile.start("run", "--name", "job", "--mode", mode, "-n", 2, "--hosts", "localhost:3", *limited)
    job.wait_for_output("checked epoch=0")
    assert_dropped(ductile, size, error + r".*ulimit -d")


@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_memory_from_before_the_loop_is_not_taken_for_parcels(ductile, openmpi, mode):
    limited = ["prlimit", f"--data={380 << 20}", openmpi.program("data_cases"), "few_parcels", "wait"]
    job = ductile.start("run", "--name", "job", "--mode", mode, "-n", 2, "--hosts", "localhost:3", *limited)
    job.wait_for_output("checked epoch=0")
    ductile.run("resize", "job", 1, status=None)  # The job may end before the answer.
    assert_checked(job, [2, 1])


def test_ranks_that_would_not_fit_on_their_node_together_drop_the_resize(ductile, openmpi):
    """Either new share alone, of 200 MiB, would fit."""
    if ductile.execute("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("a mount namespace needs root")
    (ductile.cwd / "meminfo").write_text(f"MemAvailable: {300 << 10} kB\n")
    with_little_memory = ["unshare", "--mount", "sh", "-c", 'mount --bind meminfo /proc/meminfo && exec "$@"', "sh"]
    program = [openmpi.program("data_cases"), "to_2", "wait"]
    groups = ["--group", "a", "-n", 1, *program, ":", "--group", "b", "-n", 1, *program]
    job = ductile.spawn(*with_little_memory, ductile.command, "run", "--name", "job", "--hosts", "localhost:4", *groups)
    job.wait_for_output("checked epoch=0")
    assert_dropped(ductile, "a=2 b=2", "the ranks on localhost would need 400.0 MiB more.*available memory leaves 300")


def run_resized(ductile, *command):
    job = ductile.start("run", "--name", "job", "-n", 2, "--hosts", "localhost:3", "--strict", *command, ENDLESS)
    ductile.wait_for_event("job", "epoch_started")
    for size in (3, 1, 2):
        ductile.run("resize", "job", size)
    (ductile.cwd / "STOP").touch()
    job.wait()
    (ductile.cwd / "STOP").unlink()
    return job.stdout


def test_conjugate_gradients_converge_through_resizes(ductile, openmpi):
    solves, error = run_resized(ductile, openmpi.example("cg"), 500).split()[1::2]
    assert int(solves) > 0
    assert float(error) < 1e-7


def test_resized_particles_end_where_those_of_one_rank_do(ductile, openmpi):
    command = [openmpi.example("particles"), 2000]
    result = run_resized(ductile, *command)
    assert result == ductile.execute(*command, result.split()[1]).stdout
