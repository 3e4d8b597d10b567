"""Runs `sluice nic` on a test host, and speaks to it as a client that keeps no rules."""

import contextlib
import json
import mmap
import os
import random
import signal
import socket
import struct
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.lab.hosts import Host, Lab
from tests.lab.jobs import SLUICE, Command, Job

# As in driver/nic/protocol.hpp and ring.hpp.
SOCKET_NAME = "\0sluice-nic"
VERSION = 3
REQUEST = struct.Struct("<IHHBBHI")
REPLY = struct.Struct("<I16sIIHBBhHBB62s300s")
SLOT_HEADER = struct.Struct("<II16sHHI")
HEAD_SIZE = 192
OUTBOUND_SLOTS = 256


class Daemon(Job):
    def __init__(self, host: Host, driver: str, options: Command, folder: Path) -> None:
        self._stats = folder / "nic.json"
        super().__init__([*host.prefix, SLUICE, "nic", "--driver", driver, "--stats", self._stats, *options],
                         folder, timeout=300)

    def __enter__(self) -> "Daemon":
        return self

    def counters(self) -> dict[str, int]:
        self._stats.unlink()
        self.send_signal(signal.SIGUSR1)
        while not self._stats.exists():
            if self._process.poll() is not None or time.monotonic() > self._deadline:
                raise self.error("the daemon wrote no counters")
            time.sleep(0.01)
        return dict(json.loads(self._stats.read_text())["counters"])

    def holdings(self) -> tuple[int, int]:
        """How many descriptors it has open, and how many clients' rings it has mapped."""
        process = Path(f"/proc/{self._process.pid}")
        return len(os.listdir(process / "fd")), (process / "maps").read_text().count("memfd:sluice-nic")


@contextlib.contextmanager
def daemons(lab: Lab, driver: str, folder: Path) -> Iterator[None]:
    """One on each host."""
    with contextlib.ExitStack() as stack:
        for daemon in [stack.enter_context(Daemon(host, driver, [], Path(tempfile.mkdtemp(dir=folder))))
                       for host in lab.hosts]:
            daemon.await_output("serving")
        yield


@contextlib.contextmanager
def as_user(user: int) -> Iterator[None]:
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


def unix_socket(host: Host) -> socket.socket:
    with host.entered():
        made = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    made.settimeout(20)
    return made


def connect(host: Host, user: int = 0) -> socket.socket:
    made = unix_socket(host)
    with as_user(user):
        made.connect(SOCKET_NAME)
    assert made.recv(8) == VERSION.to_bytes(4, "little")
    return made


class RawClient:
    def __init__(self, host: Host, user: int = 0,
                 request: bytes = REQUEST.pack(VERSION, *[0] * 6)) -> None:
        self.socket = connect(host, user)
        self.socket.send(request)
        try:
            reply, descriptors, _, _ = socket.recv_fds(self.socket, REPLY.size, 1)
        except ConnectionResetError:  # the daemon closed with the request unread; its refusal comes next
            reply, descriptors, _, _ = socket.recv_fds(self.socket, REPLY.size, 1)
        self.version, ip, self.port, _, self.max_packet, *_, text = REPLY.unpack(reply)
        self.ip = int.from_bytes(ip[12:])
        self.text = text.rstrip(b"\0").decode()
        self._sent = 0
        if descriptors:
            self.memory = open(descriptors[0], "r+b", buffering=0)
            self.rings = mmap.mmap(descriptors[0], 0)

    def push(self, size: int, ip: int, port: int, hints: int = 0) -> None:
        """Offers the next slot with whatever it holds, whether or not the daemon has room."""
        stride = -(-(SLOT_HEADER.size + self.max_packet) // 64) * 64
        at = HEAD_SIZE + self._sent % OUTBOUND_SLOTS * stride
        self._sent += 1
        header = SLOT_HEADER.pack(self._sent, size, (0xffff << 32 | ip).to_bytes(16), port, hints, hints)
        self.rings[at + 4:at + len(header)] = header[4:]
        self.rings[at:at + 4] = header[:4]

    def scribble(self, chance: random.Random, ips: list[int], ports: list[int]) -> None:
        """Fills all its memory with noise, then offers slots of wild sizes to the given addresses."""
        self.rings[:] = chance.randbytes(len(self.rings))
        for _ in range(100):
            self.push(chance.getrandbits(chance.choice([8, 11, 32])), chance.choice(ips),
                      chance.choice(ports), chance.getrandbits(16))
        # More noise before the daemon has taken these would leave it waiting for a slot that never comes.
        deadline = time.monotonic() + 20
        while struct.unpack_from("<I", self.rings)[0] != self._sent:
            assert time.monotonic() < deadline, "the daemon has stopped reading this ring"
            time.sleep(0.001)
