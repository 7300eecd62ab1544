"""Uses the Python package. Its argument names one of the functions marked as a case."""

import gc
import math
import os
import sys
import threading
import time
import unittest

import ductile
import numpy as np
from mpi4py import MPI

CASES = {}
TOTAL = 11
PARTICLE = np.dtype([("id", "i4"), ("position", "f8", 3)])
world = MPI.COMM_WORLD
expect_error = unittest.TestCase().assertRaisesRegex


def case(function):
    CASES[function.__name__] = function


def wait_for_resize(job):
    while not job.sync():
        time.sleep(0.01)


def visit(epoch, tracked, expected):
    """Writes the values in the first epoch, and checks them in all."""
    if epoch.is_fresh:
        assert not tracked.array.any()
        tracked.array[...] = expected
    assert tracked.array.shape == np.shape(expected)
    assert np.array_equal(tracked.array, expected)


def visit_grid(job, epoch):
    cells = job.track_grid("cells", (6, 5), ghost=(1, 2), item_shape=(2,), dtype=np.int16)
    assert cells is job.track_grid("cells", (6, 5), ghost=(1, 2), item_shape=(2,), dtype=np.int16)
    whole = np.pad(np.arange(60).reshape(6, 5, 2), ((1, 1), (2, 2), (0, 0)))
    share = job.grid_of("cells")
    (top, left), (height, width) = share.first, share.count
    visit(epoch, cells, whole[top : top + height + 2, left : left + width + 4])
    return cells


def visit_matrix(job, epoch, matrix):
    share = job.matrix_of("matrix")
    own = [np.arange(n) // 2 % share.ranks[axis] == share.coords[axis] for axis, n in enumerate((7, 5))]
    visit(epoch, matrix, np.arange(35).reshape(7, 5)[np.ix_(*own)])
    assert matrix.array.flags.f_contiguous


def visit_ragged(job, epoch, values, offsets):
    own = np.array(job.block_of("ragged"))
    assert world.rank == 0 or len(own) == 1
    if epoch.is_fresh:
        values.array = np.repeat(own, own).astype(np.int32)
    visit(epoch, offsets, np.cumsum([0, *own]))
    assert np.array_equal(values.array, np.repeat(own, own))


def describe_members(job, epoch):
    assert epoch.comm.size == job.group_comm().size == job.group_size() == world.size
    assert (job.rank_of_member(job.member_id), job.rank_of_member(999)) == (world.rank, None)
    assert (job.member_of_rank(world.rank) in job.members_joined()) == (epoch.previous_rank is None)
    assert [host.cpus > 0 for host in ductile.resource_map()] == [True]
    other_side = job.newcomers_intercomm()
    newcomers = 0 if other_side is None else other_side.remote_size
    if world.rank == 0:
        left = len(job.members_left())
        print(f"epoch {epoch.number} of {job.group_name} size {world.size} newcomers {newcomers} left {left}")


@case
def layouts(job):
    tokens = []

    def pack(packer):
        while tokens:
            packer.send(packer.new_size - 1, tokens.pop())

    state = job.track_replicated("state", {"rounds": []})
    rows = job.track_block("rows", TOTAL, (2,), complex)
    few = job.track_block("few", 2)
    job.track_partition("by weight", TOTAL, weight=lambda item: 100 if item == 0 else 1)
    job.track_partition("chosen", TOTAL, first=lambda rank, size: TOTAL - (size - rank))
    weighed = job.track_block_on("weighed", "by weight", dtype=np.float32)
    values, offsets = job.track_ragged("ragged", "chosen", np.int32)
    matrix = job.track_matrix("matrix", (7, 5), 2)
    particles = job.track_items("particles", dtype=PARTICLE, owner=lambda item, size: item["id"] % size)
    job.track_packed("tokens", pack, tokens.append)
    assert (rows.array.shape, matrix.array.shape) == ((0, 2), (0, 0))

    for epoch in job:
        visit(epoch, rows, np.outer(job.block_of("rows"), [1, 1j]))
        rows.array = rows.array.copy()
        assert job.rank_of("rows", TOTAL - 1) == world.size - 1
        visit(epoch, few, np.array(job.block_of("few")) + 1)
        visit(epoch, weighed, job.block_of("weighed"))
        assert epoch.is_fresh or job.rank_of("weighed", 1) > 0
        visit_ragged(job, epoch, values, offsets)
        cells = visit_grid(job, epoch)
        visit_matrix(job, epoch, matrix)
        if epoch.is_fresh:
            if world.rank == 0:
                particles.array = np.array([(i, [i, -i, 0.5]) for i in range(20)], PARTICLE)
                tokens += [{"a": 1}, "b"]
            job.rebalance()
        assert particles.array["id"].size and set(particles.array["id"] % world.size) == {world.rank}
        # Reductions of objects are what mpi4py keeps a keyval for.
        assert sorted(world.allreduce(particles.array["position"][:, 0].tolist())) == list(range(20))
        assert sorted(map(str, world.allreduce(tokens))) == ["b", "{'a': 1}"]
        describe_members(job, epoch)

        assert state.value == {"rounds": list(range(epoch.number))}
        state.value["rounds"].append(epoch.number if world.rank == 0 else "to be overwritten")
        if epoch.number == 2:
            break
        if epoch.number == 1:
            state.value["rounds"][-1] = 1  # Rank 0 is about to leave.
        if world.rank == 0 and epoch.is_fresh:
            job.request_size(4)
        elif world.rank == 0 and "SUSPEND" in os.environ:
            job.request_snapshot()
        elif world.rank == 0:
            job.request_removal([job.member_id])
        wait_for_resize(job)
    if job.has_left:
        assert rows.array.size == 0
    else:
        job.untrack("cells")
        assert cells.array.ndim == 3


@case
def old_views(job):
    u = job.track_block("u", 1 << 20)  # Large enough to be unmapped when it is freed.
    for epoch in job:
        if epoch.is_fresh:
            u.array[:] = 7
            first, old, view = epoch, u.array, u.array[-1000:]
            job.request_size(2)
            wait_for_resize(job)
        elif epoch.previous_rank is not None:
            with expect_error(ValueError, "read-only"):
                old += 1
            with expect_error(ductile.UsageError, "epoch 0 has ended"):
                first.comm.Barrier()
            del old
            gc.collect()
            print(view.sum(), u.array.sum())


@case
def offer(job):
    job.listen()
    for _ in job:
        if world.size > 1:
            break
        job.request_size("1..2")
        while not job.should_resize():
            event = job.next_event(0.01)
            if event and event.kind is ductile.EventKind.OFFER:
                print(f"offer of {event.slots}")
                job.bid(event.id, event.slots, 2)


@case
def groups(job):
    for epoch in job:
        other = "air" if job.group_name == "sea" else "sea"
        assert job.group_comm(other) is None
        names = job.group_intercomm(other).allgather(job.group_name)
        assert (names, epoch.comm.allreduce(1)) == ([other] * job.group_size(other), job.group_size())
        if not epoch.is_fresh:
            break
        if world.rank == 0:
            job.request_size("+1", "air")
        wait_for_resize(job)


@case
def raises(job):
    threading.Thread(target=time.sleep, args=(1000,)).start()
    for _ in job:
        if world.rank == 0:
            print("rank 0 is at work")
        world.Barrier()
        if world.rank == 1:
            raise ValueError("no good")
        world.Barrier()


@case
def exits(job):
    for _ in job:
        if world.rank == 1:
            sys.exit(3)
        world.Barrier()


@case
def callback_raises(job):
    job.track_partition("rows", TOTAL, weight=lambda item: 1 / 0)
    for _ in job:
        job.rebalance()


@case
def filled(job):
    """It starts on one rank, and the newcomer fills its arrays too."""
    u, cells = job.track_block("u", 4, (2,)), job.track_grid("cells", (4, 3), ghost=1)
    u.array, cells.array = np.full((4, 2), 7.0), np.full((6, 5), 7.0)
    for epoch in job:
        assert len(u.array) == len(job.block_of("u")) and (u.array == 7 + epoch.number).all()
        assert cells.array.size > 0 and (cells.array == 7).all()
        if epoch.is_fresh:
            u.array += 1
            job.request_size(2)
            wait_for_resize(job)


@case
def other_size(job):
    job.track_block("u", 4).array = np.ones(5)
    next(iter(job))


@case
def other_shape(job):
    job.track_grid("cells", (4, 3)).array = np.ones((3, 4))
    next(iter(job))


@case
def mistakes(job):
    u = job.track_block("u", 4, (2,))
    assert [epoch.number for epoch in job] == [0]
    for message, mistake in {
        "make one Job": ductile.Job,
        r"float32 \(4, 2\), but must be float64 \(4, 2\)": lambda: setattr(u, "array", np.zeros((4, 2), "f4")),
        r"\(3, 2\), but must be float64 \(4, 2\)": lambda: setattr(u, "array", np.zeros((3, 2))),
        "contiguous": lambda: setattr(u, "array", np.zeros((2, 4)).T),
        "not a plain NumPy array": lambda: setattr(u, "array", np.ma.zeros((4, 2))),
        "another type of item": lambda: job.track_block("u", 4, (2,), np.int64),
        "cannot become": lambda: job.track_block("u", 5, (2,)),
        "Python objects": lambda: job.track_block("v", 4, dtype=object),
        "does not fit into 64 bits": lambda: job.track_block("v", 2**64 + 4),
        "NUL": lambda: job.track_block("u\0v", 4),
        "picklable": lambda: job.track_replicated("v", threading.Lock()),
        "must have 2 numbers": lambda: job.track_grid("v", (4, 4), ghost=(1,)),
        "not tracked": lambda: job.block_of("v"),
        "timeout": lambda: job.next_event(math.nan),
    }.items():
        with expect_error(ductile.UsageError, message):
            mistake()
    step = job.track_replicated("step", 0)
    for kind, message, mistake in [
        (AttributeError, "value", lambda: setattr(u, "value", np.ones((4, 2)))),
        (AttributeError, "array", lambda: setattr(step, "array", 1)),
        (TypeError, "use its .value", lambda: step == 0),
        (TypeError, "use its .value", lambda: not step),
        (TypeError, "use its .array", lambda: u != 0),
    ]:
        with expect_error(kind, message):
            mistake()
    assert u.array.shape == (4, 2)
    job.finalize()
    assert MPI.Is_finalized()


CASES[sys.argv[1]](ductile.Job())
