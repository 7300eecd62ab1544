"""Who gets into a pool and who does not, on loopback. The other side of TLS is played by the openssl command."""

import json
import os
import platform
import re
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from harness import DEADLINE, wait_until, wait_until_gone


def text(value):
    return bytes([len(value)]) + value.encode()


def frame(kind, body=b""):
    return struct.pack("<I", len(text(kind) + body)) + text(kind) + body


def greeting(version=4):
    return frame("ductile", bytes([version]))


class Pool:
    """A running pool, as its folder shows it."""

    def __init__(self, ductile, name):
        self.folder = ductile.home / "pools" / name
        self.key_file = self.folder / "key"

    def contact(self, field):
        return re.findall(f"^{field} (.*)$", (self.folder / "contact").read_text(), re.MULTILINE)

    @property
    def address(self):
        return self.contact("address")[0]

    @property
    def pid(self):
        return int(self.contact("pid")[0])

    def connect(self):
        host, port = self.address.split(":")
        return socket.create_connection((host, int(port)), timeout=DEADLINE)

    def events(self, kind):
        lines = (self.folder / "events.jsonl").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def wait_for_refusal(self, pattern):
        wait_until(lambda: any(re.search(pattern, e["cause"]) for e in self.events("node_refused")), pattern)

    def tcp_sockets(self):
        table = "".join(path.read_text() for path in Path(f"/proc/{self.pid}/net").glob("tcp*"))
        links = (os.readlink(fd) for fd in Path(f"/proc/{self.pid}/fd").iterdir())
        inodes = {line.split()[9] for line in table.splitlines()}
        return [link for link in links if link.removeprefix("socket:[").removesuffix("]") in inodes]


def write_script(ductile, name, body):
    path = ductile.cwd / name
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def ssh_to_here(ductile):
    """Stands in for ssh: notes the host, and has a shell on this machine run the command."""
    return write_script(ductile, "rsh", 'printf "%s\\n" "$1" >>hosts; exec sh -c "$2"')


def make_certificate(ductile):
    subject = ["-subj", "/CN=localhost", "-newkey", "ed25519", "-nodes"]
    ductile.execute("openssl", "req", "-x509", *subject, "-keyout", "both.pem", "-out", "both.pem")
    return ductile.cwd / "both.pem"


def private_file(path, content):
    path.write_text(content)
    path.chmod(0o600)
    return path


def say_over_tls(ductile, pool, data):
    """With the pool's key. Returns when the coordinator has hung up."""
    message = ductile.cwd / "message"
    message.write_bytes(data)
    client = ["openssl", "s_client", "-quiet", "-connect", pool.address, "-psk", pool.key_file.read_text().strip()]
    with message.open("rb") as file:
        ductile.execute(*client, stdin=file, status=None)


@pytest.mark.core
def test_each_bad_connection_is_refused_with_its_cause_and_the_job_does_not_notice(ductile, openmpi):
    job = ductile.start_worker(openmpi, "-n", "1..", "--hosts", "localhost:1", "--listen", "127.0.0.1")
    pool = Pool(ductile, "job")
    mute = pool.connect()

    def join_with(key_file, status):
        return ductile.run("agent", "--address", pool.address, "--key-file", key_file, status=status).stderr

    assert "wrong key" in join_with(private_file(ductile.cwd / "other", "0123456789abcdef" * 4), 1)
    pool.wait_for_refusal("wrong key")

    certificate = make_certificate(ductile)
    assert "holds a certificate" in join_with(certificate, 2)
    ductile.execute("openssl", "s_client", "-connect", pool.address, "-cert", certificate, status=1)
    pool.wait_for_refusal("certificates are not accepted")

    with pool.connect() as plain:
        plain.sendall(greeting())
        pool.wait_for_refusal("does not speak TLS 1.3")

    hello = text("old") + text("") + b"\x01" + text(platform.machine()) + text("0.0.1") + bytes(10)
    for data, cause in [
        (greeting(99), "protocol version 99, not 4"),
        (b"hello there\n", "greeting is garbled"),
        (greeting() + b"\xff\xff\xff\xff", "oversized message: 4294967295 bytes"),
        (greeting() + frame("agent_hello", b"\x7f"), "garbled message"),
        (greeting() + frame("nonsense\n\0"), "nonsense"),
        (greeting() + frame("agent_hello", hello), r"0\.0\.1"),
    ]:
        say_over_tls(ductile, pool, data)
        pool.wait_for_refusal(cause)

    other_type = ductile.execute("linux32", "uname", "-m").stdout.strip()
    assert other_type in ductile.execute("linux32", ductile.command, "agent", "--pool", "job", status=1).stderr

    with mute:
        assert mute.recv(1) == b""
    pool.wait_for_refusal("said nothing")
    assert len(pool.events("node_joined")) == 1
    assert len(job.finish().ranks()) == 1


def test_an_agent_refuses_a_server_that_shows_a_certificate(ductile):
    command = ["openssl", "s_server", "-accept", "127.0.0.1:0", "-cert", make_certificate(ductile)]
    server = ductile.spawn(*command, stdin=subprocess.PIPE)
    [address] = server.wait_for_output(r"^ACCEPT (\S+)\n")
    agent = ductile.run("agent", "--address", address, "--key-file", "-", input="0" * 64, status=1)
    assert "offered a certificate in place of the pool's key" in agent.stderr
    server.popen.stdin.close()


def test_many_bad_connections_neither_fill_the_log_nor_lock_agents_out(ductile):
    ductile.execute("sh", "-c", 'ulimit -n 64; exec "$0" pool start lab --empty', ductile.command)
    pool = Pool(ductile, "lab")
    mute = [pool.connect() for _ in range(200)]
    agent = ductile.start("agent", "--address", pool.address, "--key-file", pool.key_file, "--name", "late")
    agent.wait_for(lambda: pool.events("node_joined"), "the agent to join")
    for connection in mute:
        connection.close()
    assert 20 <= len(pool.events("node_refused")) < 25
    ductile.run("pool", "stop", "lab")
    agent.wait()


def test_a_private_pool_opens_its_port_only_for_another_host(ductile, openmpi):
    job = ductile.start_worker(openmpi, "-n", 1, "--ssh", ssh_to_here(ductile))
    pool = Pool(ductile, "job")
    assert (pool.tcp_sockets(), pool.key_file.exists()) == ([], False)

    ductile.run("node", "add", "job", "far:1")
    assert pool.address.startswith("127.0.0.1:")
    # The port, the one that tells whether the pool lives, the agent's link, and the one for its beats.
    assert len(pool.tcp_sockets()) == 4
    assert (pool.folder.stat().st_mode & 0o777, pool.key_file.stat().st_mode & 0o777) == (0o700, 0o600)
    job.finish()
    assert not pool.key_file.exists()
    ductile.assert_nothing_left()


def test_host_names_reach_ssh_and_the_remote_shell_as_text(ductile):
    names = ["$(touch${IFS}made)", "a;b", "it's", '"q"', "`x`", "*", "!\\"]
    ductile.run("pool", "start", "lab", "--ssh", ssh_to_here(ductile), "--hosts=" + ",".join(names))
    assert sorted(event["node"] for event in Pool(ductile, "lab").events("node_joined")) == sorted(names)
    assert sorted((ductile.cwd / "hosts").read_text().splitlines()) == sorted(names)
    assert not (ductile.cwd / "made").exists()
    assert "'-V' is not a host name" in ductile.run("node", "add", "lab", "--hosts=-V", status=2).stderr


def test_agents_start_in_parallel(ductile):
    all_have_begun = 'touch "began-$1"; until [ -e began-a -a -e began-b -a -e began-c ]; do sleep 0.05; done'
    ssh = write_script(ductile, "rsh", f'{all_have_begun}; exec sh -c "$2"')
    ductile.run("pool", "start", "lab", "--ssh", ssh, "--hosts", "a,b,c")
    assert len(Pool(ductile, "lab").events("node_joined")) == 3


def test_a_launch_that_hangs_or_cannot_start_is_ended_with_its_cause(ductile):
    ssh = write_script(ductile, "rsh", "echo 'waiting for the jump host' >&2; exec sleep 600")
    error = ductile.run(
        "run", "-n", 1, "--hosts", "far", "--ssh", ssh, "--launch-timeout", "2s", "true", status=1
    ).stderr
    assert re.search("far.*2 s", error)
    assert "waiting for the jump host" in error
    error = ductile.run("run", "-n", 1, "--hosts", "far", "--ssh", "./no-such-ssh", "true", status=1).stderr
    assert "cannot run ./no-such-ssh" in error
    ductile.assert_nothing_left()


def test_a_launch_command_does_not_outlive_its_node(ductile):
    ssh = write_script(ductile, "rsh", 'trap "" TERM; echo $$ >pid; sh -c "$2"; exec sleep 600')
    ductile.run("pool", "start", "lab", "--ssh", ssh, "--hosts", "far")
    ductile.run("node", "remove", "lab", "far")
    wait_until_gone([int((ductile.cwd / "pid").read_text())])
    ductile.run("node", "add", "lab", "localhost")


def test_a_silent_agent_is_lost_and_a_silent_pool_is_left(ductile):
    ductile.run("pool", "start", "lab", "--empty", "--silence-timeout", "2s", "--coordinator-timeout", "3s")
    pool = Pool(ductile, "lab")
    frozen = ductile.start("agent", "--pool", "lab", "--name", "frozen")
    lively = ductile.start("agent", "--address", pool.address, "--key-file", pool.key_file, "--name", "lively")
    wait_until(lambda: len(pool.events("node_joined")) == 2, "both agents")

    family = [frozen.pid, *map(int, Path(f"/proc/{frozen.pid}/task/{frozen.pid}/children").read_text().split())]
    for pid in family:
        os.kill(pid, signal.SIGSTOP)
    [left] = wait_until(lambda: pool.events("node_left"), "the loss of the frozen agent")
    assert left["node"] == "frozen"
    assert "nothing was heard from it for 2 s" in left["cause"]
    assert "its pool has given it up" in frozen.wait(status=128 + signal.SIGKILL).stderr

    os.kill(pool.pid, signal.SIGSTOP)
    assert "has not answered for 3 s" in lively.wait(status=1).stderr
    os.kill(pool.pid, signal.SIGCONT)


def test_a_pool_starts_anew_and_keeps_its_earlier_logs(ductile):
    ductile.home /= "long" * 50
    ductile.env["DUCTILE_HOME"] = str(ductile.home)
    pool = Pool(ductile, "lab")
    for _ in range(2):
        ductile.run("pool", "start", "lab")
        assert "running already" in ductile.run("pool", "start", "lab", status=1).stderr
        coordinator = pool.pid
        os.kill(coordinator, signal.SIGTERM)
        wait_until_gone([coordinator])
        ductile.assert_nothing_left()
    assert len(pool.events("pool_stopped")) == 1
    assert [log.read_text().count("pool_started") for log in pool.folder.glob("events*.jsonl")] == [1, 1]


def test_an_address_that_cannot_be_used_is_refused(ductile):
    assert "is not an address" in ductile.run("pool", "start", "lab", "--listen", "127.0.0.1:http", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "already in use" in ductile.run("pool", "start", "lab", "--listen", address, status=1).stderr
    ductile.assert_nothing_left()
