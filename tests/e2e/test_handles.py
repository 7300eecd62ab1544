"""An MPI handle that is kept from an earlier epoch never gives a wrong answer in silence."""

import pytest

USES = {
    "Comm_size": "communicator",
    "Comm_free": "communicator",
    "Type_size": "datatype",
    "Pack_size": "datatype",
    "Type_create_struct": "datatype",
    "Alltoallw": "datatype",
    "Allreduce": "op",
    "Group_size": "group",
    "Startall": "request",
    "Wait": "request",
    "Info_get_nkeys": "info object",
    "Comm_set_errhandler": "error handler",
    "Comm_set_attr": "keyval",
    "Comm_delete_attr": "keyval",
    "Win_fence": "window",
    "File_sync": "file",
}


def keep(ductile, mpi, mode, epochs, *options, **expected):
    program = mpi.program("kept_handles")
    return ductile.run("run", "-n", 2, "--hosts", "localhost:2", *options, program, mode, epochs, **expected)


@pytest.mark.core
def test_a_tidy_program_passes_strict(ductile, mpi):
    assert keep(ductile, mpi, "tidy", 2, "--strict").stdout == "reached the end\n"


def test_a_program_that_frees_nothing_resizes_with_one_warning(ductile, mpi):
    job = keep(ductile, mpi, "leak", 4)
    assert "reached the end" in job.stdout
    warnings = [line for line in job.stderr.splitlines() if "ductile" in line and "warning" in line]
    assert len(warnings) == 1
    assert (
        "epoch 0 ended: 20 communicators, 20 datatypes, 20 ops, 20 groups, 40 requests, 20 info objects, "
        "20 error handlers, 20 keyvals." in warnings[0]
    )


def test_strict_makes_it_an_error(ductile, mpi):
    job = keep(ductile, mpi, "leak", 1, "--strict", status=1)
    assert job.stderr.count("20 communicators") == 1
    assert "reached the end" not in job.stdout


@pytest.mark.parametrize("function", USES)
def test_a_use_is_an_error_that_says_why(ductile, mpi, function):
    job = keep(ductile, mpi, function, 1, status=1)
    assert job.stderr.count(f"MPI_{function} was given a stale {USES[function]}, from epoch 0") == 1


def test_a_use_many_epochs_later(ductile, mpi):
    assert "MPI_Allreduce was given a stale op, from epoch 0" in keep(ductile, mpi, "Allreduce", 5, status=1).stderr


def test_ductiles_own_communicators_go_stale_without_a_warning(ductile, mpi):
    job = ductile.run("run", "-n", 1, "--hosts", "localhost:2", mpi.program("members"), 2, 1, "keep", status=1)
    assert "MPI_Comm_size was given a stale communicator, from epoch 1" in job.stderr
    assert "warning" not in job.stderr


def test_the_checks_can_be_turned_off(ductile, openmpi):
    job = keep(ductile, openmpi, "no use", 1, "--strict", env={"DUCTILE_HANDLE_CHECKS": "off"})
    assert job.stdout == "reached the end\n"
