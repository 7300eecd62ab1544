"""Far more processes, ranks and jobs than usual. bench/cases/growth.py has the times."""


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
