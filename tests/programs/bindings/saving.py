"""Saves and loads NumPy arrays. Its first argument names one of the cases at the end."""

import sys
import time

import ductile
import numpy as np

TOTAL = 7
PARTICLE = np.dtype([("mass", "f8"), ("kind", "S3"), ("charge", "i2")])

job = ductile.Job()


def resize_to(comm, size):
    if comm.rank == 0:
        job.request_size(size)
    while not job.should_resize():
        time.sleep(0.001)


def cells(rows, *shape):
    return np.arange(TOTAL * np.prod(shape, dtype=int), dtype=float).reshape(-1, *shape)[rows] + 1


def one_epoch(epoch):
    rank, size = epoch.comm.rank, epoch.comm.size
    first, end = TOTAL * rank // size, TOTAL * (rank + 1) // size
    rows, ids = slice(first, end), np.arange(TOTAL)[::-1][rank::size]
    tall = (2, 1, 2, 1, 1, 2, 1, 1, 3, 2)
    particles = np.array([(i, b"%d" % i, -i) for i in ids], PARTICLE)
    expected = {
        "framed": cells(rows, 3),
        # The order in memory changes from one epoch to the next.
        "ordered": np.array(cells(rows, 3, 2), order="CF"[epoch.number % 2]),
        "strided": cells(rows, 2).astype(complex),
        "faces": np.arange(first, end + 1, dtype=np.int16),
        "tall": cells(rows, *tall),
        "late": np.moveaxis(cells(rows, *tall), 0, -1),
        "on_one": cells(slice(0, TOTAL if rank == size - 1 else 0), 2) > 3,
        "time": np.array(2.5),
        "particles": particles,
        "positions": cells(ids, 3),
    }
    have = {name: np.zeros_like(array) for name, array in expected.items()}
    framed = np.full((end - first + 4, 5), -1.0)
    have["framed"] = framed[2:-2, 1:-1]
    have["strided"] = np.zeros((end - first, 6), complex)[::-1, ::3]
    have["positions"] = np.zeros((3, len(ids))).T

    def carry_all():
        job.carry("framed", framed, first=(first, -5), ghost=(2, 1))
        job.carry("ordered", have["ordered"], (first, 0, 0))
        job.carry("strided", have["strided"][:], np.array([first, 0], np.int32))
        job.carry("faces", have["faces"], first + (1 << 40))
        job.carry("tall", have["tall"], (first,) + (0,) * len(tall))
        job.carry("late", have["late"], (0,) * len(tall) + (first,), split=[len(tall)])
        job.carry("on_one", have["on_one"])
        job.carry("time", have["time"])
        job.carry_ids("particles", have["particles"], ids)
        job.carry_ids("positions", have["positions"], list(ids))

    job.save_and_load(carry_all)
    if epoch.is_fresh:
        for name, array in have.items():
            array[...] = expected[name]
    else:
        assert job.saved_box("framed") == (range(TOTAL), range(-5, -2))
    for name, array in have.items():
        assert np.array_equal(array, expected[name]), name
    assert np.count_nonzero(framed == -1) == framed.size - have["framed"].size
    if rank == 0:
        print(f"checked {size}")
    if epoch.number < 2:
        resize_to(epoch.comm, 3 - epoch.number)


def arrays():
    for epoch in job:
        one_epoch(epoch)


def points():
    everywhere = np.random.default_rng(1).random((500, 2))
    everywhere[0] = 0.5  # On the border at 2 ranks.
    for epoch in job:
        lower, upper = np.array([[epoch.comm.rank, 0], [epoch.comm.rank + 1, np.inf]]) / epoch.comm.size
        mine = np.flatnonzero((lower[0] <= everywhere[:, 0]) & (everywhere[:, 0] < upper[0]))
        ids = job.ids_within("x", lower, upper)
        if not epoch.is_fresh:
            assert list(ids) == list(mine)
            refused("lies in no rank's region", job.ids_within, "x", lower, (upper[0], 0.9))
            refused("cannot have 3 doubles", job.ids_within, "x", (0, 0, 0), (1, 1, 1))
        x = everywhere[mine] * epoch.is_fresh
        job.save_and_load(lambda x=x, mine=mine: job.carry_ids("x", x, mine))
        assert np.array_equal(x, everywhere[mine])
        if epoch.comm.rank == 0:
            print(f"checked {epoch.comm.size}")
        if epoch.number < 2:
            resize_to(epoch.comm, 3 - epoch.number)


def refused(text, action, *arguments, **keywords):
    try:
        action(*arguments, **keywords)
    except ductile.UsageError as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error says: {text}")


def mistakes():
    def save():
        job.put("u", [1.0, 2.0, 3.0])
        job.put("tall", np.zeros((1,) * 7 + (2, 3)))

    job.on_save(save)
    for epoch in job:
        if epoch.is_fresh:
            resize_to(epoch.comm, 2)
            continue
        u = np.zeros(3)
        refused("read-only", job.get, "u", np.frombuffer(bytes(24)))
        refused("Python objects", job.get, "u", np.zeros(3, object))
        refused("masked", job.get, "u", np.ma.zeros(3))
        refused("of type float", job.carry, "u", 1.0)
        refused("repeats", job.get, "u", np.lib.stride_tricks.as_strided(u, (3,), (0,)))
        refused("int64", job.get, "u", np.zeros(3, np.int64))
        refused(">f8", job.get, "u", np.zeros(3, ">f8"))
        refused("split, 3, 2)", job.get, "tall", np.zeros((1,) * 7 + (3, 2)))
        refused("`split` must name", job.get, "tall", np.zeros((1,) * 7 + (2, 3)), split=[9])
        refused("`first` needs a number for each", job.get, "u", u, (0, 0))
        refused("cannot have 2 ghost cells", job.get, "u", u, ghost=2)
        refused("integers", job.get, "u", u, 0.5)
        refused("there are 2 ids", job.get_ids, "u", u, [0, 1])
        job.get("u", u[[0, 1, 2]])
        refused("no longer has", job.load)
        job.get("u", u[:])
        job.load()
        assert list(u) == [1, 2, 3]
        job.untrack("tall")


def failing(save):
    calls = []
    job.on_save(lambda: (calls.append(None), save()))
    for _ in job:
        job.request_size(2)
        while not calls:
            assert not job.should_resize()
            time.sleep(0.001)
        print("goes on")


def raises():
    failing(lambda: 1 / 0)


def swallows():
    failing(lambda: refused("Python objects", job.put, "u", [None]))


{case.__name__: case for case in (arrays, points, mistakes, raises, swallows)}[sys.argv[1]]()
