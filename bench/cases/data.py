"""Moving blocks, against MPI_Alltoallv by hand, and the memory that it takes.

Rates count all of the array, whether it changes owner or not. Ductile's time is the drain and the fill of a resize.
"""

import mmap
from collections.abc import Iterator
from functools import partial

from harness import Mpi
from measure import Bench, Figure, Sample, reported

GIB = 1 << 30
SIZES = {"1 GiB": GIB, "0.1 GiB": GIB // 10}
ROUNDS = 3


def rate(size: int, milliseconds: float) -> dict[str, float]:
    return {"rate": size / GIB / milliseconds * 1e3}


def warm_memory(size: int) -> None:
    """A virtual machine may give idle memory back to its host, and then the first touch costs ten times the move."""
    with mmap.mmap(-1, 3 * size, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(range(0, len(memory), mmap.PAGESIZE)))


def resize(bench: Bench, mpi: Mpi, layout: str, size: int, old: int, new: int) -> Sample:
    warm_memory(size)
    options = ["--name", "move", "-n", old, "--hosts", f"localhost:{max(old, new)}"]
    peaks = reported(bench.ductile.run("run", *options, mpi.bench_program("move_data"), layout, size, new))
    phases = bench.ductile.events("move", "epoch_started")[-1]["phases"]
    return rate(size, (phases["drain"] + phases["fill"]) * 1e3) | {"peak": max(peaks.values())}


def by_hand(bench: Bench, mpi: Mpi, program: str, size: int, old: int, new: int, *args: object) -> Sample:
    """Under Ductile's launcher, so that the ranks are bound to cores in the same way."""
    warm_memory(size)
    ranks = max(old, new)
    job = bench.ductile.run(
        "run", "-n", ranks, "--hosts", f"localhost:{ranks}", mpi.bench_program(program), *args, old, new
    )
    return rate(size, reported(job)["move_ms"])


def memcpy_figure(bench: Bench, label: str) -> Figure:
    def copy() -> Sample:
        program = next(iter(bench.mpis.values())).bench_program("plain_memcpy")
        return rate(SIZES[label], reported(bench.ductile.execute(program, SIZES[label]))["move_ms"])

    return Figure(f"`memcpy` of {label}", "GiB/s", bench.interleave({"copy": copy}, rounds=3)["copy"]["rate"])


def run(bench: Bench) -> Iterator[Figure]:
    for label, size in SIZES.items():
        yield memcpy_figure(bench, label)
        for name, mpi in bench.mpis.items():
            for old, new in ((1, 2), (2, 1), (2, 3)):
                variants = {
                    layout: partial(resize, bench, mpi, layout, size, old, new) for layout in ("block", "vector")
                }
                variants["by hand"] = partial(by_hand, bench, mpi, "plain_alltoallv", size, old, new, size)
                result = bench.interleave(variants, ROUNDS)
                for layout in ("block", "vector"):
                    what = f"{label} {layout}, {old} to {new} ranks, {name}, against `MPI_Alltoallv`"
                    target = 1.3 if size == GIB else None
                    yield Figure(what, "GiB/s", result[layout]["rate"], result["by hand"]["rate"], at_least=target)
