"""Watches and writes the Ethernet frames on a test host's data link."""

import contextlib
import socket
import struct
from collections.abc import Iterable
from pathlib import Path

from tests.lab.hosts import Host, run

ETH_P_ALL = 3
SO_RCVBUFFORCE = 33
UDP_PAYLOAD = 42  # after Ethernet, IPv4 without options, and UDP


class Tap:
    """Keeps the first 64 MiB or so of the frames that pass eth1, in either direction."""

    def __init__(self, host: Host) -> None:
        with host.entered():
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        self._socket.bind(("eth1", ETH_P_ALL))

    def __enter__(self) -> "Tap":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def next(self) -> bytes:
        self._socket.settimeout(10)
        return self._socket.recv(1 << 17)

    def drain(self) -> list[bytes]:
        self._socket.setblocking(False)
        frames = []
        with contextlib.suppress(BlockingIOError):
            while True:
                frames.append(self._socket.recv(1 << 17))
        return frames

    def send(self, frame: bytes) -> None:
        self._socket.send(frame)


def is_udp_from(frame: bytes, address: str) -> bool:
    is_udp = frame[12:14] == b"\x08\x00" and frame[23] == socket.IPPROTO_UDP
    return is_udp and frame[26:30] == socket.inet_aton(address)


def with_payload(frame: bytes, payload: bytes) -> bytes:
    """The frame with another payload of the same length, and no UDP checksum for the kernel to object to."""
    return frame[:UDP_PAYLOAD - 2] + b"\0\0" + payload


def write_pcap(path: Path, frames: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1))
        for frame in frames:
            file.write(struct.pack("<IIII", 0, 0, len(frame), len(frame)) + frame)


def tshark(capture: Path, display_filter: str, *fields: str) -> list[dict[str, str]]:
    """The fields of each frame that passes the filter, with checksums checked."""
    output = run("tshark", "-n", "-r", str(capture), "-Y", display_filter, "-T", "fields",
                 "-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE",
                 # Or it would take a random port for some other protocol's, and find that one malformed.
                 "-d", "udp.port==1-65535,data", *(f"-e{field}" for field in fields))
    return [dict(zip(fields, line.split("\t"))) for line in output.splitlines()]
