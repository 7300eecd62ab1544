"""The benchmarks run and do their arithmetic right. Whether they meet their targets is not for a test to say."""

from harness import SOURCE
from measure import Bench, Figure, Median


def test_variants_take_turns_in_going_first():
    order = []

    def variant(name, values):
        def run():
            order.append(name)
            return {"ms": values.pop()}

        return run

    result = Bench(None, {}, None).interleave({"a": variant("a", [9, 1, 2]), "b": variant("b", [4, 4, 4])}, rounds=3)
    assert "".join(order) == "abbaab"
    assert result == {"a": {"ms": Median(2, 1, 9)}, "b": {"ms": Median(4, 4, 4)}}


def test_a_target_bounds_the_ratio_or_else_the_value():
    two, four = Median.of([2]), Median.of([4])
    assert Figure("x", "ms", two, four, at_most=0.5).row() == "| x | 2 ms | 4 ms | 0.500x | at most 0.5x: met |"
    assert Figure("x", "ms", two, four, at_least=0.95).is_missed
    assert Figure("x", "ns", four, at_most=3).row() == "| x | 4 ns |  |  | at most 3 ns: **missed** |"
    assert not Figure("x", "ms", four, two).is_missed


def test_the_runner_prints_a_row_for_each_figure(ductile, openmpi, build_root):
    command = [SOURCE / "bench/run", "idle", "--mpi", openmpi.name, "--rounds", 1, "--build-root", build_root]
    output = ductile.execute(*command, status=None).stdout
    assert "| `ductile_should_resize`, nothing pending |" in output
    assert "| System calls in ten million such calls | 0 |" in output
