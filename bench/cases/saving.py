"""Save and load with a program's own arrays, against a restart through MPI-IO and against MPI_Alltoallv by hand.

Beside MPI_Alltoallv, Ductile's time is the save with its checks, the drain, the fill and the load.
"""

from collections.abc import Iterator
from functools import partial

from cases.data import GIB, ROUNDS, by_hand, rate, warm_memory
from cases.mpi_io import warmed
from cases.restart import stop_and_restart
from harness import Mpi
from measure import Bench, Figure, Sample, reported

# The bytes in all and in an item.
DATA = {
    "1 GiB as a 3-D box": (GIB, 0),
    "1 GiB as shuffled items of 64 bytes": (GIB, 64),
    "256 MiB as shuffled items of 8 bytes": (GIB // 4, 8),
}


def resize(bench: Bench, mpi: Mpi, size: int, item: int, old: int, new: int) -> Sample:
    warm_memory(size)
    options = ["--name", "move", "-n", old, "--hosts", f"localhost:{max(old, new)}"]
    figures = reported(bench.ductile.run("run", *options, mpi.bench_program("save_load"), size, item, new))
    phases = bench.ductile.events("move", "epoch_started")[-1]["phases"]
    moving = figures["save_ms"] + (phases["drain"] + phases["fill"]) * 1e3 + figures["load_ms"]
    peak = max(value for name, value in figures.items() if name.startswith("peak"))
    return rate(size, moving) | {"pause_ms": figures["pause_ms"], "peak": peak}


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        variants = {
            "grow": partial(resize, bench, mpi, GIB, 0, 1, 2),
            "the same box": partial(warmed, GIB, stop_and_restart, bench, mpi, GIB, "mpi-io", "plain_restart_cube"),
            "one flat array": partial(warmed, GIB, stop_and_restart, bench, mpi, GIB, "mpi-io"),
        }
        pauses = {variant: result["pause_ms"] for variant, result in bench.interleave(variants, ROUNDS).items()}
        for data in ("the same box", "one flat array"):
            what = f"Pause for 1 to 2 ranks with a box of 1 GiB, {name}, against an MPI-IO restart of {data}"
            yield Figure(what, "ms", pauses["grow"], pauses[data], at_most=1 / 3)

        for label, (size, item) in DATA.items():
            peaks = []
            for old, new in ((1, 2), (2, 1)):
                variants = {
                    "put and get": partial(resize, bench, mpi, size, item, old, new),
                    "by hand": partial(by_hand, bench, mpi, "plain_redistribute", size, old, new, size, item),
                }
                ours, theirs = bench.interleave(variants, ROUNDS).values()
                what = f"{label}, {old} to {new} ranks, {name}, against `MPI_Alltoallv`"
                yield Figure(what, "GiB/s", ours["rate"], theirs["rate"], at_least=1)
                peaks.append(ours["peak"])
            worst = max(peaks, key=lambda peak: peak.value)
            yield Figure(f"Peak memory over its bound, {label}, {name}", "", worst, at_most=1)
