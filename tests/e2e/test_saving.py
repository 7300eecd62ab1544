"""Save and load, with the program's own arrays and decomposition. The program checks every cell itself."""

import json
import os
import re
import signal

import pytest


def start(ductile, mpi, size, *args, options=()):
    program = [mpi.program("saved"), *args]
    return ductile.start("run", "--name", "job", "-n", size, "--hosts", "localhost:6", *options, *program)


def assert_checked(job, sizes):
    assert job.wait().stdout.splitlines() == [f"checked epoch={epoch} size={size}" for epoch, size in enumerate(sizes)]
    assert "warning" not in job.stderr


@pytest.mark.mpis("openmpi", "mpich")
@pytest.mark.parametrize("mode", [pytest.param("in-place", marks=pytest.mark.core), "handover"])
def test_cells_and_ids_follow_any_decomposition(ductile, mpi, mode):
    sizes = [1, 4, 3, 1] if mpi.name == "openmpi" else [3, 2, 3]
    assert_checked(start(ductile, mpi, sizes[0], "right", *sizes[1:], options=["--strict", "--mode", mode]), sizes)
    ductile.assert_nothing_left()


@pytest.mark.parametrize("mode", ["in-place", "handover"])
def test_groups_have_their_own_names_and_ranks_may_come_and_go_at_once(ductile, openmpi, mode):
    program = [openmpi.program("saved"), "small", "a=1 b=2", "wait", "wait"]
    groups = ["--group", "a", "-n", 2, *program, ":", "--group", "b", "-n", 1, *program]
    job = ductile.start("run", "--name", "job", "--mode", mode, "--hosts", "localhost:6", *groups)
    job.wait_for_output("checked epoch=1")
    ductile.run("resize", "job", "b=2", "--remove", 2)
    job.wait_for_output("checked epoch=2")
    ductile.run("tune", "job", "bcast=binomial")
    assert_checked(job, [3, 3, 3, 3])


@pytest.mark.core
def test_a_snapshot_resumes_at_any_size(ductile, openmpi):
    sizes = [3, 2, 2, 4, 1]
    for epoch, size in enumerate(sizes):
        resume = ["--resume", "saved"] if epoch > 0 else []
        job = start(ductile, openmpi, size, "right", *["wait"] * (len(sizes) - 1), options=["--strict", *resume])
        job.wait_for_output(f"checked epoch={epoch} size={size}")
        if epoch < len(sizes) - 1:
            ductile.run("suspend", "job", "saved")
            job.wait(75)
    assert job.wait().stderr.count("warning") == 0
    shown = json.loads(ductile.run("snapshot", "show", "--verify", "--json", "saved").stdout)["groups"][0]["data"]
    layouts = {entry["name"]: (entry["layout"], entry["item_bytes"]) for entry in shown}
    assert (layouts["volume"], layouts["particles"]) == (("saved_boxes", 11), ("saved_ids", 11))


@pytest.mark.parametrize(("count", "stride"), [(100_000, 1), (4_300_000, 2), (2_900_000, 1_000_000_007)])
def test_more_ids_than_fit_one_round_or_one_pass(ductile, openmpi, count, stride):
    program = [openmpi.program("many_ids"), count, stride, 2]
    assert_checked(ductile.start("run", "--strict", "-n", 1, "--hosts", "localhost:2", *program), [1, 2])


def test_a_recovery_loads_what_the_last_snapshot_has(ductile, openmpi):
    job = start(ductile, openmpi, 3, "small", "wait", "wait", options=["--snapshot-every", "0.2s"])
    ductile.wait_for_event("job", "snapshot_taken")
    os.kill(ductile.status("job")["ranks"][1]["pid"], signal.SIGKILL)
    job.wait_for_output("checked epoch=1")
    ductile.run("resize", "job", 2)
    assert job.wait().stdout.splitlines()[-1] == "checked epoch=2 size=2"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("fails", "the save hook of rank 1 failed: it returned 5"),
        ("cells_differ", '"shared": the cell (3, -4) is put twice with different values'),
        ("ids_differ", '"shared": the id 77 is put twice with different values'),
        ("sizes_differ", 'disagree about "shared": on rank 1 it is put as boxes of 2 dimensions with cells of 2 bytes'),
        ("outside", '"shared": the cells (0..2) do not lie inside the array, which has (1..5)'),
        ("tracked", '"version": it is tracked as a replicated value'),
        ("far", "count[0] is 2, but must be from 0 to 2^60, with no index beyond 2^60"),
        ("no_hook", "rank 1 has no save hook, but rank 0 has one"),
        ("get_inside", "the save hook can only put"),
    ],
)
def test_a_bad_save_drops_the_resize_or_snapshot_and_the_job_goes_on(ductile, openmpi, mistake, cause):
    job = start(ductile, openmpi, 2, mistake, "wait")
    job.wait_for_output("checked epoch=0")
    for command in (("resize", "job", 1), ("suspend", "job", "saved"), ("resize", "job", 1)):
        assert cause in ductile.run(*command, status=1).stderr
    assert job.returncode is None


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("missing_cell", '"volume": rank 1 asks for the cell (23, 20, 1000000000016), which was never put'),
        ("missing_id", '"particles": rank 1 asks for the id 3, which was never put'),
        ("missing_name", '"particle": it was never put; the save hook has put "alone"'),
        ("other_size", "with cells of 11 bytes, and cannot also be boxes of 3 dimensions with cells of 8 bytes"),
        ("put_outside", "only the hook of ductile_on_save can put"),
        ("reenters", "the save hook must not call ductile_should_resize"),
        ("forgets", '"everywhere" was put, but the program goes on without having loaded it'),
        ("untracks_early", '"volume" has been asked for; call ductile_load first'),
        ("gets_late", "until its first ductile_should_resize"),
        ("hook_fails_to_get", 'when loading, after ductile_carry_box: "unknown": it was never put'),
        ("no_load", "the program goes on without"),
    ],
)
def test_a_bad_load_is_named(ductile, openmpi, mistake, cause):
    assert start(ductile, openmpi, 1, mistake, 2).wait(1).stderr.count(cause) == 1


@pytest.mark.parametrize(
    ("mistake", "rest"), [("part_of_boxes", r"the cells \(99\)"), ("part_of_ids", r"the id -?\d+")]
)
def test_cells_that_nobody_loads_are_named(ductile, openmpi, mistake, rest):
    pattern = f"was loaded only in part: nobody has asked for {rest};"
    assert re.search(pattern, start(ductile, openmpi, 1, mistake, 2).wait().stderr)
    assert re.search(pattern, start(ductile, openmpi, 2, mistake, 1, options=["--strict"]).wait(1).stderr)


def test_a_name_that_is_not_needed_can_be_dropped(ductile, openmpi):
    assert_checked(start(ductile, openmpi, 2, "untracks", 1), [2, 1])


def test_nothing_is_saved_under_mpiexec(ductile, openmpi):
    assert_checked(ductile.spawn(*openmpi.mpiexec, "-n", 2, openmpi.program("saved"), "small"), [2])
