"""One run of the fault campaign: a job on three test hosts, one fault at one moment, and the checks afterwards.

A seed fixes the job, the fault, its victim and its moment. Most moments are traps in tests/programs/fragile.c, where
a rank waits until the harm is done.
"""

import json
import random
import re
import signal
import time
from collections.abc import Callable

from fault_hosts import NODES, FaultHosts, Victim
from fragile import results, right_result
from harness import Ductile, Event, Mpi, wait_until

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
TRAPS = {"snapshot/copy": "snapshot/save"} | dict.fromkeys(
    ("random", "resize/agree", "snapshot/agree", "snapshot/write", "recovery/close"), "step"
)

STEPS = 30
SILENCE = 1.0  # Seconds after which a node is lost.
HANG = 60


class FaultRun:
    def __init__(self, seed: int, hosts: FaultHosts, ductile: Ductile, mpi: Mpi):
        self.random = random.Random(seed)
        self.fault, self.moment = FAULTS[seed % len(FAULTS)], MOMENTS[seed % len(MOMENTS)]
        self.hosts, self.ductile, self.mpi = hosts, ductile, mpi
        self.nodes = self.random.sample(NODES, len(NODES))  # The victims come first.
        self.paused: list[Victim] = []

    def outcome(self) -> str:
        """Raises AssertionError for anything that the product must not do."""
        pool = ("--hosts", "node1:1,node2:1,node3:2", "--silence-timeout", f"{SILENCE}s")
        self.ductile.run("pool", "start", "lab", *pool)
        (self.ductile.cwd / "hold").touch()
        self.job = self.ductile.start("run", "--pool", "lab", "--name", "job", *self._job_arguments())
        self._await_moment()
        aftermath = self._strike()
        self._release()
        (self.ductile.cwd / "hold").unlink(missing_ok=True)
        aftermath()
        self.job.wait(None, HANG)
        self.hosts.heal()
        outcome = self._judge()
        self._check_nothing_left()
        return outcome

    def _job_arguments(self) -> list[object]:
        choose, moment = self.random, self.moment
        hands_over = moment not in ("resize/agree", "resize/renew") and choose.random() < 0.25
        options: list[object] = ["-n", "1..3", "--mode", "handover" if hands_over else "in-place"]
        options += ["--snapshot-every", "80ms", "--stopped-timeout", "300ms", "--resize-timeout", "20s"]
        if moment == "snapshot/write" or choose.random() < 0.25:
            options += ["--snapshot-dir", "snapshots"]

        step = choose.randrange(2, STEPS - 1)
        words: dict[str, object] = {"steps": STEPS, "trap": TRAPS.get(moment, moment), "trap_at": step}
        if moment in ("resize/prepare", "resize/fill"):
            words["grow_at"] = step
        elif moment in ("resize/agree", "resize/drain"):
            words["shrink_at"] = step
        elif moment.startswith("resize/"):
            words[choose.choice(("grow_at", "shrink_at"))] = step
        elif moment == "random":
            words |= {"grow_at": choose.randrange(STEPS), "shrink_at": choose.randrange(2 * STEPS)}
        return [*options, self.mpi.program("fragile"), *(f"{key}={value}" for key, value in words.items())]

    def _log(self) -> list[Event]:
        text = (self.ductile.home / "pools/lab/events.jsonl").read_text()
        return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]

    def _latest(self, prefix: str) -> str:
        return next((event["event"] for event in reversed(self._log()) if event["event"].startswith(prefix)), "")

    def _await(self, condition: Callable[[], object], what: str) -> None:
        self.job.wait_for(condition, what, HANG, 0.002)

    def _ranks(self) -> list[Victim]:
        return [rank for node in self.nodes for rank in self.hosts.processes(node, "fragile")]

    def _pause_agent(self, node: str) -> None:
        """Keeps the job in a phase that needs this node, for much less than the silence timeout."""
        self.paused = self.hosts.agent(node)[1:]
        self.paused[0].signal(signal.SIGSTOP)

    def _release(self) -> None:
        (self.ductile.cwd / "go").touch()
        while self.paused:
            self.paused.pop().signal(signal.SIGCONT)

    def _await_moment(self) -> None:
        cwd, moment = self.ductile.cwd, self.moment
        if moment == "finalize":
            (cwd / "hold").unlink()
        if moment in ("recovery/start", "recovery/restore"):
            self._await(lambda: any(e["event"] == "snapshot_taken" for e in self._log()), "a snapshot")
            (cwd / "failed").touch()
            self._ranks()[-1].signal(signal.SIGKILL)
        self._await((cwd / "trapped").is_symlink, f"the trap for {moment}")

        if moment == "random":
            self._release()
            time.sleep(self.random.uniform(0, 0.2))
        elif moment == "resize/agree":
            self._await(lambda: self._latest("resize_") == "resize_begun", "a resize")
        elif moment == "snapshot/agree":
            self._await(lambda: self._latest("snapshot_") == "snapshot_begun", "a snapshot's beginning")
        elif moment == "snapshot/write":
            self._release()
            self._await(lambda: self._latest("snapshot_") == "snapshot_taken", "a snapshot on its way to disk")
        elif moment == "snapshot/copy":
            # The other nodes have saved by then. One that is paused cannot fetch its copy.
            time.sleep(0.05)
            trapped_on = (cwd / "trapped").readlink().name
            self._pause_agent(next(node for node in reversed(self.nodes) if node != trapped_on))
            (cwd / "go").touch()
            time.sleep(0.05)
        elif moment == "recovery/close":
            self._pause_agent(self.nodes[-1])
            self._ranks()[0].signal(signal.SIGKILL)
            self._await(lambda: self._latest("job_") == "job_interrupted", "the interruption")

    def _strike(self) -> Callable[[], object]:
        """Does the harm, and gives what ends it."""
        hosts, node = self.hosts, self.nodes[0]
        # On either side of the silence timeout.
        lasts = self.random.choice((0.3, 1.5)) * SILENCE
        number = signal.SIGKILL if self.fault.endswith("killed") else signal.SIGSTOP

        def later(action: Callable[[], object]) -> Callable[[], object]:
            def wait_and_act() -> None:
                time.sleep(lasts)
                action()

            return wait_and_act

        if self.fault.startswith("rank"):
            self._await(lambda: any(rank.signal(number) for rank in self._ranks()) or self._release(), "a rank")
        elif self.fault == "agent killed":
            self.random.choice(hosts.agent(node)).signal(number)
        elif self.fault == "agent stopped":
            agent = hosts.agent(node)[1]
            self.paused = [other for other in self.paused if other != agent]
            agent.signal(number)
            return later(lambda: agent.signal(signal.SIGCONT))
        elif self.fault.startswith("coordinator"):
            pid = self.ductile.coordinator_pid("lab")
            coordinator = next(one for one in hosts.processes("head") if one.pid == pid)
            coordinator.signal(number)
            if number == signal.SIGKILL:
                return later(lambda: self.ductile.run("pool", "start", "lab"))
            return later(lambda: coordinator.signal(signal.SIGCONT))
        elif self.fault == "partition":
            hosts.cut_off(node)
            return later(hosts.heal)
        else:
            for lost in self.nodes[: 1 if self.fault == "host lost" else 2]:
                hosts.lose(lost)
        return lambda: None

    def _judge(self) -> str:
        log = self._log()
        journal = self.ductile.cwd / "journal"
        epochs = list(map(int, journal.read_text().split())) if journal.exists() else []
        assert epochs == sorted(epochs), "two lives of the job wrote to the same file at once"
        assert results(self.job) <= {right_result(STEPS)}, "a wrong answer"
        if self.job.returncode == 0:
            assert results(self.job), "no answer"
            own_faults = 1 if self.moment.startswith("recovery/") else 0
            return "recovered" if sum(event["event"] == "job_interrupted" for event in log) > own_faults else "went on"

        last_words = f"status {self.job.returncode}: {self.job.stderr.splitlines()[-1:]}"
        assert re.search(r"cannot recover: both copies of .* are gone", self.job.stderr), last_words
        assert self.fault == "two hosts lost", last_words
        assert not any(event["event"] == "snapshot_written" for event in log), last_words
        return "both copies gone"

    def _check_nothing_left(self) -> None:
        self.ductile.run("pool", "stop", "lab")
        for host in ("head", *NODES):
            wait_until(lambda host=host: not self.hosts.processes(host), f"the end of all processes on {host}", 20)
            assert self.hosts.shared_memory(host) == [], f"files are left in /dev/shm on {host}"
        assert sorted(self.ductile.tmp.rglob("*")) == []
        if any(event["event"] == "snapshot_written" for event in self._log()):
            self.ductile.run("snapshot", "show", "--verify", "snapshots")
        files = [file.name for file in self.ductile.cwd.glob("snapshots/*") if file.name != "manifest"]
        assert len({name.split("-")[1] for name in files}) <= 1, f"files of several snapshots are left: {files}"
