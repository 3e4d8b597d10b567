"""`sluice why DIR` and `sluice top DIR --html`, on stats files that are written here."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import pytest

from tests.lab.jobs import SLUICE

FORMAT_1 = Path(__file__).parent / "stats"
Json = dict[str, object]


def call(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([SLUICE, *words], capture_output=True, text=True, timeout=60)


def operation(kind: str, peer: int | None, tag: int, communicator: int = 0) -> Json:
    return {"kind": kind, "peer": "any" if peer is None else f"10.0.0.1:{peer}", "rank": peer, "tag": tag,
            "communicator": communicator, "collective": tag < 0, "seconds": 9}


def waits(peer: int | None, tag: int, *unreceived: Json) -> Json:
    return {"waits": [operation("receive", peer, tag)], "unreceived": unreceived}


def stalled(peer: int) -> Json:
    return {"peers": [{"address": "10.0.0.1:1", "rank": peer, "state": "open", "stalled_seconds": 9}]}


def write_job(folder: Path, ranks: Sequence[Json], job: str = "abcdef01") -> None:
    for rank, changes in enumerate(ranks):
        usual = {"format": 1, "job": job, "rank": rank, "ranks": len(ranks), "host": f"n{rank}",
                 "sight": "all", "state": "in_mpi", "quiet_seconds": 9, "counters": {}, "peers": []}
        (folder / f"{job}-{rank}.json").write_text(json.dumps(usual | changes))


COMPUTES: Json = {"state": "computing"}
MOVES: Json = {"quiet_seconds": 0}
SHARES_HOST: Json = {"host": "n", "sight": "between_hosts"}


@pytest.mark.parametrize("ranks, line", [
    ([waits(1, 4, operation("message", 2, 4)), {}, {}],
     "stuck: rank 0 on n0 waits for rank 1 on n1, which waits inside MPI with nothing posted"),
    ([waits(1, -3), waits(0, -3) | MOVES], "waiting: rank 1 on n1 exchanges messages"),
    ([waits(1, 4) | stalled(1), MOVES], "stuck: rank 1 on n1 stopped answering rank 0 on n0"),
    ([waits(1, 4) | stalled(1), waits(0, 4) | stalled(0)], "stuck: the link from rank 0 on n0 to rank 1 on"),
    ([waits(None, 4, operation("message", 1, 5)), {}],
     "stuck: rank 0 on n0 waits for tag 4 from any rank, but rank 1 on n1 sent tag 5"),
    ([waits(1, 4), {"state": "closed"}],
     "stuck: rank 0 on n0 waits for rank 1 on n1, which has called MPI_Finalize"),
    ([waits(None, 4), waits(None, 4)], "stuck: every rank waits and none sends; rank 0 on n0 waits for"),
    ([waits(2, -16), waits(0, -16), waits(0, -17)],
     "stuck: rank 2 on n2 has not reached the collective call (MPI_COMM_WORLD) that ranks 0-1 on n0, n1 wait "
     "in; it is in another collective call"),
    ([waits(1, 4), waits(0, 4), COMPUTES], "stuck: deadlock in a cycle"),
    ([waits(1, 4), waits(2, 4), COMPUTES], "waiting: rank 2 on n2 computes outside MPI, while ranks 0-1 on"),
    ([waits(1, 4), MOVES, MOVES], "waiting: rank 1 on n1 exchanges messages, while rank 0 on n0 waits"),
    ([waits(2, -16), waits(0, -16), SHARES_HOST, SHARES_HOST | COMPUTES],
     "waiting: rank 3 on n has not reached the collective call"),
    ([SHARES_HOST, SHARES_HOST], "healthy"), ([COMPUTES, COMPUTES], "healthy"),
    ([{"waits": [{"kind": "transfer", "rank": 1}]}, {"waits": [{"kind": "transfer", "rank": 0}]}], "healthy"),
    ([{"ranks": 2} | waits(1, 4)], "unknown")])
def test_the_first_line(tmp_path: Path, ranks: list[Json], line: str) -> None:
    write_job(tmp_path, ranks)
    assert call("why", tmp_path).stdout.startswith(line)
    answer = json.loads(call("why", tmp_path, "--json").stdout)
    assert f"{answer['verdict']}: {answer['causes'][0]['text']}".startswith(line)


def test_a_ring_of_5000_takes_a_few_lines(tmp_path: Path) -> None:
    write_job(tmp_path, [waits((rank + 1) % 5000, 1) for rank in range(5000)])
    lines = call("why", tmp_path).stdout.splitlines()
    assert lines[0].endswith("and so on through 5000 ranks") and len(lines) == 4
    assert lines[1].startswith("  ranks 0-4998 on n0, n1, n2 and 4996 more hosts wait for tag 1 from the ")


@pytest.mark.parametrize("gap, verdict", [(0.5, "stuck"), (1.5, "waiting"), (60, "stuck")])
def test_files_of_different_moments_prove_no_deadlock(tmp_path: Path, gap: float, verdict: str) -> None:
    write_job(tmp_path, [waits(1 - rank, 4) | {"quiet_seconds": 1} for rank in range(2)])
    for rank, file in enumerate(sorted(tmp_path.iterdir())):
        os.utime(file, (rank * gap, rank * gap))
    assert call("why", tmp_path).stdout.startswith(verdict)


def test_of_several_jobs_the_newest_is_read(tmp_path: Path) -> None:
    write_job(tmp_path, [waits(1, 4), waits(0, 4)], "ffffff00")
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    write_job(tmp_path, [{"state": "closed"}] * 2)
    answer = call("why", tmp_path).stdout
    assert answer.startswith("healthy: the job ended") and "2 files of earlier jobs" in answer


def test_a_file_of_release_0_1_1_gives_what_it_holds(tmp_path: Path) -> None:
    answer = call("why", FORMAT_1).stdout
    assert re.match(r"slow: the link from rank 0 on node1 to .*198.19.0.2:59402.* 1.65% are resent", answer)
    assert "kept no pending operations" in answer
    assert call("top", FORMAT_1, "--html", tmp_path / "page").returncode == 0


def test_the_page_maps_each_link_and_keeps_text_as_text(tmp_path: Path) -> None:
    text = '<script>"&\033'
    link = {"address": text, "rank": 1, "host": text, "tx_bytes": 5000, "retransmits": 3, "waited_seconds": 2}
    write_job(tmp_path, [{"peers": [link], "scheduler_job": text} | waits(1, 4), {"host": text}])
    page = tmp_path / "page.html"
    assert call("top", tmp_path, "--html", page).returncode == 0
    html = page.read_text()
    assert re.findall(r"<title>rank 0 on n0 to rank 1 on .*: (.*)</title>", html) == ["5 kB", "3", "2.0 s"]
    assert "<script" not in html and "\033" not in html + call("why", tmp_path).stdout
    stats = next(tmp_path.glob("*.json"))
    assert "is no report" in call("top", tmp_path, "--html", stats).stderr and json.loads(stats.read_text())


@pytest.mark.parametrize("words, message", [
    (["./missing"], "cannot read the folder"), (["."], "holds no stats"), (["1", "2"], "one job"),
    (["no-such-job"], "answers on this host")])
def test_bad_input_gets_one_line(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, words: list[str],
                                 message: str) -> None:
    monkeypatch.chdir(tmp_path)
    result = call("why", *words)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
