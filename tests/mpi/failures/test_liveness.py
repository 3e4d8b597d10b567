"""A peer that is gone ends the job with a reason; one that is only slow does not."""

import os
import signal
import time

import pytest

from tests.lab.hosts import Host, Lab
from tests.lab.jobs import Job
from tests.lab.libraries import OPEN_MPI_5
from tests.mpi.rig import HIDE_DEATH, Rig, finish, program, require

TIMEOUT = 2
GRACE = 5
SHORT_TIMEOUT = ["--peer-timeout", str(TIMEOUT)]


def the_line_naming(job: Job, host: Host) -> str:
    assert "check failed" not in job.output
    lines = [line for line in job.lines_of(0) if f"{host.address}:" in line]
    assert len(lines) == 1, job.output
    return lines[0]


def assert_fails_in_time(job: Job) -> None:
    start = time.monotonic()
    job.fail()
    assert time.monotonic() - start < TIMEOUT + GRACE


@pytest.mark.slow
def test_a_rank_that_computes_past_the_timeout_lives(rig: Rig, either_path: Lab | None) -> None:
    rig.run(program("busy", 8), either_path, *SHORT_TIMEOUT)


@pytest.mark.parametrize("call", ["receive", "wildcard", "send"])
def test_a_cut_link_ends_a_blocked_call(rig: Rig, lab: Lab, call: str) -> None:
    job = rig.start(program("stranded", call, "connected"), lab, *SHORT_TIMEOUT, timeout=20)
    job.await_ready()
    lab.cut()
    assert_fails_in_time(job)
    the_line_naming(job, lab.hosts[1])


def test_a_cut_link_ends_a_job_under_ulfm(rig: Rig, lab: Lab) -> None:
    """Both ranks live, so Open MPI's runtime reports nothing."""
    stranded = require(OPEN_MPI_5).program("stranded", "receive", "connected")
    launcher = OPEN_MPI_5.launcher(stranded, lab, options=["--with-ft", "ulfm"])
    job = rig.launch(launcher, lab, "--driver", "udp:eth1", *SHORT_TIMEOUT, timeout=18)
    job.await_output(r"(?s)ready \d+.*ready \d+")
    lab.cut()
    output = job.fail()
    assert "check failed" not in output
    assert output.count(f"ending the job: peer {lab.hosts[1].address}:") == 1, output
    assert "check the network" in output


def test_an_interface_that_goes_down_ends_a_blocked_receive(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("stranded", "receive", "connected"), lab, *SHORT_TIMEOUT, timeout=20)
    job.await_ready()
    lab.hosts[0].ip("link set eth1 down")
    assert_fails_in_time(job)
    the_line_naming(job, lab.hosts[1])


def test_a_killed_rank_is_noticed_long_before_the_timeout(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("stranded", "receive", "connected"), lab, "--peer-timeout", "60",
                    wrap={1: HIDE_DEATH}, timeout=30)
    os.kill(job.await_ready()[1], signal.SIGKILL)
    job.fail()
    the_line_naming(job, lab.hosts[1])


@pytest.mark.quick
def test_a_killed_rank_on_memif_does_not_crash_the_other(rig: Rig) -> None:
    job = rig.start(program("stranded", "receive", "connected"), None, "--peer-timeout", "60",
                    wrap={1: HIDE_DEATH}, timeout=30)
    os.kill(job.await_ready()[1], signal.SIGKILL)
    job.fail()
    assert len(job.complaints) == 1, job.output
    assert "Segmentation fault" not in job.output


@pytest.mark.parametrize("call", ["send", "receive"])
def test_an_unreachable_peer_is_reported_with_both_addresses(rig: Rig, lab: Lab, call: str) -> None:
    lab.cut()
    job = rig.start(program("stranded", call), lab, *SHORT_TIMEOUT, timeout=20)
    job.await_ready()
    assert_fails_in_time(job)
    assert lab.hosts[0].address in the_line_naming(job, lab.hosts[1])


def test_a_short_outage_is_no_loss(rig: Rig, lab: Lab) -> None:
    job = rig.start_steady(lab, "--peer-timeout", "4")
    lab.cut()
    time.sleep(2)
    lab.heal()
    counters = finish(job, lab)
    assert counters["tail_probes"] + counters["retransmits"] > 0


@pytest.mark.slow
def test_a_suspended_job_is_no_loss(rig: Rig, lab: Lab) -> None:
    job = rig.start_steady(lab, *SHORT_TIMEOUT)
    ranks = job.await_ready()
    for pid in ranks:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(2.5 * TIMEOUT)
    # A scheduler does not wake all ranks in the same instant.
    for pid in ranks:
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.3)
    finish(job, lab)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_start_send_and_exit_under_30_percent_loss(rig: Rig, either_path: Lab | None, seed: int) -> None:
    counters = rig.run(program("exchange", 1), either_path, "--faults", f"loss=30%,seed={seed}")
    assert counters["retransmits"] > 0
