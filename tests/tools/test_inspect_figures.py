"""The report's figures on awkward captures: split, mirrored, cut short, or with a wrong frame number."""

import struct
from collections.abc import Iterable
from pathlib import Path

import pytest

from tests.lab.captures import (GRE, HELLO, ONE, OTHER, RESEND, checksum, findings, flipped, flow_totals,
                                inspect, ip, lines, pcap, run_inspect, sluice, tagged, udp, usnic, vxlan)
from tests.lab.hosts import run
from tests.lab.replays import replay

ERSPAN = bytes.fromhex("1000 88be 00000001 10000001 00000000")


def stream(numbers: Iterable[int], resends: Iterable[int] = ()) -> list[bytes]:
    marked = set(resends)
    return [udp(sluice(number, flags=RESEND * (number in marked))) for number in numbers]


def folder_of(path: Path, pieces: Iterable[list[bytes]]) -> Path:
    for index, frames in enumerate(pieces):
        (path / f"x.pcap{index or ''}").write_bytes(pcap(frames))
    return path


def figures(report: str) -> dict[str, int]:
    return {name: count for name, count in flow_totals(report).items() if count}


def frames_in_first_flow(report: str) -> int:
    return next(int(line.split()[3]) for line in report.splitlines() if line.startswith(ONE[0]))


def test_a_greeting_counts_only_in_its_own_file(tmp_path: Path) -> None:
    start = [udp(sluice(0, bytes(48), kind=HELLO), OTHER, ONE), *stream(range(1, 20))]
    report = inspect(folder_of(tmp_path, [start, stream(range(20, 40))]))
    assert (figures(report), findings(report)) == ({"lost": 1}, ["In transit: 1 lost frame"])


@pytest.mark.parametrize("resends, found", [(5, []), (40, ["In transit: 39 resends with no loss in sight"])])
def test_a_gap_explains_only_a_few_resends(resends: int, found: list[str]) -> None:
    report = inspect(given=pcap(stream([0, *range(2, 100)], range(10, 10 + resends))))
    assert findings(report) == ["In transit: 1 lost frame", *found]


@pytest.mark.parametrize("busy, small, port", [
    ([*range(900), *range(905, 1000)], range(0, 10, 2), 50000),
    ([number for number in range(1000) if number % 20 != 7], [0, 1, *range(3, 12)], ONE[1])])
def test_the_worst_flow_has_the_highest_sure_share(busy: list[int], small: list[int], port: int) -> None:
    other = [udp(sluice(number, connection=9), (ONE[0], 50000)) for number in small]
    assert f"lost frames, worst on {ONE[0]}:{port} " in inspect(given=pcap(stream(busy) + other))


def usnic_data(number: int, channel: int = 0) -> bytes:
    return udp(usnic(2, number, b"x"), (ONE[0], 5000 + channel), (OTHER[0], 6000 + channel))


@pytest.mark.parametrize("frames, counts, found", [
    ([usnic_data(n) for n in range(0, 100, 2)], {"lost": 49}, ["In transit: 49 lost frames"]),
    ([usnic_data(n // 2) for n in range(100)], {}, ["Only in the capture: 50 mirror duplicates"]),
    ([usnic_data(n) for n in (0, 1, 2, 3, 3, 4)], {"resent": 1},
     ["In transit: 1 resend with no loss in sight"]),
    ([usnic_data(n) for n in (0, 0, 2, 2, 1, 1)], {"lost": 1, "resent": 1},
     ["In transit: 1 lost frame", "Only in the capture: 3 mirror duplicates"]),
    ([usnic_data(n, n % 2) for n in range(100)], {}, []),
    ([usnic_data(n, n % 2) for n in (0, 1, 3, 4, 5, 2)], {"lost": 1, "resent": 1},
     ["In transit: 1 lost frame"]),
    ([usnic_data(n) for n in (0, 1, 8194, 3, 4)], {},
     ["Of unknown origin: 1 unchecked frame numbered far from the rest"]),
], ids=["loss", "mirror", "resend", "mirrored loss", "two channels", "loss in two channels", "wild"])
def test_usnic_flows(frames: list[bytes], counts: dict[str, int], found: list[str]) -> None:
    report = inspect(given=pcap(frames))
    assert (figures(report), findings(report)) == (counts, found)


def fragments(frame: bytes) -> list[bytes]:
    def piece(start: int, end: int, flags: int) -> bytes:
        whole = ip("192.0.2.1", "192.0.2.2", frame[23], frame[34:][start:end])
        head = whole[14:20] + struct.pack("!H", flags | start // 8) + whole[22:24]
        return whole[:14] + head + checksum(head + whole[26:34]) + whole[26:]
    return [piece(0, 200, 0x2000), piece(200, len(frame), 0)]


LONG = udp(sluice(1, bytes(400)))


@pytest.mark.parametrize("cut", [
    fragments(ip("192.0.2.1", "192.0.2.2", GRE, ERSPAN + LONG)),
    fragments(vxlan(LONG)),
    [ip("192.0.2.1", "192.0.2.2", GRE, ERSPAN[:10] + b"\4" + ERSPAN[11:] + LONG[:200])],
], ids=["erspan fragments", "vxlan fragments", "erspan truncation"])
def test_what_a_tunnel_cuts_is_only_in_the_capture(cut: list[bytes]) -> None:
    capture = pcap([*stream([0]), *cut, *stream([2])])
    report = inspect(given=capture)
    assert figures(report) == {}
    assert findings(report) == ["Only in the capture: 1 frame cut short by the mirror's tunnel"]
    listing = replay(given=capture)
    assert "1 captured frame skipped: cut short" in listing and "dropped none" in listing


def test_a_fragmented_datagram_is_the_networks_also_in_a_tunnel() -> None:
    for frames in (fragments(LONG), map(vxlan, fragments(LONG))):
        assert findings(inspect(given=pcap(frames))) == ["In transit: 1 fragmented Sluice datagram"]


def test_pieces_add_up_in_any_order(tmp_path: Path) -> None:
    def pieces(size: int) -> list[list[bytes]]:
        return [stream(n for n in range(at, at + size) if n % 20 != 7) for at in range(0, 240, size)]
    folder_of(tmp_path, pieces(20))
    assert [line["sluice"][0]["number"] for line in lines(tmp_path)][::19] == list(range(0, 240, 20))
    files = sorted(tmp_path.iterdir())
    (tmp_path / "elsewhere").mkdir()
    elsewhere = folder_of(tmp_path / "elsewhere", pieces(30))
    for words in (files, files[::-1], [*files, elsewhere]):
        report = inspect(*words)
        assert (figures(report), frames_in_first_flow(report)) == ({"lost": 12}, 228)


@pytest.mark.parametrize("place", [0, 1, 50, 99])
@pytest.mark.parametrize("bit", [7, 16, 40, 63])
@pytest.mark.parametrize("copies", [1, 2])
def test_one_wrong_number_does_not_ruin_a_flow(place: int, bit: int, copies: int) -> None:
    numbers = [number ^ (number == place) << bit for number in range(100)]
    report = inspect(given=pcap([frame for frame in stream(numbers) for _ in range(copies)], snap=96))
    assert figures(report) == {} and "Of unknown origin" in report and "In transit" not in report


@pytest.mark.parametrize("jump, counts", [(5000, {"lost": 5000}), (2**30, {})])
def test_a_jump_that_the_flow_follows_is_taken(jump: int, counts: dict[str, int]) -> None:
    report = inspect(given=pcap(stream([0, 1, 2, jump + 3, jump + 4]), snap=96))
    assert (figures(report), frames_in_first_flow(report)) == (counts, 5)


def test_damage_that_two_files_show_counts_once(tmp_path: Path) -> None:
    frames = [flipped(frame, -30) if at % 2 == 0 else frame for at, frame in enumerate(stream(range(8)))]
    report = inspect(folder_of(tmp_path, [frames, frames]))
    assert (figures(report), findings(report)) == ({"damaged": 4}, ["In transit: 4 damaged Sluice frames"])
    assert figures(inspect(folder_of(tmp_path, [frames[:4], frames[4:]]))) == {"damaged": 4}


def test_an_unreadable_file_does_not_cost_the_report(tmp_path: Path) -> None:
    folder_of(tmp_path, [stream([0, 2]), [], stream([3, 5])])
    (tmp_path / "x.pcap1").write_bytes(b"")
    (tmp_path / "bare").mkdir()
    done = run_inspect(tmp_path / "none", tmp_path / "bare", tmp_path)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 4)
    assert figures(done.stdout.decode()) == {"lost": 2}
    assert all(cause in done.stderr and cause in done.stdout
               for cause in (b"cannot open", b"has no .pcap", b"is empty", b'bare" was skipped'))


def test_a_filter_need_not_suit_every_link(tmp_path: Path) -> None:
    frame, = stream([0])
    (tmp_path / "a").write_bytes(pcap([frame[14:]] * 2, 101))
    (tmp_path / "b").write_bytes(pcap([frame, tagged(frame)]))
    run("mergecap", "-a", "-F", "pcapng", "-w", *(str(tmp_path / name) for name in ("both", "a", "b")))
    done = run_inspect("--filter", "vlan", "--json", tmp_path / "both")
    assert done.returncode == 0 and done.stdout.count(b"\n") == 1 and b'"vlan"' in done.stdout
    assert done.stderr.count(b"leaves out all frames of link type Raw IP") == 1


@pytest.mark.parametrize("words", [("--filter", "port port"), ("--inner-filter", "vlan")])
def test_a_bad_filter_is_refused_before_any_frame(words: tuple[str, str]) -> None:
    done = run_inspect(*words, given=pcap([]))
    assert (done.returncode, done.stdout) == (1, b"") and b"cannot use the filter" in done.stderr
