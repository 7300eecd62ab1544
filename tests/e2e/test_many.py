"""Far more processes, ranks and jobs than usual. bench/cases/growth.py has the times."""

import signal


def test_processes_that_start_in_batches_all_run_once(ductile):
    run = ductile.run(
        "run", "--hosts", "localhost:150", "-n", 150, "--activation", "multi", "printenv", "DUCTILE_INDEX"
    )
    assert sorted(map(int, run.stdout.split())) == list(range(150))


def test_a_world_that_starts_in_batches_is_whole(ductile):
    hello = ["sh", "-c", "echo $PMI_RANK/$PMI_SIZE"]
    run = ductile.run("run", "--hosts", "localhost:70", "-n", 70, *hello, env={"DUCTILE_PMI": "pmi1"})
    assert sorted(run.stdout.split()) == sorted(f"{rank}/70" for rank in range(70))


def test_a_job_of_many_slots_ends(ductile):
    job = ("--activation", "single", "printenv", "DUCTILE_SLOTS")
    assert ductile.run("run", "--hosts", "localhost:30000", "-n", 30000, *job).stdout == "30000\n"


def test_a_lack_of_descriptors_names_the_limit(ductile):
    job = ("run", "--hosts", "localhost:300", "-n", 300, "sleep", 60)
    run = ductile.execute("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", ductile.command, *job, status=126)
    assert "the limit is 256" in run.stderr


def test_processes_that_never_start_give_their_cores_back(ductile):
    ductile.run("pool", "start", "lab", "--hosts", "localhost:300")
    yields = ("run", "--pool", "lab", "-n", 1, "sh", "-c", "echo $OMPI_MCA_mpi_yield_when_idle")
    before = ductile.run(*yields).stdout
    ductile.run("run", "--pool", "lab", "-n", 300, "--activation", "multi", "false", status=1)
    assert ductile.run(*yields).stdout == before != "1\n"


def test_founders_share_one_look_at_their_input(ductile):
    (ductile.cwd / "feed").touch()
    feeder = ductile.spawn("sh", "-c", "while echo line >>feed; do sleep 0.001; done")
    ductile.run("run", "-n", 100, "--hosts", "localhost:100", "sh", "-c", "tail -n1 feed")
    feeder.signal(signal.SIGKILL)


def test_a_node_reports_its_processes_together(ductile):
    """Processes are started 32 at a time."""
    ductile.run("pool", "start", "lab", "--hosts", "localhost:64")
    ductile.start("run", "--pool", "lab", "--name", "job", "-n", 64, "--activation", "multi", "sleep", 600)
    ductile.wait_for_event("job", "epoch_started")
    assert len(ductile.events("job", "process_started")) == 64
    assert (ductile.home / "pools/lab/journal").read_bytes().count(b"member_reports") == 2
    ductile.run("pool", "stop", "lab", "--force")
