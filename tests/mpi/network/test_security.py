"""Frames that are replayed, damaged or forged; encryption; key files."""

import re
import secrets
import time
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, Job
from tests.lab.packets import UDP_PAYLOAD, Tap, is_udp_from, with_payload
from tests.mpi.rig import Rig, assert_repaired, finish, program

HEADER_SIZE = 36
MARKER = b"a sentence that an eavesdropper could read"  # programs/messages/exchange.c sends it


def crc32c(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 if crc & 1 else 0)
    return (crc ^ 0xFFFFFFFF).to_bytes(4, "little")


def altered(payload: bytes, choice: int) -> bytes:
    changed = bytearray(payload)
    changed[HEADER_SIZE + choice * 37 % (len(payload) - HEADER_SIZE - 4)] ^= 1 << choice % 8
    return bytes(changed)


def with_right_crc(payload: bytes) -> bytes:
    return payload[:-4] + crc32c(payload[:-4])


@pytest.mark.parametrize("options", [[], ["--encrypt"]], ids=["plain", "encrypted"])
def test_frames_sent_again_are_dropped_under_their_cause(rig: Rig, lab: Lab, options: list[str]) -> None:
    sender, receiver = lab.hosts
    lab.offloads(False)  # one frame a packet
    job = rig.start_steady(lab, *options)
    frames: list[bytes] = []
    with Tap(receiver) as tap:
        while len(frames) < 90:
            if is_udp_from(frame := tap.next(), sender.address):
                frames.append(frame)
    with Tap(sender) as tap:
        for i, frame in enumerate(frames):
            payload = frame[UDP_PAYLOAD:]
            assert payload == with_right_crc(payload)
            # A different number of each kind, so that no two counters can be mistaken for each other.
            if i >= 40:
                payload = altered(payload, i)
            if i >= 70:
                payload = with_right_crc(payload)
            tap.send(with_payload(frame, payload))
            time.sleep(0.002)
    counters = finish(job, lab)
    assert counters["drop_replay"] >= 40  # a repeated HELLO counts too
    assert (counters["drop_crc"], counters["drop_auth"]) == (30, 20)
    assert sorted(job.lines_of(1)) == ["passed", f"ready {job.await_ready()[1]}"]


@pytest.mark.quick("True")
@pytest.mark.parametrize("encrypt", [False, True])
def test_only_encryption_hides_the_payload(rig: Rig, lab: Lab, encrypt: bool) -> None:
    options = ["--faults", FAULTS, "--capture", str(rig.folder), *(["--encrypt"] if encrypt else [])]
    with Tap(lab.hosts[1]) as tap:
        assert_repaired(rig.run(program("exchange", 20), lab, *options))
        recordings = [b"".join(tap.drain()), *(path.read_bytes() for path in rig.folder.glob("*.pcap"))]
    assert [len(recording) > 1 << 20 for recording in recordings] == [True] * 3
    assert [MARKER in recording for recording in recordings] == [not encrypt] * 3


def write_key(path: Path, size: int = 32, mode: int = 0o600) -> Path:
    path.write_bytes(secrets.token_bytes(size))
    path.chmod(mode)
    return path


def assert_refused(job: Job, reason: str) -> None:
    output = job.fail()
    assert re.search(rf"sluice.*: .*({reason})", output.replace(str(job.folder.parent), ""), re.I), output
    assert "passed" not in output


def test_a_shared_key_file(rig: Rig, either_path: Lab | None) -> None:
    rig.run(program("exchange", 2), either_path, "--encrypt", "--key-file", write_key(rig.folder / "one"))


def test_ranks_that_differ_in_encryption_say_so(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("exchange", 1), lab, wrap={1: ["env", "FI_SLUICE_ENCRYPT=1"]}, timeout=20)
    assert_refused(job, "encrypt")


@pytest.mark.parametrize("both_have_one", [True, False])
def test_ranks_that_differ_in_key_file_say_so(rig: Rig, lab: Lab, both_have_one: bool) -> None:
    options = ["--key-file", str(write_key(rig.folder / "one"))] if both_have_one else []
    other = ["env", f"FI_SLUICE_KEY_FILE={write_key(rig.folder / 'two')}"]
    assert_refused(rig.start(program("exchange", 1), lab, *options, wrap={1: other}, timeout=20), "key.file")


@pytest.mark.parametrize("size, mode, reason", [(32, 0o644, "chmod"), (32, 0o640, "chmod"),
                                                (4, 0o600, "short|at least")])
def test_a_weak_key_file_is_refused(rig: Rig, size: int, mode: int, reason: str) -> None:
    key = write_key(rig.folder / "one", size, mode)
    assert_refused(rig.start(program("exchange", 1), None, "--key-file", key, timeout=20), reason)
