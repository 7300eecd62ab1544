"""What the job has really been granted."""

from dataclasses import dataclass

from . import _abi
from ._library import call, int32


@dataclass(frozen=True)
class Host:
    name: str
    cpus: int


def resource_map() -> list[Host]:
    """The job's hosts in the order of their lowest ranks; none without `ductile run`. It needs no Job."""
    hosts = (_abi.Host * 0)()
    while (count := call("resource_map", hosts, int32(len(hosts)))) > len(hosts):
        hosts = (_abi.Host * count)()
    return [Host(host.name.decode(), host.cpus) for host in hosts[:count]]
