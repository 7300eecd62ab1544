"""From the start of a helper job to the epoch that has its slot, on each real scheduler. It needs root."""

import contextlib
import re
import sys
from collections.abc import Iterator
from datetime import datetime
from functools import partial

import pytest

from cluster import Cluster, GridEngine, HtCondor, Slurm
from harness import Ductile, copy_for_all
from measure import Bench, Figure, Sample


def started_at(cluster: Cluster, job_id: str) -> float:
    """When the job's script began. Under Slurm that is well before the agent's command, which srun has to start."""
    if not isinstance(cluster, Slurm):
        return float((cluster.ductile.cwd / "started").read_text())
    logs = "".join(path.read_text() for path in cluster.hosts.folder.glob("log/slurmd-*.log"))
    [stamp] = re.findall(rf"^\[(\S+)\] Launching batch job {job_id} ", logs, re.MULTILINE)
    return datetime.fromisoformat(stamp).timestamp()


def grow(cluster: Cluster) -> Sample:
    ductile = cluster.ductile
    ductile.run("resize", "job", 2)
    start = started_at(cluster, ductile.events("job", "helper_submitted")[-1]["id"])
    seconds = ductile.events("job", "epoch_started")[-1]["time"] - start
    ductile.run("resize", "job", 1)
    return {"ms": 1000 * seconds}


def measure(bench: Bench, cluster: Cluster) -> Figure:
    ductile = cluster.ductile
    stamper = ductile.cwd / "ductile"
    stamper.write_text(f'#!/bin/sh\ndate +%s.%N >{ductile.cwd}/started\nexec {ductile.command} "$@"\n')
    stamper.chmod(0o755)
    job = cluster.start("-n", 1, "--remote-ductile", stamper)
    result = bench.interleave({"grow": partial(grow, cluster)}, rounds=7)
    job.finish()
    return Figure(f"Helper job's start to the new epoch, {cluster.name}", "ms", result["grow"]["ms"], at_most=1000)


def run(bench: Bench) -> Iterator[Figure]:
    if "openmpi" not in bench.mpis:
        return
    kinds: list[type[Cluster]] = [Slurm, GridEngine, HtCondor]
    for kind in kinds:
        try:
            with kind.testbed() as hosts, contextlib.closing(Ductile(bench.ductile.command)) as ductile:
                yield measure(bench, kind(hosts, ductile, partial(copy_for_all, ductile.root), bench.mpis["openmpi"]))
        except pytest.skip.Exception as reason:
            print(f"{kind.name} is left out: {reason}", file=sys.stderr)
