"""The examples give one answer at any size, resized or not, and under any launcher."""

import re
import struct

import pytest

from crossings import cross_in_every_way
from harness import PYTHON, SOURCE

ENDLESS = 10**9
PORTS = ["heat.cpp", "heat_c.c", "fortran/heat.f90", "python/heat.py"]
debian_mpis = pytest.mark.mpis("openmpi", "mpich")
both_modes = pytest.mark.parametrize("mode", ["in-place", "handover"])


def heat_result(size, steps):
    """What the heat examples must print, computed without them."""
    u = [[100.0 if row == 0 else 20.0 + (row * 7 + i * 3) % 11 for i in range(size)] for row in range(size)]
    for _ in range(steps):
        old = [list(row) for row in u]
        for row in range(1, size - 1):
            for i in range(1, size - 1):
                u[row][i] = 0.25 * (old[row - 1][i] + old[row + 1][i] + old[row][i - 1] + old[row][i + 1])
    bits = struct.unpack(f"{size * size}Q", b"".join(struct.pack(f"{size}d", *row) for row in u))
    return f"steps {steps} checksum {sum(b * (2 * place + 1) for place, b in enumerate(bits)) % 2**64:016x}\n"


def heat_command(ductile, mpi, name, size, steps):
    if name.endswith(".py"):
        ductile.env |= mpi.python_environment()
        return [PYTHON, SOURCE / "examples/python" / name, size, steps]
    if not name.endswith("_c"):
        return [mpi.example(name), size, steps]
    (ductile.cwd / "input").write_text(f"{size} {steps}\n")
    return [mpi.example(name), "input"]


def tasks_result(count):
    total = 0
    for n in range(1, count + 1):
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            total += 1
    return f"tasks {count} sum {total}\n"


def diff_of(page, ports, port):
    """Checks that the page shows both forms of that example whole, and gives the lines of its diff."""
    diffs = re.findall(r"^```diff\n(.*?)^```$", (SOURCE / "docs/guides" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert len(diffs) == len(ports)
    lines = diffs[ports.index(port)].splitlines(keepends=True)
    ported = SOURCE / "examples" / port
    for file, absent in ((ported.with_name(f"plain_{ported.name}"), "+"), (ported, "-")):
        side = "".join(line[1:] or line for line in lines if not line.startswith(absent))
        assert side == file.read_text().split("\n\n", 1)[1]  # All but the opening comment.
    return lines


def test_the_tutorial_shows_its_port_whole():
    assert diff_of("tutorial.md", ["waves.c"], "waves.c")


@debian_mpis
@both_modes
def test_resized_waves_write_the_plain_programs_log(ductile, mpi, mode):
    log = ductile.cwd / "waves.log"
    (ductile.cwd / "input").write_text(f"37 29 {ENDLESS}\n")
    lines = cross_in_every_way(ductile, mode, mpi.example("waves"), "input", log=log)
    (ductile.cwd / "input").write_text(f"37 29 {lines[-1].split()[1]}\n")
    assert ductile.execute(mpi.example("plain_waves"), "input").stdout.splitlines() == lines[-1:]
    assert log.read_text().splitlines() == lines


@pytest.mark.parametrize("port", PORTS)
def test_a_port_with_tracked_data_changes_at_most_ten_lines(port):
    lines = diff_of("tracking.md", PORTS, port)
    # A line that is replaced counts once, and so does one that is only added, removed or indented.
    changes = re.findall(r"[-+]+", "".join(line[0] for line in lines))
    assert 0 < sum(max(change.count("-"), change.count("+")) for change in changes) <= 10


@debian_mpis
@pytest.mark.parametrize("name", ["heat", "heat_c", "heat_f"])
def test_heat_runs_under_mpiexec_and_with_no_launcher(ductile, mpi, name):
    command = heat_command(ductile, mpi, name, 17, 20)
    assert ductile.execute(*command).stdout == heat_result(17, 20)
    assert ductile.execute(*mpi.mpiexec, "-n", 3, *command).stdout == heat_result(17, 20)


def test_python_heat_runs_under_mpiexec(ductile, openmpi):
    command = heat_command(ductile, openmpi, "heat.py", 17, 20)
    assert ductile.execute(*openmpi.mpiexec, "-n", 2, *command).stdout == heat_result(17, 20)


@pytest.mark.parametrize("name", ["heat", "heat_c", "heat_f", "heat.py", "plain_heat", "plain_heat_c"])
def test_heat_with_more_ranks_than_rows(ductile, openmpi, name):
    job = ductile.run("run", "-n", 4, "--hosts", "localhost:4", *heat_command(ductile, openmpi, name, 3, 5))
    assert job.stdout == heat_result(3, 5)


def assert_resized_heat_is_bit_for_bit_the_plain_program(ductile, mpi, name, mode, *more_options):
    # Large enough to be far from its steady state at the end, where a misplaced row would no longer show.
    size = 301
    options = ["--name", "heat", "-n", 2, "--hosts", "localhost:3", "--mode", mode, "--strict", *more_options]
    job = ductile.start("run", *options, *heat_command(ductile, mpi, name, size, ENDLESS))
    job.wait_for(lambda: ductile.events("heat", "epoch_started"), "the first epoch")
    for ranks in (3, 1):
        ductile.run("resize", "heat", ranks)
    (ductile.cwd / "STOP").touch()
    job.wait()
    (ductile.cwd / "STOP").unlink()
    assert [event["size"] for event in ductile.events("heat", "epoch_started")] == [2, 3, 1]
    ductile.assert_nothing_left()

    steps = int(job.stdout.split()[1])
    assert steps > 0
    assert job.stdout == ductile.execute(*heat_command(ductile, mpi, f"plain_{name}", size, steps)).stdout


@debian_mpis
@pytest.mark.parametrize("name", [pytest.param("heat", marks=pytest.mark.core), "heat_c"])
def test_resized_heat(ductile, mpi, name):
    assert_resized_heat_is_bit_for_bit_the_plain_program(ductile, mpi, name, "in-place")


@debian_mpis
@both_modes
def test_resized_fortran_heat(ductile, mpi, mode):
    assert_resized_heat_is_bit_for_bit_the_plain_program(ductile, mpi, "heat_f", mode)


@both_modes
def test_resized_python_heat(ductile, openmpi, mode):
    # What is pickled for a snapshot must not be what a later resize moves.
    assert_resized_heat_is_bit_for_bit_the_plain_program(ductile, openmpi, "heat.py", mode, "--snapshot-every", "50ms")


@debian_mpis
def test_tasks_follow_their_backlog(ductile, mpi):
    job = ductile.run("run", "-n", 2, "--hosts", "localhost:4", "--strict", mpi.example("tasks"), 150)
    workers = [int(count) for count in re.findall(r"workers (\d+)", job.stdout)]
    assert (workers[0], max(workers)) == (1, 3)
    assert workers[-1] < 3
    assert job.stdout.endswith(tasks_result(150))


@debian_mpis
def test_tasks_run_under_mpiexec_and_with_no_launcher(ductile, mpi):
    command = [mpi.example("tasks"), 20]
    assert ductile.execute(*command).stdout == "backlog 20 workers 0\n" + tasks_result(20)
    assert ductile.execute(*mpi.mpiexec, "-n", 3, *command).stdout == "backlog 20 workers 2\n" + tasks_result(20)


def test_the_demo(ductile, openmpi):
    path = f"{ductile.command.parent}:{ductile.env['PATH']}"
    demo = ductile.execute(SOURCE / "examples/demo.sh", openmpi.build / "examples", env={"PATH": path}, timeout=300)
    assert "bit for bit" in demo.stdout
    assert [event["size"] for event in ductile.events("heat", "epoch_started")] == [4, 8, 2]
    ductile.assert_nothing_left()
