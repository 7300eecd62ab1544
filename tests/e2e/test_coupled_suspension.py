"""Coupled jobs that are suspended together."""

import signal

import pytest

from partners import LOOPBACK, await_changes, finish_partners, keep, start_pair, start_partner


@pytest.fixture(autouse=True)
def transports(ductile):
    ductile.env |= LOOPBACK


def test_a_timed_call_lets_its_job_be_suspended_after_its_peer(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:3")
    patient = start_partner(ductile, openmpi, "a", "c")
    timed = start_partner(ductile, openmpi, "b", "--linger", "c")
    server = start_partner(ductile, openmpi, "c", "--serve", 2, options=("--snapshot-dir", "c.saved"))
    await_changes(patient, "c", 1)
    timed.wait_for_output("^b: met$")
    suspension = ductile.start("suspend", "b", "b.saved")
    timed.wait_for_output("^b: pending$")
    server.signal(signal.SIGTERM)
    server.wait(75)
    assert "cannot couple with c: it was suspended" in patient.wait(1).stderr
    (ductile.cwd / "stop").touch()
    suspension.wait()
    timed.wait(75)


@pytest.mark.parametrize("call", ["should_resize", "sync"])
def test_a_job_goes_on_until_a_peer_that_waits_for_it_can_be_suspended_too(ductile, openmpi, call):
    ductile.env["PARTNER_CALL"] = call
    a, b = start_pair(ductile, openmpi, a=("-n", 2))
    apart = keep(ductile, a, "a", "apart")
    suspensions = [ductile.start("suspend", name, f"{name}.saved") for name in "ba"]
    ductile.wait_for_event("a", "snapshot_begun")
    # So many steps that none could be left from before it was held.
    a.wait_for_output("^a: goes on alone$", a.stdout.count("goes on alone") + 300)
    apart.unlink()
    for suspension in suspensions:
        suspension.wait()
    a.wait(75)
    b.wait(75)

    a = start_partner(ductile, openmpi, "a", "b", options=("--resume", "a.saved"))
    b = start_partner(ductile, openmpi, "b", "a", options=("--resume", "b.saved"))
    assert await_changes(a, "b", 1) == ["1 new recovered"]
    finish_partners(ductile, a, b, lose_frames=True)
    assert "another frame" not in a.stdout


def test_a_peer_that_does_not_come_holds_a_suspension_up_only_for_a_while(ductile, openmpi):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:2")
    late = start_partner(ductile, openmpi, "b", "--linger", "a")
    first = start_partner(ductile, openmpi, "a", "--timed", "b", options=("--resize-timeout", "8s"))
    late.wait_for_output("^b: met$")
    suspension = ductile.start("suspend", "b", "b.saved")
    late.wait_for_output("^b: pending$")
    ductile.run("suspend", "a", "a.saved")
    first.wait(75)
    (ductile.cwd / "stop").touch()
    suspension.wait()


def saver(openmpi, name, *options, saves=True):
    folder = ["--snapshot-dir", f"{name}.saved"] if saves else []
    return ["--name", name, "-n", 1, *folder, *options, openmpi.program("partner"), name, "b" if name == "a" else "a"]


def test_a_job_without_snapshots_serves_its_peer_until_that_is_saved(ductile, openmpi):
    jobs = ductile.start(
        "couple", "--hosts", "localhost:2", *saver(openmpi, "a"), "::", *saver(openmpi, "b", saves=False)
    )
    jobs.wait_for_output("has size=1 new;", 2)
    apart = keep(ductile, jobs, "b", "apart")
    jobs.signal(signal.SIGTERM)
    ductile.wait_for_event("a", "snapshot_begun")
    apart.unlink()
    assert "b: cancelled" in jobs.wait(75).stderr
    ductile.assert_nothing_left()


def test_jobs_that_have_not_met_yet_are_suspended_together(ductile, openmpi):
    apart, stuck = ductile.cwd / "a.apart", ductile.cwd / "b.stuck"
    apart.touch()
    stuck.touch()
    jobs = ductile.start("couple", "--hosts", "localhost:2", *saver(openmpi, "a"), "::", *saver(openmpi, "b"))
    jobs.wait_for_output("^(a: apart|b: stuck)$", 2)
    jobs.signal(signal.SIGTERM)
    for name in "ab":
        ductile.wait_for_event(name, "snapshot_begun")
    ductile.run("status", "a")
    stuck.unlink()
    jobs.wait_for_output("^a: goes on alone$", jobs.stdout.count("goes on alone") + 100)
    apart.unlink()
    jobs.wait(75)


def test_a_job_that_waits_for_a_peer_that_is_being_suspended_joins_it(ductile, openmpi):
    jobs = ductile.start("couple", "--hosts", "localhost:2", *saver(openmpi, "a"), "::", *saver(openmpi, "b"))
    jobs.wait_for_output("has size=1 new;", 2)
    ductile.run("suspend", "a", "a.saved")
    assert "b suspends itself: it waits for a, which is being suspended" in jobs.wait(75).stderr


def test_a_sigterm_saves_a_chain_at_one_frame(ductile, openmpi):
    def part(name, *peers):
        options = ["--name", name, "-n", 1, "--snapshot-dir", f"{name}.saved"]
        options += ["--resume", f"{name}.saved"] if (ductile.cwd / f"{name}.saved").exists() else []
        return [*options, openmpi.program("partner"), name, *peers]

    for news in ("new", "new recovered", "new recovered"):
        parts = [*part("a", "b"), "::", *part("b", "a", "c"), "::", *part("c", "b")]
        jobs = ductile.start("couple", "--hosts", "localhost:3", *parts)
        jobs.wait_for_output(f"has size=1 {news};", 4)
        jobs.signal(signal.SIGTERM)
        assert "another frame" not in jobs.wait(75).stdout
    ductile.assert_nothing_left()
