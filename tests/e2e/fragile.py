"""What tests/programs/fragile.c must compute."""

import functools
import re

from harness import Process

MASK = 2**64 - 1


@functools.cache
def right_result(steps: int, cells: int = 1000) -> int:
    values = [0] * cells
    for step in range(steps):
        values = [(old * 6364136223846793005 + (values[i - 1] >> 7) + i + step) & MASK for i, old in enumerate(values)]
    return sum(value * (i + 1) for i, value in enumerate(values)) & MASK


def results(job: Process) -> set[int]:
    """A job that is hit after it has printed its result prints it again."""
    return set(map(int, re.findall(r"^result=(\d+)$", job.stdout, re.MULTILINE)))


def epochs(job: Process) -> list[dict[str, int]]:
    """The epoch, size, step and fresh of each epoch's beginning."""
    lines = re.findall(r"^epoch=.*$", job.stdout, re.MULTILINE)
    return [{key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", line)} for line in lines]
