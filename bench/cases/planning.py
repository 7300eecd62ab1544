"""Planning for one rank of 100,000. It is arithmetic only: the collectives that some layouts need are not in it."""

from collections.abc import Iterator

from measure import Bench, Figure, reported

LAYOUTS = {
    "block": "a block",
    "weighted": "a weighted block",
    "grid": "a 3-D grid",
    "matrix": "a matrix",
    "items": "balanced items",
}


def run(bench: Bench) -> Iterator[Figure]:
    program = next(iter(bench.mpis.values())).bench_program("plan_time")
    result = bench.interleave({"plan": lambda: reported(bench.ductile.execute(program))}, rounds=11)["plan"]
    saved = result["saved_ms"]
    yield Figure("Planning saved 3-D boxes for one rank of 100,000, as a broker too", "ms", saved, at_most=50)
    for key, what in LAYOUTS.items():
        peers = result[f"{key}_peers"].value
        yield Figure(
            f"Planning {what} for one rank of 100,000, with {peers:g} peers", "ms", result[f"{key}_ms"], at_most=10
        )
