"""Latency and bandwidth after a grow from 1 to 2 ranks, against a job that was started with 2."""

from collections.abc import Iterator
from functools import partial

from harness import Mpi
from measure import Bench, Figure, Sample, reported


def sample(bench: Bench, mpi: Mpi, first_size: int) -> Sample:
    return reported(bench.ductile.run("run", "-n", first_size, mpi.bench_program("ping_pong")))


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        variants = {"grown": partial(sample, bench, mpi, 1), "started": partial(sample, bench, mpi, 2)}
        grown, started = bench.interleave(variants, rounds=41).values()
        what = f"after a grow against a job started at that size, {name}"
        yield Figure(f"8-byte latency {what}", "us", grown["latency_us"], started["latency_us"], at_most=1.05)
        yield Figure(
            f"1 MiB bandwidth {what}", "GB/s", grown["bandwidth_gb_s"], started["bandwidth_gb_s"], at_least=0.95
        )
