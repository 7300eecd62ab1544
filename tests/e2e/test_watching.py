"""`ductile top` in a real terminal, and `ductile report` in a real browser."""

import html
import json
import os
import re
import signal

import pytest

from harness import wait_until

NASTY = "<img src=x onerror=alert(1)>&amp;\"'\033]2;owned\a\u009b2J"


class Terminal:
    """A shell in a tmux server of the test's own."""

    def __init__(self, ductile):
        self.ductile = ductile
        self.socket = ductile.root / "tmux"
        ductile.env |= {"PATH": f"{ductile.command.parent}:{ductile.env['PATH']}", "PS1": "$ "}
        # Unlike bash, dash does not put the terminal's modes back for a program that forgets to.
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 30, "dash")

    def tmux(self, *words):
        process = self.ductile.execute("tmux", "-S", self.socket, *words)
        self.ductile.processes.remove(process)
        return process.stdout

    def show(self, formats):
        return self.tmux("display-message", "-p", formats).strip()

    def modes(self):
        stty = self.ductile.execute("stty", "-g", "-F", self.show("#{pane_tty}")).stdout
        return stty, self.show("#{alternate_on} #{cursor_flag} #{wrap_flag}")

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M), pattern, interval=0.1)


def write_log(ductile, *events):
    folder = ductile.home / "pools/lab"
    folder.mkdir(parents=True)
    lines = [{"time": 1e9 + i, **event} for i, event in enumerate(events)]
    (folder / "events.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def nasty_log(ductile):
    write_log(
        ductile,
        {"event": "pool_started", "format": 1, "pool": "lab"},
        {"event": "node_joined", "node": NASTY, "slots": 2},
        {"event": "job_submitted", "job": 1, "name": NASTY},
        {"event": "job_started", "job": 1, "seats": [{"member": 0, "node": NASTY}]},
        {"event": "resize_begun", "job": 1, "reason": NASTY, "newcomers": [{"member": 1, "node": NASTY}]},
        {"event": "epoch_started", "job": 1, "epoch": 1, "from": 1, "size": 2},
        {"event": "job_ended", "job": 1, "status": 1, "cause": NASTY},
    )


def test_top_follows_a_pool_and_the_report_tells_of_it(ductile, openmpi):
    terminal = Terminal(ductile)
    terminal.tmux("send-keys", "ductile top --interval 100ms", "Enter")
    terminal.wait_for("^no job or pool is running")
    ductile.run("pool", "start", "lab", "--hosts", "localhost:2")
    job = ductile.start_worker(openmpi, "--pool", "lab", "-n", 1, name="first")
    terminal.wait_for(r"^localhost +1/2 +\[#\.\] +up +first:1$")
    ductile.run("resize", "first", 2)
    terminal.wait_for(r"^first +2 +running +[\d.]+ +2 +1 ")
    ductile.start("run", "--pool", "lab", "--name", "second", "-n", 2, "true")
    terminal.wait_for(r"^second +waits for slots to start at 2$")
    terminal.tmux("resize-window", "-x", 24, "-y", 12)
    terminal.wait_for(r"^first +2 +running$")

    plain = ductile.run("top", "first").stdout
    assert re.search(r"^first +2 +running", plain, re.M)
    assert "\033" not in plain
    assert "second" not in plain
    assert "running" in ductile.run("report", "first", "-o", "-").stdout

    job.finish()
    ductile.wait_for_event("second", "job_ended")
    ductile.run("pool", "stop", "lab")
    assert ductile.run("report", "lab").stdout == "wrote lab.html\n"
    page = (ductile.cwd / "lab.html").read_text()
    assert "<td>1 &rarr; 2<" in page
    assert re.search(r"<title>2 ranks: [\d.]+ steps/s</title>", page)
    assert "second ended with status 0" in page


def test_top_gives_the_terminal_back(ductile, nasty_log):
    terminal = Terminal(ductile)
    usual, title = terminal.modes(), terminal.show("#{pane_title}")

    def start(command):
        terminal.tmux("send-keys", command, "Enter")
        terminal.wait_for(r"<img src=x.*\?\]2;owned\?\?2J(.|\n)*q quits")
        assert terminal.modes() != usual

    for key in ("q", "C-c", "C-\\", "C-z"):
        start("ductile top lab")
        terminal.tmux("send-keys", key)
        wait_until(lambda: terminal.modes() == usual, f"the usual terminal after {key}")
    start("fg")
    shell = terminal.show("#{pane_pid}")
    with open(f"/proc/{shell}/task/{shell}/children") as children:
        os.kill(int(children.read()), signal.SIGTERM)
    wait_until(lambda: terminal.modes() == usual, "the usual terminal after SIGTERM")
    assert terminal.show("#{pane_title}") == title


def test_names_stay_text_in_a_browser(ductile, nasty_log):
    ductile.run("report", "lab", "-o", "page.html")
    options = ["--headless", "--dump-dom", "--disable-gpu", "--no-first-run", f"--user-data-dir={ductile.tmp}"]
    options += ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    options += ["--host-resolver-rules=MAP * ^NOTFOUND", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    document = ductile.execute("chromium", *options, (ductile.cwd / "page.html").as_uri()).stdout

    elements = set(re.findall(r"<(\w+)", re.sub(r'="[^"]*"', "", document)))
    assert {"svg", "path", "table"} <= elements
    assert not elements & {"img", "script", "link", "a"}
    assert html.unescape(document).count("<img src=x onerror=alert(1)>&amp;\"'?]2;owned??2J") >= 6


@pytest.mark.parametrize(
    ("words", "status", "error"),
    [
        (["report", "lab", "-o", "missing/page.html"], 1, "cannot write missing/page.html: No such file"),
        (["report", "lab", "-o", "/dev/full"], 1, "/dev/full: No space left"),
        (["report", "../lab"], 2, "cannot be a job's name"),
        (["top", "--interval", "1ms"], 2, "at least 50ms"),
    ],
)
def test_bad_input(ductile, nasty_log, words, status, error):
    assert error in ductile.run(*words, status=status).stderr


def test_a_damaged_log_leaves_an_earlier_page_alone(ductile, nasty_log):
    (ductile.cwd / "lab.html").write_text("earlier")
    with (ductile.home / "pools/lab/events.jsonl").open("a") as log:
        log.write("garbage\n")
    assert "line 8" in ductile.run("report", "lab", status=1).stderr
    assert (ductile.cwd / "lab.html").read_text() == "earlier"


def test_a_real_recovery_is_no_resize(ductile, openmpi):
    program = (openmpi.program("fragile"), "steps=30", "fail_at=20", "fail=segv")
    ductile.run("run", "--name", "job", "-n", 2, "--hosts", "localhost:2", "--snapshot-every", "1h", *program)
    page = ductile.run("report", "job", "-o", "-").stdout
    assert re.search(r'<td>2<td class="prose">rank \d on .*?<td>the start<td>20<td>', page)
    assert "<b>0</b><p>resizes" in page
    assert "<b>1</b><p>recovery" in page
