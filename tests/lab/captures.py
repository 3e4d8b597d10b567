"""Makes frames and capture files by the documents alone, and runs `sluice inspect` on them."""

import json
import re
import socket
import struct
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tests.lab.jobs import SLUICE

ONE, OTHER = ("10.0.0.1", 40001), ("10.0.0.2", 40002)
HELLO, ACK, ORDERED, BULK = 1, 3, 5, 6
RESEND = 2
IPV4, IPV6 = 0x0800, 0x86DD
UDP, GRE = 17, 47

Socket = tuple[str, int]


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * 0x82F63B78
    return crc ^ 0xFFFFFFFF


def sluice(number: int, payload: bytes = b"x" * 20, *, kind: int = BULK, flags: int = 0, ack: int = 0,
           offset: int | None = None, connection: int = 7) -> bytes:
    """A frame with a good CRC and a tag of zeros."""
    place = number * len(payload) % 2**32 if offset is None else offset
    length = 56 + len(payload)
    frame = struct.pack("<4sBBHIIQ8xI", b"SLU\1", kind, flags, length, connection, ack, number, place)
    frame += payload + bytes(16)
    return frame + struct.pack("<I", crc32c(frame))


def usnic(kind: int, sequence: int = 0, payload: bytes = b"") -> bytes:
    return struct.pack("<IIHHH10xB7x", 3, 0xABCD0000, sequence, 99, len(payload), kind) + payload


def checksum(data: bytes) -> bytes:
    return struct.pack("!H", -int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF or 0xFFFF)


def packed(address: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)


def ethernet(kind: int, payload: bytes) -> bytes:
    return struct.pack("!6s6sH", b"\2\0\0\0\0\2", b"\2\0\0\0\0\1", kind) + payload


def ip(source: str, target: str, protocol: int, payload: bytes) -> bytes:
    """An Ethernet frame, with the IP version of the addresses."""
    addresses = packed(source) + packed(target)
    if ":" in source:
        return ethernet(IPV6, struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + addresses + payload)
    start = struct.pack("!HHHHBB", 0x4500, 20 + len(payload), 0, 0x4000, 64, protocol)
    return ethernet(IPV4, start + checksum(start + addresses) + addresses + payload)


def udp(payload: bytes, source: Socket = ONE, target: Socket = OTHER, check: str = "none") -> bytes:
    """An Ethernet frame whose UDP checksum is `none`, `good` or `offloaded`."""
    start = struct.pack("!HHH", source[1], target[1], 8 + len(payload))
    pseudo = packed(source[0]) + packed(target[0]) + struct.pack("!HH", UDP, 8 + len(payload))
    value = {"none": b"\0\0", "good": checksum(pseudo + start + payload),
             "offloaded": bytes(byte ^ 0xFF for byte in checksum(pseudo))}[check]
    return ip(source[0], target[0], UDP, start + value + payload)


def flipped(data: bytes, index: int) -> bytes:
    changed = bytearray(data)
    changed[index] ^= 0x10
    return bytes(changed)


def tagged(frame: bytes, kind: int = 0x8100) -> bytes:
    return frame[:12] + struct.pack("!HH", kind, 5) + frame[12:]


def gre(header: str, payload: bytes, source: str = "192.0.2.1", target: str = "192.0.2.2") -> bytes:
    return ip(source, target, GRE, bytes.fromhex(header) + payload)


def vxlan(frame: bytes, source: str = "192.0.2.1", target: str = "192.0.2.2") -> bytes:
    return udp(bytes.fromhex("08000000 00002a00") + frame, (source, 50000), (target, 4789), "good")


def in_udp(port: int, header: str, payload: bytes, source: str = "192.0.2.1",
           target: str = "192.0.2.2") -> bytes:
    return udp(bytes.fromhex(header) + payload, (source, 50000), (target, port))


def segment_routed(protocol: int, payload: bytes) -> bytes:
    """Behind IPv6's hop-by-hop options, a segment routing header and destination options."""
    segment = packed("fd00::2").hex()
    headers = f"2b00 0104 00000000  3c02 0400 00000000 {segment}  {protocol:02x}00 0104 00000000"
    return ip("fd00::1", "fd00::2", 0, bytes.fromhex(headers) + payload)


def ip_version(frame: bytes, four: int, six: int) -> int:
    return four if frame[12:14] == b"\x08\0" else six


# Each under the layers that `inspect` must name.
TUNNELS: list[tuple[str, Callable[[bytes], bytes]]] = [
    ("vlan", tagged),
    ("vlan vlan", lambda frame: tagged(tagged(frame), 0x88A8)),
    ("gre", lambda frame: gre("0000", frame[12:])),
    ("gre", lambda frame: gre("b000 6558 00000000 00000001 00000002", frame, "fd00::1", "fd00::2")),
    ("gre ppp", lambda frame: gre("3081 880b 00000001 00000002 00000003 ff030021", frame[14:])),
    ("gre erspan1", lambda frame: gre("0000 88be", frame)),
    ("gre erspan2", lambda frame: gre("1000 88be 00000001 10000001 00000000", frame)),
    ("gre erspan3", lambda frame: gre("1000 22eb 00000001 20000001 00000000 00000000", frame)),
    ("gre erspan3", lambda frame: gre("0000 22eb 20000001 00000000 00000801 0000000000000000", frame[14:])),
    ("vxlan", vxlan),
    ("vxlan", lambda frame: in_udp(8472, "88000001 00002a00", frame)),
    ("vxlan_gpe", lambda frame: in_udp(4790, "0c000003 00002a00", frame)),
    ("vxlan_gpe", lambda frame: in_udp(4790, f"0c0000{ip_version(frame, 1, 2):02x} 00002a00", frame[14:])),
    ("geneve",
     lambda frame: in_udp(6081, "0240 6558 00002a00 01028001 00010002", frame, "fd00::1", "fd00::2")),
    ("geneve", lambda frame: in_udp(6081, f"0000 {frame[12:14].hex()} 00002a00", frame[14:])),
    ("gre", lambda frame: in_udp(4754, "2000 6558 00002a00", frame)),
    ("mpls", lambda frame: ethernet(0x8847, bytes.fromhex("00010040 00011140") + frame[14:])),
    ("mpls", lambda frame: in_udp(6635, "00011140", frame[14:])),
    ("", lambda frame: ip("192.0.2.1", "192.0.2.2", ip_version(frame, 4, 41), frame[14:])),
    ("", lambda frame: segment_routed(ip_version(frame, 4, 41), frame[14:])),
    ("", lambda frame: segment_routed(143, frame)),
    ("vlan gre erspan1 vxlan vlan",
     lambda frame: tagged(gre("0000 88be", vxlan(tagged(frame), "fd00::1", "fd00::2")))),
]


def pcap(frames: Iterable[bytes], link: int = 1, snap: int = 1 << 18, order: str = "<") -> bytes:
    """The frames are 10 microseconds apart."""
    return struct.pack(f"{order}IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap, link) + b"".join(
        struct.pack(f"{order}IIII", 1, 10 * index, len(frame[:snap]), len(frame)) + frame[:snap]
        for index, frame in enumerate(frames))


def frames_of(capture: Path) -> list[bytes]:
    """Of a file that --capture wrote."""
    data, at, frames = capture.read_bytes(), 24, []
    while at < len(data):
        size, = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16:at + 16 + size])
        at += 16 + size
    return frames


def run_inspect(*words: str | Path, given: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
    """`given` is a capture for standard input."""
    return subprocess.run([SLUICE, "inspect", *words, *([] if given is None else ["-"])], input=given or b"",
                          capture_output=True, timeout=60)


def inspect(*words: str | Path, given: bytes | None = None) -> str:
    done = run_inspect(*words, given=given)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def lines(*words: str | Path, given: bytes | None = None) -> list[dict[str, Any]]:
    return [json.loads(line) for line in inspect("--json", *words, given=given).splitlines()]


def flow_totals(report: str) -> dict[str, int]:
    line = re.search(r"^In \d+ flows?: (.*)", report, re.MULTILINE)
    assert line, report
    return {name: int(count) for count, name in re.findall(r"(\d+) (\w+)", line[1])}


def findings(report: str) -> list[str]:
    """Each as "ORIGIN: COUNT WHAT"."""
    found, origin = [], ""
    for line in report.splitlines():
        if not line.startswith(" "):
            origin = line
        elif not line.startswith("   "):
            found.append(f"{origin}: {line.strip().split(',')[0]}")
    return found
