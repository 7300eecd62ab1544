"""A whole grow from 1 to 2 ranks, against stopping, writing with MPI-IO, starting again and reading."""

from collections.abc import Callable, Iterator
from functools import partial

from cases.data import GIB, ROUNDS, SIZES, memcpy_figure, warm_memory
from cases.pause import grow
from cases.restart import stop_and_restart
from measure import Bench, Figure, Sample


def warmed(size: int, variant: Callable[..., Sample], *args: object) -> Sample:
    warm_memory(size)
    return variant(*args)


def run(bench: Bench) -> Iterator[Figure]:
    for label, size in SIZES.items():
        yield memcpy_figure(bench, label)
        for name, mpi in bench.mpis.items():
            variants = {
                "grow": partial(warmed, size, grow, bench, mpi, size),
                "restart": partial(warmed, size, stop_and_restart, bench, mpi, size, "mpi-io"),
            }
            ours, theirs = bench.interleave(variants, ROUNDS).values()
            what = f"Pause for 1 to 2 ranks with {label}, {name}, against a restart through MPI-IO"
            yield Figure(what, "ms", ours["pause_ms"], theirs["pause_ms"], at_most=0.2 if size == GIB else None)
