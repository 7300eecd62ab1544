"""What ductile_should_resize costs while nothing is pending."""

from collections.abc import Iterator

from measure import Bench, Figure, Median, reported


def run(bench: Bench) -> Iterator[Figure]:
    program = next(iter(bench.mpis.values())).bench_program("idle_check")
    result = bench.interleave({"idle": lambda: reported(bench.ductile.run("run", "-n", 1, program, 10**7))}, rounds=7)
    yield Figure("`ductile_should_resize`, nothing pending", "ns", result["idle"]["call_ns"], at_most=20)

    trace = bench.ductile.cwd / "trace"
    bench.ductile.run("run", "-n", 1, "strace", "-o", trace, program, 10**7)
    first, last = [number for number, line in enumerate(trace.read_text().splitlines()) if "getppid" in line][-2:]
    yield Figure("System calls in ten million such calls", "", Median.of([last - first - 1]), at_most=0)
