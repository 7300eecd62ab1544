"""ductile-mpiexec, with the flags and programs that people use today."""

import re
import shutil

import pytest

from harness import SOURCE


@pytest.fixture
def mpiexec(ductile):
    return lambda *args, **options: ductile.execute(ductile.command.with_name("ductile-mpiexec"), *args, **options)


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def lines(process):
    return sorted(process.stdout.splitlines())


@pytest.mark.parametrize(
    "flags",
    [
        "-n 3",
        "--np=3 --oversubscribe --allow-run-as-root --bind-to none",
        "-H localhost,localhost,localhost",
        "-hosts localhost -ppn 3 -genvall",
        "-host localhost:4 -soft 1:9:2 -n 8 --nooversubscribe",
        "-hostfile hosts",
        "-machinefile hosts --",
    ],
)
def test_spellings_of_three_ranks(ductile, mpiexec, flags):
    (ductile.cwd / "hosts").write_text("localhost slots=3\n")
    assert lines(mpiexec("-l", *flags.split(), "echo", "-n 1")) == [f"[{rank}] -n 1" for rank in range(3)]


def test_sections_have_their_own_variables_and_folders(ductile, mpiexec):
    (ductile.cwd / "sub").mkdir()
    show = ("sh", "-c", 'echo "$A,$B,$OMPI_MCA_btl,${PWD##*/}"')
    first = ("-genv", "A", "all", "--mca", "btl", "self", "-n", 1, "-x", "B=x=y", *show)
    second = ("-n", 1, "-env", "A", "own", "-x", "B", "-wdir", "sub", *show)
    result = mpiexec("--tag-output", *first, ":", *second, env={"B": "outer"})
    assert lines(result) == ["[0] all,x=y,self,cwd", "[1] own,outer,self,sub"]


def test_sections_have_their_own_hosts(ductile, mpiexec):
    # This stands in for ssh, and runs the agent of each "host" here.
    ssh = ductile.cwd / "ssh"
    ssh.write_text('#!/bin/sh\nfor word; do command=$word; done\nexec sh -c "$command"\n')
    ssh.chmod(0o755)
    sections = ("-host", "b,a", "-n", 3, "true", ":", "-host", "c:2", "true", ":", "-host", "a", "true")
    mpiexec("-name", "job", *sections, env={"DUCTILE_SSH": str(ssh), "DUCTILE_LISTEN": "127.0.0.1"})
    seats = ductile.events("job", "job_started")[0]["seats"]
    assert "".join(f"{seat['group']}{seat['node']} " for seat in seats) == "0b 0a 0a 1c 1c 2a "


def test_programs_are_found_in_path_flag_and_working_folder(ductile, mpiexec):
    for folder in (ductile.cwd, ductile.cwd / "bin"):
        folder.mkdir(exist_ok=True)
        (folder / "a.out").write_text(f"#!/bin/sh\necho {folder.name}\n")
        (folder / "a.out").chmod(0o755)
    assert lines(mpiexec("-n", 1, "a.out", ":", "-n", 1, "-path", "none:bin", "a.out")) == ["bin", "cwd"]
    assert "b.out" in mpiexec("-n", 1, "b.out", status=127).stderr


def test_a_config_file_holds_the_sections(ductile, mpiexec):
    (ductile.cwd / "job").write_bytes(b"\xef\xbb\xbf# two\r\n-n 1 \\\r\n  echo 'a  $b' :\r\n\r\n-n 2 echo c")
    assert lines(mpiexec("-configfile", "job", "-l")) == ["[0] a  $b", "[1] c", "[2] c"]


def test_a_link_named_mpirun_works(ductile):
    (ductile.cwd / "mpirun").symlink_to(ductile.command.with_name("ductile-mpiexec"))
    ductile.execute(ductile.cwd / "mpirun", "-np", 1, "sh", "-c", "exit 7", status=7)
    assert ductile.execute(ductile.cwd / "mpirun", "--version").stdout == ductile.run("--version").stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--map-by node true", "--map-by is not supported"),
        ("-arch sun true", "-arch is not supported"),
        ("-n 1 true : -genvnone true", "-genvnone is not supported"),
        ("--bind-to socket true", "--bind-to: 'socket' is not supported"),
        ("-n", "-n: a value is missing"),
        ("-n 2", "no program"),
        ("-n 2 true :", "no program"),
        ("-l=1 true", "takes no value"),
        ("-soft 4:8 -n 2 true", "no size up to -n"),
        ("-soft 1:8:0 true", "A:B:STRIDE"),
        ("-configfile missing", "missing"),
        ("-nooversubscribe -host a true : -host b -n 2 true", "needs 2 slots"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(ductile, mpiexec, flags, words):
    assert words in mpiexec(*flags.split(), status=2).stderr
    assert not ductile.home.exists()


def test_every_flag_is_documented(mpiexec):
    page = (SOURCE / "docs/reference/mpiexec.md").read_text()
    flags = re.findall(r"(?:^  |, )(-[-\w]+)", mpiexec("--help").stdout, re.MULTILINE)
    assert len(flags) > 30 and [flag for flag in flags if f"`{flag}`" not in page] == []


def test_hpcc_passes_its_own_checks(ductile, mpiexec):
    # Two lines of heading, the output's name and unit, one problem of order 200 on a 1 x 2 grid, and HPL's defaults.
    values = "- - HPL.out 8 1 200 1 40 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0"
    (ductile.cwd / "hpccinf.txt").write_text("\n".join(values.split()) + "\n")
    mpiexec("-np", 2, installed("hpcc"))
    summary = (ductile.cwd / "hpccoutf.txt").read_text().splitlines()
    assert {"Success=1", "CommWorldProcs=2", "HPL_N=200", "MPIRandomAccess_Errors=0"} <= set(summary)


@pytest.mark.parametrize("program", ["NPopenmpi", "NPmpich2"])
def test_netpipe_passes_its_integrity_check(mpiexec, program):
    result = mpiexec("-n", 2, installed(program), "-i", "-n", 3, "-u", 65536)
    assert (result.stdout + result.stderr).count("Integrity check passed") > 20
    assert "failed" not in result.stdout + result.stderr
