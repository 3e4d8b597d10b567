"""`sluice inspect` finds the traffic in a tunnel, or counts the frames that it could not look into."""

import random
import socket
import struct
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.lab.captures import (ONE, OTHER, TUNNELS, ethernet, findings, flipped, flow_totals, gre, in_udp,
                                inspect, ip, lines, pcap, run_inspect, segment_routed, sluice, udp, usnic,
                                vxlan)
from tests.lab.hosts import Lab, why_no_hosts
from tests.lab.packets import Tap
from tests.lab.replays import replay

ENDS = ("192.0.2.1", "192.0.2.2")
GOOD = udp(sluice(0))
CIPHERTEXT = random.Random(0).randbytes(96)

# These are known only by the IP packet in them.
BY_CONTENT: list[tuple[str, Callable[[bytes], bytes]]] = [
    ("vxlan", lambda frame: in_udp(6784, "08000000 00002a00", frame)),
    ("vxlan_gpe", lambda frame: in_udp(9000, "0c000003 00002a00", frame)),
    ("geneve", lambda frame: in_udp(9000, "0800 6558 00002a00 01020007" + "00" * 28, frame)),
    ("geneve", lambda frame: in_udp(9000, f"3f00 {frame[12:14].hex()} 00002a00" + "00" * 252, frame[14:])),
    ("fou", lambda frame: in_udp(5555, "", frame[14:])),
    ("gue", lambda frame: in_udp(6080, "0104 0001 00000000", frame[14:])),
    ("gre mpls", lambda frame: gre("0000 8847 00011140 00000000", frame)),
    ("mpls", lambda frame: ip(*ENDS, 137, bytes.fromhex("00011140 45") + frame[1:])),
    ("ah fou", lambda frame: ip(*ENDS, 51, b"\x11\4" + bytes(22) + in_udp(5555, "", frame[14:])[34:])),
    ("unknown", lambda frame: in_udp(2152, "30ff 0000 00000001", frame[14:])),  # GTP
    ("unknown", lambda frame: ip(*ENDS, 115, bytes(8) + frame + bytes(4))),  # L2TP, with a check sequence
    ("vxlan_gpe unknown", lambda frame: in_udp(4790, "0c000004 00002a00 0fc2 0203 00000100", frame)),  # NSH
    ("unknown", lambda frame: ethernet(0x88E7, bytes(4) + frame)),  # MAC in MAC
]


@pytest.mark.parametrize("layers, wrap", BY_CONTENT)
@pytest.mark.parametrize("ends", [(ONE, OTHER), (("fd00::1", 1), ("fd00::2", 2))], ids=["ipv4", "ipv6"])
def test_a_tunnel_is_found_by_its_content(layers: str, wrap: Callable[[bytes], bytes],
                                          ends: tuple[tuple[str, int], tuple[str, int]]) -> None:
    frames = [udp(payload, *ends) for payload in (sluice(0), flipped(sluice(1), 50), sluice(3))]
    capture = pcap(map(wrap, frames))
    assert [(line["encap"], line["src"], line["verdict"]) for line in lines(given=capture)] == [
        (layers.split(), ends[0][0], verdict) for verdict in ("ok", "bad_crc", "ok")]
    assert findings(inspect(given=capture)) == ["In transit: 1 damaged Sluice frame",
                                                "In transit: 1 lost frame"]


def test_replay_sees_into_every_tunnel() -> None:
    frames = [wrap(GOOD) for _, wrap in TUNNELS + BY_CONTENT]
    assert f"{len(frames)} frames: CRC and structure hold" in replay(given=pcap(frames))


def test_a_frame_cut_at_any_byte_is_found_or_counted() -> None:
    whole = [wrap(GOOD) for _, wrap in TUNNELS + BY_CONTENT]
    records = [struct.pack("<IIII", 1, 0, size, len(frame)) + frame[:size]
               for frame in whole for size in range(len(frame))]
    found = lines(given=pcap([]) + b"".join(records))
    assert len(found) == len(records)
    assert [line for line in found if (line["protocol"] == "sluice") == ("opaque" in line)] == []


def later_fragment(protocol: int) -> bytes:
    return ip("fd00::1", "fd00::2", 44, struct.pack("!BxHI", protocol, 1448, 1) + CIPHERTEXT)


@pytest.mark.parametrize("frame, why", [
    (ip(*ENDS, 50, CIPHERTEXT), "esp"),
    (vxlan(segment_routed(50, CIPHERTEXT)), "esp"),
    (in_udp(4500, "00000100", CIPHERTEXT), "esp"),
    (in_udp(51871, "04000000", CIPHERTEXT), "wireguard"),
    (ethernet(0x88E5, CIPHERTEXT), "macsec"),
    (ethernet(0x1234, CIPHERTEXT), "unknown_encapsulation"),
    (flipped(GOOD, 12), "unknown_encapsulation"),
    (ip(*ENDS, 108, CIPHERTEXT), "unknown_encapsulation"),
    (gre("3001 880b 00000001 00000002 fd", CIPHERTEXT), "unknown_encapsulation"),
    (in_udp(6081, "0000 1234 00002a00", CIPHERTEXT), "unknown_encapsulation"),
    (in_udp(9000, "1234", GOOD + b"a long trailer"), "unknown_encapsulation"),
    (ip(*ENDS, 6, bytes(20) + GOOD), "unknown_encapsulation"),
    (later_fragment(17), "fragment"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_looked_into_is_counted(frame: bytes, why: str, tmp_path: Path) -> None:
    capture, page = pcap([frame, GOOD, frame]), tmp_path / "page.html"
    count = f"2 frames could not be looked into: 2 {why}"
    for report in (inspect("--html", page, given=capture), page.read_text()):
        assert count in report and "No fault was found" not in report
    assert [line.get("opaque") for line in lines(given=capture)] == [why, None, why]
    assert run_inspect("--json", given=capture).stderr.decode() == f"sluice: {count}\n"


def test_ordinary_traffic_is_no_tunnel() -> None:
    noise = random.Random(1)
    others = [ethernet(0x0806, bytes(28)), ethernet(0x88CC, bytes(46)), ethernet(38, bytes(46)),
              ip(*ENDS, 6, CIPHERTEXT), ip(*ENDS, 1, b"\3\3" + bytes(6) + GOOD[14:]), later_fragment(58),
              in_udp(4500, "00000000", CIPHERTEXT),
              *(in_udp(443, "", noise.randbytes(400)) for _ in range(3000))]
    # The ranks of usNIC start its frames as WireGuard and VXLAN start theirs.
    known = [*(udp(bytes([rank]) + usnic(2, 0, b"data")[1:], target=(OTHER[0], rank)) for rank in (4, 8)),
             *(udp(sluice(0), target=(OTHER[0], port), source=(f"10.1.0.{port % 251}", 1))
               for port in (4500, 4754, 4790, 6081, 6635))]
    capture = pcap(others + known)
    report = inspect(given=capture)
    assert f"Protocols: 5 sluice, 2 usnic, {len(others)} other" in report
    assert "No fault was found" in report and "Stripped" not in report


def test_samples_of_sflow_are_no_flow() -> None:
    line, = lines(given=pcap([in_udp(6343, "00000005" + "00" * 88, GOOD)]))
    assert (line["protocol"], line["encap"]) == ("other", [])


@pytest.mark.parametrize("options, layer", [("dstport 8472 gbp", "vxlan"), ("dstport 4242", "vxlan"),
                                            ("dstport 4790 gpe external", "vxlan_gpe")])
def test_the_kernels_own_tunnel(options: str, layer: str) -> None:
    if reason := why_no_hosts():
        pytest.skip(reason)
    with Lab() as lab:
        host, other = lab.hosts
        lab.offloads(False)
        is_routed = "external" in options
        remote = "" if is_routed else f"id 42 remote {other.address}"
        try:
            host.ip(f"link add tunnel up type vxlan {options} {remote}")
        except RuntimeError as error:
            pytest.skip(f"this kernel has no VXLAN: {error}")
        host.ip(f"address add {ONE[0]}/32 dev tunnel")
        host.ip(f"route add {OTHER[0]} {f'encap ip id 42 dst {other.address}' * is_routed} dev tunnel")
        if not is_routed:
            host.ip(f"neighbour add {OTHER[0]} lladdr 02:00:00:00:00:02 dev tunnel")
        with host.entered():
            sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        with sender, Tap(host) as tap:
            for number in (0, 1, 3):
                sender.sendto(sluice(number), OTHER)
            frames = [tap.next()]
            while not frames[-1].endswith(sluice(3)):
                frames.append(tap.next())
    assert [line["encap"] for line in lines(given=pcap(frames)) if "sluice" in line] == [[layer]] * 3
    assert flow_totals(inspect(given=pcap(frames)))["lost"] == 1
