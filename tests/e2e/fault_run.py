"""One run of the fault campaign: jobs on three test hosts, one or two faults, and the checks afterwards.

A seed fixes the plan, the victims and the steps. Most moments are traps in tests/programs/fragile.c, where a rank
waits until the harm is done.
"""

import json
import random
import signal
import time
from collections.abc import Callable

from fault_hosts import NODES, FaultHosts, Victim
from fault_job import STEPS, FaultJob
from fault_plan import Plan, nodes_hit
from harness import Ductile, Mpi, wait_until

TRAPS = {"snapshot/copy": "snapshot/save"} | dict.fromkeys(
    ("random", "resize/agree", "snapshot/agree", "snapshot/write", "recovery/close"), "step"
)

SILENCE = 1.0  # Seconds after which a node is lost.
LATENESS = 5  # The resize timeout of a neighbour that is to miss it.
HANG = 60


class FaultRun:
    def __init__(self, seed: int, hosts: FaultHosts, ductile: Ductile, mpi: Mpi):
        self.random, self.plan = random.Random(seed), Plan.of_seed(seed)
        self.hosts, self.ductile = hosts, ductile
        self.nodes = self.random.sample(NODES, len(NODES))  # The victims come first.
        if "inner agent" in self.plan.traits:
            self.nodes.sort(key=lambda node: node != "node1")
        self.paused: list[Victim] = []
        self.job = FaultJob(ductile, mpi, "job")
        self.neighbours = [FaultJob(ductile, mpi, "neighbour")] if "neighbour" in self.plan.traits else []

    def outcome(self) -> str:
        """Raises AssertionError for anything that the product must not do."""
        # Each leaves a slot for the job to grow into.
        slots = "node[1-3]:2" if self.plan.traits & {"groups", "neighbour"} else "node1:1,node2:1,node3:2"
        tree = ("--fan-out", 2) if "inner agent" in self.plan.traits else ()
        self.ductile.run("pool", "start", "lab", "--hosts", slots, "--silence-timeout", f"{SILENCE}s", *tree)
        if tree:
            log = self.ductile.home / "pools/lab/messages.log"
            wait_until(lambda: "node2 links to node1" in log.read_text(), "the tree")
        for neighbour in self.neighbours:
            self._start_neighbour(neighbour)
        self._start_job()
        self._await_moment()

        first, *others = self.plan.faults
        aftermath = self._strike(first, self.nodes)
        self._release()
        for fault in others:
            aftermath()
            time.sleep(self.random.uniform(0, 1.5 * SILENCE))
            aftermath = self._strike(fault, self.nodes[nodes_hit(first) :])
        for job in (self.job, *self.neighbours):
            job.let_finish()
        aftermath()
        for job in (self.job, *self.neighbours):
            job.process.wait(None, HANG)
        self.hosts.heal()
        outcome = self._judge()
        self._check_nothing_left()
        return outcome

    def _start_neighbour(self, neighbour: FaultJob) -> None:
        is_late = "late neighbour" in self.plan.traits
        words = {"late_at": 2, "late_ms": LATENESS * 1000 + 500} if is_late else {}
        neighbour.add_group("land", 1 if "groups" in self.plan.traits else "1..2", 300, input=1, **words)
        neighbour.start("--resize-timeout", f"{LATENESS if is_late else 20}s")

    def _start_job(self) -> None:
        choose, moment, traits = self.random, self.plan.moment, self.plan.traits
        step = choose.randrange(2, STEPS - 1)
        words: dict[str, object] = {"trap": TRAPS.get(moment, moment), "trap_at": step}
        if moment in ("resize/prepare", "resize/fill"):
            words["grow_at"] = step
        elif moment in ("resize/agree", "resize/drain"):
            words["shrink_at"] = step
        elif moment.startswith("resize/"):
            words[choose.choice(("grow_at", "shrink_at"))] = step
        elif moment == "random":
            words |= {"grow_at": choose.randrange(STEPS), "shrink_at": choose.randrange(2 * STEPS)}
        if "rank 0 replaced" in traits:
            words["replace_at"] = choose.randrange(1, step)
        uneven = 40 if "uneven steps" in traits else 0
        self.job.add_group("sea", "1..3", 1000, input=int("input" in traits), uneven_ms=uneven, **words)
        if "groups" in traits:
            self.job.add_group("air", 1, 700)
        options = ["--mode", "handover" if "handover" in traits else "in-place", "--resize-timeout", "20s"]
        self.job.start(*options, *(("--snapshot-dir", "snapshots") if "snapshots on disk" in traits else ()))

    def _await(self, condition: Callable[[], object], what: str) -> None:
        self.job.process.wait_for(condition, what, HANG, 0.002)

    def _ranks(self) -> list[Victim]:
        ranks = [rank for node in self.nodes for rank in self.hosts.processes(node, "fragile")]
        return [rank for rank in ranks if rank.has_argument(self.job.mark)]

    def _pause_agent(self, node: str) -> None:
        """Keeps the job in a phase that needs this node, for much less than the silence timeout."""
        self.paused = self.hosts.agent(node)[1:]
        self.paused[0].signal(signal.SIGSTOP)

    def _release(self) -> None:
        (self.job.folder / "go").touch()
        while self.paused:
            self.paused.pop().signal(signal.SIGCONT)

    def _await_moment(self) -> None:
        job, moment = self.job, self.plan.moment
        if moment == "finalize":
            job.let_finish()
        if moment in ("recovery/start", "recovery/restore"):
            self._await(lambda: job.events("snapshot_taken"), "a snapshot")
            (job.folder / "failed").touch()
            self._interrupt()
        self._await((job.folder / "trapped").is_symlink, f"the trap for {moment}")

        if moment == "random":
            self._release()
            time.sleep(self.random.uniform(0, 0.2))
        elif moment == "resize/agree":
            self._await(lambda: job.latest("resize_") == "resize_begun", "a resize")
        elif moment == "snapshot/agree":
            self._await(lambda: "begun" in job.latest("snapshot_") + job.latest("resize_"), "an agreement")
        elif moment == "snapshot/write":
            self._release()
            self._await(lambda: job.latest("snapshot_") == "snapshot_taken", "a snapshot on its way to disk")
        elif moment == "snapshot/copy":
            # The other nodes have saved by then. One that is paused cannot fetch its copy.
            time.sleep(0.05)
            trapped_on = (job.folder / "trapped").readlink().name
            self._pause_agent(next(node for node in reversed(self.nodes) if node != trapped_on))
            (job.folder / "go").touch()
            time.sleep(0.05)
        elif moment == "recovery/close":
            self._pause_agent(self.nodes[-1])
            self._interrupt()

    def _interrupt(self) -> None:
        """Kills all ranks: any one might be a newcomer or a leaver, without which the job goes on."""
        for rank in self._ranks():
            rank.signal(signal.SIGKILL)
        self._await(lambda: self.job.events("job_interrupted"), "the interruption")

    def _strike(self, fault: str, victims: list[str]) -> Callable[[], object]:
        """Does the harm, and gives what ends it."""
        hosts, node = self.hosts, victims[0]
        # On either side of the silence timeout.
        lasts = self.random.choice((0.3, 1.5)) * SILENCE
        number = signal.SIGKILL if fault.endswith("killed") else signal.SIGSTOP

        def later(action: Callable[[], object]) -> Callable[[], object]:
            def wait_and_act() -> None:
                time.sleep(lasts)
                action()

            return wait_and_act

        def hit_rank() -> bool:
            if any(rank.signal(number) for rank in self._ranks()):
                return True
            self._release()
            for neighbour in self.neighbours:  # The job may be waiting for its slots.
                neighbour.let_finish()
            return self.job.process.returncode is not None

        if fault.startswith("rank"):
            wait_until(hit_rank, "a rank", HANG, 0.002)
        elif fault == "agent killed":
            self.random.choice(hosts.agent(node)).signal(number)
        elif fault == "agent stopped":
            agent = hosts.agent(node)[1]
            self.paused = [other for other in self.paused if other != agent]
            agent.signal(number)
            return later(lambda: agent.signal(signal.SIGCONT))
        elif fault.startswith("coordinator"):
            pid = self.ductile.coordinator_pid("lab")
            coordinator = next(one for one in hosts.processes("head") if one.pid == pid)
            coordinator.signal(number)
            if number == signal.SIGKILL:
                return later(self._take_up_pool)
            return later(lambda: coordinator.signal(signal.SIGCONT))
        elif fault == "partition":
            hosts.cut_off(node)
            return later(hosts.heal)
        else:
            for lost in victims[: nodes_hit(fault)]:
                hosts.lose(lost)
        return lambda: None

    def _take_up_pool(self) -> None:
        """The command also tries to bring lost hosts back, and its status tells if it cannot."""
        assert "took up the pool" in self.ductile.run("pool", "start", "lab", status=None).stdout

    def _judge(self) -> str:
        """A job may be interrupted once for each of its ranks and each node that was hit, and for nothing else."""
        nodes = sum(map(nodes_hit, self.plan.faults))
        ranks = sum(fault.startswith("rank") for fault in self.plan.faults)
        own_faults = 1 if self.plan.moment.startswith("recovery/") else 0
        log = map(json.loads, (self.ductile.home / "pools/lab/events.jsonl").read_text().split("\n")[:-1])
        left = {event["node"] for event in log if event["event"] == "node_left"}
        assert left <= set(self.nodes[:nodes]), f"of {left}, only {self.nodes[:nodes]} were hit"
        self.job.check(nodes + ranks + own_faults, may_lose_both_copies=nodes > 1)
        for neighbour in self.neighbours:
            neighbour.check(nodes, may_lose_both_copies=nodes > 1)
        if any(job.process.returncode != 0 for job in (self.job, *self.neighbours)):
            return "both copies gone"
        return "recovered" if len(self.job.events("job_interrupted")) > own_faults else "went on"

    def _check_nothing_left(self) -> None:
        self.ductile.run("pool", "stop", "lab")
        for host in ("head", *NODES):
            wait_until(lambda host=host: not self.hosts.processes(host), f"the end of all processes on {host}", 20)
            assert self.hosts.shared_memory(host) == [], f"files are left in /dev/shm on {host}"
        assert sorted(self.ductile.tmp.rglob("*")) == []
        self.job.check_snapshot_folder()
