"""Each kind of work at ten times a usual size, with the usual size as the baseline."""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cases.scale import HERE
from harness import Ductile, Process, wait_until
from measure import Bench, Figure, Sample, reported


def timed(ductile: Ductile, *words: object) -> Sample:
    began = time.perf_counter()
    ductile.run(*words)
    return {"ms": (time.perf_counter() - began) * 1e3}


def plain_job(ductile: Ductile, activation: str, size: int) -> Sample:
    return timed(ductile, "run", "-n", size, "--hosts", f"localhost:{size}", "--activation", activation, "/bin/true")


def nodes(ductile: Ductile, count: int) -> Sample:
    """All agents share this machine, so only the coordinator's own time is that of a real pool."""
    ductile.run("pool", "start", "many", "--hosts", f"node[1-{count}]:1", "--ssh", HERE)
    ductile.run("run", "--pool", "many", "-n", count, "--bind-to", "none", "--activation", "multi", "/bin/true")
    return processor_time(ductile, [])


def groups(ductile: Ductile, count: int) -> Sample:
    sections = [word for group in range(count) for word in (":", "--group", f"g{group}", "-n", "1..2", "/bin/true")]
    return timed(ductile, "run", "--hosts", f"localhost:{count}", "--activation", "multi", *sections[1:])


def pieces(ductile: Ductile, count: int) -> Sample:
    """Suspends stand-in ranks, each with an empty piece, and resumes them on one rank."""
    rank = ductile.command.parents[1] / "bench/stand_in_rank"
    run = partial(ductile.start, "run", "--hosts", f"localhost:{count}", env={"DUCTILE_PMI": "pmi1"})
    job = run("--name", "saving", "-n", count, rank)
    wait_until(lambda: ductile.events("saving", "epoch_started"), "the first epoch", interval=0.2)
    began = time.perf_counter()
    ductile.run("suspend", "saving", "pieces")
    job.wait(75)
    job = run("--name", "restoring", "-n", 1, "--resume", "pieces", rank)
    ductile.wait_for_event("restoring", "epoch_started")
    sample = {"ms": (time.perf_counter() - began) * 1e3}
    ductile.run("cancel", "restoring")
    job.wait(status=None)
    for folder in (ductile.cwd / "pieces", ductile.home / "pools/saving", ductile.home / "pools/restoring"):
        shutil.rmtree(folder)
    return sample


def fill_pool(ductile: Ductile, slots: int, jobs: int) -> list[Process]:
    ductile.run("pool", "start", "many", "--hosts", f"localhost:{slots}")
    log = ductile.home / "pools/many/events.jsonl"
    runs = [ductile.start("run", "--pool", "many", "--name", f"j{job}", "-n", 1, "sleep", 600) for job in range(jobs)]
    for kind, count in (("job_submitted", jobs), ("process_started", slots)):
        wait_until(partial(has_events, log, kind, count), f"{count} times {kind}", interval=0.2)
    return runs


def has_events(log: Path, kind: str, count: int) -> bool:
    return log.read_text().count(f'"{kind}"') >= count


def empty_pool(ductile: Ductile, runs: list[Process]) -> None:
    ductile.run("pool", "stop", "many", "--force")
    for process in runs:
        process.wait(status=None)


def waiting_jobs(ductile: Ductile, jobs: int) -> Sample:
    return processor_time(ductile, fill_pool(ductile, 1, jobs))


def processor_time(ductile: Ductile, runs: list[Process]) -> Sample:
    """The coordinator's so far. Its pool is then stopped."""
    nanoseconds = Path(f"/proc/{ductile.coordinator_pid('many')}/schedstat").read_text().split()[0]
    empty_pool(ductile, runs)
    return {"ms": int(nanoseconds) / 1e6}


def cancel(ductile: Ductile, jobs: int) -> Sample:
    runs = fill_pool(ductile, jobs, jobs)
    sample = timed(ductile, "cancel", "j0")
    empty_pool(ductile, runs)
    return sample


def tracked_names(ductile: Ductile, program: Path, count: int) -> Sample:
    return reported(ductile.run("run", "-n", 1, program, count))


def run(bench: Bench) -> Iterator[Figure]:
    ductile = bench.ductile
    program = next(iter(bench.mpis.values())).bench_program("many_names")
    kinds: list[tuple[str, int, Callable[[int], Sample]]] = [
        ("slots of one job", 10_000, partial(plain_job, ductile, "single")),
        ("processes on one node", 200, partial(plain_job, ductile, "multi")),
        ("waiting jobs, coordinator's processor time", 200, partial(waiting_jobs, ductile)),
        ("running jobs, one cancel", 50, partial(cancel, ductile)),
        ("tracked names", 2_000, partial(tracked_names, ductile, program)),
        ("nodes join and run a job, coordinator's processor time", 25, partial(nodes, ductile)),
        ("groups of one job", 100, partial(groups, ductile)),
        ("snapshot pieces, saved and restored", 100, partial(pieces, ductile)),
    ]
    for what, usual, measure in kinds:
        result = bench.interleave({"usual": partial(measure, usual), "many": partial(measure, 10 * usual)}, rounds=3)
        yield Figure(f"{10 * usual:,} {what}", "ms", result["many"]["ms"], result["usual"]["ms"], at_most=15)
        if usual == 10_000:
            yield Figure(f"{10 * usual:,} {what}", "ms", result["many"]["ms"], at_most=2000)
