"""What a seed of the fault campaign stands for: the faults, the moment of the first, and the kind of job."""

import random
from dataclasses import dataclass
from typing import Self

# Their numbers are coprime, so consecutive seeds go through all pairs.
FAULTS = (
    "rank killed",
    "rank stopped",
    "agent killed",
    "agent stopped",
    "coordinator killed",
    "coordinator stopped",
    "host lost",
    "partition",
    "two hosts lost",
)
MOMENTS = (
    "random",
    "start",
    *(f"resize/{phase}" for phase in ("prepare", "agree", "commit", "drain", "renew", "fill")),
    "random",
    *(f"snapshot/{phase}" for phase in ("agree", "save", "copy", "write")),
    "random",
    *(f"recovery/{phase}" for phase in ("close", "start", "restore")),
    "random",
    "finalize",
)
# What a run may have besides, and the share of runs that do.
TRAITS = {
    "handover": 0.3,
    "snapshots on disk": 0.25,
    "groups": 0.35,
    "rank 0 replaced": 0.4,
    "uneven steps": 0.3,
    "input": 0.5,
    "neighbour": 0.35,
    "late neighbour": 0.1,
    "second fault": 0.35,
    "inner agent": 0.5,
}


def nodes_hit(fault: str) -> int:
    return 0 if fault.startswith(("rank", "coordinator")) else 2 if fault == "two hosts lost" else 1


@dataclass(frozen=True)
class Plan:
    faults: tuple[str, ...]
    moment: str
    traits: frozenset[str]

    @classmethod
    def of_seed(cls, seed: int) -> Self:
        choose = random.Random(f"plan {seed}")
        faults, moment = [FAULTS[seed % len(FAULTS)]], MOMENTS[seed % len(MOMENTS)]
        traits = {trait for trait, share in TRAITS.items() if choose.random() < share}
        if moment in ("resize/agree", "resize/renew"):
            traits.discard("handover")
        if moment == "snapshot/write":
            traits.add("snapshots on disk")
        if moment.startswith("resize/"):  # The trap must catch the resize that it is set for.
            traits.discard("rank 0 replaced")
        if "late neighbour" in traits:  # It takes two slots.
            traits = traits - {"groups"} | {"neighbour"}
        if "second fault" in traits:  # One of the three nodes must be left.
            faults.append(choose.choice([fault for fault in FAULTS if nodes_hit(faults[0]) + nodes_hit(fault) < 3]))
        return cls(tuple(faults), moment, frozenset(traits))

    def __str__(self) -> str:
        return f"{self.faults[0]} at {', then '.join((self.moment, *self.faults[1:]))} {sorted(self.traits)}"
