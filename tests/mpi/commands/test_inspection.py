"""`sluice inspect`, the key log and the dissector, on the frames of real jobs."""

import contextlib
import json
import signal
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from tests.lab.captures import (ORDERED, TUNNELS, crc32c, findings, flipped, flow_totals, frames_of, inspect,
                                lines, pcap, sluice, udp)
from tests.lab.hosts import Lab, run
from tests.lab.jobs import FAULTS, SLUICE
from tests.lab.packets import UDP_PAYLOAD, Tap
from tests.mpi.rig import Rig, program

DISSECTOR = Path(__file__).parents[3] / "pcap/sluice.lua"


@dataclass(frozen=True)
class Recording:
    folder: Path
    keys: Path
    counters: dict[str, int]

    @property
    def capture(self) -> Path:
        return min(self.folder.glob("*.pcap"))


def record(rig: Rig, *options: str) -> Recording:
    folder, keys = rig.folder / "frames", rig.folder / "keys"
    job = rig.start(program("exchange", 25), None, "--capture", folder, "--keylog", keys, *options)
    return Recording(folder, keys, job.carried("memif", "memif"))


@pytest.fixture(scope="module")
def faulty(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Recording]:
    with contextlib.ExitStack() as cleanup:
        yield record(Rig(tmp_path_factory.mktemp("faulty"), cleanup), "--faults", FAULTS)


def parts_of(frames: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [part for frame in frames for part in frame.get("sluice", [])]


@pytest.mark.quick
def test_the_report_agrees_with_the_counters(rig: Rig, lab: Lab) -> None:
    folder = rig.folder / "frames"
    counters = rig.run(program("exchange", 25), lab, "--capture", folder, "--faults", FAULTS)
    totals = flow_totals(inspect(folder))
    assert totals["resent"] == counters["retransmits"] > 0
    assert totals["damaged"] == counters["drop_crc"] > 0
    # Greetings have no numbers, and no later frame shows that a flow's last ones are lost.
    assert totals["duplicated"] == pytest.approx(counters["drop_replay"], abs=4)
    assert totals["lost"] == pytest.approx(counters["fault_loss"], abs=4)
    assert 0.7 * counters["fault_reorder"] <= totals["reordered"] <= counters["fault_reorder"]


def test_verdicts_are_the_same_in_every_tunnel(faulty: Recording) -> None:
    def verdicts(frames: list[bytes]) -> list[tuple[str, str]]:
        found = lines("--keylog", faulty.keys, given=pcap(frames))
        return [(line["protocol"], line["verdict"]) for line in found]

    # Some tunnels carry only IP, and take its type from the frame.
    frames = [frame for frame in frames_of(faulty.capture) if frame[12:15] == b"\x08\0\x45"][:2000]
    bare = verdicts(frames)
    assert {("sluice", "ok"), ("sluice", "bad_crc")} <= set(bare)
    for layers, wrap in TUNNELS:
        assert verdicts(list(map(wrap, frames))) == bare, layers


def test_the_key_log_opens_frames_and_exposes_forgeries(rig: Rig) -> None:
    job = record(rig, "--encrypt")
    assert job.keys.stat().st_mode & 0o777 == 0o600
    assert [line.split()[5] for line in job.keys.read_text().splitlines()] == ["encrypted"] * 2
    assert not any("records" in part for part in parts_of(lines(job.capture)))
    opened = [part for part in parts_of(lines("--keylog", job.keys, job.capture)) if part["encrypted"]]
    assert {part["auth"] for part in opened} == {"good"}
    records = Counter(record["type"] for part in opened for record in part.get("records", []))
    assert records["eager"] + records["request"] == job.counters["tx_messages"]

    frame = max(frames_of(job.capture), key=len)
    body = flipped(frame[UDP_PAYLOAD:-4], -20)
    forged = pcap([frame, frame[:UDP_PAYLOAD] + body + struct.pack("<I", crc32c(body)), udp(sluice(0))])
    job.keys.write_bytes(b"# mailed\r\n" + job.keys.read_bytes().replace(b"\n", b" \r\n"))
    assert [line["verdict"] for line in lines("--keylog", job.keys, given=forged)] == ["ok", "bad_auth", "ok"]
    assert findings(inspect("--keylog", job.keys, given=forged)) == [
        "From a stranger: 1 Sluice frame with a bad tag",
        "Of unknown origin: 1 Sluice frame without a key in the key log"]


def test_a_file_unfit_for_keys_is_refused(tmp_path: Path) -> None:
    for name, mode, content in [("open", 0o644, ""), ("notes", 0o600, "my notes\n")]:
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(mode)
    (tmp_path / "link").symlink_to("elsewhere")
    for name, cause in [("open", "chmod 600"), ("notes", "other than a key log"), ("link", "not a link")]:
        done = subprocess.run([SLUICE, "env", "--keylog", tmp_path / name], capture_output=True, text=True)
        assert done.returncode == 1 and cause in done.stderr
    assert (tmp_path / "notes").read_text() == "my notes\n" and not (tmp_path / "elsewhere").exists()


def test_the_dissector_shows_the_same_fields(faulty: Recording, tmp_path: Path) -> None:
    # Wireshark and `inspect` give up at different places in a frame whose IP or UDP header is damaged.
    frames = frames_of(faulty.capture)
    frames = [udp(frame[UDP_PAYLOAD:]) for frame in frames if frame[UDP_PAYLOAD:].startswith(b"SLU")]
    frames += map(udp, [sluice(0) + sluice(1), sluice(0, kind=99), flipped(sluice(0), 1), sluice(0)[:20]])
    frames += [udp(sluice(0, flags=1 << bit)) for bit in range(8)]
    for kind in range(16):
        # A record of each type with a size of 4, and then the byte that starts a goodbye wherever it ends.
        frames.append(udp(sluice(0, bytes([kind, 0, 4, 0]) + b"\5" * 80, kind=ORDERED, connection=kind)))
    capture = tmp_path / "all.pcap"
    capture.write_bytes(pcap([*frames, udp(sluice(0, bytes(2000)))], snap=1600))

    expected = []
    for line in lines(capture):
        fields: dict[str, list[str]] = {}
        for part in line["sluice"]:
            records = [(f"record.{name}", value)
                       for each in part.pop("records", []) for name, value in each.items()]
            for name, value in [*part.items(), *records]:
                if name != "auth":
                    fields.setdefault(f"sluice.{name}", []).append(str(value))
        expected.append(fields)
    names = {name for fields in expected for name in fields}
    assert {"sluice.sack", "sluice.reply_to", "sluice.record.tag", "sluice.record.transfer"} <= names
    shown = json.loads(run("tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", str(capture), "-T", "json",
                           "-e_ws.lua.error", *(f"-e{name}" for name in names)))
    for number, (packet, fields) in enumerate(zip(shown, expected, strict=True), 1):
        assert packet["_source"]["layers"] == fields, number


def test_a_live_interface_is_read_until_a_signal(lab: Lab) -> None:
    command = ["timeout", "20", *lab.hosts[1].prefix, str(SLUICE), "inspect", "--json", "--interface", "eth1",
               "--filter", "udp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr and b"listening" in process.stderr.readline()
        with Tap(lab.hosts[0]) as tap:
            tap.send(flipped(udp(sluice(0)), -1))
        line = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        assert (line["verdict"], process.wait()) == ("bad_crc", 0)
