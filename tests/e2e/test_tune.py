"""ductile tune: a running job changes its transport and protocols."""

import pytest

MODES = ("in-place", "handover")


def start_exchange(ductile, mpi, *options, settings=()):
    program = (mpi.program("exchange"), "stop", *settings)
    job = ductile.start("run", "--name", "job", "-n", 2, "--hosts", "localhost:2", *options, *program)
    job.wait_for_output("epoch=0")
    return job


def observed(job, epoch):
    tcp, eager, pid = job.wait_for_output(rf"epoch={epoch} tcp=(\d) eager=(\d) pid=(\d+)")[0]
    return {"tcp": tcp == "1", "eager": eager == "1", "pid": pid}


@pytest.mark.mpis("openmpi", "conda-mpich")
@pytest.mark.parametrize("mode", MODES)
def test_transport_and_eager_limit_change(ductile, mpi, mode):
    job = start_exchange(ductile, mpi, "--mode", mode)
    assert not observed(job, 0)["tcp"]
    ductile.run("tune", "job", "transport=tcp", "eager_limit=4K")
    assert observed(job, 1).items() >= {"tcp": True, "eager": False}.items()
    assert "eager_limit=262144 transport=tcp" in ductile.run("tune", "job", "eager_limit=256K").stdout
    assert observed(job, 2).items() >= {"tcp": True, "eager": True}.items()
    ductile.run("tune", "job", "transport=auto", "eager_limit=auto")
    assert not observed(job, 3)["tcp"]
    assert (observed(job, 3)["pid"] == observed(job, 0)["pid"]) == (mode == "in-place")
    ductile.finish(job)


@pytest.mark.mpis("openmpi", "mpich")
def test_every_portable_name_works_and_outlasts_a_resize(ductile, mpi):
    job = ductile.start_worker(mpi, "-n", 2, "--hosts", "localhost:3")
    ductile.run("tune", "job", "transport=shm", "allreduce=recursive_doubling", "bcast=binomial", "alltoall=linear")
    ductile.run("tune", "job", "allreduce=rabenseifner", "bcast=scatter_allgather", "alltoall=pairwise")
    ductile.run("tune", "job", "alltoall=bruck")
    ductile.run("resize", "job", 3)
    job.wait_for_epoch(4)
    assert ductile.events("job", "resize_begun")[-1]["tuning"]["alltoall"] == "bruck"
    job.finish()


BAD = {
    "openmpi": {
        "OMPI_MCA_btl=nonsense": "cannot tune",
        "OMPI_MCA_btl_tcp_eager_limt=1": "no variable OMPI_MCA_btl_tcp_eager_limt",
        "MPIR_CVAR_NOLOCAL=1": "no variable MPIR_CVAR_NOLOCAL",
    },
    "mpich": {
        "MPIR_CVAR_BCAST_INTRA_ALGORITHM=nonsense": "cannot tune",
        "MPIR_CVAR_NOLOKAL=1": "no variable MPIR_CVAR_NOLOKAL",
        "transport=tcp": "MPICH 4.0 on UCX can hang in MPI_Finalize over TCP",
    },
}


@pytest.mark.mpis("openmpi", "mpich")
@pytest.mark.parametrize("mode", MODES)
def test_a_bad_setting_is_refused_and_harms_nobody(ductile, mpi, mode):
    job = start_exchange(ductile, mpi, "--mode", mode)
    for setting, cause in BAD[mpi.name].items():
        assert cause in ductile.run("tune", "job", setting, status=1).stderr
    assert "epoch=1" not in job.stdout
    setting, effect = ("OMPI_MCA_btl=self,tcp", "tcp") if mpi.name == "openmpi" else ("UCX_RNDV_THRESH=200000", "eager")
    ductile.run("tune", "job", setting)
    assert (observed(job, 0)[effect], observed(job, 1)[effect]) == (False, True)
    ductile.finish(job)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["transport=pigeon"], "it takes shm, tcp or auto"),
        (["eager_limit=1G"], "is not from 256 bytes to 16M"),
        (["LD_PRELOAD=x"], "'LD_PRELOAD' is no setting"),
        (["transport"], "is not KEY=VALUE"),
        (["transport=tcp", "transport=shm"], "given twice"),
    ],
)
def test_a_misspelt_setting_is_bad_input(ductile, settings, cause):
    assert cause in ductile.run("tune", "job", *settings, status=2).stderr


def test_a_program_tunes_itself_and_a_search_keeps_the_fastest(ductile, openmpi):
    job = start_exchange(ductile, openmpi, settings=["transport=tcp"])
    assert observed(job, 1)["tcp"]
    job.wait_for_output("job runs with transport=tcp")
    search = ductile.run("tune", "--auto", "--window", "1s", "job", "transport=shm", "OMPI_MCA_pml=nonsense")
    assert "OMPI_MCA_pml=nonsense transport=shm: refused" in search.stderr
    assert "job runs with transport=shm: " in search.stdout
    assert not observed(job, 2)["tcp"]
    ductile.finish(job)
