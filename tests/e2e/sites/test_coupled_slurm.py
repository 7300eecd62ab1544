"""`ductile couple` in a batch job of a real Slurm."""

import re
import shlex

import pytest

from cluster import Slurm
from harness import text_of, wait_until
from partners import TRANSPORTS
from testbed import running_testbed


@pytest.fixture(scope="module")
def hosts():
    with running_testbed("slurm.sh") as started:
        yield started


@pytest.fixture
def slurm(hosts, ductile, stage, openmpi):
    cluster = Slurm(hosts, ductile, stage, openmpi)
    ductile.env |= TRANSPORTS
    yield cluster
    cluster.clear()


def submit(slurm, output, *, resumes):
    def part(name, peer):
        folder = ["--snapshot-dir", f"{name}.saved", *(["--resume", f"{name}.saved"] if resumes else [])]
        return ["--name", name, "-n", 1, *folder, slurm.mpi.program("partner"), name, peer]

    command = shlex.join(map(str, [slurm.ductile.command, "couple", *part("a", "b"), "::", *part("b", "a")]))
    arguments = ("--parsable", f"--output={output}", "--nodes=2", "--ntasks-per-node=1", "--time=1")
    script = f'#!/bin/sh\ntrap : TERM\n{command}\necho "status $?"\n'
    return slurm.ask("sbatch", *arguments, input=script).strip()


def test_both_jobs_outlive_their_coordinator_and_are_saved_at_a_cancellation_and_the_time_limit(hosts, slurm, ductile):
    def await_text(output, text, count=1):
        path = ductile.cwd / output
        wait_until(lambda: text_of(path).count(text) >= count, f"{text} in {output}", timeout=120, interval=0.2)
        return text_of(path)

    first = submit(slurm, "first", resumes=False)
    await_text("first", "has size=1 new;", 2)
    host = re.findall(r"^host (.*)$", text_of(ductile.home / "pools/a-pool/contact"), re.MULTILINE)[0]
    hosts.output(host, "kill", "-KILL", ductile.coordinator_pid("a-pool"))
    await_text("first", "has been started again")
    # Output shows that a job is back with the pool.
    for name in "ab":
        (ductile.cwd / f"{name}.apart").touch()
        await_text("first", f"{name}: apart")
        (ductile.cwd / f"{name}.apart").unlink()
    slurm.ask("scancel", first)
    assert "status 75" in await_text("first", "status ")

    submit(slurm, "second", resumes=True)
    output = await_text("second", "status ")
    assert output.count("is near its time limit") == output.count("has size=1 new recovered;") == 2
    assert "status 75" in output
    assert "another frame" not in output
