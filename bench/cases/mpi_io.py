"""A whole grow from 1 to 2 ranks, against stopping, writing with MPI-IO, starting again and reading."""

from collections.abc import Iterator
from functools import partial

from cases.data import GIB, ROUNDS, SIZES, memcpy_figure
from cases.pause import grow
from cases.restart import stop_and_restart
from measure import Bench, Figure


def run(bench: Bench) -> Iterator[Figure]:
    for label, size in SIZES.items():
        yield memcpy_figure(bench, label)
        for name, mpi in bench.mpis.items():
            variants = {
                "grow": partial(grow, bench, mpi, size),
                "restart": partial(stop_and_restart, bench, mpi, size, "mpi-io"),
            }
            ours, theirs = bench.interleave(variants, ROUNDS).values()
            what = f"Pause for 1 to 2 ranks with {label}, {name}, against a restart through MPI-IO"
            yield Figure(what, "ms", ours["pause_ms"], theirs["pause_ms"], at_most=0.2 if size == GIB else None)
