"""`sluice top` on folders of stats files, and the page that describes those files."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.jobs import SLUICE

ROOT = Path(__file__).parents[2]
# Written by a real job. Never change it: it stands for the files that users have kept.
FORMAT_1 = Path(__file__).parent / "stats/format-1.json"


def top(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([SLUICE, "top", *words], capture_output=True, text=True, timeout=20)


def changed(**changes: object) -> str:
    return json.dumps(json.loads(FORMAT_1.read_text()) | changes)


def link(port: int, frames: int, resent: int, state: str = "closed") -> dict[str, object]:
    return {"address": f"10.0.0.1:{port}", "state": state, "tx_frames": frames, "retransmits": resent}


def test_a_file_of_format_1_still_opens() -> None:
    summary = top(FORMAT_1.parent)
    assert (summary.returncode, summary.stderr) == (0, "")
    assert "Worst link: rank 0 on node1 (198.19.0.1:46908) -> 198.19.0.2:59402\n" in summary.stdout
    assert "580 of 35074 frames resent (1.65%)" in summary.stdout
    assert "Drops: crc 194, replay 336\n" in summary.stdout
    metrics = top("--prometheus", FORMAT_1.parent).stdout
    for name, value in json.loads(FORMAT_1.read_text())["counters"].items():
        assert re.search(rf'^sluice_{name}_total{{.*rank="0".*}} {value}$', metrics, re.MULTILINE), name


@pytest.mark.parametrize("peers, worst", [
    ([link(1, 3, 1), link(2, 100_000, 20_000), link(3, 10_000_000, 50_000)], "10.0.0.1:2"),
    ([link(1, 1000, 500), link(2, 10, 0, "lost")], "10.0.0.1:2\n  the peer was lost"),
    ([link(1, 1000, 0), link(2, 10 ** 9, 1)], "10.0.0.1:2"),
    ([link(1, 1000, 0)], "none"), ([], "none")])
def test_the_worst_link(tmp_path: Path, peers: list[object], worst: str) -> None:
    (tmp_path / "a.json").write_text(changed(peers=peers))
    assert re.search(f"Worst link: (.* -> )?{worst}", top(tmp_path).stdout)


def test_each_bad_file_gets_a_line_and_the_rest_is_summed_up(tmp_path: Path) -> None:
    bad = {"empty": "", "cut": FORMAT_1.read_text()[:300], "foreign": '{"name": "x"}', "list": "[1]",
           "deep": "[" * 200_000 + "]" * 200_000, "later": changed(format=2), "peer": changed(peers=[7]),
           "negative": changed(counters={"tx_frames": -1}), "name": changed(counters={"a 1\nb": 1}),
           "kind": changed(driver=[]), "\033[2J": "\0\1"}
    for name, text in bad.items():
        (tmp_path / f"{name}.json").write_text(text)
    os.mkfifo(tmp_path / "pipe.json")
    (tmp_path / "folder.json").mkdir()
    with (tmp_path / "huge.json").open("w") as huge:
        huge.truncate(1 << 30)
    (tmp_path / "good.json").write_text("\ufeff" + FORMAT_1.read_text().replace("\n", "\r\n"))
    shutil.copy(FORMAT_1, tmp_path / "unfinished.json.part")
    result = top(tmp_path)
    assert result.returncode == 0
    assert result.stdout.startswith("1 endpoint of")
    assert len(result.stderr.splitlines()) == result.stderr.count("is left out") == len(bad) + 3
    assert "later release" in result.stderr and "\033" not in result.stderr


def test_text_from_a_file_stays_text(tmp_path: Path) -> None:
    text = '\033[2J\u009b"} 1\nsluice_forged 1\\'
    peer = link(1, 10, 5) | {"address": text, "state": text, "path": text}
    (tmp_path / "a.json").write_text(changed(host=text, job=text, driver=text, address=text, peers=[peer]))
    summary, metrics = top(tmp_path).stdout, top("--prometheus", tmp_path).stdout
    assert "forged" in summary and summary.replace("\n", "").isprintable()
    label = r'\w+="(?:[^"\\]|\\["\\])*"'
    assert "forged" in metrics
    for line in metrics.splitlines():
        assert re.fullmatch(rf"# TYPE \w+ (counter|gauge)|\w+{{({label},?)*}} [\d.e+-]+", line), line


@pytest.mark.parametrize("words, message", [
    (["missing"], "cannot read the folder"), (["."], "holds no stats"), ([".", "."], "one folder"),
    (["--interval", "nan"], "give a number"), (["--count", "0"], "give a number"),
    (["--prometheus", "--count", "2"], "leave out"), (["--job", "1", "."], "leave out"),
    (["--html", "page.html"], "draws a folder")])
def test_bad_input_gets_one_line(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, words: list[str],
                                 message: str) -> None:
    monkeypatch.chdir(tmp_path)
    result = top(*words)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr


def test_the_page_describes_every_counter_and_key_once() -> None:
    parts = (ROOT / "docs/reference/counters.md").read_text().split("## The stats file")
    counters, keys = (re.findall(r"^\| `(\w+)` \|", part, re.MULTILINE) for part in parts)
    assert sorted(counters) == sorted(re.findall(r"X\((\w+)\)", (ROOT / "base/counters.hpp").read_text()))
    writer = (ROOT / "stack/stats/stats_file.cpp").read_text().split("std::string survey_text")[0]
    writer = re.sub(r"list : {.*}", "", writer)
    assert sorted(keys) == sorted(re.findall(r'(?:(?<!\w){|json\[)"([a-z_]+)"(?:, |\] = )', writer))
