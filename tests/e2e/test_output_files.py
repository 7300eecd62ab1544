"""What a job has written survives the processes that start later, which run the code before the loop again."""

import itertools
import os
import shutil
import signal
import struct

import pytest

from harness import PYTHON, SOURCE

RUN = ["run", "--name", "job", "--hosts", "localhost:4"]
LOGS = {
    "c++": ["early.log", "readable.log", "ofstream.log", "creat.log", "kept.log", "reopened.log", "removed.log"],
    "fortran": ["plain.log", "replace.log", "bare.log", "fort.12"],
    "python": ["python.log"],
}
WITHOUT_HEADER = {"removed.log", "bare.log", "fort.12", "out"}


def logger(ductile, mpi, language):
    (ductile.cwd / "input").write_text("1\n")
    if language != "python":
        return [mpi.program({"c++": "logger", "fortran": "fortran_logger"}[language])]
    (ductile.cwd / "settings.py").write_text("PAUSE = 0.005\n")
    ductile.env |= mpi.python_environment()
    ductile.env["PYTHONPATH"] += f":{ductile.cwd}"
    return [PYTHON, SOURCE / "tests/programs/bindings/logger.py"]


def wait_for_epoch(job, epoch):
    """Gives the pid of rank 0, once that has written a few lines."""
    return int(job.wait_for_output(rf"^epoch {epoch} pid (\d+)$")[0])


def finish(ductile, job):
    ductile.finish(job)
    return int(job.wait_for_output(r"^steps (\d+)$")[0])


def steps_in(ductile, name):
    lines = (ductile.cwd / name).read_text().splitlines()
    if name not in WITHOUT_HEADER:
        assert lines.pop(0) == "header", name
    return [int(line) for line in lines]


def check_logs(ductile, language, steps):
    for name in LOGS[language]:
        assert steps_in(ductile, name) == list(range(steps)), name
    if language == "c++":
        assert (ductile.cwd / "steps.map").read_bytes().rstrip(b"\0") == b"x" * steps
    if language == "fortran":
        assert int((ductile.cwd / "state").read_text()) == steps - 1
        for name in ("records.bin", "fort.13"):
            records = struct.iter_unpack("iii", (ductile.cwd / name).read_bytes())
            assert list(records) == [(4, step, 4) for step in range(steps)], name


@pytest.mark.parametrize(
    ("language", "name", "mode"),
    [
        ("c++", "openmpi", "in-place"),
        ("c++", "mpich", "handover"),
        ("fortran", "mpich", "in-place"),
        ("fortran", "openmpi", "handover"),
        ("python", "openmpi", "in-place"),
        ("python", "openmpi", "handover"),
    ],
)
def test_logs_go_on_whoever_becomes_rank_0(ductile, find_mpi, language, name, mode):
    for log in LOGS[language]:
        (ductile.cwd / log).write_text("header\n" if log == "kept.log" else "of an earlier run\n" * 1000)
    job = ductile.start(*RUN, "-n", 2, "--mode", mode, *logger(ductile, find_mpi(name), language))
    wait_for_epoch(job, 0)
    # The writer is a founder, then one that has waited in place, then a newcomer.
    for epoch, request in enumerate([["3", "--remove", 0], ["--remove", 1]], 1):
        ductile.run("resize", "job", *request)
        wait_for_epoch(job, epoch)
    check_logs(ductile, language, finish(ductile, job))


def test_logs_survive_a_trial_and_a_dropped_resize(ductile, openmpi):
    script = (
        f"[ ! -e fail ] || {{ : >early.log; rm creat.log; mv kept.log old; exit 3; }}; exec {openmpi.program('logger')}"
    )
    job = ductile.start(*RUN, "-n", 1, "sh", "-c", script)
    wait_for_epoch(job, 0)
    ductile.run("tune", "job", "bcast=binomial")
    (ductile.cwd / "fail").touch()
    assert "exited with status 3" in ductile.run("resize", "job", 2, status=1).stderr
    check_logs(ductile, "c++", finish(ductile, job))


def test_a_wrapper_can_clear_the_output_folder_and_use_temporary_files(ductile, openmpi):
    script = """set -e; rm -rf out; mkdir out; cd out; echo $$ >settings; sed -i s/^/pid/ settings; rm "$(mktemp)"
                [ "$(cat settings)" = pid$$ ]; ln -s ../stop stop; exec "$0" """
    job = ductile.start(*RUN, "-n", 1, "sh", "-c", script, openmpi.program("logger"))
    wait_for_epoch(job, 0)
    ductile.run("resize", "job", 1, "--remove", 0)
    wait_for_epoch(job, 1)
    steps = finish(ductile, job)
    assert steps_in(ductile, "out/early.log") == list(range(steps))
    assert not list(ductile.cwd.glob("out/sed*"))


@pytest.mark.parametrize("script", ['exec env LD_PRELOAD=libm.so.6 "$0" >out', '"$0" | tee out'])
def test_a_wrapper_keeps_what_it_has_redirected(ductile, openmpi, script):
    job = ductile.start(*RUN, "-n", 1, "--mode", "handover", "sh", "-c", script, openmpi.program("logger"))
    wait_for_epoch(job, 0)
    ductile.run("resize", "job", 2)
    wait_for_epoch(job, 1)
    steps = finish(ductile, job)
    # The last lines of the old `tee` may come after the first of the new one.
    assert sorted(steps_in(ductile, "out")) == list(range(steps))


@pytest.mark.parametrize("language", LOGS)
def test_logs_go_on_after_a_recovery_and_a_resume(ductile, openmpi, language):
    program = logger(ductile, openmpi, language)
    job = ductile.start(*RUN, "-n", 1, "--snapshot-every", "100ms", *program)
    pid = wait_for_epoch(job, 0)
    taken = len(ductile.events("job", "snapshot_taken"))
    job.wait_for(lambda: len(ductile.events("job", "snapshot_taken")) > taken + 1, "a snapshot of some steps")
    os.kill(pid, signal.SIGKILL)
    wait_for_epoch(job, 1)
    ductile.run("suspend", "job", "saved")
    job.wait(75)
    job = ductile.start(*RUN, "-n", 2, "--resume", "saved", *program)
    wait_for_epoch(job, r"\d+")
    steps = finish(ductile, job)
    for name in LOGS[language]:
        written = steps_in(ductile, name)
        assert (written[0], written[-1]) == (0, steps - 1), name
        # The steps that were lost are written again.
        jumps = [after - before for before, after in itertools.pairwise(written) if after != before + 1]
        assert len(jumps) <= 1 and all(jump <= 0 for jump in jumps), name


def test_a_recovery_without_a_snapshot_begins_the_logs_anew(ductile, openmpi):
    job = ductile.start(*RUN, "-n", 1, "--snapshot-dir", "saved", openmpi.program("logger"))
    os.kill(wait_for_epoch(job, 0), signal.SIGKILL)
    wait_for_epoch(job, 1)
    steps = finish(ductile, job)
    assert steps_in(ductile, "early.log") == list(range(steps))


def test_restart_mode_continues_the_log_and_replaces_the_restart_file(ductile):
    script = """life=$(($(cat restart) + 1)); exec 3>log; echo "life $life" >&3; echo "began $life"
                until [ -e STOP ] || [ -e stop ]; do sleep 0.02; done; echo $life >restart; rm -f STOP"""
    (ductile.cwd / "restart").write_text("0\n")
    job = ductile.start(*RUN, "-n", 1, "--mode", "restart", "--stop-file", "STOP", "sh", "-c", script)
    job.wait_for_output("began 1")
    for life, leaver in enumerate([0, 1], 2):
        ductile.run("resize", "job", 1, "--remove", leaver)
        job.wait_for_output(f"began {life}")
    ductile.finish(job)
    assert (ductile.cwd / "log").read_text() == "life 1\nlife 2\nlife 3\n"
    assert (ductile.cwd / "restart").read_text() == "3\n"


def test_restart_mode_truncates_what_a_life_writes_again_and_again(ductile):
    script = """if [ -e latest ]; then echo fresh >latest; else sh -c 'echo 1 >latest'; exec 3>latest; echo 2 >&3; fi
                echo began; until [ -e STOP ] || [ -e stop ]; do sleep 0.02; done; rm -f STOP"""
    job = ductile.start(*RUN, "-n", 1, "--mode", "restart", "--stop-file", "STOP", "sh", "-c", script)
    job.wait_for_output("began")
    ductile.run("resize", "job", 1, "--remove", 0)
    job.wait_for_output("began", 2)
    ductile.finish(job)
    assert (ductile.cwd / "latest").read_text() == "fresh\n"


def test_a_plain_process_continues_the_log_of_the_one_that_had_its_index(ductile):
    script = (
        'exec 3>log.$DUCTILE_INDEX; echo start >&3; echo "began $DUCTILE_INDEX"; until [ -e stop ]; do sleep 0.02; done'
    )
    job = ductile.start(*RUN, "-n", 2, "--activation", "multi", "sh", "-c", script)
    job.wait_for_output("began", 2)
    ductile.run("resize", "job", 1)
    ductile.run("resize", "job", 2)
    job.wait_for_output("began 1", 2)
    ductile.finish(job)
    assert (ductile.cwd / "log.1").read_text() == "start\nstart\n"


def test_an_installation_with_a_space_in_its_path_preloads_too(ductile, openmpi):
    prefix = ductile.root / "my tools"
    shutil.copytree(openmpi.build / "libexec", prefix / "libexec")
    (prefix / "bin").mkdir()
    ductile.command = shutil.copy(ductile.command, prefix / "bin")
    job = ductile.run("run", "-n", 1, "cat", "/proc/self/maps")
    assert f"{prefix}/libexec/ductile/ductile-files.so" in job.stdout and job.stderr == ""


def test_a_program_with_address_sanitizer_starts(ductile):
    (ductile.cwd / "a.c").write_text('const char* __asan_default_options(void) { return ""; } int main() {}')
    ductile.execute("gcc", "-fsanitize=address", "-rdynamic", "a.c")
    assert ductile.run("run", "-n", 1, "./a.out").stderr == ""
