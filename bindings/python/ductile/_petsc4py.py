"""Ends and starts PETSc with each MPI world, in a program that has loaded petsc4py.

PETSc can be started again, but petsc4py refuses to, and registers its classes with PETSc only once. Its objects also
outlive their epoch in variables, and would be destroyed in the next world.
"""

import atexit
import contextlib
import ctypes
import functools
import gc
import io
import sys
from collections.abc import Iterator
from typing import Any

from mpi4py import MPI

from ._library import Error, UsageError, call

# PETSc's packages, and for each of petsc4py's classes the variable in which one of them stores its id.
_PACKAGES = ["PetscSys", "PetscViewer", "PetscRandom", "IS", "AO", "PF", "PetscSF", "Vec", "Mat", "PC", "KSP", "SNES"]
_PACKAGES += ["TS", "Tao", "DM", "PetscDS", "PetscFE", "PetscPartitioner"]
_CLASS_IDS = {name: name.upper() for name in ("IS", "AO", "Vec", "Mat", "PC", "KSP", "SNES", "TS", "TAO", "DM")}
_CLASS_IDS |= {name: f"PETSC_{name.upper()}" for name in ("Object", "Viewer", "Random", "Section")}
_CLASS_IDS |= {name: f"PETSC{name.upper()}" for name in ("SF", "DS", "FE", "Partitioner")}
_CLASS_IDS |= {"DMLabel": "DMLABEL", "LGMap": "IS_LTOGM", "NullSpace": "MAT_NULLSPACE"}


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """petsc4py asks for an exit handler at each start, and complains once Python's 32 are taken. One is enough."""
    streams = sys.stderr, sys.__stderr__
    # If the two differ, it sends all of PETSc's output through Python.
    if sys.stderr is sys.__stderr__:
        vars(sys).update(dict.fromkeys(("stderr", "__stderr__"), io.StringIO()))
    try:
        yield
    finally:
        vars(sys).update(zip(("stderr", "__stderr__"), streams, strict=True))


class _Petsc:
    """Stands in for PETSc._initialize, which petsc4py.init calls."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._library = ctypes.CDLL(module.__file__)
        self._has_ended = ctypes.c_int.in_dll(self._library, "PetscFinalizeCalled")
        self._initialize, module._initialize = module._initialize, self
        self._arguments: list[str] | None = None
        self._own_comm: MPI.Comm | None = None
        self._starts_with_epoch = False

    def __call__(self, arguments: list[str] | None = None, comm: Any = None) -> None:
        are_new = arguments != self._arguments
        self._arguments = arguments or self._arguments
        if not MPI.Is_initialized():
            self._starts_with_epoch = True
        elif not self._is_up():
            self._start(comm or MPI.COMM_WORLD)
        elif comm is not None and not self._runs_on(comm):
            raise UsageError("PETSc is up already, on epoch.comm; pass other communicators to its objects")
        elif arguments and are_new:
            words = (ctypes.c_char_p * (len(arguments) - 1))(*(word.encode() for word in arguments[1:]))
            self._call("PetscOptionsInsertArgs", None, len(words), words)

    def begin_epoch(self, comm: MPI.Comm) -> None:
        if not self._starts_with_epoch or self._is_up():
            return
        if comm != MPI.COMM_WORLD:  # Ductile frees a group's communicator before PETSc ends.
            comm = self._own_comm = comm.Dup()
        self._start(comm)

    def end_world(self) -> None:
        if self._is_up():
            self._starts_with_epoch = True
            self._arguments = self._first_arguments()
            self._destroy_objects()
            self._keep_viewed_objects()
            self._module._finalize()
        if self._own_comm is not None:
            self._own_comm.Free()
            self._own_comm = None

    def end_at_exit(self) -> None:
        """petsc4py would end PETSc whatever the exit status, and a rank that fails would wait there for the others."""
        if not self._is_up():
            return
        for thing in self._objects():
            self._call("PetscObjectDelayedDestroy", ctypes.byref(ctypes.c_void_p(thing.handle)))
        self._has_ended.value = True
        call("finalize_library_at_exit", self._library.PetscFinalize)

    def _is_up(self) -> bool:
        return bool(self._module.Sys.isInitialized() and not self._has_ended.value)

    def _runs_on(self, comm: Any) -> bool:
        comm = comm if isinstance(comm, MPI.Comm) else comm.tompi4py()
        return MPI.Comm.Compare(comm, self._module.COMM_WORLD.tompi4py()) in (MPI.IDENT, MPI.CONGRUENT)

    def _call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._library, function)(*arguments):
            raise Error(f"{function} failed with PETSc's error {code}")

    def _first_arguments(self) -> list[str]:
        count, words = ctypes.c_int(), ctypes.POINTER(ctypes.c_char_p)()
        self._call("PetscGetArgs", ctypes.byref(count), ctypes.byref(words))
        return [words[i].decode() for i in range(count.value)]

    def _start(self, comm: Any) -> None:
        if self._has_ended.value:
            self._has_ended.value = False
            with _without_warnings():
                self._initialize(self._arguments, comm)
            self._register_classes()
        else:
            self._initialize(self._arguments, comm)
        atexit.unregister(getattr(self._module, "_pre_finalize", self))  # It is collective; see end_at_exit.

    def _register_classes(self) -> None:
        for package in _PACKAGES:
            self._call(f"{package}InitializePackage")
        self._call("PetscPythonRegisterAll")
        address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = address_in(("PyCapsule_GetPointer", ctypes.pythonapi))(
            self._module.__pyx_capi__["PyPetscType_Register"], b"int (int, PyTypeObject *)"
        )
        register = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.py_object)(address)
        for name, variable in _CLASS_IDS.items():
            register(ctypes.c_int.in_dll(self._library, f"{variable}_CLASSID"), getattr(self._module, name))

    def _id_of(self, thing: Any) -> int:
        number = ctypes.c_int64()
        self._call("PetscObjectGetId", ctypes.c_void_p(thing.handle), ctypes.byref(number))
        return number.value

    def _objects(self) -> list[Any]:
        """In the order of their making, which all ranks share, since destroying is collective."""
        gc.collect()
        things = [thing for thing in gc.get_objects() if issubclass(type(thing), self._module.Object) and thing]
        return sorted(things, key=self._id_of)

    def _destroy_objects(self) -> None:
        things = self._objects()
        vectors = {thing.handle: thing for thing in things if isinstance(thing, self._module.Vec)}
        for thing in things:
            if vectors.get(thing.handle) is thing:
                self._call("VecSetDM", ctypes.c_void_p(thing.handle), None)
            else:
                self._module.Object.destroy(thing)
        self._module.garbage_cleanup()
        for vector in reversed(vectors.values()):
            # A NumPy view of it would destroy it later, in another world. So it is kept for good.
            if vector.refcount > 1:
                vector.incRef()
            vector.destroy()

    def _keep_viewed_objects(self) -> None:
        """The same for those that no variable holds, as after `x = grid.getCoordinates().array`."""
        for view in [thing for thing in gc.get_objects() if type(thing) is memoryview]:
            with contextlib.suppress(ValueError):  # It has been released.
                if type(view.obj).__module__ == self._module.__name__:
                    ctypes.pythonapi.Py_IncRef(ctypes.py_object(view.obj))


@functools.cache
def _petsc_of(module: Any) -> _Petsc:
    return _Petsc(module)


def loaded() -> _Petsc | None:
    module = sys.modules.get("petsc4py.PETSc")
    return None if module is None else _petsc_of(module)


def start_with_each_epoch(module: Any) -> None:
    _petsc_of(module)()
