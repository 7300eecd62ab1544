"""What a benchmark is made of. Each module in cases/ has a function `run(bench: Bench) -> Iterator[Figure]`."""

import re
import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from harness import Ductile, Mpi, Process

Sample = Mapping[str, float]


@dataclass(frozen=True)
class Median:
    value: float
    low: float  # The quartiles.
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Median":
        ordered = sorted(values)
        quarter = len(ordered) // 4
        return cls(statistics.median(ordered), ordered[quarter], ordered[-1 - quarter])

    def text(self, unit: str) -> str:
        value, low, high = (f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}" for x in (self.value, self.low, self.high))
        return f"{value} {unit}".strip() + ("" if low == high else f" ({low} to {high})")


@dataclass(frozen=True)
class Figure:
    """One row of the table. The bounds apply to the ratio where there is a baseline, and to the value otherwise."""

    what: str
    unit: str
    measured: Median
    baseline: Median | None = None
    at_most: float | None = None
    at_least: float | None = None

    HEADER = "| What | Ductile | Baseline | Ratio | Target |\n|---|---|---|---|---|"

    @property
    def compared(self) -> float:
        return self.measured.value / self.baseline.value if self.baseline else self.measured.value

    @property
    def is_missed(self) -> bool:
        too_high = self.at_most is not None and self.compared > self.at_most
        return too_high or (self.at_least is not None and self.compared < self.at_least)

    def row(self) -> str:
        suffix = "x" if self.baseline else f" {self.unit}".rstrip()
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{words} {bound:g}{suffix}" for words, bound in bounds.items() if bound is not None)
        verdict = target and f"{target}: {'**missed**' if self.is_missed else 'met'}"
        comparison = [self.baseline.text(self.unit), f"{self.compared:.3f}x"] if self.baseline else ["", ""]
        return "| " + " | ".join([self.what, self.measured.text(self.unit), *comparison, verdict]) + " |"


@dataclass(frozen=True)
class Bench:
    ductile: Ductile  # Runs commands in a private home, as in the end-to-end tests.
    mpis: Mapping[str, Mpi]  # Those that are built and were asked for, by name.
    rounds: int | None  # From --rounds; overrides each case's own number.

    def interleave(self, variants: Mapping[str, Callable[[], Sample]], rounds: int) -> dict[str, dict[str, Median]]:
        """Runs the variants in turn, so that a drifting machine treats all alike. Gives result[variant][quantity]."""
        names = list(variants)
        samples: dict[str, list[Sample]] = {name: [] for name in names}
        for turn in range(self.rounds or rounds):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                samples[name].append(variants[name]())
        return {name: {key: Median.of(run[key] for run in runs) for key in runs[0]} for name, runs in samples.items()}


def reported(process: Process) -> Sample:
    """The NAME=NUMBER words that a program has printed."""
    words = re.findall(r"(?<!\S)([a-z_0-9]+)=(-?[0-9][0-9.e+-]*)(?!\S)", process.stdout)
    assert words, f"no figures in the output of\n{process}"
    return {name: float(number) for name, number in words}
