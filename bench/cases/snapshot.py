"""The time that a program spends in should_resize for one snapshot, against one memcpy of a rank's data."""

from collections.abc import Iterator
from functools import partial

from harness import Mpi
from measure import Bench, Figure, Sample, reported

MIB = 1 << 20
SIZES = {"64 MiB": 64 * MIB, "256 MiB": 256 * MIB}


def snapshots(bench: Bench, mpi: Mpi, size: int) -> Sample:
    program = mpi.bench_program("snapshot_pause")
    job = bench.ductile.run("run", "--snapshot-every", "1h", "-n", 2, program, size)
    assert "cannot save" not in job.stderr, job
    return reported(job)


def run(bench: Bench) -> Iterator[Figure]:
    name, mpi = next(iter(bench.mpis.items()))  # Saving makes no MPI call.
    variants = {label: partial(snapshots, bench, mpi, size) for label, size in SIZES.items()}
    for label, result in bench.interleave(variants, rounds=5).items():
        what = f"of 2 ranks with {label} each, {name}, against `memcpy`"
        yield Figure(f"Pause for a snapshot {what}", "ms", result["pause_ms"], result["memcpy_ms"], at_most=2)
        for ordinal in ("first", "second"):
            measured = result[f"{ordinal}_ms"]
            yield Figure(f"The {ordinal} snapshot {what}; it takes new memory", "ms", measured, result["memcpy_ms"])
