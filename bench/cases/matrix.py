"""Moving a block-cyclic matrix, against ScaLAPACK's pdgemr2d. Rates are counted as for blocks."""

import math
from collections.abc import Iterator
from functools import partial

from cases.data import GIB, ROUNDS, SIZES, by_hand, memcpy_figure, resize
from measure import Bench, Figure

BLOCK = 64  # As in move_data.cpp.


def run(bench: Bench) -> Iterator[Figure]:
    for label, size in SIZES.items():
        yield memcpy_figure(bench, label)
        order = math.isqrt(size // 8)
        for name, mpi in bench.mpis.items():
            for old, new in ((1, 2), (2, 1)):
                variants = {
                    "ours": partial(resize, bench, mpi, "matrix", size, old, new),
                    "theirs": partial(by_hand, bench, mpi, "plain_pdgemr2d", size, old, new, order, BLOCK),
                }
                ours, theirs = bench.interleave(variants, ROUNDS).values()
                what = f"{label} matrix, {old} to {new} ranks, {name}, against `pdgemr2d`"
                yield Figure(what, "GiB/s", ours["rate"], theirs["rate"], at_least=2 if size == GIB else None)
