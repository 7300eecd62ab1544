"""Resizes across 64 to 1,024 real agents, in their tree of TLS links over loopback, each with one stand-in rank."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import Ductile, wait_until
from measure import Bench, Figure, Median, Sample

FAN_OUT = 22
ROUNDS = 7
IDLE_SECONDS = 12  # Whole periods of heartbeats.
# In place of ssh: drops the host's name and runs the agent here.
HERE = "sh -c 'exec sh -c \"$2\"' here"
# A thousand that start at once on two cores would miss the deadline of their handshakes.
IN_TURN = "sh -c 'sleep $((${1#node} / 32)); exec sh -c \"$2\"' here"


class Pool:
    def __init__(self, ductile: Ductile, agents: int, *options: str) -> None:
        self.ductile = ductile
        self.name = f"scale-{agents}"
        self.folder = ductile.home / "pools" / self.name
        rank = ductile.command.parents[1] / "bench/stand_in_rank"
        where = [
            "--hosts",
            f"node[1-{agents}]:1",
            "--ssh",
            IN_TURN,
            "--bind-to",
            "none",
            "--launch-timeout",
            "5m",
            *options,
        ]
        self.job = ductile.start("run", "--name", self.name, "-n", agents, *where, rank, env={"DUCTILE_PMI": "pmi1"})
        self.job.wait_for(lambda: '"epoch_started"' in self.log(), "the first epoch", timeout=300, interval=0.5)
        self.coordinator = Path("/proc", str(ductile.coordinator_pid(self.name)))
        self.port = re.findall(r":(\d+)$", (self.folder / "contact").read_text(), re.MULTILINE)[0]
        wait_until(lambda: self.sockets().count("bytes_received") == agents + FAN_OUT, "the tree", interval=0.5)

    def log(self) -> str:
        path = self.folder / "events.jsonl"
        return path.read_text() if path.exists() else ""

    def processor_ms(self) -> float:
        return int((self.coordinator / "schedstat").read_text().split()[0]) / 1e6

    def sockets(self) -> str:
        return subprocess.check_output(["ss", "-Htni", "state", "established", f"sport = :{self.port}"], text=True)

    def spent(self) -> Sample:
        """By the coordinator so far. The bytes are all that TCP has carried between it and agents."""
        kib = sum(map(int, re.findall(r"bytes_(?:acked|received):(\d+)", self.sockets()))) / 1024
        return {"processor": self.processor_ms(), "kib": kib, "seconds": time.perf_counter()}

    def spent_on(self, work: Callable[[], object]) -> Sample:
        before = self.spent()
        work()
        return {name: value - before[name] for name, value in self.spent().items()}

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
        return {"shrink": shrink["own"], **self.resize(high)}

    def stop(self) -> None:
        self.ductile.run("cancel", self.name)
        self.job.wait(status=None)


def costs_with(bench: Bench, agents: int) -> Sample:
    """Of a resize by one node. It lasts seconds here, so heartbeats are made too rare to count towards it."""
    pool = Pool(bench.ductile, agents, "--silence-timeout", "10h")
    pool.down_and_up(agents - 1, agents)
    samples: list[Sample] = []
    spent = [pool.spent_on(lambda: samples.append(pool.down_and_up(agents - 1, agents))) for _ in range(ROUNDS)]
    costs = {name: statistics.median(one[name] for one in spent) / 2 for name in ("processor", "kib")}
    idle = pool.spent_on(partial(time.sleep, IDLE_SECONDS))
    idle_rate = idle["processor"] / idle["seconds"]
    costs["net"] = statistics.median(one["processor"] - idle_rate * one["seconds"] for one in spent) / 2
    costs |= {"own": statistics.median(sample["own"] for sample in samples), "peak": pool.peak_mib()}
    pool.stop()
    return costs


def run(bench: Bench) -> Iterator[Figure]:
    pool = Pool(bench.ductile, 256)
    lows = (255, 128)
    results = bench.interleave({str(low): partial(pool.down_and_up, low, 256) for low in lows}, rounds=ROUNDS)
    idle = pool.spent_on(partial(time.sleep, IDLE_SECONDS))
    pool.stop()
    idle_share = Median.of([idle["processor"] / idle["seconds"]])
    yield Figure("256 agents: coordinator's processor time in a second without a resize", "ms", idle_share)
    for low in lows:
        result = results[str(low)]
        yield Figure(f"256 agents: shrink to {low}, own time", "ms", result["shrink"], at_most=250)
        yield Figure(f"256 agents: grow from {low}, own time", "ms", result["own"], at_most=250)
        yield Figure(f"256 agents: grow from {low}, whole command", "ms", result["whole"])
        yield Figure(f"256 agents: grow from {low}, coordinator's processor time", "ms", result["processor"])
        yield Figure(f"256 agents: grow from {low}, pause", "ms", result["pause"])

    costs = {agents: costs_with(bench, agents) for agents in (64, 1024)}
    for name, unit, what in (
        ("processor", "ms", "coordinator's processor time for a resize by one"),
        ("net", "ms", "the same, less what it takes in that time without a resize"),
        ("kib", "KiB", "coordinator's bytes for a resize by one"),
        ("own", "ms", "grow by one, own time"),
        ("peak", "MiB", "coordinator's peak resident memory"),
    ):
        for agents, cost in costs.items():
            yield Figure(f"{agents} agents: {what}", unit, Median.of([cost[name]]))
        if name in ("processor", "net", "kib"):
            ratio = Median.of([costs[1024][name] / costs[64][name]])
            yield Figure(f"1024 against 64 agents: {what}", "x", ratio, at_most=None if name == "net" else 1.5)
