"""Tracked data goes into snapshots and comes back, at any size. The programs check every item themselves."""

import json
import re
import shutil
import struct
import zlib

import pytest

from harness import SOURCE, wait_until

# Of `layouts_c early 3 wait`, begun on 2 ranks. Never write it anew: every later release must open it as it is.
FORMAT_1 = SOURCE / "tests/fixtures/snapshot-format-1"


def start(ductile, *words):
    return ductile.start("run", "--name", "job", "--strict", "--hosts", "localhost:6", *words)


def suspend(ductile, job, pattern):
    job.wait_for_output(pattern)
    ductile.run("suspend", "job", "saved")
    assert "still has data" not in job.wait(75).stdout


def show(ductile, folder="saved"):
    return json.loads(ductile.run("snapshot", "show", "--verify", "--json", folder).stdout)


def wait_for_snapshots(ductile, count, kind="snapshot_taken"):
    wait_until(lambda: len(ductile.events("job", kind)) >= count, f"{count} x {kind}", interval=0.1)


@pytest.mark.parametrize(
    ("program", "when", "mode", "stations"),
    [
        pytest.param("layouts", "early", "in-place", ["openmpi:2", "openmpi:5"], marks=pytest.mark.core),
        ("layouts", "early", "in-place", ["openmpi:2", "mpich:5", "openmpi:2"]),
        ("layouts", "late", "in-place", ["mpich:3", "openmpi:1", "openmpi:4"]),
        ("layouts_c", "early", "handover", ["openmpi:4", "mpich:3"]),
        ("layouts_c", "late", "in-place", ["openmpi:2", "openmpi:2", "mpich:3"]),
    ],
)
def test_every_layout_resumes_at_other_sizes_and_with_the_other_mpi(ductile, find_mpi, program, when, mode, stations):
    script = ["wait"] * (len(stations) - 1)
    for epoch, (mpi, size) in enumerate(station.split(":") for station in stations):
        resume = ["--resume", "saved"] if epoch > 0 else []
        job = start(ductile, *resume, "--mode", mode, "-n", size, find_mpi(mpi).program(program), when, *script)
        if epoch < len(script):
            suspend(ductile, job, f"checked epoch={epoch} size={size}")
    assert job.wait().stdout == f"checked epoch={epoch} size={size}\n"
    ductile.assert_nothing_left()


@pytest.mark.parametrize("when", ["early", "late"])
def test_parcels_that_pack_does_not_send_on_are_not_lost_in_silence(ductile, openmpi, when):
    program = [openmpi.program("callbacks"), when + "_keys", "wait"]
    suspend(ductile, start(ductile, "-n", 2, *program), "checked epoch=0")
    job = start(ductile, "--resume", "saved", "-n", 1, *program).wait(1)
    assert "`pack` has sent nothing of what `unpack` was just given" in job.stderr
    assert start(ductile, "--resume", "saved", "-n", 2, *program).wait().stdout == "checked epoch=1 size=2\n"


def test_each_group_resumes_its_own_data_and_resizes_on(ductile, openmpi):
    def groups(a, b):
        early, late = ([openmpi.program("layouts"), when, "wait", "a=2 b=2"] for when in ("early", "late"))
        return ["--group", "a", "-n", a, *early, ":", "--group", "b", "-n", b, *late]

    suspend(ductile, start(ductile, *groups(1, 3)), "checked epoch=0")
    assert [(group["name"], group["size"]) for group in show(ductile)["groups"]] == [("a", 1), ("b", 3)]
    job = start(ductile, "--resume", "saved", *groups(2, 1))
    assert job.wait().stdout == "checked epoch=1 size=3\nchecked epoch=2 size=4\n"


def test_constant_data_is_saved_again_after_a_resize(ductile, openmpi):
    program = [openmpi.program("layouts_c"), "early", "wait", "wait"]
    job = start(ductile, "--snapshot-every", "50ms", "-n", 2, *program)
    wait_for_snapshots(ductile, 1)
    ductile.run("resize", "job", 3)
    suspend(ductile, job, "checked epoch=1")
    assert start(ductile, "--resume", "saved", "-n", 1, *program).wait().stdout == "checked epoch=2 size=1\n"


def test_data_stays_constant_through_a_handover_and_a_restore(ductile, openmpi):
    program = [openmpi.program("snapshot_cases"), "constant"]
    job = start(ductile, "--mode", "handover", "--snapshot-every", "50ms", "-n", 1, *program)
    wait_for_snapshots(ductile, 1)
    ductile.run("resize", "job", 2)
    suspend(ductile, job, "epoch=1")
    suspend(ductile, start(ductile, "--resume", "saved", "-n", 1, *program), "epoch=2")
    (mesh,) = show(ductile)["groups"][0]["data"]
    assert (mesh["constant"], mesh["bytes"]) == (True, 40)


def test_constant_data_that_has_changed_is_restored_as_it_is_now(ductile, openmpi):
    program = [openmpi.program("snapshot_cases"), "inconstant"]
    job = start(ductile, "--snapshot-every", "50ms", "-n", 1, *program)
    wait_for_snapshots(ductile, 2)
    (ductile.cwd / "change").touch()
    suspend(ductile, job, "changed")
    assert start(ductile, "--resume", "saved", "-n", 1, *program).wait().stdout == "last=7\n"


@pytest.mark.parametrize("calls", ["count", "sync"])
def test_the_result_is_that_of_an_undisturbed_run(ductile, openmpi, calls):
    program = [openmpi.program("snapshot_cases"), "evolve", calls]
    first = start(ductile, "--snapshot-every", "30ms", "-n", 2, *program)
    wait_for_snapshots(ductile, 5)
    suspend(ductile, first, "epoch=0 fresh=1")
    taken = ductile.events("job", "snapshot_taken")
    constants = {rank["constants"] for event in taken for parcel in event["parcels"] for rank in parcel["ranks"]}
    assert len(constants) == 1 and 0 not in constants

    second = start(ductile, "--resume", "saved", "-n", 2, *program).wait()
    assert sorted(re.findall(r"epoch=1 fresh=0 member=(\d+)", second.stdout)) == ["2", "3"]
    ((result, steps),) = re.findall(r"(steps=(\d+) digest=\w+)", second.stdout)
    assert result in ductile.execute(*openmpi.mpiexec, "-n", 2, *program, steps).stdout


def test_a_program_asks_for_a_snapshot(ductile, openmpi):
    start(ductile, "--snapshot-every", "1h", "-n", 2, openmpi.program("snapshot_cases"), "evolve", "count")
    assert ductile.wait_for_event("job", "snapshot_taken")["mark"]["call"] > 3


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ("disagree", r'rank \d tracks "u" as a block of 1\d items of 8 bytes, but rank \d tracks "u" as a block of 1'),
        ("short", 'rank 1 cannot save "u": its vector holds 4 items, but it must hold 5'),
    ],
)
def test_what_cannot_be_saved_is_reported_and_the_job_goes_on(ductile, openmpi, mistake, error):
    job = start(ductile, "-n", 2, openmpi.program("snapshot_cases"), mistake)
    job.wait_for_output("ready")
    assert re.search(error, ductile.run("suspend", "job", "saved", status=1).stderr)
    assert not (ductile.cwd / "saved/manifest").exists()
    (ductile.cwd / "stop").touch()
    assert job.wait().stdout == "ready\ndone\n"


def test_arrays_that_do_not_match_give_one_error_and_leave_the_snapshot(ductile, openmpi):
    program = openmpi.program("snapshot_cases")
    suspend(ductile, start(ductile, "-n", 1, program, "early", "u=10"), "ready")
    before = show(ductile)
    resume = ("--resume", "saved", "--allow-changes")
    other_size = 'it holds "u" as a block of 10 items of 8 bytes, but the program tracks it as a block of 11 items'
    for words, error in [
        (["early", "u=11"], other_size),
        (["late", "u=11"], other_size),
        (["early", "u=10", "v=10"], 'it does not hold "v", which the program tracks'),
        (["late", "v=10"], 'it holds "u", which the program has not tracked, and not "v", which it has'),
    ]:
        job = start(ductile, *resume, "--snapshot-dir", "saved", "-n", 2, program, *words).wait(1)
        assert job.stderr.count("the snapshot does not fit this program: " + error) == 1
        assert job.stdout == ""
    assert show(ductile) == before
    job = start(ductile, *resume, "-n", 2, program, "late", "u=10", "v=10").wait()
    assert job.stderr.count('the snapshot does not hold "v", which therefore starts fresh') == 1


def test_ranks_that_track_restored_items_in_different_orders_are_told_so(ductile, openmpi):
    program = [openmpi.program("snapshot_cases"), "crossed"]
    suspend(ductile, start(ductile, "-n", 1, *program), "ready")
    job = start(ductile, "--resume", "saved", "-n", 2, *program).wait(1)
    assert 'rank 1 tracks "1" where rank 0 tracks "0"; after a restore at another size' in job.stderr


@pytest.mark.core
@pytest.mark.mpis("openmpi", "mpich")
def test_a_snapshot_of_format_1_resumes(ductile, mpi):
    shutil.copytree(FORMAT_1, ductile.cwd / "saved")
    job = start(ductile, "--resume", "saved", "-n", 2, mpi.program("layouts_c"), "early", 3, "wait")
    assert job.wait().stdout == "checked epoch=2 size=2\n"


def test_show_lists_what_a_snapshot_holds(ductile):
    report = show(ductile, FORMAT_1)
    assert (report["format"], report["job"], report["verified"]) == (1, "job", True)
    (group,) = report["groups"]
    data = {entry["name"]: entry for entry in group["data"]}
    assert group["size"] == 3 and len(data) == 10
    assert (data["block"]["layout"], data["block"]["extent"], data["block"]["bytes"]) == ("block", [37], 296)
    assert (data["constant"]["constant"], data["constant"]["bytes"]) == (True, 296)
    text = ductile.run("snapshot", "show", FORMAT_1).stdout
    assert re.search(r"^  items +800 bytes +items with an owner callback", text, re.MULTILINE)
    assert "not verified" in text


def test_show_names_a_damaged_file(ductile):
    folder = shutil.copytree(FORMAT_1, ductile.cwd / "saved")
    piece = min(folder.glob("*.piece"))
    piece.write_bytes(piece.read_bytes()[:-1] + b"\xff")
    error = ductile.run("snapshot", "show", "--verify", "saved", status=2).stderr
    assert error == f"ductile: saved/{piece.name} is corrupt: its checksum does not match\n"
    assert "it is not a folder" in ductile.run("snapshot", "show", "nowhere", status=2).stderr


class DocumentedReader:
    """A file of a snapshot, read by docs/reference/snapshot-format.md alone."""

    def __init__(self, path, magic):
        self.bytes = path.read_bytes()
        its_magic, version, length = struct.unpack_from("<8sII", self.bytes)
        assert (its_magic, version) == (magic, 1)
        self.at, self.end = 16, 16 + length

    def number(self):
        self.at += 1
        byte = self.bytes[self.at - 1]
        return byte if byte < 128 else byte - 128 + 128 * self.number()

    def text(self):
        length = self.number()
        self.at += length
        return self.bytes[self.at - length : self.at].decode()

    def read(self, form):
        """n is a number, t a text, a list is a list of its one form, and a tuple or a string a sequence of forms."""
        if isinstance(form, list):
            return [self.read(form[0]) for _ in range(self.number())]
        return self.number() if form == "n" else self.text() if form == "t" else [self.read(part) for part in form]


def test_groups_are_never_restored_from_different_snapshots(ductile, openmpi):
    """As when another job replaces the snapshot between two nodes' looks at the manifest."""
    program = [openmpi.program("snapshot_cases"), "constant"]
    groups = ["--group", "a", "-n", 1, *program, ":", "--group", "b", "-n", 1, *program]
    saved = ductile.cwd / "saved"
    suspend(ductile, start(ductile, *groups), "epoch=0")
    first = shutil.copytree(saved, ductile.cwd / "first")
    suspend(ductile, start(ductile, "--resume", saved, *groups), "epoch=1")

    def entries_of_b(folder):
        manifest = DocumentedReader(folder / "manifest", b"DUCTSNAP")
        manifest.read(("ntnnnnn", ["tn"]))
        for _ in range(manifest.number()):
            begin = manifest.at
            if manifest.read("nnntnn")[0] == 1:
                yield manifest.bytes[begin : manifest.at]

    record = (saved / "manifest").read_bytes()[16:-4]
    for later, earlier in zip(entries_of_b(saved), entries_of_b(first), strict=True):
        record = record.replace(later, earlier)
    shutil.copytree(first, saved, dirs_exist_ok=True)
    mixed = struct.pack("<8sII", b"DUCTSNAP", 1, len(record)) + record
    (saved / "manifest").write_bytes(mixed + struct.pack("<I", zlib.crc32(mixed)))
    assert "pieces of the snapshots 1 and 2" in start(ductile, "--resume", saved, *groups).wait(1).stderr


def test_the_format_is_as_documented():
    manifest = DocumentedReader(FORMAT_1 / "manifest", b"DUCTSNAP")
    _, _, pieces, _ = manifest.read(("ntnnnnn", ["tn"], ["nnntnn"], ["tt"]))
    assert manifest.bytes[manifest.at :] == struct.pack("<I", zlib.crc32(manifest.bytes[: manifest.end]))
    block = b""
    for _, rank, is_constant, file, length, checksum in sorted(pieces):
        piece = DocumentedReader(FORMAT_1 / file, b"DUCTPIEC")
        assert (len(piece.bytes), zlib.crc32(piece.bytes)) == (length, checksum)
        shape = ("n", "n", ["n"], ["n"], ["n"], ["n"], "n", "t")
        head, entries, _ = piece.read(("nnnntnn", [("t", shape, ["n"], "nn", "nn", "nn")], ["t"]))
        assert (piece.at, head[2], head[5]) == (piece.end, is_constant, rank)
        data = piece.bytes[(piece.end + 63) // 64 * 64 :]
        block += b"".join(data[start : start + size] for name, *_, (start, size), _ in entries if name == "block")
    assert struct.unpack("<37q", block) == tuple(range(37))
