"""`sluice replay` on the captures in pcap/stored, which every later release must still open."""

import struct
from pathlib import Path

import pytest

from tests.lab.captures import TUNNELS, crc32c, flipped, frames_of, inspect, lines, pcap, sluice, udp
from tests.lab.packets import UDP_PAYLOAD
from tests.lab.replays import delivered, filled, replay, run_replay, sent

STORED = Path(__file__).parents[2] / "pcap/stored"
CAPTURES = sorted(STORED.glob("*.pcap"))
FAULTY = STORED / "v1-memif-faults.pcap"
KEYS = ("--keylog", FAULTY.with_suffix(".keys"))

# What tests/mpi/programs/messages/assorted.c sends.
ASSORTED = [sent(0, 1, b""), sent(0, 3, filled(4000, 3)), sent(0, 4, filled(3000, 4), 102400),
            sent(0, 5, filled(17000, 5)), sent(1, 2, filled(8, 2)), sent(1, 6, b"", 20000)]


def frames_with(kind: str) -> list[int]:
    """The places in FAULTY of the sound frames of a type."""
    return [line["frame"] - 1 for line in lines(FAULTY)
            if line["verdict"] == "ok" and any(part["type"] == kind for part in line.get("sluice", []))]


@pytest.mark.parametrize("capture", CAPTURES, ids=[path.stem for path in CAPTURES])
def test_a_stored_capture_gives_its_listing(capture: Path) -> None:
    keys = capture.with_suffix(".keys")
    assert replay(capture, "--keylog", keys) == capture.with_suffix(".txt").read_text()
    assert any(part.get("auth") == "good"
               for line in lines(capture, "--keylog", keys) for part in line.get("sluice", []))


@pytest.mark.parametrize("name", ["v1-memif-faults", "v1-udp-encrypted"])
def test_the_stored_listing_is_what_the_program_sent(name: str) -> None:
    assert delivered((STORED / f"{name}.txt").read_text()) == ASSORTED


def test_unscheduled_bytes_are_listed_although_the_receive_was_too_short() -> None:
    assert delivered((STORED / "v2-memif-faults.txt").read_text()) == [*ASSORTED[:-1],
                                                                       sent(1, 6, filled(20000, 6))]


def test_one_sided_operations_and_untagged_messages_are_listed() -> None:
    listing = (STORED / "v1-one-sided.txt").read_text()
    for start, content in [("write key=0x7 address=0x1000", b"w" * 2000), ("reply", b"w" * 100),
                           ("atomic key=0x7 address=0x1800", struct.pack("<Q", 1)),
                           ("eager untagged", b"u" * 10), ("rendezvous untagged", b"u" * 17000)]:
        assert f" {start} size={len(content)} sha256={sent(0, 0, content).digest}\n" in listing
    assert " refusal\n" in listing and " unmatched tag=0x9 size=17000" in listing


@pytest.mark.slow
def test_every_tunnel_gives_the_same_listing() -> None:
    # Some tunnels carry only IP, and take its type from the frame.
    frames = [frame for frame in frames_of(FAULTY) if frame[12:15] == b"\x08\0\x45"]
    bare = replay(*KEYS, given=pcap(frames))
    assert delivered(bare) == ASSORTED
    for layers, wrap in TUNNELS:
        assert replay(*KEYS, given=pcap(map(wrap, frames))) == bare, layers


def test_without_the_right_keys_it_says_that_tags_were_not_checked() -> None:
    others = STORED / "v1-udp-encrypted.keys"
    for listing, cause in [(replay(FAULTY), "--keylog"), (replay(FAULTY, "--keylog", others), "log lacks")]:
        assert not delivered(listing) and "drop_crc=" in listing
        assert "tags not checked and nothing delivered" in listing and cause in listing


def test_a_changed_byte_is_never_delivered() -> None:
    frames = frames_of(FAULTY)
    at = frames_with("bulk")[0]
    body = flipped(frames[at][UDP_PAYLOAD:-4], -20)
    frames.insert(at, frames[at][:UDP_PAYLOAD] + body + struct.pack("<I", crc32c(body)))
    listing = replay(*KEYS, given=pcap(frames))
    assert delivered(listing) == ASSORTED and "drop_auth=1" in listing


def test_what_a_capture_lacks_is_named() -> None:
    frames = frames_of(FAULTY)
    bulk = frames_with("bulk")
    listing = replay(*KEYS, given=pcap(frames[:bulk[8]]))
    assert "unfinished tag=0x5" in listing and ASSORTED[3] not in delivered(listing)

    full = {at for at in frames_with("ordered") if len(frames[at]) > 1400}
    listing = replay(*KEYS, given=pcap(frame for at, frame in enumerate(frames) if at not in full))
    assert "bytes of the ordered lane never came" in listing and "could not be followed" in listing
    assert {message.tag for message in delivered(listing)} <= {1, 2, 6}
    assert "cut short by the capture" in replay(*KEYS, given=pcap(frames, snap=200))


def test_a_capped_capture_says_that_it_starts_mid_job() -> None:
    capture = STORED / "v1-mid-job.pcap"
    assert "starts mid-job" in inspect(capture)
    assert b"starts mid-job" in run_replay(capture).stderr


def test_the_longest_datagrams_pass_or_are_counted() -> None:
    merged = sluice(0, bytes(944)) * 65
    listing = replay(given=pcap([udp(merged), udp(merged + sluice(0, bytes(440)))]))
    assert "65 frames: CRC and structure hold" in listing and "1 captured frame skipped: longer" in listing


def test_bad_input_gets_one_line(tmp_path: Path) -> None:
    (tmp_path / "notes").write_text("my notes\n")
    cases: list[tuple[list[str | Path], str]] = [
        ([], "name the capture"), ([tmp_path], "is a folder"), ([tmp_path / "none"], "cannot open"),
        ([FAULTY, "--keylog", tmp_path / "notes"], "key log"), ([FAULTY, FAULTY], "oldest first")]
    for words, cause in cases:
        done = run_replay(*words)
        assert done.returncode == 1 and cause in done.stderr.decode() and done.stderr.count(b"\n") == 1
    done = run_replay(*KEYS, given=FAULTY.read_bytes()[:-10])
    assert done.returncode == 0 and b"cut off" in done.stderr and delivered(done.stdout.decode()) == ASSORTED
