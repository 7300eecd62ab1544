"""Output that is no plain log survives later processes too, and so do folders."""

import os
import signal

import pytest

from test_output_files import RUN, finish, wait_for_epoch

RESTART = ["--mode", "restart", "--stop-file", "STOP"]


def read(ductile, name):
    return (ductile.cwd / name).read_text()


def numbers(ductile, name):
    return [int(word) for word in read(ductile, name).split()]


def crash_and_catch_up(ductile, job):
    pid = wait_for_epoch(job, 1)
    taken = len(ductile.events("job", "snapshot_taken"))
    job.wait_for(lambda: len(ductile.events("job", "snapshot_taken")) > taken + 1, "a snapshot of some steps")
    os.kill(pid, signal.SIGKILL)
    wait_for_epoch(job, 2)
    marks = read(ductile, "table").count("x")
    job.wait_for(lambda: read(ductile, "table").count("x") > marks + 3, "steps beyond those that were lost")


def check_progress(ductile, steps):
    """The steps that a recovery loses are written twice."""
    assert read(ductile, "table").rstrip("-") == "x" * steps
    assert list(dict.fromkeys(numbers(ductile, "late.log"))) == list(range(steps))
    head, *frames = numbers(ductile, "trajectory")
    assert (head, list(dict.fromkeys(frames))) == (steps - 1, list(range(0, steps, 3)))


@pytest.mark.parametrize(("name", "mode"), [("openmpi", "in-place"), ("mpich", "handover")])
def test_tables_trajectories_and_late_logs_go_on(ductile, find_mpi, name, mode):
    (ductile.cwd / "counter").write_text("0\n")
    program = find_mpi(name).program("outputs")
    job = ductile.start(*RUN, "-n", 1, "--mode", mode, "--snapshot-every", "100ms", program, "a")
    wait_for_epoch(job, 0)
    ductile.run("resize", "job", 2, "--remove", 0)
    crash_and_catch_up(ductile, job)
    check_progress(ductile, finish(ductile, job))


def test_a_resumed_job_writes_anew_what_was_no_progress(ductile, openmpi):
    program = openmpi.program("outputs")
    job = ductile.start(*RUN, "-n", 1, "--snapshot-every", "100ms", "--snapshot-dir", "saved", program, "first")
    wait_for_epoch(job, 0)
    ductile.run("suspend", "job", "saved")
    job.wait(75)
    (ductile.cwd / "result").write_text("an answer that came after the snapshot")
    job = ductile.start(*RUN, "-n", 2, "--resume", "saved", "--allow-changes", program, "second")
    wait_for_epoch(job, r"\d+")
    check_progress(ductile, finish(ductile, job))
    assert (read(ductile, "parameter"), read(ductile, "result")) == ("second", "second")


def test_a_leaver_that_never_wrote_adds_no_trailer(ductile, openmpi):
    job = ductile.start(*RUN, "-n", 1, openmpi.program("outputs"), "a")
    for epoch, size in enumerate([2, 1]):
        wait_for_epoch(job, epoch)
        ductile.run("resize", "job", size)
    steps = finish(ductile, job)
    assert read(ductile, "document").split() == [*map(str, range(steps)), "end"]


def test_a_compressed_stream_keeps_its_one_writer(ductile, openmpi):
    ductile.env["DOCUMENT"] = "document.gz"
    job = ductile.start(*RUN, "-n", 1, openmpi.program("outputs"), "a")
    wait_for_epoch(job, 0)
    assert "/document.gz" in ductile.run("resize", "job", 1, "--remove", 0, status=1).stderr
    ductile.run("resize", "job", 2)
    steps = finish(ductile, job)
    assert read(ductile, "document.gz").split() == [*map(str, range(steps)), "end"]


def test_a_wrapper_can_set_folders_aside_and_make_them_anew(ductile, openmpi):
    script = """set -e; rm -rf frames.old; mv frames frames.old; [ ! -e frames ]; mkdir frames; [ -z "$(ls frames)" ]
                mkdir -p backup; mv late.log backup; [ -e backup/late.log ]; [ -e frames.old/earlier ]
                rm -rf work; cp -r template work; [ "$(cat work/deep/input)" = 1 ]; [ ! -e work/template ]
                mkfifo work/$$; [ -p work/$$ ]
                rm -f linked; ln template/deep/input linked; [ -e linked ]; exec "$0" a"""
    ductile.execute(
        "sh", "-c", "mkdir -p frames template/deep; echo 1 | tee template/deep/input frames/earlier late.log"
    )
    job = ductile.start(*RUN, "-n", 1, "--snapshot-every", "100ms", "sh", "-c", script, openmpi.program("outputs"))
    wait_for_epoch(job, 0)
    ductile.run("resize", "job", 1, "--remove", 0)
    crash_and_catch_up(ductile, job)
    steps = finish(ductile, job)
    check_progress(ductile, steps)
    assert sorted(map(int, os.listdir(ductile.cwd / "frames"))) == list(range(steps))
    assert (os.listdir(ductile.cwd / "frames.old"), read(ductile, "backup/late.log")) == (["earlier"], "1\n")


def test_restart_mode_continues_what_is_appended_to_and_replaces_a_document(ductile):
    script = """life=$(($(cat restart) + 1)); echo head >log; exec 3>result.json 4>buffered; echo $life >>log
                echo "began $life"; until [ -e STOP ] || [ -e stop ]; do sleep 0.02; done
                echo "{\\"life\\": $life}" >&3; echo $life >&4; echo $life >restart; rm -f STOP"""
    (ductile.cwd / "restart").write_text("0\n")
    job = ductile.start(*RUN, "-n", 1, *RESTART, "sh", "-c", script)
    job.wait_for_output("began 1")
    ductile.run("resize", "job", 1, "--remove", 0)
    job.wait_for_output("began 2")
    ductile.finish(job)
    assert read(ductile, "log") == "head\n1\nhead\n2\n"
    assert (read(ductile, "result.json"), read(ductile, "buffered")) == ('{"life": 2}\n', "1\n2\n")
