"""Starts petsc4py in each epoch without ductile.petsc, and with an argument also ends it there."""

import sys
import time

import ductile
import petsc4py

job = ductile.Job()
for epoch in job:
    petsc4py.init(["program", "-length", "10"])
    from petsc4py import PETSc

    ones = PETSc.Vec().createMPI(PETSc.Options().getInt("length"))
    ones.set(1)
    PETSc.Sys.Print(ones.comm.size, ones.sum())
    if epoch.number < 2:
        job.request_size(2 - epoch.number)
        while not job.should_resize():
            time.sleep(0.001)
    if sys.argv[1:]:
        ones.destroy()
        PETSc._finalize()
