"""`sluice inspect` and `sluice replay` on compressed files and on folders."""

import gzip
import os
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from tests.lab.captures import findings, flipped, flow_totals, inspect, lines, pcap, run_inspect, sluice, udp
from tests.lab.hosts import run
from tests.lab.jobs import SLUICE
from tests.lab.replays import replay

PACKERS = {"gz": ["gzip"], "zst": ["zstd"], "lz4": ["lz4", "-B4"]}
LOSSY = pcap(udp(sluice(number)) for number in (0, 2, 3))
SOUND = pcap([udp(sluice(0, connection=9))])
NOISE = pcap(udp(random.Random(seed).randbytes(1000)) for seed in range(600))  # several blocks in any format
STORED = Path(__file__).parents[2] / "pcap/stored"

each_format = pytest.mark.parametrize("suffix", PACKERS)


def packed(data: bytes, suffix: str, *options: str) -> bytes:
    return subprocess.run([*PACKERS[suffix], *options], input=data, capture_output=True, check=True).stdout


@each_format
def test_a_compressed_capture_reads_as_the_plain_one(suffix: str, tmp_path: Path) -> None:
    plain, file = tmp_path / "plain", tmp_path / "no-telling-name"
    plain.write_bytes(NOISE + LOSSY[24:])
    expected = lines(plain)
    run("editcap", "-F", "pcapng", str(plain), str(tmp_path / "ng"))
    for data in (plain.read_bytes(), (tmp_path / "ng").read_bytes()):
        file.write_bytes(packed(data[:999], suffix) + packed(data[999:], suffix))
        assert lines(file) == lines(given=file.read_bytes()) == expected
        assert findings(inspect(file)) == ["In transit: 1 lost frame"]


@each_format
def test_replay_reads_it_too(suffix: str) -> None:
    name = STORED / "v1-udp-encrypted"
    data = packed(name.with_suffix(".pcap").read_bytes(), suffix)
    assert replay("--keylog", name.with_suffix(".keys"), given=data) == name.with_suffix(".txt").read_text()


def test_zstd_may_start_with_a_skippable_frame() -> None:
    assert lines(given=struct.pack("<III", 0x184D2A50, 4, 0) + packed(LOSSY, "zst")) == lines(given=LOSSY)


@each_format
@pytest.mark.parametrize("name", ["b.pcap1.{}", "b.{}"])
def test_a_folder_includes_its_compressed_captures(suffix: str, name: str, tmp_path: Path) -> None:
    (tmp_path / "a.pcap").write_bytes(SOUND)
    (tmp_path / name.format(suffix)).write_bytes(packed(LOSSY, suffix))
    report = inspect(tmp_path)
    assert report.startswith("2 captures: 4 frames") and findings(report) == ["In transit: 1 lost frame"]


@each_format
def test_a_cut_off_file_is_named_with_the_frames_so_far(suffix: str, tmp_path: Path) -> None:
    file, whole = tmp_path / f"a.pcap.{suffix}", packed(NOISE, suffix)
    for size, least in [(len(whole) // 2, 200), (len(whole) - 1, 600)]:
        file.write_bytes(whole[:size])
        done = run_inspect(file)
        flaw = re.fullmatch(rf'sluice: ("{file}" is cut off within .* it ends after frame (\d+))\n',
                            done.stderr.decode())
        assert flaw and int(flaw[2]) >= least and done.returncode == 0
        assert flaw[1] in done.stdout.decode() and f": {flaw[2]} frames" in done.stdout.decode()
    assert run_inspect("--count", "599", file).stderr == b""
    file.write_bytes(whole[:10])
    done = run_inspect(file)
    assert done.returncode == 1 and f'"{file}" is cut off' in done.stderr.decode()


@each_format
def test_damage_to_the_file_is_not_left_to_look_like_the_network(suffix: str) -> None:
    whole = packed(NOISE, suffix)
    for data in (flipped(whole, len(whole) // 2), whole + b"and then something else"):
        assert re.search(r"standard input has damaged \w+ data", inspect(given=data))


@each_format
def test_zeros_after_the_end_are_no_damage(suffix: str) -> None:
    whole = packed(NOISE, suffix)
    assert inspect(given=whole + bytes(1000)) == inspect(given=whole)


def test_a_zstd_window_past_the_limit_is_refused() -> None:
    done = run_inspect(given=packed(LOSSY, "zst", "--long=28"))
    assert done.returncode == 1 and b"over 128 MiB" in done.stderr


@each_format
def test_a_file_may_unpack_to_more_than_the_memory(suffix: str) -> None:
    piece = packed(pcap([udp(bytes(60000))] * 100)[24:], suffix)
    done = subprocess.run(["prlimit", f"--data={32 << 20}", SLUICE, "inspect", "-"], capture_output=True,
                          input=packed(pcap([]), suffix) + piece * 16, timeout=60)
    assert done.returncode == 0 and b": 1600 frames" in done.stdout


def test_every_skipped_file_is_named(tmp_path: Path) -> None:
    folder, page = tmp_path / "frames", tmp_path / "page.html"
    (folder / "older").mkdir(parents=True)
    (folder / "older/a.pcap").write_bytes(LOSSY)
    (folder / "a.pcap").write_bytes(SOUND)
    (folder / "a.pcap.sha256").write_text("0123\n")
    (folder / "log<b>.gz").write_bytes(gzip.compress(b"words"))
    (folder / "gone").symlink_to("nowhere")
    os.mkfifo(folder / "pipe")
    skipped = [f'"{folder / name}" was skipped' for name in
               ("a.pcap.sha256", "gone", "log<b>.gz", "older", "pipe")]
    report = inspect("--html", page, folder)
    assert findings(report) == [f"Not examined: {line}" for line in skipped]
    assert page.read_text().count("was skipped") == 5 and "log<b>" not in page.read_text()
    assert "No fault" not in report + page.read_text()
    done = run_inspect("--json", folder)
    assert re.findall("sluice: (.*), as", done.stderr.decode()) == skipped
    assert done.stdout == run_inspect("--json", folder / "a.pcap").stdout


def test_a_capture_that_is_not_read_is_never_passed_over(tmp_path: Path) -> None:
    (tmp_path / "a.pcap").write_bytes(LOSSY)
    (tmp_path / "b.pcap.xz").write_bytes(b"\xfd7zXZ\0" + bytes(26))
    done = run_inspect(tmp_path)
    assert done.returncode == 1 and b'b.pcap.xz" is not a capture' in done.stdout
    assert flow_totals(done.stdout.decode())["lost"] == 1
    assert 'b.pcap.xz" was skipped, as the reading had been stopped' in inspect("--count", "1", tmp_path)
