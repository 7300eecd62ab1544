"""Save and load in C++, Fortran and Python, where arrays describe themselves."""

import pytest

from harness import PYTHON, SOURCE


@pytest.fixture
def run_case(ductile, openmpi):
    ductile.env |= openmpi.python_environment()

    def run(language, case, *options, **expected):
        script = SOURCE / "tests/programs/bindings/saving.py"
        program = [PYTHON, script] if language == "python" else [openmpi.program(f"{language}_saving")]
        return ductile.run("run", "--name", "job", "--hosts", "localhost:3", *options, *program, case, **expected)

    return run


@pytest.mark.parametrize("mode", ["in-place", "handover"])
@pytest.mark.parametrize("language", ["cpp", "fortran", "python"])
def test_every_kind_of_array_survives_a_grow_and_a_shrink(run_case, language, mode):
    job = run_case(language, "arrays", "-n", 1, "--mode", mode, "--strict")
    assert job.stdout.splitlines() == ["checked 1", "checked 3", "checked 2"]


def test_one_call_of_c_sets_the_hook_and_loads(run_case):
    assert sorted(run_case("cpp", "in_c", "-n", 1).stdout.splitlines()) == ["checked 1", "checked 2"]


def test_points_go_to_the_rank_whose_region_holds_them(run_case):
    assert run_case("python", "points", "-n", 1).stdout.splitlines() == ["checked 1", "checked 3", "checked 2"]


@pytest.mark.parametrize(
    ("language", "case", "cause"),
    [
        ("cpp", "throws", "the solver is in mid-step"),
        ("fortran", "fails", "the solver is in mid-step"),
        ("fortran", "bad_put", "`first` needs a number for each of the array's 1 dimensions, but has 2"),
        ("fortran", "unallocated", "the array is not allocated"),
        ("fortran", "dead_host", "an internal procedure whose host has returned"),
        ("python", "raises", "ZeroDivisionError: division by zero"),
        ("python", "swallows", '"u" holds Python objects'),
    ],
)
def test_a_failing_hook_drops_the_resize_with_its_cause(ductile, run_case, language, case, cause):
    assert run_case(language, case, "-n", 1).stdout == "goes on\n"
    assert cause in ductile.events("job", "resize_dropped")[0]["cause"]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("other_type", "int64"),
        ("real_first", "must be lists of integers"),
        ("local", "has returned"),
        ("component", "first dimension has gaps"),
        ("id_component", "first dimension has gaps"),
    ],
)
def test_a_bad_get_in_fortran_ends_the_job(run_case, case, message):
    assert message in run_case("fortran", case, "-n", 1, status=1).stderr


def test_a_get_of_another_type_throws_in_cpp(run_case):
    error = run_case("cpp", "other_type", "-n", 1).stdout
    assert "float64" in error
    assert "int64" in error


def test_a_bad_get_raises_in_python(run_case):
    run_case("python", "mistakes", "-n", 1)


@pytest.mark.usefixtures("openmpi")
def test_what_cannot_be_filled_or_moved_does_not_compile(ductile):
    (ductile.cwd / "wrong.cpp").write_text("""
        #include <ductile/ductile.hpp>
        #include <list>
        void wrong(ductile::Job& job, const std::vector<int>& fixed, double* pointer, std::list<int>& list) {
            job.get("a", std::vector<float>(3));
            job.get("b", fixed);
            job.put("c", pointer);
            job.put("d", std::vector<std::string>(3));
            job.put("e", list);
        }""")
    flags = ["-std=c++17", "-fsyntax-only", "-DOMPI_SKIP_MPICXX", f"-I{SOURCE}/include"]
    errors = ductile.execute("mpicxx.openmpi", *flags, "wrong.cpp", status=1).stderr
    assert errors.count("error:") == errors.count("error: static assertion failed") >= 5
    for why in [
        "a temporary would",
        "a const array",
        "a pointer has no extents",
        "cannot own",
        "has no array of items",
    ]:
        assert why in errors
