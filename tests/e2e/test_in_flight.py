"""No resize or snapshot loses a message. The programs hold one open until the test lets them go on."""

import pytest

from harness import PYTHON, SOURCE

PROGRAMS = SOURCE / "tests/programs"
MESSAGE = "a message from rank 1 to rank 0 with tag 7"
UNRECEIVED = f"{MESSAGE} has not been received"
SUSPEND = ("suspend", "job", "saved")
MODES = ["in-place", "handover"]


def start(ductile, *command, **options):
    return ductile.start("run", "--name", "job", "-n", 2, "--hosts", "localhost:4", *command, **options)


def expect_refusal(ductile, job, way, cause, *command):
    job.wait_for_output(f"^holding {way}$")
    assert cause in ductile.run(*command, status=1).stderr
    (ductile.cwd / way).touch()


def expect_shrink(ductile, job, way):
    job.wait_for_output(f"^holding {way}$")
    ductile.run("resize", "job", 1, status=None)  # The job may end before the answer.
    assert job.wait().stdout.endswith("ended with 1\n")


def start_pipeline(ductile, mpi, *ways, mode="in-place", size=2):
    command = ("--mode", mode, "--strict", mpi.program("pipeline"), *ways)
    job = ductile.start("run", "--name", "job", "-n", size, "--hosts", "localhost:4", *command)
    job.wait_for_output("^running$")
    return job


def stop_pipeline(ductile, job, status=0):
    (ductile.cwd / "stop").touch()
    return job.wait(status)


@pytest.mark.core
@pytest.mark.parametrize("mode", MODES)
def test_a_message_that_is_left_in_flight_drops_the_resize(ductile, mpi, mode):
    job = start_pipeline(ductile, mpi, "keep", mode=mode)
    for size in (1, 3):
        assert UNRECEIVED in ductile.run("resize", "job", size, status=1).stderr
    assert stop_pipeline(ductile, job).stdout.endswith("ended with 2\n")


@pytest.mark.parametrize(("mode", "ways"), [("in-place", ["own", "ask"]), ("handover", [])])
def test_a_pipeline_may_be_drained_after_the_loop(ductile, mpi, mode, ways):
    job = start_pipeline(ductile, mpi, "drain", *ways, mode=mode)
    for size in (3, 2):
        ductile.run("resize", "job", size)
    assert stop_pipeline(ductile, job).stdout.endswith("ended with 2\n")


@pytest.mark.parametrize(
    ("way", "cause"),
    [("forget", UNRECEIVED), ("ask", UNRECEIVED), ("own", "have sent 1 message more than they have received")],
)
def test_a_program_that_cannot_go_on_with_its_message_is_told(ductile, openmpi, way, cause):
    job = start_pipeline(ductile, openmpi, way)
    ductile.run("resize", "job", 1, status=1)
    assert cause in stop_pipeline(ductile, job, 1).stderr


def test_every_kind_of_send_is_seen(ductile, mpi):
    ways = ["buffered", "large", "persistent", "beside_listener"]
    job = start(ductile, "--strict", mpi.program("in_flight"), *ways, "correct")
    for way in ways:
        expect_refusal(ductile, job, way, UNRECEIVED, *SUSPEND)
    expect_shrink(ductile, job, "correct")


def test_over_tcp_and_with_threads(ductile, openmpi):
    job = start(
        ductile,
        openmpi.program("in_flight"),
        "send",
        "large",
        env={"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo", "THREADS": "1"},
    )
    expect_refusal(ductile, job, "send", UNRECEIVED, *SUSPEND)
    expect_shrink(ductile, job, "large")


def test_nothing_may_be_open_in_a_snapshot(ductile, mpi):
    causes = {
        "send": UNRECEIVED,
        "matched": f"{MESSAGE} is in an MPI_Irecv that has not been waited for",
        "persistent_matched": f"{MESSAGE} is in an MPI_Recv_init that has not been waited for",
        "probed": "rank 0 has not received the message from its MPI_Mprobe",
        "collective": "rank 0 has not waited for its MPI_Iallreduce",
    }
    job = start(ductile, mpi.program("in_flight"), *causes, "correct")
    for way, cause in causes.items():
        expect_refusal(ductile, job, way, cause, *SUSPEND)
    job.wait_for_output("^holding correct$")
    ductile.run("suspend", "job", "saved")
    job.wait(75)


@pytest.mark.mpis("openmpi", "conda-mpich")
@pytest.mark.parametrize("way", ["matched", "collective", "checked_cancel"])
def test_open_requests_may_be_finished_after_the_agreed_call(ductile, mpi, way):
    expect_shrink(ductile, start(ductile, "--strict", mpi.program("in_flight"), way), way)


@pytest.mark.parametrize(
    ("name", "mode", "way", "cause"),
    [
        ("openmpi", "in-place", "late_send", UNRECEIVED),
        ("mpich", "handover", "late_wait", f"{MESSAGE} is in an MPI_Irecv that has not been waited for"),
        ("conda-mpich", "in-place", "late_cancel", f"{MESSAGE} was cancelled or freed after it had matched"),
        ("openmpi", "handover", "late_freed", "the ranks have sent 1 message more than they have received"),
    ],
)
def test_a_message_that_is_left_after_the_commit_is_named(ductile, find_mpi, name, mode, way, cause):
    job = start(ductile, "--mode", mode, find_mpi(name).program("in_flight"), way)
    job.wait_for_output(f"^holding {way}$")
    ductile.run("resize", "job", 1, status=1)
    assert job.wait(1).stderr.count(cause) == 1


def test_messages_to_another_job_are_not_counted(ductile, openmpi):
    job = start(ductile, openmpi.program("in_flight"), "after_spawn", "correct")
    expect_refusal(ductile, job, "after_spawn", UNRECEIVED, *SUSPEND)
    expect_shrink(ductile, job, "correct")


def test_calls_that_cannot_be_counted_raise_no_false_alarm(ductile, openmpi):
    ductile.execute(openmpi.mpicc, PROGRAMS / "linking/receive_profiler.c", "-o", "tool.so", "-shared", "-fPIC")
    job = start(ductile, "env", "LD_PRELOAD=./tool.so", openmpi.program("in_flight"), "send", "correct")
    expect_refusal(ductile, job, "send", UNRECEIVED, *SUSPEND)
    expect_shrink(ductile, job, "correct")


@pytest.mark.mpis("openmpi", "mpich")
def test_fortran(ductile, mpi):
    library = mpi.build / "lib"
    compiler = "mpif90".join(mpi.mpicc.rsplit("mpicc", 1))
    link = (f"-L{library}", "-lductile", f"-Wl,-rpath,{library}")
    ductile.execute(compiler, PROGRAMS / "linking/in_flight.f90", "-o", "app", *link)
    job = start(ductile, "./app")
    expect_refusal(ductile, job, "send", UNRECEIVED, *SUSPEND)
    expect_shrink(ductile, job, "correct")


def test_python(ductile, openmpi):
    job = start(ductile, PYTHON, PROGRAMS / "bindings/in_flight.py", env=openmpi.python_environment())
    expect_refusal(ductile, job, "send", UNRECEIVED, *SUSPEND)
    expect_shrink(ductile, job, "correct")
