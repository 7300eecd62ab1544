"""`ductile doctor`."""

import json
import os
import re
import shutil

import pytest


def test_doctor_passes_each_mpi_from_a_moved_prefix(ductile, mpi, stage):
    command = stage(mpi).build / "bin/ductile"
    if not command.exists():
        shutil.copy(ductile.command, command)
        for library in ductile.command.parents[1].glob("libexec/ductile/*.so"):
            shutil.copy(library, command.parents[1] / "libexec/ductile")
    settings = {"UCX_LOG_LEVEL": "error", "FI_AUTH_KEY": "1234", "OTHER": "5678"}
    report = json.loads(ductile.execute(command, "doctor", "--json", "--resizes", 4, env=settings).stdout)
    assert report["ok"] and ("Open MPI" if mpi.name == "openmpi" else "MPICH") in report["mpi"]
    names = ["launch", "resize", "descriptors", "memory", "files", "stale_communicator", "stale_datatype", "stale_op"]
    names += ["home", "fabric", "kernel"]
    expected = dict.fromkeys(names, "ok") | dict.fromkeys(
        ["spawn", "couple"], "ok" if mpi.name == "openmpi" else "warning"
    )
    assert {check["name"]: check["result"] for check in report["checks"]} == expected, report
    assert any("only this host was tried" in check["detail"] for check in report["checks"])
    assert {"UCX_LOG_LEVEL=error", "FI_AUTH_KEY=(hidden)"} <= set(report["settings"])
    assert "OTHER=5678" not in report["settings"]
    assert report["version"] in ductile.run("--version").stdout
    assert [(host["name"], host["kernel"]) for host in report["hosts"]] == [(os.uname().nodename, os.uname().release)]
    ductile.assert_nothing_left()


def test_doctor_says_what_does_not_work(ductile):
    output = ductile.run("doctor", "--hosts", "elsewhere", "--ssh", "false", "--listen", "127.0.0.1", status=1).stdout
    assert re.search(r"^failed +launch .*elsewhere", output) and re.search(r"skipped +resize", output)


@pytest.mark.parametrize(
    ("classes", "ulimit", "findings"),
    [
        ("cxi/cxi0", ":", {"fabric": "no Slingshot network id"}),
        ("infiniband/mlx5_0", "ulimit -l 64", {"fabric": "ulimit -l unlimited", "kernel": "ib_uverbs and rdma_ucm"}),
    ],
    ids=["slingshot", "infiniband"],
)
def test_doctor_finds_a_fabric_that_ranks_cannot_use(ductile, classes, ulimit, findings):
    if os.geteuid() != 0:
        pytest.skip("made-up devices need root")
    made_up = f'mount -t tmpfs classes /sys/class && mkdir -p /sys/class/{classes} && {ulimit} && exec "$@"'
    ductile.prefix = ["unshare", "--mount", "sh", "-c", made_up, "-"]
    # No MPI starts with this, which saves the time of the trials.
    output = ductile.run("doctor", env={"OMPI_MCA_pml": "none"}, status=1).stdout
    for check, advice in findings.items():
        assert re.search(rf"^warning +{check} .*{advice}", output, re.MULTILINE), output
