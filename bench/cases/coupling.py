"""What an exchange between coupled jobs costs, and what a job loses when its peer resizes."""

from collections.abc import Iterator
from functools import partial

from harness import Mpi
from measure import Bench, Figure, Sample, reported

GIB = 1 << 30
# Debian's MPICH cannot connect.
NAMES = {"openmpi": "Open MPI", "conda-mpich": "MPICH on OFI"}
LOOPBACK = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
LOOPBACK |= {"OMPI_MCA_btl_tcp_if_include": "lo"}


def figures(bench: Bench, mpi: Mpi) -> Iterator[Figure]:
    program = mpi.bench_program("coupling")

    def start(*words: object) -> Sample:
        (bench.ductile.cwd / "resized").unlink(missing_ok=True)
        return reported(bench.ductile.run(words[0], "--hosts", "localhost:3", *words[1:], env=LOOPBACK))

    def idle() -> Sample:
        a, b = (["--name", name, "-n", 1, program, "idle", peer] for name, peer in (("a", "b"), ("b", "a")))
        return start("couple", *a, "::", *b)

    result = bench.interleave({"idle": idle}, rounds=15)["idle"]
    what = f"A couple and uncouple, against a barrier over both jobs, {NAMES[mpi.name]}"
    yield Figure(what, "us", result["exchange_us"], result["barrier_us"], at_most=3)

    def coupled(size: int) -> Sample:
        steady = ["--name", "steady", "-n", 1, program, "steady", "resizing"]
        return start("couple", *steady, "::", "--name", "resizing", "-n", size, program, "resizing", "steady", GIB)

    def grouped(size: int) -> Sample:
        steady = ["--group", "steady", "-n", 1, program, "steady", "group"]
        return start("run", *steady, ":", "--group", "resizing", "-n", size, program, "resizing", "group", GIB)

    for size, verb in ((2, "shrinks"), (1, "grows")):
        losses = bench.interleave({"coupled": partial(coupled, size), "grouped": partial(grouped, size)}, rounds=15)
        what = f"Time lost to a peer that {verb} with 1 GiB, against a group of the same job, {NAMES[mpi.name]}"
        yield Figure(what, "ms", losses["coupled"]["lost_ms"], losses["grouped"]["lost_ms"], at_most=0.1)


def run(bench: Bench) -> Iterator[Figure]:
    for name, mpi in bench.mpis.items():
        if name in NAMES:
            yield from figures(bench, mpi)
