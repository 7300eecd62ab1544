"""Modelled: the real coordinator and relays of 16,384 nodes with 64 ranks each, over a network that is arithmetic."""

from collections.abc import Iterator

from measure import Bench, Figure, reported

NODES, RANKS, MANY = 16384, 64, 1000
RESIZES = {
    "grow_one": "grow by one node",
    "shrink_one": "shrink by one node",
    "grow_many": f"grow by {MANY:,} nodes",
    "shrink_many": f"shrink by {MANY:,} nodes",
}
AGENT = {
    "reads": "reads the world, on a new node",
    "applies": "applies the change",
    "lays_out": "lays out the next world",
}


def run(bench: Bench) -> Iterator[Figure]:
    program = bench.ductile.command.parents[1] / "bench/million/million"
    variants = {"model": lambda: reported(bench.ductile.execute(program, NODES, RANKS, MANY, timeout=600))}
    result = bench.interleave(variants, rounds=5)["model"]
    what = f"Modelled, {NODES:,} nodes of {RANKS} ranks:"
    for key, resize in RESIZES.items():
        yield Figure(f"{what} {resize}, Ductile's share", "ms", result[f"{key}_ms"], at_most=500)
        yield Figure(f"{what} {resize}, coordinator's processor time", "ms", result[f"{key}_processor_ms"])
        yield Figure(f"{what} {resize}, coordinator's traffic", "KiB", result[f"{key}_kib"])
    yield Figure(f"{what} the job's start, Ductile's share", "ms", result["start_ms"])
    yield Figure(f"{what} coordinator's peak memory, without connections", "MiB", result["peak_mib"], at_most=1024)
    yield Figure(f"A world of {NODES * RANKS:,} ranks in a message", "bytes", result["world_bytes"])
    for key, work in AGENT.items():
        yield Figure(f"One agent with {NODES * RANKS:,} ranks {work}", "ms", result[f"agent_{key}_ms"])
