"""The seeded fault campaign. fault_run.py has one run; docs/internals/fault-campaign.md says how to run many."""

import collections
import os
import queue
from concurrent.futures import ThreadPoolExecutor

import pytest

from fault_hosts import NODES, FaultHosts
from fault_plan import FAULTS, MOMENTS, TRAITS, Plan
from fault_run import FaultRun
from harness import Ductile
from testbed import running_testbed

SHORT = "273..291"
SEEDS = os.environ.get("DUCTILE_FAULT_SEEDS")
LANES = int(os.environ.get("DUCTILE_FAULT_LANES", "3"))
OUTCOMES = ("went on", "recovered", "both copies gone", "FAILED")


def parse_seeds(text):
    """ "7", "1..500" or "3,9..12"."""
    ranges = [part.split("..") for part in text.split(",")]
    return [seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)]


def run_seed(seed, hosts, command, mpi):
    """Gives the run, its outcome, and the report of a failure."""
    ductile = Ductile(command)
    hosts.hosts.move_in(ductile, command)
    run = FaultRun(seed, hosts, ductile, mpi)
    try:
        return run, run.outcome(), ""
    except Exception as error:
        log = "".join(file.read_text()[-4000:] for file in sorted(ductile.home.glob("pools/lab/*.*l*")))
        commands = "\n".join(map(str, ductile.processes))
        return run, "FAILED", f"seed {seed}, {run.plan}: {error!r:.400}\n{commands}\n{log}"
    finally:
        hosts.heal()
        for host in ("head", *NODES):
            hosts.wipe(host)
        ductile.close()


def rows_of(plan):
    return {plan.faults[0], plan.moment, *plan.traits}


def table(title, rows, counts):
    lines = [f"| {title} | {' | '.join(OUTCOMES)} |", "|---" * (1 + len(OUTCOMES)) + "|"]
    lines += [f"| {row} | {' | '.join(str(counts[row, end]) for end in OUTCOMES)} |" for row in dict.fromkeys(rows)]
    return "\n".join(lines)


def test_the_short_campaign_has_every_fault_moment_and_trait():
    plans = [Plan.of_seed(seed) for seed in parse_seeds(SHORT)]
    assert set().union(*map(rows_of, plans)) == {*FAULTS, *MOMENTS, *TRAITS}
    assert any(plan.traits >= {"handover", "groups", "rank 0 replaced"} for plan in plans)


# Debian's MPICH 4.0 hangs in MPI_Finalize across hosts, also under its own launcher.
@pytest.mark.mpis(*(("openmpi", "conda-mpich") if SEEDS else ("openmpi",)))
def test_no_fault_gives_a_wrong_answer_a_hang_or_leftovers(stage, openmpi, mpi, capsys):
    command, mpi = stage(openmpi).build / "bin/ductile", stage(mpi)
    seeds = queue.SimpleQueue()
    lanes = min(LANES, len(parse_seeds(SEEDS or SHORT)))
    for seed in [*parse_seeds(SEEDS or SHORT), *[None] * lanes]:
        seeds.put(seed)

    # A fault hits a whole host, so runs at the same time need hosts of their own.
    def run_lane(_):
        with running_testbed("hosts.sh", TESTBED_NODES=len(NODES)) as hosts:
            return [run_seed(seed, FaultHosts(hosts), command, mpi) for seed in iter(seeds.get, None)]

    with ThreadPoolExecutor(lanes) as threads:
        runs = [run for lane in threads.map(run_lane, range(lanes)) for run in lane]

    counts = collections.Counter((row, end) for run, end, _ in runs for row in (*rows_of(run.plan), "all"))
    if SEEDS:
        with capsys.disabled():
            for title, rows in (("First fault", (*FAULTS, "all")), ("Moment", MOMENTS), ("With", TRAITS)):
                print("", table(title, rows, counts), sep="\n\n")
    if failures := [report for _, _, report in runs if report]:
        headlines = [report.partition("\n")[0] for report in failures]
        pytest.fail("\n\n".join([*failures[:5], "\n".join(headlines)]), pytrace=False)
