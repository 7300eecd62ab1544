"""Resizes across 16 to 256 real agents, each with its own TLS link over loopback and one stand-in rank."""

import json
import re
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Ductile, wait_until
from measure import Bench, Figure, Median, Sample

AGENTS = (16, 32, 64, 128, 256)
# In place of ssh: drops the host's name and runs the agent here.
HERE = "sh -c 'exec sh -c \"$2\"' here"


class Pool:
    def __init__(self, ductile: Ductile, agents: int) -> None:
        self.ductile = ductile
        self.name = f"scale-{agents}"
        self.folder = ductile.home / "pools" / self.name
        rank = ductile.command.parents[1] / "bench/stand_in_rank"
        where = ["--hosts", f"node[1-{agents}]:1", "--ssh", HERE, "--bind-to", "none"]
        self.job = ductile.start("run", "--name", self.name, "-n", agents, *where, rank, env={"DUCTILE_PMI": "pmi1"})
        self.job.wait_for(lambda: '"epoch_started"' in self.log(), "the first epoch", interval=0.2)
        pid = re.findall(r"^pid (\d+)", (self.folder / "contact").read_text(), re.MULTILINE)[0]
        self.coordinator = Path("/proc") / pid

    def log(self) -> str:
        path = self.folder / "events.jsonl"
        return path.read_text() if path.exists() else ""

    def processor_ms(self) -> float:
        return int((self.coordinator / "schedstat").read_text().split()[0]) / 1e6

    def peak_mib(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", (self.coordinator / "status").read_text())[0]) / 1024

    def resize(self, size: int) -> Sample:
        """Ductile's own time is that of the whole command, less the wait for the ranks to end their step."""
        processor, begin = self.processor_ms(), time.perf_counter()
        command = self.ductile.start("resize", self.name, size)
        command.popen.wait()
        whole, processor = (time.perf_counter() - begin) * 1e3, self.processor_ms() - processor
        command.wait()
        wait_until(lambda: self.processes() == size, "the leavers' exit")
        epoch = json.loads([line for line in self.log().splitlines() if '"epoch_started"' in line][-1])
        own = whole - epoch["phases"]["wait"] * 1e3
        return {"whole": whole, "own": own, "pause": epoch["pause"] * 1e3, "processor": processor}

    def processes(self) -> int:
        log = self.log()
        return log.count('"process_started"') - log.count('"process_ended"')

    def down_and_up(self, low: int, high: int) -> Sample:
        shrink = self.resize(low)
        return {"shrink": shrink["own"], "whole_shrink": shrink["whole"], **self.resize(high)}

    def stop(self) -> None:
        self.ductile.run("cancel", self.name)
        self.job.wait(status=None)


def run(bench: Bench) -> Iterator[Figure]:
    for agents in AGENTS:
        pool = Pool(bench.ductile, agents)
        lows = (agents - 1, agents // 2)
        results = bench.interleave({str(low): partial(pool.down_and_up, low, agents) for low in lows}, rounds=7)
        peak = pool.peak_mib()
        pool.stop()

        what = f"{agents} agents:"
        for low in lows:
            result = results[str(low)]
            yield Figure(f"{what} shrink to {low}, own time", "ms", result["shrink"], at_most=250)
            yield Figure(f"{what} shrink to {low}, whole command", "ms", result["whole_shrink"])
            yield Figure(f"{what} grow from {low}, own time", "ms", result["own"], at_most=250)
            yield Figure(f"{what} grow from {low}, whole command", "ms", result["whole"])
            yield Figure(f"{what} grow from {low}, pause", "ms", result["pause"])
            yield Figure(f"{what} grow from {low}, coordinator's processor time", "ms", result["processor"])
        yield Figure(f"{what} coordinator's peak resident memory", "MiB", Median.of([peak]), at_most=100)
