"""An installed prefix, moved elsewhere, serves the examples and the guides that build them."""

import re
import shutil
import subprocess

import pytest

from harness import SOURCE, public_folder

TUTORIAL = SOURCE / "docs/guides/tutorial.md"
EXAMPLES = SOURCE / "examples"


@pytest.fixture(scope="module")
def install(openmpi):
    """install(mpi) gives a prefix with that MPI's library and the command, which has been moved since."""
    root = public_folder()

    def prefix_for(mpi):
        prefix = root / mpi.name
        if not prefix.exists():
            for build, component in ((mpi.build, "library"), (openmpi.build, "command")):
                command = ["cmake", "--install", build, "--prefix", root / "first", "--component", component]
                subprocess.run(command, check=True, timeout=60)
            (root / "first").rename(prefix)
        return prefix

    yield prefix_for
    shutil.rmtree(root)


def use(ductile, prefix):
    ductile.command = prefix / "bin/ductile"
    ductile.env |= {"PATH": f"{prefix}/bin:{ductile.env['PATH']}", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}


def assert_loads_from(ductile, program, prefix):
    assert re.search(rf"libductile\S* => {prefix}/", ductile.execute("ldd", program).stdout)


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def test_pkg_config(ductile, mpi, install):
    use(ductile, install(mpi))
    flags = ductile.execute("pkg-config", "--cflags", "--libs", "ductile").stdout.split()
    ductile.execute(mpi.mpicc, EXAMPLES / "heat_c.c", *flags, "-o", "heat")
    assert_loads_from(ductile, "heat", install(mpi))
    job = ductile.run("run", "-n", 2, "--hosts", "localhost:2", "./heat", "/dev/stdin", input="9 4\n")
    assert job.stdout == ductile.execute(mpi.example("plain_heat"), 9, 4).stdout


# With MPICH, the package must also steer CMake away from the machine's default mpicc, which is Open MPI's.
@pytest.mark.mpis("openmpi", "mpich")
def test_find_package(ductile, mpi, install):
    use(ductile, install(mpi))
    ductile.execute("cmake", "-S", EXAMPLES, "-B", ".", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={install(mpi)}")
    ductile.execute("ninja", "-j2", *(["all"] if mpi.name == "openmpi" else ["heat"]), timeout=300)
    assert_loads_from(ductile, "heat", install(mpi))
    job = ductile.run("run", "-n", 2, "--hosts", "localhost:2", "./heat", 9, 4)
    assert job.stdout == ductile.execute(mpi.example("plain_heat"), 9, 4).stdout


@pytest.mark.parametrize(
    ("language", "name", "sources", "target"),
    [
        ("C", "openmpi", ["heat_c.c"], "ductile"),
        ("CXX", "openmpi", ["heat.cpp"], "ductile"),
        ("Fortran", "mpich", ["fortran/heat.f90", "fortran/plate.f90"], "fortran"),
    ],
)
def test_find_package_in_a_project_of_one_language(ductile, find_mpi, install, language, name, sources, target):
    prefix = install(find_mpi(name))
    files = " ".join(f'"{EXAMPLES / source}"' for source in sources)
    (ductile.cwd / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.25)\nproject(App {language})\nfind_package(Ductile 0.1 REQUIRED)\n"
        f"add_executable(app {files})\ntarget_link_libraries(app Ductile::{target})\n"
    )
    ductile.execute("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    ductile.execute("ninja", "-C", "build")
    assert_loads_from(ductile, "build/app", prefix)
    assert len(re.findall(r"libmpi(?:ch)?\.so\S* =>", ductile.execute("ldd", "build/app").stdout)) == 1


def test_the_doctors_probe_finds_both_libraries(ductile, mpi, install):
    probe = install(mpi) / "libexec/ductile/ductile-probe"
    assert_loads_from(ductile, probe, install(mpi))
    installed, built = (
        re.findall(r"libmpi\S* => (\S+)", ductile.execute("ldd", program).stdout)
        for program in (probe, mpi.program("worker"))
    )
    assert installed == built != []


def test_no_installed_text_names_the_checkout_or_the_first_prefix(openmpi, install):
    prefix = install(openmpi)
    files = [*prefix.rglob("*.pc"), *prefix.rglob("*.cmake")]
    assert len(files) == 4
    for file in files:
        assert str(SOURCE) + "/" not in file.read_text()
        assert str(prefix.parent) not in file.read_text()


def test_each_header_compiles_alone(ductile, openmpi, install):
    include = install(openmpi) / "include"
    c_headers, all_headers = sorted(include.rglob("*.h")), sorted(include.rglob("*.h*"))
    assert {"ductile.h", "ductile.hpp"} <= {header.name for header in all_headers}
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-DOMPI_SKIP_MPICXX", f"-I{include}"]
    flags += ductile.execute("pkg-config", "--cflags-only-I", "PETSc").stdout.replace("-I", "-isystem").split()
    for compiler, standard, suffix, headers in (
        (openmpi.mpicc, "c99", "c", c_headers),
        (openmpi.mpicxx, "c++17", "cpp", all_headers),
    ):
        sources = [ductile.cwd / f"{header.name}.{suffix}" for header in headers]
        for source in sources:
            source.write_text(f"#include <ductile/{source.stem}>\n")
        ductile.execute(compiler, f"-std={standard}", *flags, *sources)


def follow(ductile, prefix, page, status=0):
    """Runs the page's commands, and gives their output."""
    use(ductile, prefix)
    for folder in ("examples", "bindings"):
        (ductile.cwd / folder).symlink_to(SOURCE / folder)
    # A reader sees that the job has started before typing the next command.
    pause = r"until ductile events \1 --json 2>/dev/null | grep -q epoch_started; do sleep 0.1; done\n"
    script = re.sub(r"--name (\w+) .*&\n", rf"\g<0>{pause}", "".join(code_blocks(page, "sh")))
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return ductile.execute("bash", "-exc", script, env=as_root, status=status, timeout=300).stdout


def test_the_tutorials_commands(ductile, openmpi, install):
    output = follow(ductile, install(openmpi), TUTORIAL, status=1)  # It ends with a port that is wrong.
    checksum, *verdicts = code_blocks(TUTORIAL, "text")
    assert output.count(checksum) == 2
    assert [event["size"] for event in ductile.events("waves", "epoch_started")][:3] == [2, 4, 2]
    assert "was killed by signal 9" in (ductile.cwd / "build/tutorial/waves.html").read_text()
    assert len(verdicts) == 2
    assert re.search(".*".join(map(re.escape, "...\n".join(verdicts).split("...\n"))) + r"\Z", output, re.DOTALL), (
        output
    )


def test_the_commands_of_the_guide_to_tracking(ductile, openmpi, install):
    page = SOURCE / "docs/guides/tracking.md"
    assert follow(ductile, install(openmpi), page) == 5 * code_blocks(page, "text")[0]


def test_the_commands_of_the_guide_to_libraries(ductile, openmpi, install):
    output = follow(ductile, install(openmpi), SOURCE / "docs/guides/libraries.md")
    in_c, in_python = re.findall(r"^step 300 most (.*)", output, re.MULTILINE)
    assert in_c == in_python
    assert "step 300 quadrants" in output
    assert 'DATASET "u"' in output
