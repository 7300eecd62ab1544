"""From a fault to computing again, for a job of two ranks on two nodes. The nodes are agents on this machine."""

import os
import signal
import time
from collections.abc import Iterator
from functools import partial

from harness import Mpi, process_stat, wait_until
from measure import Bench, Figure, Sample, reported

SILENCE_MS = 1000
SMALL, LARGE = 1, 256  # MiB


def recover(bench: Bench, mpi: Mpi, mib: int, silences_node: bool) -> Sample:
    ductile = bench.ductile
    ductile.run("pool", "start", "lab", "--hosts", "localhost:1", "--silence-timeout", f"{SILENCE_MS}ms")
    for name in ("second", "spare"):
        ductile.start("agent", "--pool", "lab", "--name", name, "--slots", 1)
        ductile.wait_for_event("lab", "node_joined", node=name)
    # Agents that share a machine would bind their ranks to the same core.
    options = ("--pool", "lab", "--name", "job", "-n", 2, "--bind-to", "none", "--snapshot-every", "1h")
    job = ductile.start("run", *options, mpi.bench_program("recover"), mib << 20)
    wait_until(lambda: ductile.events("job", "snapshot_taken"), "a snapshot", interval=0.1)
    rank = ductile.status("job")["ranks"][1]["pid"]
    agent = int(process_stat(rank)[1])

    struck_ms = time.monotonic() * 1000
    if silences_node:
        os.kill(agent, signal.SIGSTOP)
    else:
        os.kill(rank, signal.SIGKILL)
    running_ms = reported(job.wait())["running_ms"]
    ductile.run("pool", "stop", "lab")
    return {"ms": running_ms - struck_ms}


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        if name == "mpich":  # Debian's MPICH 4.0 hangs in MPI_Finalize across nodes.
            continue
        variants = {
            "rank": partial(recover, bench, mpi, SMALL, False),
            "data": partial(recover, bench, mpi, LARGE, False),
            "node": partial(recover, bench, mpi, SMALL, True),
        }
        rank, data, node = (result["ms"] for result in bench.interleave(variants, rounds=5).values())
        yield Figure(f"From a rank's death to computing again, {SMALL} MiB, {name}", "ms", rank, at_most=1000)
        yield Figure(f"From a rank's death to computing again, {LARGE} MiB, {name}", "ms", data)
        what = f"From a node's silence to computing again, with a timeout of {SILENCE_MS} ms, {name}"
        yield Figure(what, "ms", node, at_most=SILENCE_MS + 1000)
