"""Throw-away hosts in namespaces, from the scripts in tests/testbeds. They need root; tests on them do not use it."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import DEADLINE, SOURCE, Ductile, public_folder

TESTER_UID = 61000


@dataclass(frozen=True)
class Hosts:
    """head, node1, node2 and so on. They share all files but /run and /dev/shm."""

    folder: Path

    def on(self, host: str) -> list[object]:
        """What goes before a command to run it there, as the unprivileged account."""
        return [self.folder / "bin/on", "-u", "tester", host]

    def output(self, host: str, *command: object) -> str:
        words = [str(word) for word in (*self.on(host), *command)]
        return subprocess.run(words, cwd="/", text=True, check=True, stdout=subprocess.PIPE).stdout

    @contextlib.contextmanager
    def unplugged(self, host: str) -> Iterator[None]:
        link = [str(self.folder / "bin/on"), host, "ip", "link", "set", "eth0"]
        subprocess.run([*link, "down"], cwd="/", check=True)
        try:
            yield
        finally:
            subprocess.run([*link, "up"], cwd="/", check=True)

    def move_in(self, ductile: Ductile, command: Path) -> None:
        """From now on the sandbox runs `command` for ductile, on head."""
        ductile.command = command
        ductile.prefix = self.on("head")
        ductile.give_to(TESTER_UID)
        del ductile.env["DUCTILE_LISTEN"]  # No packet can leave the testbed.


@contextlib.contextmanager
def running_testbed(script: str, **settings: object) -> Iterator[Hosts]:
    """Starts tests/testbeds/SCRIPT with these variables, or skips the test."""
    if os.geteuid() != 0:
        pytest.skip(f"the test hosts of tests/testbeds/{script} need root")
    if subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True).returncode != 0:
        pytest.skip(f"the test hosts of tests/testbeds/{script} need namespaces, which this container does not allow")
    folder = public_folder()
    command = SOURCE / "tests/testbeds" / script
    env = os.environ | {name: str(value) for name, value in settings.items()}
    try:
        subprocess.run([command, "up", folder], env=env, check=True, stdout=subprocess.DEVNULL, timeout=2 * DEADLINE)
        yield Hosts(folder)
    finally:
        subprocess.run([command, "down", folder], check=True, timeout=2 * DEADLINE)
        shutil.rmtree(folder)
