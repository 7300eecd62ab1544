"""Harm to the hosts of a testbed. Processes are found in a host's own /proc, so nothing outside it can be hit."""

import contextlib
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from testbed import TESTER_UID, Hosts

NODES = ("node1", "node2", "node3")
CUT = """table inet cut {
    chain in { type filter hook input priority 0; iifname "eth0" drop; }
    chain out { type filter hook output priority 0; oifname "eth0" drop; }
}"""


@dataclass(frozen=True)
class Victim:
    folder: Path  # In its host's /proc.
    name: str

    @property
    def pid(self) -> int:
        """As its host counts."""
        return int(self.folder.name)

    def has_argument(self, word: str) -> bool:
        with contextlib.suppress(OSError):
            return word.encode() in (self.folder / "cmdline").read_bytes().split(b"\0")
        return False

    def signal(self, number: int) -> bool:
        """False if it has gone."""
        with contextlib.suppress(ProcessLookupError, FileNotFoundError), contextlib.ExitStack() as stack:
            handle = os.open(self.folder, os.O_DIRECTORY)
            stack.callback(os.close, handle)
            signal.pidfd_send_signal(handle, number)
            return True
        return False


class FaultHosts:
    def __init__(self, hosts: Hosts):
        self.hosts = hosts
        self._cut: set[str] = set()

    def root_of(self, host: str) -> Path:
        return Path("/proc", (self.hosts.folder / "pids" / host).read_text().split()[0], "root")

    def processes(self, host: str, name: str | None = None) -> list[Victim]:
        """The live ones of the tests' account, oldest first."""
        found = []
        for folder in (self.root_of(host) / "proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                status = dict(
                    line.split(":\t", 1) for line in (folder / "status").read_text().splitlines() if ":\t" in line
                )
                if int(status["Uid"].split()[0]) == TESTER_UID and status["State"][0] not in "ZX":
                    found.append(Victim(folder, status["Name"]))
        return sorted((one for one in found if name in (None, one.name)), key=lambda one: one.pid)

    def agent(self, node: str) -> list[Victim]:
        """Its guardian and the agent proper, unless they have ended."""
        return self.processes(node, "ductile")[:2]

    def shared_memory(self, host: str) -> list[str]:
        return os.listdir(self.root_of(host) / "dev/shm")

    def _as_root(self, host: str, *command: str) -> None:
        subprocess.run([self.hosts.folder / "bin/on", host, *command], cwd="/", check=True)

    def cut_off(self, node: str) -> None:
        self._as_root(node, "nft", CUT)
        self._cut.add(node)

    def _address_of(self, host: str) -> str:
        return self.hosts.output(host, "getent", "hosts", host).split()[0]

    def _reject(self, node: str, chain: str, match: str) -> None:
        hook = f"type filter hook {chain} priority 0"
        self._as_root(node, "nft", f"table inet cut {{ chain c {{ {hook}; {match} reject with tcp reset; }}; }}")
        self._cut.add(node)

    def reset_connections(self, node: str, peer: str) -> None:
        """As a firewall on the node would that has forgotten them."""
        self._reject(node, "output", f"ip daddr {self._address_of(peer)} tcp flags & rst == 0")

    def keep_from_other_nodes(self, node: str) -> None:
        """It refuses the connections of all hosts but head."""
        self._reject(node, "input", f'iifname "eth0" ip saddr != {self._address_of("head")} tcp flags syn')

    def heal(self) -> None:
        while self._cut:
            self._as_root(self._cut.pop(), "nft", "delete table inet cut")

    def wipe(self, host: str) -> None:
        """As a reboot would."""
        while victims := self.processes(host):
            for victim in victims:
                victim.signal(signal.SIGKILL)
        if self.shared_memory(host):
            self._as_root(host, "find", "/dev/shm", "-mindepth", "1", "-delete")

    def lose(self, node: str) -> None:
        """Without a last word, as in a power cut."""
        self.cut_off(node)
        self.wipe(node)
