"""The peak memory of the worst rank, as a fraction of the bound in docs/reference/data.md."""

from collections.abc import Iterator
from functools import partial

from cases.data import SIZES, resize
from measure import Bench, Figure


def run(bench: Bench) -> Iterator[Figure]:
    for label, size in SIZES.items():
        for name, mpi in bench.mpis.items():
            for layout, what in (("four", "four vectors"), ("matrix", "a matrix")):
                variants = {
                    f"{old} to {new}": partial(resize, bench, mpi, layout, size, old, new)
                    for old, new in ((1, 2), (2, 1), (3, 2))
                }
                worst = max(
                    (run["peak"] for run in bench.interleave(variants, rounds=1).values()), key=lambda peak: peak.value
                )
                yield Figure(f"Peak memory over its bound, {label} in {what}, {name}", "", worst, at_most=1)
