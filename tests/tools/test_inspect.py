"""`sluice inspect` on captures that are made here, frame by frame."""

import re
import struct
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.lab.captures import (ACK, HELLO, ONE, ORDERED, OTHER, RESEND, TUNNELS, ethernet, findings, flipped,
                                flow_totals, inspect, lines, pcap, run_inspect, sluice, tagged, udp, usnic,
                                vxlan)
from tests.lab.hosts import run

GOOD = udp(sluice(0))
STRANGER = ("10.0.0.9", 53)
QUIET = {"lost": 0, "resent": 0, "reordered": 0, "duplicated": 0, "damaged": 0}


def stream(*numbers: int) -> list[bytes]:
    return [udp(sluice(number)) for number in numbers]


def ack(below: int, number: int = 0) -> bytes:
    return udp(sluice(number, b"", kind=ACK, ack=below, connection=8), OTHER, ONE)


def refusal(*words: str | Path, given: bytes | None = None) -> str:
    done = run_inspect(*words, given=given)
    assert (done.returncode, done.stdout) == (1, b"")
    assert re.fullmatch(rb"sluice: [ -~]+\n", done.stderr)
    return done.stderr.decode()


CASES = [
    (GOOD, "sluice ok", None),
    (udp(sluice(0), check="good") + b"padding", "sluice ok", None),
    (udp(sluice(0), ("fd00::1", 1), ("fd00::2", 4789), "good"), "sluice ok", None),
    (udp(sluice(0), check="offloaded"), "sluice ok", "Only in the capture: 1 unfinished checksum"),
    (udp(sluice(0) + sluice(1)), "sluice ok", "Only in the capture: 1 coalesced datagram"),
    (flipped(GOOD, -30), "sluice bad_crc", "In transit: 1 damaged Sluice frame"),
    (flipped(GOOD, 42), "sluice bad_crc", "In transit: 1 damaged Sluice frame"),
    (flipped(udp(sluice(0), check="good"), -30), "sluice bad_crc", "In transit: 1 damaged Sluice frame"),
    (udp(flipped(sluice(0), 40), check="good"), "sluice bad_crc",
     "In the sender's memory: 1 Sluice frame with a bad CRC under a good UDP checksum"),
    (udp(sluice(0, kind=99)), "sluice malformed", "In the sender's memory: 1 malformed Sluice frame"),
    (udp(sluice(0)[:30]), "sluice malformed",
     "Of unknown origin: 1 malformed frame that no checksum vouches for"),
    (flipped(GOOD, 22), "sluice bad_checksum", "In transit: 1 frame with a bad IP or UDP checksum"),
    (flipped(udp(b"hello", check="good"), -1), "other bad_checksum",
     "In transit: 1 frame with a bad IP or UDP checksum"),
    (udp(b"hello")[:-2], "other malformed", "In transit: 1 frame with impossible IP or UDP headers"),
    (udp(bytes(32)), "other ok", None),
    (udp(sluice(0, bytes(48), kind=HELLO)), "sluice ok", "In transit: 1 greeting without an answer"),
    (ethernet(0x8808, b"\1\1" + bytes(44)), "other ok", "In transit: 1 Ethernet pause frame"),
    (udp(usnic(2, 5, b"data"), check="good"), "usnic ok", None),
    (udp(struct.pack("<IIHHHBB9x", 3, 1 << 16, 0, 9, 0, 1, 1)), "usnic ok", None),
    (udp(usnic(255), check="good"), "usnic malformed", "In the sender's memory: 1 malformed usNIC frame"),
    (udp(usnic(255)), "usnic malformed", "Of unknown origin: 1 malformed frame that no checksum vouches for"),
]


@pytest.mark.parametrize("frame, verdict, finding", CASES, ids=[case[1] for case in CASES])
def test_a_frame_gets_its_verdict_and_origin(frame: bytes, verdict: str, finding: str | None) -> None:
    line, = lines(given=pcap([frame]))
    assert f"{line['protocol']} {line['verdict']}" == verdict
    assert findings(inspect(given=pcap([frame]))) == ([finding] if finding else [])


@pytest.mark.parametrize("layers, wrap", TUNNELS)
def test_a_tunnel_changes_nothing_but_encap(layers: str, wrap: Callable[[bytes], bytes]) -> None:
    frames = [frame for frame, *_ in CASES if frame[12:14] != b"\x88\x08"]
    expected = [{**line, "encap": layers.split(), "length": 0} for line in lines(given=pcap(frames))]
    assert [{**line, "length": 0} for line in lines(given=pcap(map(wrap, frames)))] == expected


def test_json_has_the_fields() -> None:
    eager = struct.pack("<BBHQQ", 1, 0, 2, 0xBEEF, 0) + b"hi"
    frame = sluice(2**40, eager + struct.pack("<B3xI", 4, 512), kind=ORDERED, flags=RESEND, ack=9, offset=0)
    first, second = lines(given=pcap([udp(frame), ethernet(0x0806, bytes(28))]))
    assert [first[key] for key in ("frame", "encap", "src", "sport", "dst", "dport")] == [1, [], *ONE, *OTHER]
    part, = first["sluice"]
    assert [part[key] for key in ("type", "number", "ack", "resend")] == ["ordered", 2**40, 9, 1]
    assert part["records"] == [{"type": "eager", "size": 2, "tag": "0x000000000000beef"},
                               {"type": "credit", "size": 512}]
    assert (second["frame"], second["protocol"], "src" in second) == (2, "other", False)


@pytest.mark.parametrize("link, header", [(0, b"\2\0\0\0"), (108, b"\0\0\0\2"), (101, b""), (228, b""),
                                          (113, bytes(14) + b"\x08\0"), (276, b"\x08\0" + bytes(18))])
@pytest.mark.parametrize("order", "<>")
def test_links_and_byte_orders(link: int, header: bytes, order: str) -> None:
    line, = lines("--filter", "udp port 40002", given=pcap([header + GOOD[14:]], link, order=order))
    assert (line["protocol"], line["verdict"], line["dport"]) == ("sluice", "ok", OTHER[1])


def test_pcapng_with_mixed_links(tmp_path: Path) -> None:
    parts = {"a": pcap([GOOD] * 2), "b": pcap([GOOD[14:]], 101, snap=999), "c": pcap([b"1234"], 147)}
    for name, content in parts.items():
        (tmp_path / name).write_bytes(content)
    merged = tmp_path / "merged"
    run("mergecap", "-a", "-F", "pcapng", "-w", str(merged), *(str(tmp_path / name) for name in parts))
    assert [(line["protocol"], line["time"]) for line in lines(merged)] == [
        ("sluice", 1), ("sluice", 1.00001), ("sluice", 1), ("other", 1)]
    assert "Only in the capture: 1 frame of an unknown link type" in findings(inspect(merged))
    done = run_inspect("--json", given=merged.read_bytes()[:-8])
    assert len(done.stdout.splitlines()) == 3
    assert re.search(rb"cut off in the block at byte \d+; it ends after frame 3", done.stderr)


@pytest.mark.parametrize("frames, counts, found", [
    (stream(5, 6, 7), {}, []),
    (stream(0, 2, 1, 3), {"reordered": 1}, ["In transit: 1 reordered frame"]),
    (stream(0, 1, 1, 2), {"duplicated": 1}, ["In transit: 1 duplicate frame"]),
    (stream(0, 0, 1, 1, 2, 2), {}, ["Only in the capture: 3 mirror duplicates"]),
    ([*stream(0, 2), udp(sluice(3, flags=RESEND, offset=20)), ack(4)], {"lost": 1, "resent": 1},
     ["In transit: 1 lost frame"]),
    ([*stream(0, 1), udp(sluice(2, flags=RESEND, offset=20))], {"resent": 1},
     ["In transit: 1 resend with no loss in sight"]),
    ([*stream(0, 3), ack(4)], {}, ["Only in the capture: 2 frames missed by the capture"]),
    ([GOOD, *[flipped(udp(sluice(1)), -1)] * 2, *stream(3)], {"lost": 1, "damaged": 2},
     ["In transit: 2 damaged Sluice frames", "In transit: 1 lost frame"]),
    (stream(0, 2**50, 1), {}, ["From a stranger: 1 Sluice frame numbered far from the rest"]),
    ([GOOD, udp(b"probe", STRANGER), udp(b"name?", ONE, STRANGER)], {},
     ["From a stranger: 1 foreign datagram to a Sluice port"]),
    ([*stream(0, 1), udp(sluice(0, connection=9))], {}, []),
    ([udp(usnic(2, number, b"x")) for number in (65535, 1, 0)], {"lost": 1, "resent": 1},
     ["In transit: 1 lost frame"]),
])
def test_a_flow_is_diagnosed(frames: list[bytes], counts: dict[str, int], found: list[str]) -> None:
    report = inspect(given=pcap(frames))
    assert (flow_totals(report), findings(report)) == ({**QUIET, **counts}, found)


@pytest.mark.parametrize("frames, judgement", [(300, "more than a sound"), (4000, "normal when many")])
def test_loss_is_judged_by_the_worst_flow(frames: int, judgement: str) -> None:
    lossy = stream(0, *range(4, frames))
    sound = [udp(sluice(number, connection=9)) for number in range(4000)]
    assert judgement in " ".join(inspect(given=pcap(lossy + sound)).split())


def test_a_short_snap_length_is_no_loss() -> None:
    capture = pcap([udp(sluice(0) + sluice(1) + sluice(2, b"end")), *stream(3)], snap=96)
    assert [line["verdict"] for line in lines(given=capture)] == ["truncated"] * 2
    report = inspect(given=capture)
    assert flow_totals(report) == QUIET and re.search(" 4 +287 B ", report)
    assert findings(report) == ["Only in the capture: 2 frames cut short by the snap length",
                                "Only in the capture: 1 coalesced datagram"]


def test_the_round_trip_runs_from_a_frame_to_its_ack() -> None:
    report = inspect(given=pcap([*stream(0, 1, 2), ack(3)]))
    row = re.search(r"^10.0.0.1:40001 > .* ([\d.]+) us$", report, re.MULTILINE)
    assert row and float(row[1]) == pytest.approx(30, rel=0.05)


def test_pieces_add_up_and_views_of_one_piece_do_not(tmp_path: Path) -> None:
    (tmp_path / "a.pcap").write_bytes(pcap(stream(0, 2, 3)))
    for other, lost in [(stream(0, 2, 3), 1), (stream(4, 6, 7), 2)]:
        (tmp_path / "b.pcap").write_bytes(pcap(other))
        assert flow_totals(inspect(tmp_path))["lost"] == lost
    assert [(line["file"], line["frame"]) for line in lines(tmp_path)][2:4] == [(1, 3), (2, 1)]


def test_filters_keep_the_frame_numbers() -> None:
    capture = pcap([udp(b"x", ONE, STRANGER), GOOD, vxlan(GOOD)])
    assert [line["frame"] for line in lines("--filter", "port 40002", given=capture)] == [2]
    assert [line["frame"] for line in lines("--inner-filter", "port 40002", given=capture)] == [2, 3]
    assert len(lines("--count", "2", given=capture)) == 2
    assert "pcap-filter" in refusal("--filter", "port port", given=capture)


def dump(process: str, frame: bytes) -> list[str]:
    buffer = (bytes(22) + frame).ljust(128, b"\0")
    return [f"[{process}] {text}" for text in [
        "unrecognized payload type 255", "base = 0x1000, proto = 0x1000, hdr = 0x1040",
        *(f"{at:4x}: {buffer[at:at + 16].hex(' ')} " for at in range(0, 128, 16))]]


@pytest.mark.parametrize("send", [
    lambda line: line + "\n",
    lambda line: line + "\r\n",
    lambda line: f"> > {line}\r\n>\r\n",
    lambda line: f"\0[1,0]<stderr>:{line}\n",
    lambda line: re.sub(r"^(.{40}\S*) ", r"> \1\n> ", line) + "\n",
    lambda line: line.replace(" ", "\N{NO-BREAK SPACE}").replace("=", "=3D") + "\n",
], ids=["lf", "crlf", "quoted", "labelled", "wrapped", "mailed"])
def test_console_dumps_as_people_send_them(send: Callable[[str], str]) -> None:
    one, other = (dump(name, udp(usnic(255), *path, "good")) for name, path in
                  [("a:1", (ONE, OTHER)), ("b:2", (OTHER, ONE))])
    mixed = [line for pair in zip(one, other) for line in (*pair, "16 1000 2.50 6.10")]
    text = "".join(map(send, ["I get unrecognized payload type 255:", *mixed, *one])).encode()
    assert [(line["src"], line["verdict"], line["usnic"]["ack_seq"]) for line in lines(given=text)] == [
        (address, "malformed", 99) for address in (ONE[0], OTHER[0], ONE[0])]
    report = inspect(given=text)
    assert findings(report) == ["In the sender's memory: 3 malformed usNIC frames"]
    assert "checksums hold" in report


def test_a_damaged_or_short_dump_does_not_blame_the_sender() -> None:
    frame = udp(usnic(255), check="good")
    text = "\n".join([*dump("a:1", flipped(frame, -1)), *dump("a:1", frame)[:7]]).encode()
    assert [line["verdict"] for line in lines(given=text)] == ["bad_checksum", "truncated"]
    rows = dump("a:1", frame)
    report = inspect(given="\n".join(rows[:7] + rows[8:]).encode())
    assert findings(report) == ["Only in the capture: 1 incomplete console dump"]


def test_a_cut_off_capture_gives_the_frames_so_far() -> None:
    done = run_inspect(given=pcap(stream(0, 1, 2))[:-5])
    assert done.returncode == 0 and b": 2 frames" in done.stdout
    assert b"cut off" in done.stderr and b"ends after frame 2" in done.stderr


def test_bad_input_gets_one_line(tmp_path: Path) -> None:
    capture = tmp_path / "a.pcap"
    capture.write_bytes(pcap([GOOD]))
    assert "link type 147" in refusal(given=pcap([GOOD], 147))
    assert "is not a capture" in refusal(given=b"\x1b[2J words\n")
    assert "is not a capture" in refusal("/dev/zero")
    assert "is empty" in refusal(given=b"")
    assert "cannot read" in refusal(given=pcap([])[:10])
    assert "cannot open" in refusal(tmp_path / "\x1b[2J")
    assert "name what to inspect" in refusal()
    assert "has no frame 2" in refusal("--frame", "2", capture)
    assert "not a number" in refusal("--frame", "-1", capture)
    assert "key log" in refusal("--keylog", capture, capture)
    assert "is no report" in refusal("--html", capture, capture)
    assert capture.read_bytes() == pcap([GOOD])


def test_limits_are_reported() -> None:
    deep = GOOD
    for _ in range(40):
        deep = tagged(deep)
    assert findings(inspect(given=pcap([deep]))) == ["Only in the capture: 1 frame nested too deep"]
    frame = udp(usnic(1))
    flows = [frame[:34] + struct.pack("!I", ports) + frame[38:] for ports in range(65536 + 3)]
    report = inspect(given=pcap(flows))
    assert findings(report) == ["Only in the capture: 3 frames beyond the limit of 65536 flows"]


def test_bytes_and_names_stay_text(tmp_path: Path) -> None:
    capture, page = tmp_path / "<script>\x1b.pcap", tmp_path / "page.html"
    capture.write_bytes(pcap([vxlan(udp(sluice(0, b"\x1b[2J\x9b<script>"))), *stream(2), ack(0)]))
    shown = inspect("--frame", "1", capture)
    assert re.search(r"^006c  00( 00){7} +number +0$", shown, re.MULTILINE) and "network 42" in shown
    assert re.fullmatch(r"[ -~\n]+", shown + inspect("--html", page, capture))
    html = page.read_text()
    assert "<script" not in html and "&#60;script&#62;" in html and not re.search(r"src=\"|href=|url\(", html)
    assert html.count("<svg") == 3 and 'title="1 of 2 frames">50%' in html
