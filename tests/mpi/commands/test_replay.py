"""`sluice replay` and the size cap of --capture, on real jobs."""

import json
import re
import struct
import time
from pathlib import Path

import pytest

from tests.lab.captures import findings, flow_totals, frames_of, inspect, run_inspect
from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS
from tests.lab.replays import Message, delivered, filled, replay, sent, tally
from tests.mpi.rig import Rig, assert_repaired, driver_for, program

ROUNDS = 25
MEBIBYTE = 1 << 20


@pytest.fixture(scope="module")
def exchanged() -> list[Message]:
    """What programs/messages/exchange.c sends."""
    marker = b"a sentence that an eavesdropper could read\0"
    messages = []
    for rank in range(2):
        for turn in range(ROUNDS):
            for seed, size in enumerate([0, 8, 1000, 10 << 10, 100 << 10], 5 * turn):
                messages.append(sent(rank, 0, filled(size, 2 * seed + rank)))
            messages += [sent(rank, 1, marker), sent(rank, 1, marker * 1000)]
    return messages


def by_sender_and_tag(messages: list[Message]) -> list[Message]:
    """A later message can arrive whole before a buffered rendezvous does."""
    return sorted(messages, key=lambda each: (each.sender, each.tag))


def socket_of(file: Path) -> str:
    return ":".join(file.name.split("-")[:2])


@pytest.mark.quick("udp-encrypted")
@pytest.mark.parametrize("options", [[], ["--encrypt"]], ids=["clear", "encrypted"])
def test_a_faulty_job_is_reproduced(rig: Rig, either_path: Lab | None, options: list[str],
                                    exchanged: list[Message]) -> None:
    folder, keys, driver = rig.folder / "frames", rig.folder / "keys", driver_for(either_path)
    job = rig.start(program("exchange", ROUNDS), either_path, "--capture", folder, "--keylog", keys,
                    "--faults", FAULTS, *options)
    assert_repaired(job.carried(driver, driver))
    stats = {socket_of(file): json.loads(file.read_text())["counters"] for file in job.stats.glob("*.json")}
    for socket, counters in stats.items():
        capture, = (file for file in folder.iterdir() if socket_of(file) == socket)
        listing = replay(capture, "--keylog", keys)
        assert listing == replay(capture, "--keylog", keys)
        assert by_sender_and_tag(delivered(listing)) == by_sender_and_tag(exchanged)
        assert not re.search("unfinished|unmatched|note:", listing)
        found = tally(listing, socket)
        assert found["rx_messages"] == counters["rx_messages"]
        # On memif the faults also hit MAC and IP addresses, by which a replay cannot tell whose frame it was.
        if either_path:
            for name in ["rx_frames", "drop_crc", "drop_auth", "drop_malformed", "needless_retransmits"]:
                assert found.get(name, 0) == counters[name], name
            assert found.get("drop_replay", 0) == pytest.approx(counters["drop_replay"], abs=2)  # greetings


def test_a_capped_capture_is_one_file_of_the_newest_frames(rig: Rig) -> None:
    folder, keys = rig.folder / "frames", rig.folder / "keys"
    rig.run(program("exchange", ROUNDS), None, "--capture", folder, "--capture-size", "1M", "--keylog", keys)
    assert len(list(folder.iterdir())) == 2
    for capture in folder.iterdir():
        assert capture.suffix == ".pcap" and capture.stat().st_mode & 0o777 == 0o600
        data, at, times = capture.read_bytes(), 24, []
        assert MEBIBYTE // 2 - 10_000 < len(data) <= MEBIBYTE
        for frame in frames_of(capture):
            times.append(struct.unpack_from("<II", data, at))
            at += 16 + len(frame)
        assert times == sorted(times)
        report = inspect(capture, "--keylog", keys)
        assert "starts mid-job" in report and flow_totals(report)["lost"] == 0
        assert all(finding.startswith("Only in the capture") for finding in findings(report))
        listing = replay(capture, "--keylog", keys)
        assert "lacks their connections' start" in listing and listing.count("dropped none") == 2


def test_a_capped_capture_can_be_read_after_a_kill(rig: Rig) -> None:
    folder = rig.folder / "frames"
    job = rig.start(program("exchange", ROUNDS, "stop"), None, "--capture", folder, "--capture-size", "1M")
    job.await_ready()
    time.sleep(0.1)
    job.end()
    files = list(folder.glob("*.pcap"))
    assert 2 <= len(files) <= 4 and sum(file.stat().st_size for file in files) <= 2 * MEBIBYTE
    done = run_inspect(folder)
    assert done.returncode == 0 and b"starts mid-job" in done.stderr
    assert flow_totals(done.stdout.decode())["damaged"] == 0
