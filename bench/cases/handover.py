"""The pause of a handover: against spawn and merge, and with much data against none."""

from collections.abc import Iterator
from functools import partial

from cases.data import GIB, SIZES
from cases.pause import spawn_and_merge
from harness import Mpi
from measure import Bench, Figure, Sample, reported


def hand_over(bench: Bench, mpi: Mpi, ranks: int, program: str, size: int) -> Sample:
    return reported(bench.ductile.run("run", "--mode", "handover", "-n", ranks, mpi.bench_program(program), size))


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        variants = {"grow": partial(hand_over, bench, mpi, 1, "grow_pause", 8)}
        if name == "openmpi":  # Debian's MPICH cannot spawn.
            variants["spawn"] = partial(spawn_and_merge, bench, mpi)
        pause = {variant: result["pause_ms"] for variant, result in bench.interleave(variants, rounds=7).items()}
        what = f"Handover pause for 1 to 2 ranks, {name}"
        if "spawn" in pause:
            yield Figure(f"{what}, against `MPI_Comm_spawn` + merge", "ms", pause["grow"], pause["spawn"], at_most=0.05)
        else:
            yield Figure(what, "ms", pause["grow"])

        sizes = SIZES | {"none": 2}
        variants = {label: partial(hand_over, bench, mpi, 2, "same_size_pause", size) for label, size in sizes.items()}
        result = bench.interleave(variants, rounds=7)
        for label, size in SIZES.items():
            what = f"Handover pause at 2 ranks with {label} from `ductile_alloc`, {name}, against no data"
            target = 2 if size == GIB else None
            yield Figure(what, "ms", result[label]["pause_ms"], result["none"]["pause_ms"], at_most=target)
        yield Figure(f"The successors' first pass over that 1 GiB, {name}", "ms", result["1 GiB"]["first_pass_ms"])
