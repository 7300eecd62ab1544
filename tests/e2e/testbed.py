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
    def _changed_network(self, host: str, change: str, undo: str) -> Iterator[None]:
        ip = [str(self.folder / "bin/on"), host, "ip"]
        subprocess.run([*ip, *change.split()], cwd="/", check=True)
        try:
            yield
        finally:
            subprocess.run([*ip, *undo.split()], cwd="/", check=True)

    def unplugged(self, host: str) -> contextlib.AbstractContextManager[None]:
        return self._changed_network(host, "link set eth0 down", "link set eth0 up")

    def parted(self, host: str, other: str) -> contextlib.AbstractContextManager[None]:
        """These two do not reach each other."""
        route = "blackhole " + self.output(host, "getent", "hosts", other).split()[0]
        return self._changed_network(host, f"route add {route}", f"route del {route}")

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
