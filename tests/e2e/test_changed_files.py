"""A process that starts later runs the code, and reads the inputs, with which the job began."""

import os
import shutil
import signal

import pytest

from test_output_files import RUN, finish, logger, wait_for_epoch

WAIT = "until [ -e STOP ] || [ -e stop ]; do sleep 0.02; done"


def assert_names(process, name):
    assert f"/{name} has changed" in process.stderr and "--allow-changes" in process.stderr


def replace(path, contents):
    """As a build does, which cannot write to a program that runs."""
    new = path.with_name("new")
    new.write_bytes(contents)
    shutil.copymode(path, new)
    new.rename(path)


def start_wrapped(ductile, mpi, *options):
    """A script that reads two inputs, and starts a program with a library of its own. Gives these files too."""
    outside = ductile.root / "outside"
    outside.mkdir()
    files = [outside / name for name in ("wrapper", "app", "libextra.so", "argument")] + [ductile.cwd / "input"]
    wrapper, program, library, argument, inner = files
    wrapper.write_text(f'#!/bin/sh\ncat "$1" input >/dev/null\nLD_PRELOAD={library} exec {program}\n')
    wrapper.chmod(0o755)
    shutil.copy(mpi.program("logger"), program)
    ductile.env["LD_LIBRARY_PATH"] = str(mpi.build / "lib")
    ductile.execute("gcc", "-shared", "-o", library, "-x", "c", "/dev/null")
    for file in (argument, inner):
        file.write_text("1\n")
    job = ductile.start(*RUN, "-n", 1, *options, wrapper, argument)
    return job, wait_for_epoch(job, 0), files


@pytest.mark.parametrize(("name", "mode"), [("openmpi", "in-place"), ("mpich", "handover")])
def test_a_resize_is_dropped_until_the_file_is_back(ductile, find_mpi, name, mode):
    job, _, files = start_wrapped(ductile, find_mpi(name), "--mode", mode)
    for file in files:
        contents = file.read_bytes()
        replace(file, contents[:-1] + b" ")
        assert_names(ductile.run("resize", "job", 2, status=1), file.name)
        replace(file, contents)
    ductile.run("resize", "job", 2)
    finish(ductile, job)


def test_an_edit_that_keeps_size_and_time_drops_a_trial(ductile, openmpi):
    job, _, _ = start_wrapped(ductile, openmpi)
    file = ductile.cwd / "input"
    before = file.stat()
    file.write_text("2\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_names(ductile.run("tune", "job", "bcast=binomial", status=1), "input")
    finish(ductile, job)


def test_a_recovery_is_refused(ductile, openmpi):
    job, pid, _ = start_wrapped(ductile, openmpi, "--snapshot-every", "100ms")
    ductile.wait_for_event("job", "snapshot_taken")
    (ductile.cwd / "input").write_text("2\n")
    os.kill(pid, signal.SIGKILL)
    assert job.wait(None).returncode != 0
    assert_names(job, "input")


def test_changes_can_be_allowed(ductile, openmpi):
    job, _, _ = start_wrapped(ductile, openmpi, "--allow-changes")
    (ductile.cwd / "input").write_text("2\n")
    ductile.run("resize", "job", 2)
    finish(ductile, job)


@pytest.mark.parametrize(("language", "name"), [("fortran", "input"), ("python", "settings.py")])
def test_fortran_inputs_and_compiled_python_modules_count(ductile, openmpi, language, name):
    program = logger(ductile, openmpi, language)
    if language == "python":
        ductile.execute(program[0], "-m", "py_compile", name)
    job = ductile.start(*RUN, "-n", 1, *program)
    wait_for_epoch(job, 0)
    with (ductile.cwd / name).open("a") as file:
        file.write("2\n")
    assert_names(ductile.run("resize", "job", 2, status=1), name)
    finish(ductile, job)


@pytest.mark.parametrize(("change", "fate"), [("echo 2 | env -i tee input", "changed"), ("env -i rm input", "gone")])
def test_a_change_while_the_newcomer_starts_is_seen(ductile, openmpi, change, fate):
    """Without its variables, a process is not known for one of the job's."""
    (ductile.cwd / "input").write_text("1\n")
    script = f'[ ! -e early.log ] || {change}; cat input; exec "$0"'
    job = ductile.start(*RUN, "-n", 1, "sh", "-c", script, openmpi.program("logger"))
    wait_for_epoch(job, 0)
    assert f"/input has {fate}" in ductile.run("resize", "job", 2, status=1).stderr
    finish(ductile, job)


@pytest.mark.parametrize("options", [["--mode", "restart", "--stop-file", "STOP"], ["--activation", "multi"]])
def test_a_program_without_epochs_is_not_even_stopped(ductile, options):
    (ductile.cwd / "input").write_text("1\n")
    job = ductile.start(*RUN, "-n", 1, *options, "sh", "-c", f"cat input; {WAIT}")
    job.wait_for_output("^1$")
    (ductile.cwd / "input").write_text("2\n")
    assert_names(ductile.run("resize", "job", 2, status=1), "input")
    ductile.finish(job)
    assert job.stdout == "1\n"


def test_a_static_program_counts(ductile):
    source = '#include <unistd.h>\nint main() { write(1, "up\\n", 3); while (access("stop", F_OK)) usleep(9999); }'
    ductile.execute("gcc", "-static", "-w", "-o", "app", "-x", "c", "-", input=source)
    job = ductile.start(*RUN, "-n", 1, "--activation", "multi", "./app")
    job.wait_for_output("up")
    replace(ductile.cwd / "app", (ductile.cwd / "app").read_bytes() + b" ")
    assert_names(ductile.run("resize", "job", 2, status=1), "app")
    ductile.finish(job)


def test_what_is_no_input_raises_no_alarm(ductile):
    for name in ("rewritten", "renamed", "deleted", "touched", "../elsewhere"):
        (ductile.cwd / name).write_text("1\n")
    with (ductile.cwd / "huge").open("w") as huge:
        huge.truncate(1 << 40)
    script = f"""for file in rewritten renamed deleted touched huge; do head -c 1 <$file; done >/dev/null
                 head -c 1 <../elsewhere; echo $$ >>rewritten; echo $$ >$$; mv $$ renamed; echo began; {WAIT}"""
    job = ductile.start(*RUN, "-n", 1, "--activation", "multi", "sh", "-c", script)
    job.wait_for_output("began")
    (ductile.cwd / "deleted").unlink()
    (ductile.cwd / "touched").touch()
    (ductile.root / "elsewhere").write_text("2\n")
    ductile.run("resize", "job", 2)
    job.wait_for_output("began", 2)
    ductile.finish(job)


def test_an_input_that_could_have_been_written_counts(ductile, openmpi):
    inputs = [ductile.cwd / "held-input", ductile.cwd / "closed-input"]
    for file in [*inputs, ductile.cwd / "counter"]:
        file.write_text("1\n")
    job = ductile.start(*RUN, "-n", 1, openmpi.program("outputs"), "a")
    wait_for_epoch(job, 0)
    for file in inputs:
        file.write_text("2\n")
        assert_names(ductile.run("resize", "job", 2, status=1), file.name)
        file.write_text("1\n")
    ductile.run("resize", "job", 2)
    finish(ductile, job)


@pytest.mark.parametrize("argument", ["../case", "-i../case/input", "--case=../case/"])
def test_an_input_to_which_an_argument_leads_counts(ductile, argument):
    file = ductile.root / "case/input"
    file.parent.mkdir()
    file.write_text("1\n")
    script = f"cat <../case/input; {WAIT}"
    job = ductile.start(*RUN, "-n", 1, "--activation", "multi", "sh", "-c", script, "sh", argument)
    job.wait_for_output("^1$")
    file.write_text("2\n")
    assert_names(ductile.run("resize", "job", 2, status=1), "input")
    ductile.finish(job)
