"""Coupled jobs of tests/programs/partner.cpp, in the pool `lab`."""

import re
from pathlib import Path

from harness import Ductile, Mpi, Process

# Naming Open MPI's components makes each start 200 ms shorter.
TRANSPORTS = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
TRANSPORTS |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader,tcp"}
LOOPBACK = TRANSPORTS | {"FI_TCP_IFACE": "lo", "OMPI_MCA_btl_tcp_if_include": "lo"}


def start_partner(ductile: Ductile, mpi: Mpi, name: str, *words: object, options: tuple[object, ...] = ()) -> Process:
    size = () if "-n" in options else ("-n", 1)
    return ductile.start(
        "run", "-q", "--pool", "lab", "--name", name, *size, *options, mpi.program("partner"), name, *words
    )


def start_pair(
    ductile: Ductile, mpi: Mpi, a: tuple[object, ...] = (), b: tuple[object, ...] = ()
) -> tuple[Process, Process]:
    ductile.run("pool", "start", "lab", "--hosts", "localhost:6")
    jobs = start_partner(ductile, mpi, "a", "b", options=a), start_partner(ductile, mpi, "b", "a", options=b)
    await_changes(jobs[0], "b", 1)
    await_changes(jobs[1], "a", 1)
    return jobs


def changes(job: Process, peer: str) -> list[str]:
    """What the job has noticed of its peer, such as "2 resized"."""
    return re.findall(rf": {peer} has size=(.*);", job.stdout)


def await_changes(job: Process, peer: str, count: int) -> list[str]:
    job.wait_for_output(rf": {peer} has size=", count)
    return changes(job, peer)


def await_call(ductile: Ductile, job: Process, name: str, function: str) -> None:
    job.wait_for(lambda: function in ductile.run("stacks", name).stdout, f"a call of {function}")


def await_exchange(ductile: Ductile, job: Process, name: str) -> None:
    note = ductile.cwd / f"{name}.note"
    note.touch()
    job.wait_for(lambda: not note.exists(), f"an exchange of {name}")


def epochs(job: Process) -> list[int]:
    return [int(epoch) for epoch in re.findall(r": epoch=(\d+)", job.stdout)]


def keep(ductile: Ductile, job: Process, name: str, where: str) -> Path:
    """Holds the job apart from its peers, or inside an exchange, until the file that this gives is removed."""
    before = job.stdout.count(f"{name}: {where}\n")
    file = ductile.cwd / f"{name}.{where}"
    file.touch()
    job.wait_for_output(f"^{name}: {where}$", before + 1)
    return file


def finish_partners(ductile: Ductile, *jobs: Process, lose_frames: bool = False) -> None:
    """Each two that were coupled have counted the same frames. The pool is stopped."""
    (ductile.cwd / "stop").touch()
    output = "".join(job.wait().stdout for job in jobs)
    counts = {(one, other): int(n) for one, other, n in re.findall(r"(\w+): (\w+) stops at frames=(\d+)", output)}
    assert len({one for one, _ in counts}) == len(jobs)
    assert all(count == counts[other, one] > 0 for (one, other), count in counts.items())
    if not lose_frames:
        assert "another frame" not in output
        assert [job.stderr for job in jobs] == [""] * len(jobs)
    ductile.run("pool", "stop", "lab")
    ductile.assert_nothing_left()
