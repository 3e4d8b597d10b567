"""`sluice top` beside running jobs."""

import contextlib
import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from tests.lab.hosts import Host, Lab, run
from tests.lab.jobs import FAULTS, SLUICE, read_stats, totals
from tests.mpi.rig import Rig, finish, program

NOBODY = 65534


def top(host: Host, *options: str) -> str:
    return run(*host.prefix, str(SLUICE), "top", *options)


def samples(text: str, metric: str) -> list[float]:
    return [float(value) for value in re.findall(rf"^sluice_{metric}{{.*}} (\S+)$", text, re.MULTILINE)]


def ask(host: Host) -> socket.socket:
    """Connects to the host's only endpoint."""
    [name] = set(re.findall(r"@(sluice-stats-\w+)", host.run("cat /proc/net/unix")))
    with host.entered():
        asker = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    asker.settimeout(10)
    asker.connect("\0" + name)
    return asker


@pytest.mark.quick
def test_shows_the_rank_and_its_link_under_faults(rig: Rig, lab: Lab) -> None:
    job = rig.start_steady(lab, "--faults", FAULTS)
    pid = job.await_ready()[1]
    report = top(lab.hosts[1], "--interval", "0.7")
    assert "1 endpoint of 1 job" in report
    assert re.search(r"Worst link: rank 1 on \S+ \(198.19.0.2:\d+\) -> rank 0 on \S+ \(198.19.0.1:", report)
    assert re.search(r"Drops: .*crc \d+", report)
    assert re.search(rf"^\w+ +1 +{pid} +udp:eth1 +[1-9]", report, re.MULTILINE)
    assert re.search(r"198.19.0.1:\d+ +open +[1-9]\S* +[1-9]\S* +[\d.]+% +[\d.]+ [um]s +1472$", report)
    finish(job, lab)


def test_live_counters_grow_towards_those_of_the_stats_file(rig: Rig, lab: Lab) -> None:
    job = rig.start_steady(lab)
    [first], [second] = (samples(top(lab.hosts[0], "--prometheus"), "tx_frames_total") for _ in range(2))
    finish(job, lab)
    assert 0 < first < second < read_stats(job.stats)[0].counters["tx_frames"]
    assert "No endpoint" in top(lab.hosts[0], "--interval", "0.1")


def test_a_computing_rank_and_a_waiting_rank_both_answer_with_rates_of_zero(rig: Rig, lab: Lab) -> None:
    rig.start(program("busy", 30), lab)
    for host in lab.hosts:
        assert any(any(samples(top(host, "--prometheus"), "rx_messages_total")) for _ in range(1000))
    for host in lab.hosts:
        assert re.search(r"udp:eth1 +0 ", top(host, "--interval", "0.2", "--count", "2"))


def test_ranks_that_share_memory_are_all_listed(rig: Rig, lab: Lab) -> None:
    rig.start(program("exchange", 1, "stop"), lab, per_host=2).await_ready(4)
    report = top(lab.hosts[0], "--interval", "0.1")
    assert "2 endpoints of 1 job" in report
    assert len(re.findall(r"198.19.0.1:\d+ +shm ", report)) == 2


def test_askers_that_never_read_hold_up_nobody(rig: Rig, lab: Lab) -> None:
    job = rig.start_steady(lab)
    with contextlib.ExitStack() as stalled:
        for _ in range(50):
            stalled.enter_context(ask(lab.hosts[0]))
        ask(lab.hosts[0]).close()
        assert samples(top(lab.hosts[0], "--prometheus"), "endpoints") == [1]
        finish(job, lab)


def test_a_stopped_rank_is_named(rig: Rig, lab: Lab) -> None:
    job = rig.start_steady(lab)
    pid = job.await_ready()[0]
    os.kill(pid, signal.SIGSTOP)
    assert f"process {pid}: does not answer" in top(lab.hosts[0], "--interval", "0.1")
    os.kill(pid, signal.SIGCONT)
    finish(job, lab)


def test_another_user_gets_no_stats(rig: Rig, lab: Lab) -> None:
    rig.start_steady(lab)
    host = lab.hosts[0]
    [name] = set(re.findall(r"@(sluice-stats-\w+)", host.run("cat /proc/net/unix")))
    script = ("import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); "
              f"s.connect('\\0{name}'); print(len(s.recv(100)))")
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    assert run(*host.prefix, "/usr/bin/python3", "-c", script) == "8\n"
    assert run(*host.prefix, *as_nobody, "/usr/bin/python3", "-c", script) == "0\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        report = run(*host.prefix, *as_nobody, str(shutil.copy(SLUICE, folder)), "top", "--interval", "0.1")
    assert "1 endpoint of other users can be seen only by root" in report


def test_the_summary_names_the_direction_that_loses_frames(rig: Rig, lab: Lab) -> None:
    lab.offloads(False)
    lab.drop("ip saddr 198.19.0.2 numgen random mod 100 < 5")
    job = rig.start(program("exchange", 20), lab)
    finish(job, lab)
    report = run(str(SLUICE), "top", str(job.stats))
    assert re.search(r"Worst link: rank 1 on \S+-2 \(198.19.0.2:\d+\) -> rank 0 on \S+-1 ", report)
    metrics = run(str(SLUICE), "top", "--prometheus", str(job.stats))
    assert sum(samples(metrics, "peer_retransmits_total")) == totals(read_stats(job.stats))["retransmits"]


def test_the_terminal_is_given_back(lab: Lab) -> None:
    for by_key in (True, False):
        ours, theirs = pty.openpty()
        before = termios.tcgetattr(theirs)
        with subprocess.Popen([*lab.hosts[0].prefix, SLUICE, "top"], stdin=theirs, stdout=theirs,
                              env={**os.environ, "TERM": "xterm"}) as process:
            seen = b""
            while b"q quits" not in seen and select.select([ours], [], [], 10)[0]:
                seen += os.read(ours, 4096)
            during = termios.tcgetattr(theirs)
            os.write(ours, b"q") if by_key else process.terminate()
            assert process.wait(10) == 0
        assert b"No endpoint" in seen
        assert during != before == termios.tcgetattr(theirs)
        assert os.read(ours, 4096).endswith(b"\033[?1049l")
        os.close(ours)
        os.close(theirs)
