"""The other side of coupled.f90."""

import ductile  # isort: skip
import numpy


def swap(exchange):
    heard = numpy.zeros(1, "i")
    with exchange:
        exchange.comm.Allreduce(numpy.full(1, 10, "i"), heard)
    print(exchange.job, heard[0], exchange.peer_is_new, exchange.peer_has_resized, exchange.peer_has_recovered)


job = ductile.Job()
for _ in job:
    assert job.couple_within("nobody", 0) is None
    swap(job.couple_any(1000))
    swap(job.couple_within("fortran", 1000))
    swap(job.couple("fortran"))
    try:
        job.couple("fortran")
    except ductile.Error as error:
        print(error)
