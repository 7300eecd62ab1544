"""`ductile verify` passes ports that are right, and names what is wrong with the others."""

import os
import re
import shutil
import signal

import pytest

from harness import PYTHON, SOURCE
from testbed import running_testbed

PORTED_PY = SOURCE / "tests/programs/bindings/ported.py"


def passes(ductile, *args, **options):
    output = ductile.run("verify", *args, timeout=240, **options).stdout
    assert output.endswith("\nPASS\n")
    ductile.assert_nothing_left()
    return output


def fails(ductile, *args, **options):
    output = ductile.run("verify", *args, status=1, timeout=240, **options).stdout
    ductile.assert_nothing_left()
    return output[output.index("FAIL: ") :]


def listing(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in (folder, *folder.rglob("*"))}


@pytest.mark.mpis("openmpi", "mpich")
def test_every_crossing_is_tried(ductile, mpi):
    assert passes(ductile, "--steps", 12, mpi.example("heat"), 16, 10**9).splitlines() == [
        'undisturbed, 2 ranks: 12 steps; comparing "step", "u"',
        "in place, 2 ranks, at steps 4 and 9: equal bit for bit",
        "by handover, 2 ranks, at steps 4 and 9: equal bit for bit",
        "through a snapshot, 2 ranks, at step 4: equal bit for bit",
        "in place, 2 -> 3 ranks, at step 4: within the tolerance",
        "by handover, 3 -> 2 ranks, at step 4: within the tolerance",
        "in place, 4 -> 2 ranks, at step 4: within the tolerance",
        "through a snapshot, 2 -> 4 ranks, at step 4: within the tolerance",
        "note: not checked: all that the program does after step 12",
        "PASS",
    ]
    assert [path for path in ductile.home.rglob("*") if path.is_file()] == []


def test_a_right_port_with_awkward_habits_passes_and_its_folder_stays(ductile, openmpi):
    (ductile.cwd / "input").mkdir()
    (ductile.cwd / "input/start").write_text("1.5\n")
    (ductile.cwd / "earlier-log").write_text("an earlier run\n")
    (ductile.cwd / "log").symlink_to("earlier-log")
    with (ductile.cwd / "old-results").open("w") as file:
        file.truncate(50 << 30)
    shutil.copy(openmpi.program("ported"), ductile.cwd)
    before = listing(ductile.cwd)
    habits = ("saved", "bottom", "files", "record", "energy", "even", "visits")
    libraries = {"LD_LIBRARY_PATH": str(openmpi.build / "lib")}
    paths = ("beside", "into", f"in={ductile.cwd}/input,{ductile.cwd}/result")
    output = passes(ductile, "--compare", "log", "./ported", 12, *habits, *paths, input="2\n", env=libraries)
    assert listing(ductile.cwd) == before
    assert 'comparing "energy", "own", "record", "step" and 1 more' in output
    assert 'set aside in part, as undisturbed runs differ there: "record"' in output
    assert "set aside in part, as undisturbed runs differ there: the file log" in output
    assert "not checked on 3 ranks, where the program does not start (rank" in output
    assert "unless --copy names them: old-results" in output
    assert "not named by --compare: ported.out, result" in output
    assert "lost in a handover, though no result showed it: `visits` (is 1, should be 10)" in output


def test_all_layouts_are_compared_by_index(ductile, openmpi):
    output = passes(ductile, "-n", "2,4", openmpi.program("ported_layouts"))
    assert 'comparing "grid", "matrix", "particles", "step" and 1 more' in output
    assert "drift apart" not in output


def test_a_solver_that_amplifies_rounding_errors_passes(ductile, openmpi):
    assert "drift apart" in passes(ductile, "-n", "2..3", openmpi.example("cg"), 60, 2)


def test_a_master_with_workers_passes(ductile, openmpi):
    output = passes(ductile, "-n", "2..3", openmpi.example("tasks"), 8)
    assert "by handover, 3 -> 2 ranks, in ductile_sync: within the tolerance" in output


def test_a_master_that_finishes_first_crosses_earlier(ductile, openmpi):
    output = passes(
        ductile, "-n", "1,2", "--mode", "handover", "--steps", 5, openmpi.program("ported"), 12, "polls", "deaf"
    )
    assert output.startswith("so far it has only called ductile_resize_pending, which --steps cannot count")
    assert "only the end of each whole run was compared, and no data of a save hook" in output


# Each at one size, as other tests try several.
EXAMPLES = {
    "bidder": [4],
    "farm": [2, 3],
    "heat_c": ["input"],
    "particles": [50, 6],
    "waves": ["basin"],
    "heat_f": [8, 6],
}


def test_no_example_is_left_out():
    tried_elsewhere = {"cg", "coupled", "heat", "tasks"}
    # These run only together, and verify runs one job. test_coupling.py checks their result.
    tried_elsewhere |= {"simulation", "analysis"}
    sources = [*SOURCE.glob("examples/*.c"), *SOURCE.glob("examples/*.cpp")]
    assert {path.stem for path in sources if not path.stem.startswith("plain_")} <= {*EXAMPLES, *tried_elsewhere}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes(ductile, openmpi, name):
    if name == "heat_f" and not openmpi.example(name).exists():
        pytest.skip("there is no Fortran compiler")
    (ductile.cwd / "input").write_text("8 6\n")
    (ductile.cwd / "basin").write_text("12 8 6\n")
    passes(ductile, "--hosts", "localhost:3", "-n", 2, "--allow", 2, openmpi.example(name), *EXAMPLES[name])


def test_a_lost_tally_is_found_without_steps(ductile, openmpi):
    output = fails(ductile, "-n", "1..2", openmpi.program("ported"), 12, "polls", "total")
    assert output.startswith("FAIL: standard output differs after a handover in ductile_sync")


def test_on_several_hosts(ductile, openmpi, stage):
    with running_testbed("hosts.sh", TESTBED_NODES=2) as hosts:
        hosts.move_in(ductile, stage(openmpi).build / "bin/ductile")
        passes(ductile, "--hosts", "node1:1,node2:1", "--allow", 2, stage(openmpi).example("heat"), 16, 6)


def test_groups_pass(ductile, openmpi):
    program = (openmpi.example("coupled"), 6)
    output = passes(ductile, "--group", "ocean", "-n", "1..2", *program, ":", "--group", "air", "--allow", 1, *program)
    assert '"air/temperature"' in output
    assert "in place, 2+1 -> 1+1 ranks" in output


def test_the_python_example_passes(ductile, openmpi):
    heat = (PYTHON, SOURCE / "examples/python/heat.py", 8, 6)
    passes(ductile, "-n", 1, "--allow", 1, "--mode", "handover", *heat, env=openmpi.python_environment())


def test_python(ductile, openmpi):
    environment = openmpi.python_environment()
    assert "set aside" not in passes(ductile, "-n", "1..2", "--mode", "handover", PYTHON, PORTED_PY, env=environment)
    output = fails(ductile, "-n", 1, PYTHON, PORTED_PY, "rebound", env=environment)
    assert '"state" differs at step 5, after a crossing in place at step 4' in output
    assert '"u" never changed. If the program has reallocated it' in output


def test_a_share_that_does_not_fit_is_no_refusal_of_the_size(ductile, openmpi):
    (ductile.cwd / "uneven.py").write_text(
        """import ductile
job = ductile.Job()
u = job.track_block("u", 5)
for epoch in job:
    if epoch.is_fresh:
        u.array[:] = range(5 // epoch.comm.size)
    while u.array[0] < 2 and not job.should_resize():
        u.array[:] += 1
"""
    )
    output = fails(ductile, "-n", 1, "--mode", "handover", PYTHON, "uneven.py", env=openmpi.python_environment())
    assert output.startswith("FAIL: the program fails before its first step on 2 ranks, undisturbed")
    assert "decomposition differs from Ductile's" in output


@pytest.mark.parametrize("arguments", [(1, "sync"), (2, "bottom")])
def test_a_very_short_program_passes(ductile, openmpi, arguments):
    output = passes(ductile, "-n", 1, "--allow", 1, openmpi.program("ported"), *arguments)
    assert "by handover, 1 rank, at step 1: equal bit for bit" in output
    assert "not checked at another size" in output


@pytest.mark.parametrize(
    ("habit", "headline", "cause"),
    [
        ("counter", "makes 50 steps in place of 30, after a handover at step 10", "loop variable"),
        ("static", '"u" differs at step 11, after a handover at step 10', "`forcing` (is 1, should be 0.5)"),
        ("late", '"u" differs at step 28, after a handover at step 21', "not tracked or saved"),
        ("total", "standard output differs after a handover at step 10", "not tracked or saved"),
        ("unguarded", '"u" differs at step 10, after a crossing in place at step 10', "has its initial values again"),
        ("lazy", '"step" differs at step 10, after a crossing in place', "up to date only after the loop"),
        ("reallocated", "standard output differs after a crossing in place", "has reallocated it"),
        ("crash", "the program fails in step 10, after a crossing in place at step 10", "Segmentation fault"),
        ("dies", "the program fails, after a crossing in place at step 10", "Segmentation fault"),
        ("freed", "the data could not cross at step 1", "freed or reallocated"),
        ("nothing", "tracks and saves nothing", "its port is not complete"),
        ("random", "two undisturbed runs give different data", "random seed"),
    ],
)
def test_mistakes_that_one_rank_shows(ductile, openmpi, habit, headline, cause):
    output = fails(ductile, "-n", 1, openmpi.program("ported"), 30, habit)
    assert headline in output.splitlines()[0]
    assert cause in output


@pytest.mark.parametrize(
    ("habit", "headline", "cause"),
    [
        ("reversed", '"u" has the same values in other places on 3 ranks', "decomposition differs from Ductile's"),
        ("partial", 'the replicated value "energy" differs between ranks at step 4', "gives rank 0's to all"),
        ("unequal", "unequal numbers of calls", "rank 1 has called ductile_should_resize 15 times, and rank 0 12"),
    ],
)
def test_mistakes_between_ranks(ductile, openmpi, habit, headline, cause):
    output = fails(ductile, openmpi.program("ported"), 12, habit)
    assert headline in output.splitlines()[0]
    assert cause in output


def test_unequal_calls_are_found_in_a_bounded_run(ductile, openmpi):
    assert "unequal numbers of calls" in fails(ductile, "--steps", 20, openmpi.program("ported"), 100, "unequal")


@pytest.mark.parametrize(("steps", "habit", "name"), [(9, "clock", "u"), (9, "saved", "own"), (999, "silent", "u")])
def test_a_reallocated_array_is_found_without_a_result(ductile, openmpi, steps, habit, name):
    output = fails(ductile, "-n", 1, "--steps", steps, openmpi.program("ported"), 100, "reallocated", habit)
    assert output.startswith(f'FAIL: "{name}" never changed')


def test_a_first_size_that_the_program_refuses_is_noted(ductile, openmpi):
    output = passes(ductile, "-n", "3,4", "--mode", "handover", openmpi.program("ported"), 3, "even")
    assert "not checked on 3 ranks, where the program does not start" in output


def test_a_hang_gets_a_verdict(ductile, openmpi):
    output = fails(ductile, "-n", 1, "--timeout", "10s", openmpi.program("ported"), 12, "hang")
    assert output.startswith("FAIL: the program hangs in step 4, after a crossing in place at step 4")


def test_a_file_that_differs_is_named(ductile, openmpi):
    (ductile.cwd / "input").mkdir()
    (ductile.cwd / "input/start").write_text("1.5\n")
    output = fails(ductile, "-n", 1, "--compare", "l*g", openmpi.program("ported"), 12, "files", "header", input="2\n")
    assert output.startswith("FAIL: the file log differs after a crossing in place")
    assert 'line 5 is one too many: "step sum time"' in output


def test_cpp_mistakes(ductile, openmpi):
    assert "`solver::next_factor()::calls` (is 0, should be 3)" in fails(
        ductile, "-n", 1, openmpi.program("ported_layouts"), "static"
    )
    output = fails(ductile, "-n", 1, openmpi.program("ported_layouts"), "resized")
    assert '"matrix": its vector holds 70 items, but it must hold 35' in output
    assert "reallocated" in output
    assert "decomposition differs" in fails(ductile, "-n", 1, openmpi.program("ported_layouts"), "filled")


def test_fortran_variables_are_named(ductile, openmpi):
    if not openmpi.program("fortran_ported").exists():
        pytest.skip("there is no Fortran compiler")
    output = fails(ductile, "-n", 1, openmpi.program("fortran_ported"))
    assert output.startswith('FAIL: "u" differs at step 5, after a handover at step 4')
    assert re.findall(r"^  `.*", output, re.MULTILINE) == [
        "  `sweeps` (is 0, should be 3)",
        "  `time_step` of the module physics (is 1, should be 0.125)",
    ]


def test_it_never_passes_without_comparing(ductile, openmpi):
    assert "plain MPI program" in fails(ductile, "-n", 1, openmpi.example("plain_heat"), 16, 5)
    assert "never calls ductile_should_resize" in fails(ductile, "-n", 1, openmpi.program("ported"), 0)
    assert "no file result" in fails(ductile, "-n", 1, "--compare", "result", openmpi.program("ported"), 3)
    assert "no input" in fails(ductile, "-n", 1, openmpi.program("ported"), 3, "files")


def test_ctrl_c_leaves_nothing(ductile, openmpi):
    # The input stays open, as a terminal's or a script's may.
    reader, writer = os.pipe()
    job = ductile.start("verify", "-n", 1, openmpi.program("ported"), 10**12, stdin=reader)
    job.wait_for(lambda: any(any(path.read_bytes()) for path in ductile.tmp.glob("*/run-1/rank-0")), "the first step")
    job.signal(signal.SIGINT)
    job.wait(128 + signal.SIGINT)
    os.close(reader)
    os.close(writer)
    ductile.assert_nothing_left()
    assert list(ductile.cwd.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (("--tolerance", "tight"), "'tight' is not a number"),
        (("--steps", "0"), "not a whole number"),
        (("--copy", "absent"), "there is no 'absent'"),
        (("--scratch", "absent"), "cannot make a folder"),
        (("./absent",), "cannot run ./absent"),
        (("--dry-run",), "--dry-run does not go with verify"),
    ],
)
def test_bad_options(ductile, options, error):
    assert error in ductile.run("verify", *options, "true", status=2).stderr
