"""What tests/programs/fragile.c must compute."""

import functools
import re

from harness import Process

MASK = 2**64 - 1
ACCOUNTS = 60


@functools.cache
def right_result(steps: int, cells: int = 1000) -> int:
    """Of one group. Those of several add up."""
    values, accounts = [0] * cells, [0] * ACCOUNTS
    for step in range(steps):
        accounts = [(old * 31 + key + step) & MASK for key, old in enumerate(accounts)]
        values = [(old * 6364136223846793005 + (values[i - 1] >> 7) + i + step) & MASK for i, old in enumerate(values)]
    return sum(value * (i + 1) for data in (values, accounts) for i, value in enumerate(data)) & MASK


def results(job: Process) -> set[int]:
    """A job that is hit after it has printed its result prints it again."""
    return set(map(int, re.findall(r"^result=(\d+)$", job.stdout, re.MULTILINE)))


def epochs(job: Process) -> list[dict[str, int]]:
    """The epoch, size, step and fresh of each epoch's beginning."""
    lines = re.findall(r"^epoch=.*$", job.stdout, re.MULTILINE)
    return [{key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", line)} for line in lines]
