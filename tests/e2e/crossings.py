"""Takes a program that saves and loads through every kind of crossing."""


def cross_in_every_way(ductile, mode, *command, log=None, lines_per_epoch=2):
    """A grow to 4 ranks, a shrink to 3, and a resume on 1. Gives the whole lines of its output, or of the file `log`.

    Each epoch goes on until `lines_per_epoch` more have come. With 2, one of them is certain to be its own.
    """
    jobs = []

    def lines():
        text = (log.read_text() if log.exists() else "") if log else "".join(job.stdout for job in jobs)
        return text.split("\n")[:-1]

    def start(name, *options):
        jobs.append(ductile.start("run", "--name", name, "--hosts", "localhost:4", "--mode", mode, *options, *command))

    def wait_for_work(before):
        jobs[-1].wait_for(lambda: len(lines()) >= before + lines_per_epoch, "more lines")
        return len(lines())

    start("first", "--strict", "-n", 2)
    count = wait_for_work(0)
    for size in (4, 3):
        ductile.run("resize", "first", size)
        count = wait_for_work(count if lines_per_epoch == 1 else len(lines()))
    ductile.run("suspend", "first", "saved")
    assert "warning" not in jobs[0].wait(75).stderr
    assert [event["size"] for event in ductile.events("first", "epoch_started")] == [2, 4, 3]

    count = len(lines())
    start("second", "--strict", "-n", 1, "--resume", "saved")
    wait_for_work(count)
    ductile.run("cancel", "second")
    jobs[1].wait(143)
    ductile.assert_nothing_left()
    return lines()
