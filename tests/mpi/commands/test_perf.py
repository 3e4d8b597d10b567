"""`sluice perf`: on memif, and between two test hosts. Nothing here depends on speed."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, SLUICE, Command, Job, read_stats
from tests.lab.nic import Daemon
from tests.mpi.rig import Rig, assert_repaired

BRIEF = ["--duration", "0.02"]
PERCENTILES = ["min", "p50", "p90", "p99", "p99.9", "max"]


def run(*words: str | Path, prefix: Command = ()) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*prefix, SLUICE, "perf", *words], capture_output=True, text=True, timeout=60)


def measure(*words: str | Path, prefix: Command = (), status: int = 0) -> Any:
    done = run(*words, "--json", "-", prefix=prefix)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def failure(*words: str | Path, prefix: Command = ()) -> str:
    done = run(*words, "--quiet", prefix=prefix)
    assert done.returncode == 1 and re.fullmatch(r"sluice: .*; .*\n", done.stderr), done.stderr
    return done.stderr


def via(lab: Lab) -> list[str]:
    return ["--via", f"{lab.remote_shell} {lab.hosts[1].launcher_address}"]


def shell(script: str) -> list[str]:
    """Starts the other end on this host, by a script in which it is "$@"."""
    return ["--driver", "memif", "--via", shlex.join(["sh", "-c", script, "sh"])]


@contextlib.contextmanager
def started(rig: Rig, *words: str | Path, prefix: Command = ()) -> Iterator[tuple[Job, int]]:
    """Gives the job and its process id, once both ends are there."""
    folder = Path(tempfile.mkdtemp(dir=rig.folder))
    with Job([*prefix, "sh", "-c", 'echo $$; exec "$@"', "sh", SLUICE, "perf", *words], folder) as job:
        job.await_output("Path:")
        yield job, int(job.output.split()[0])


def child_of(pid: int) -> int:
    return int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(pid)]))


def is_running(pid: int) -> bool:
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.quick
def test_one_command_runs_the_stack_over_memif_and_says_so(tmp_path: Path) -> None:
    done = run(*BRIEF, "--json", tmp_path / "out.json", "--stats", tmp_path / "stats")
    assert done.returncode == 0, done.stderr
    assert "memif is not a NIC" in done.stdout
    assert re.findall(r"^(\w+): .*\n +bytes", done.stdout, re.MULTILINE) == ["latency", "rate", "stream"]
    out = json.loads((tmp_path / "out.json").read_text())
    assert (out["format"], out["path"], out["driver"], out["check"]) == (1, "memif", "memif", None)
    assert [(row["mode"], row["size"], row.get("window")) for row in out["results"]] == [
        ("latency", 8, None), ("rate", 8, 64), ("stream", 1 << 20, 8)]
    latency, _, stream = out["results"]
    assert list(latency["one_way_us"]) == PERCENTILES
    times = list(latency["one_way_us"].values())
    assert times == sorted(times) and 0 < times[0] <= latency["seconds"] * 1e6 / latency["count"] / 2
    assert stream["bytes_per_second"] == pytest.approx(stream["count"] * stream["size"] / stream["seconds"])
    cores = sorted(os.sched_getaffinity(0)) * 2
    assert [end["core"] for end in out["ends"]] == cores[:2]
    assert out["ends"][1]["counters"]["rx_bytes"] > stream["count"] * stream["size"]
    assert [endpoint.driver for endpoint in read_stats(tmp_path / "stats")] == ["memif", "memif"]


def test_the_percentiles_of_one_trip_are_half_its_time() -> None:
    for row in measure("latency", "--size", "0,64k", "--count", "1")["results"]:
        assert row["one_way_us"] == dict.fromkeys(PERCENTILES, pytest.approx(row["seconds"] * 5e5, rel=1e-3))


def test_sizes_and_counts_are_those_given() -> None:
    out = measure("Rate", "--size", " 0:5, 1K,3MiB:4m", "--window", "3", "--count", "7", "--duration", "0.2")
    assert [row["size"] for row in out["results"]] == [0, 1, 2, 4, 5, 1024, 3 << 20, 4 << 20]
    assert out["results"][0]["count"] == 9


def test_the_stack_repairs_faults_and_the_check_agrees() -> None:
    out = measure("stream", "--size", "0,1000,100k", "--count", "200", "--check", "--encrypt",
                  "--faults", FAULTS)
    assert out["encrypted"] and out["check"]["payloads"] >= 600 and out["check"]["wrong_bytes"] == 0
    own, other = (end["counters"] for end in out["ends"])
    assert_repaired({name: own[name] + other[name] for name in own})


def test_the_check_fails_on_messages_that_are_not_the_expected_ones() -> None:
    # An other end that is not told of the check answers each message with the first one's bytes.
    deaf = shell("""sed -u 's/ --check=31//' | "$@" """)
    check = measure("latency", *BRIEF, "--size", "64", "--check", *deaf, status=1)["check"]
    assert 0 < check["wrong_payloads"] < check["payloads"]
    assert check["wrong_bytes"] > 60 * check["wrong_payloads"]


def test_the_check_counts_each_byte_that_faults_damage() -> None:
    words = ["txonly", "--to", "local", "--driver", "udp:lo", "--size", "1000", "--count", "100", "--check"]
    out = measure(*words, "--faults", "corrupt=20%", status=1)
    assert out["path"] == "loopback"
    assert out["check"]["wrong_bytes"] == out["ends"][1]["counters"]["fault_corrupt"] > 0
    assert "wrong bytes arrived" in failure("ping", *words[1:], "--faults", "corrupt=20%")


@pytest.mark.parametrize("mode", ["txonly", "ping"])
def test_raw_datagrams_cross_memif(mode: str, tmp_path: Path) -> None:
    out = measure(mode, "--to", "local", "--size", "8,1472", "--count", "50", "--check",
                  "--capture", tmp_path)
    assert [(row["size"], row["count"]) for row in out["results"]] == [(8, 50), (1472, 50)]
    assert out["check"]["payloads"] >= 100 and len(list(tmp_path.glob("*.pcap"))) == 2
    if mode == "ping":
        assert list(out["results"][0]["round_trip_us"]) == PERCENTILES
    else:
        assert [row["lost"] for row in out["results"]] == [0, 0]


def test_shared_memory_is_measured_only_on_request() -> None:
    for words, path in (["--shm"], "shared memory"), (["--driver", "udp:lo"], "loopback"):
        out = measure(*BRIEF, "--check", *words)
        assert out["path"] == path
        assert (out["ends"][0]["counters"]["shm_messages"] > 0) == (path == "shared memory")
    assert "share no memory" in failure(*BRIEF, "--shm", "--driver", "memif")


@pytest.mark.parametrize("own, other", [("udp:eth1", "udp:eth1"), ("xdp:eth1", "xdp:eth1"),
                                        ("udp:eth1", "xdp:eth1")])
def test_two_hosts(lab: Lab, own: str, other: str) -> None:
    words = [*via(lab), "--driver", own, "--peer-driver", other, "--check"]
    for mode in BRIEF, ["ping", *BRIEF], ["txonly", "--count", "100"]:
        out = measure(*mode, *words, prefix=lab.hosts[0].prefix)
        assert out["path"] == "network" and out["check"]["payloads"] > 0
        assert [(end["host"], end["driver"]) for end in out["ends"]] == [
            (lab.hosts[0].name, own), (lab.hosts[1].name, other)]
    assert out["results"][0]["lost"] == 0


def test_a_path_that_carries_nothing_or_only_small_frames_is_named(rig: Rig) -> None:
    lab = rig.lab(bridged=True)
    words = [*via(lab), "--driver", "udp:eth1", "--peer-timeout", "0.5"]
    lab.narrow(1000)
    assert "no datagram of 1400" in failure("ping", "--size", "1400", *words, prefix=lab.hosts[0].prefix)
    lab.cut()
    done = run("latency", *words, prefix=lab.hosts[0].prefix)
    assert done.returncode == 1 and "does not answer" in done.stderr.splitlines()[-1]


def test_through_the_nic_daemon(rig: Rig, lab: Lab) -> None:
    with Daemon(lab.hosts[0], "xdp:eth1", [], rig.folder) as daemon:
        daemon.await_output("serving")
        out = measure(*BRIEF, *via(lab), "--check", "--driver", "nic", "--peer-driver", "udp:eth1",
                      prefix=lab.hosts[0].prefix)
    assert out["driver"] == "nic (xdp:eth1)" and len(out["results"]) == 3


@pytest.mark.parametrize("receiver, sender, ending", [("rxonly", "txonly", signal.SIGINT),
                                                      ("echo", "ping", signal.SIGTERM)])
def test_a_receiver_serves_until_a_signal(rig: Rig, lab: Lab, receiver: str, sender: str,
                                          ending: signal.Signals) -> None:
    words = ["--driver", "udp:eth1", "--ports", "7000"]
    with started(rig, receiver, *words, "--check", prefix=lab.hosts[1].prefix) as (job, pid):
        address = job.await_output(r"--to (\S+)\n")[1]
        assert address == f"{lab.hosts[1].address}:7000"
        for size in "100", "200":
            measure(sender, *words, "--to", address, "--size", size, "--count", "70",
                    prefix=lab.hosts[0].prefix)
        job.await_output(r"1 s: tx .* Mpps .* rx .* dropped")
        os.kill(pid, ending)
        rows = dict(re.findall(r"^ +(\d+) +(\d+) ", job.succeed(), re.MULTILINE))
    assert list(rows) == ["100", "200"] and "payloads: 0 wrong" in job.output
    assert rows["200"] == "70" if receiver == "rxonly" else int(rows["200"]) >= 70


def test_a_receiver_under_nohup_outlives_a_logout(rig: Rig) -> None:
    with started(rig, "echo", "--driver", "udp:lo", prefix=["nohup"]) as (job, pid):
        address = job.await_output(r"--to (\S+)\n")[1]
        os.kill(pid, signal.SIGHUP)
        job.await_output("1 s: tx")
        measure("ping", "--driver", "udp:lo", "--to", address, *BRIEF)


@pytest.mark.parametrize("mode", ["ping", "latency"])
def test_variables_reach_an_other_end_that_inherits_none(mode: str) -> None:
    ends = measure(mode, *BRIEF, "--driver", "udp:lo", "--via", "env -i",
                   prefix=["env", "FI_SLUICE_PORTS=17310-17319", "FI_SLUICE_ENCRYPT=1"])["ends"]
    assert [17310 <= int(end["address"].split(":")[1]) <= 17319 for end in ends] == [True, True]


def test_a_variable_that_does_nothing_here_is_no_error() -> None:
    assert measure("latency", "--shm", *BRIEF, prefix=["env", "FI_SLUICE_ENCRYPT=1"])["encrypted"] is False


def test_txonly_counts_what_did_not_arrive() -> None:
    out = measure("txonly", "--to", "local", "--count", "200", "--check", "--faults", "loss=20%")
    assert 0 < out["results"][0]["lost"] == 200 - out["check"]["payloads"]


def test_a_sender_floods_nobody_who_has_not_answered() -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        silent.setblocking(False)
        assert "has not answered" in failure("txonly", "--driver", "udp:lo", "--peer-timeout", "0.2",
                                             "--to", "127.0.0.1:%d" % silent.getsockname()[1])
        with pytest.raises(BlockingIOError):
            for _ in range(20):
                assert len(silent.recv(100)) == 32


@pytest.mark.parametrize("mode", [["stream"], ["txonly", "--to", "local"], ["ping", "--to", "local"]])
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_a_sender_ends_when_the_other_end_dies(rig: Rig, mode: list[str], blow: signal.Signals) -> None:
    with started(rig, *mode, "--duration", "1000") as (job, pid):
        time.sleep(0.1)
        os.kill(child_of(pid), blow)
        assert re.search(r"sluice: .*the other end.*; .*\n$", job.fail())


def test_a_stopped_other_end_is_given_up_and_removed(rig: Rig) -> None:
    with started(rig, "latency", "--duration", "1000", "--peer-timeout", "0.2") as (job, pid):
        os.kill(child := child_of(pid), signal.SIGSTOP)
        assert "the other end does not answer" in job.fail()
        assert not is_running(child)


@pytest.mark.parametrize("mode", [["rate"], ["txonly", "--to", "local"]])
def test_the_other_end_goes_with_its_sender(rig: Rig, mode: list[str]) -> None:
    with started(rig, *mode, "--duration", "1000") as (job, pid):
        child = child_of(pid)
        os.killpg(pid, signal.SIGINT)
        assert "A signal ended the run early" in job.succeed() and not is_running(child)
    with started(rig, *mode, "--duration", "1000") as (job, pid):
        child = child_of(pid)
        os.kill(pid, signal.SIGKILL)
        deadline = time.monotonic() + 20
        while is_running(child):
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_addresses_go_only_through_the_other_ends_input_and_output(tmp_path: Path) -> None:
    script = f'cd {tmp_path}; echo Welcome; (echo "$@"; env) >start; tee in | "$@" | tee out'
    done = run("latency", *BRIEF, "--json", tmp_path / "json", *shell(script))
    assert done.returncode == 0 and "Welcome" not in done.stdout
    shown = done.stdout + done.stderr + (tmp_path / "json").read_text() + (tmp_path / "start").read_text()
    assert f"{SLUICE} perf serve\n" in shown
    for way in "in", "out":
        address, = re.findall(r" address=(\w{112})\b", (tmp_path / way).read_text())
        assert address not in shown


def test_a_failed_run_keeps_an_earlier_result(tmp_path: Path) -> None:
    (tmp_path / "json").write_text("earlier")
    assert "--peer-program" in failure("--driver", "udp:lo", "--via", "false", "--json", tmp_path / "json")
    assert (tmp_path / "json").read_text() == "earlier"


@pytest.mark.parametrize("words, cause", [
    ("speed", "not a mode"),
    ("rate stream", "one mode"),
    ("--size 8,x", '"x" is not a size'),
    ("--size 2G", "not a size"),
    ("--size -1", "not a size"),
    ("--size ,", "0 sizes"),
    ("--size 4M:8", "write 8:4M"),
    ("rate --size 64M", "more than 1 GiB"),
    ("--count 0", "--count"),
    ("--duration nan", "--duration"),
    ("txonly --to local --duration 3600 --size 8,9", "more than an hour"),
    ("--cores 0", "as in 2,3"),
    ("--cores 0,1023", "at the other end: cannot run on core 1023"),
    ("--faults loss=1", "percent sign"),
    ("--json /dev/null/x", "cannot write"),
    ("--shm --encrypt", "no packets"),
    ("latency --window 2", "does nothing"),
    ("latency --to local", "--via"),
    ("rxonly --size 8", "does nothing"),
    ("ping --to local --encrypt", "does nothing"),
    ("txonly", "needs one destination"),
    ("ping --to local --via false", "needs one destination"),
    ("txonly --to 127.0.0.1", "IP:PORT"),
    ("txonly --to 127.0.0.1:65536", "from 1 to 65535"),
    ("txonly --to local --size 4", "within 8:1472"),
    ("txonly --to local --size 1473", "within 8:1472"),
])
def test_bad_input_gets_one_line(words: str, cause: str) -> None:
    assert cause in failure(*words.split(), "--driver", "memif")


@pytest.mark.parametrize("address", ["255.255.255.255", "224.0.0.1", "0.0.0.0"])
def test_a_destination_is_one_host(address: str) -> None:
    # On memif, where nothing could leave even if it were taken.
    assert "not the address of one host" in failure("txonly", "--driver", "memif", "--to", f"{address}:7000")
