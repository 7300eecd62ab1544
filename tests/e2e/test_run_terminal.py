"""`ductile run` among pipes, terminals and signals."""

import contextlib
import fcntl
import os
import pty
import signal
import termios

import pytest

from harness import process_stat, wait_until


def start_script(ductile, script, **options):
    return ductile.start("run", "--name", "job", "-n", 1, "sh", "-c", script, **options)


@contextlib.contextmanager
def pipe():
    read_end, write_end = os.pipe()
    with open(read_end, "rb", 0) as reader, open(write_end, "wb", 0) as writer:
        yield reader, writer


def test_any_bytes_pass_from_a_file_and_back(ductile):
    data = os.urandom(1_000_000)
    (ductile.cwd / "in").write_bytes(data)
    ductile.execute("sh", "-c", '"$0" run -n 1 cat <in >out && cat in | "$0" run -n 1 cat >>out', ductile.command)
    assert (ductile.cwd / "out").read_bytes() == data * 2


@pytest.mark.parametrize("redirection", ["</dev/null", "<&-", "0>/dev/null", "</"])
def test_an_input_with_nothing_to_read_just_ends(ductile, redirection):
    assert ductile.execute("sh", "-c", f'"$0" run -n 1 wc -c {redirection}', ductile.command).stdout == "0\n"


def test_inherited_streams_keep_their_mode_and_an_open_input_holds_nothing(ductile):
    with pipe() as (job_input, to_job), pipe() as (from_job, job_output):
        job = start_script(ductile, "read a; echo $a; read b", stdin=job_input, stdout=job_output)
        to_job.write(b"one\n")
        assert from_job.readline() == b"one\n"
        assert os.get_blocking(job_input.fileno()) and os.get_blocking(job_output.fileno())
        to_job.write(b"two\n")
        job.wait()


def test_streams_that_do_not_block_lose_nothing(ductile):
    with pipe() as (from_job, job_output):
        os.set_blocking(job_output.fileno(), False)
        job = start_script(ductile, "seq 200000", stdout=job_output)
        job_output.close()
        assert len(from_job.read().split()) == 200000
    job.wait()


def test_a_closed_pipe_ends_the_job_without_a_word(ductile):
    with pipe() as (from_job, job_output):
        job = start_script(ductile, "yes", stdout=job_output)
        assert from_job.read(2) == b"y\n"
    assert job.wait(141).stderr == ""
    ductile.assert_nothing_left()


def test_output_that_cannot_be_written_is_a_failure(ductile):
    with open("/dev/full", "wb") as full:
        assert "No space left" in start_script(ductile, "echo result", stdout=full).wait(1).stderr


def test_a_signal_ends_a_job_whose_reader_is_stuck(ductile):
    with pipe() as (from_job, job_output):
        job = start_script(ductile, "yes", stdout=job_output)
        from_job.read(2)
        job.signal(signal.SIGTERM)
        job.wait(143)
    ductile.assert_nothing_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signals_reach_the_ranks(ductile, number):
    traps = f"trap 'echo got1' USR1; trap 'echo got2' USR2; trap 'echo bye; exit' {number.value}"
    job = start_script(ductile, f"{traps}; echo up; while :; do sleep 0.05; done")
    job.wait_for_output("up")
    for sent, answer in [(signal.SIGUSR1, "got1"), (signal.SIGUSR2, "got2")]:
        job.signal(sent)
        job.wait_for_output(answer)
    job.signal(number)
    assert "bye" in job.wait(128 + number).stdout
    ductile.assert_nothing_left()


def test_a_second_ctrl_c_does_not_wait_even_for_the_pool(ductile):
    job = start_script(ductile, "trap '' INT; echo up; exec sleep 1000")
    job.wait_for_output("up")
    coordinator = ductile.coordinator_pid("job")
    os.kill(coordinator, signal.SIGSTOP)
    try:
        # Signals that come together count as one, so press until it shows.
        wait_until(lambda: job.stderr or job.signal(signal.SIGINT), "the message", interval=0.7)
        assert job.wait(None).returncode in (130, -signal.SIGINT)
    finally:
        os.kill(coordinator, signal.SIGCONT)
    assert "before its pool had confirmed" in job.stderr
    ductile.assert_nothing_left()


def test_nohup_is_respected(ductile):
    script = "trap 'echo alive; exit 0' USR1; echo up; while :; do sleep 0.05; done"
    job = ductile.spawn("nohup", ductile.command, "run", "-n", 1, "sh", "-c", script)
    job.wait_for_output("up")
    job.signal(signal.SIGHUP)
    job.signal(signal.SIGUSR1)
    assert "alive" in job.wait().stdout


def test_a_background_job_runs_and_reads_the_terminal_after_fg(ductile):
    keyboard, terminal = pty.openpty()
    script = """
        set -m
        "$0" run -n 1 sh -c 'echo up; read line; echo "job got $line"' &
        echo "pid $!"
        read line; echo "shell got $line"
        fg >/dev/null
    """
    shell = ductile.spawn(
        *("bash", "-c", script, ductile.command),
        stdin=terminal,
        stderr=terminal,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    try:
        shell.wait_for_output("^up")
        os.write(keyboard, b"first\n")
        assert process_stat(shell.wait_for_output(r"pid (\d+)")[0])[0] != "T"
        shell.wait_for_output("shell got first")
        os.write(keyboard, b"second\n")
        assert "job got second" in shell.wait().stdout
    finally:
        os.close(keyboard)
        os.close(terminal)
