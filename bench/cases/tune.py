"""A pipeline with uneven stages after `ductile tune --auto`, against the library's default settings."""

import time
from collections.abc import Iterator
from functools import partial

from harness import Mpi
from measure import Bench, Figure, Sample, reported


def pipeline(bench: Bench, mpi: Mpi, tuned: bool) -> Sample:
    stop = bench.ductile.cwd / "stop"
    stop.unlink(missing_ok=True)
    job = bench.ductile.start("run", "--name", "pipeline", "-n", 2, mpi.bench_program("pipeline"), stop)
    if tuned:
        bench.ductile.run("tune", "--auto", "--window", "400ms", "pipeline")
    time.sleep(2)  # The time that is measured.
    stop.touch()
    return reported(job.wait())


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        variants = {"tuned": partial(pipeline, bench, mpi, True), "default": partial(pipeline, bench, mpi, False)}
        result = bench.interleave(variants, rounds=3)
        what = f"Uneven pipeline of 32 KiB messages after `tune --auto`, {name}, against the defaults"
        yield Figure(what, "steps/s", result["tuned"]["rate"], result["default"]["rate"])
