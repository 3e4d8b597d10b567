"""Ranks of one host talk through shared memory, beside the network."""

import os
import signal
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, Command, SluiceJob, read_stats, totals
from tests.mpi.rig import HIDE_DEATH, Rig, assert_repaired, program


def start_here(rig: Rig, command: Command, *options: str, wrap: Command = ()) -> SluiceJob:
    """Two ranks on this host; `wrap` goes before the second."""
    return rig.start(command, None, *options, driver="udp:lo", wrap={1: wrap} if wrap else {})


def counters_of(job: SluiceJob) -> dict[str, int]:
    job.succeed()
    counters = totals(read_stats(job.stats))
    assert counters["peers_lost"] == 0
    return counters


def test_three_hosts_of_two_ranks_progress_on_both_paths(rig: Rig) -> None:
    job = rig.start(program("collectives", 200), rig.lab(3), "--faults", FAULTS, per_host=2)
    assert_repaired(job.carried(*["udp"] * 6))
    for endpoint in read_stats(job.stats):
        assert endpoint.counters["shm_messages"] > 0 and endpoint.counters["tx_frames"] > 0


def test_clones_of_one_machine_are_told_apart(rig: Rig, lab: Lab) -> None:
    """The hosts share a boot id and a machine id. Here they also get one name and one namespace inode."""
    (namespaces := rig.folder / "namespaces").mkdir()
    (namespaces / "net").touch()
    (clone := rig.folder / "clone").write_text(
        f'hostname clone && mount --bind {namespaces} /proc/$$/ns && exec "$@"\n')
    cloned = ["unshare", "--mount", "--uts", "sh", str(clone)]
    job = rig.start([*cloned, *program("collectives", 20)], lab, per_host=2)
    job.carried(*["udp"] * 4)
    for endpoint in read_stats(job.stats):
        assert endpoint.counters["shm_messages"] > 0 and endpoint.counters["tx_frames"] > 0


def test_first_contacts_wait_their_turn_under_a_low_file_limit(rig: Rig) -> None:
    """The kernel counts descriptors on their way against the limit, unless the sender is privileged."""
    limited = ["prlimit", "--nofile=90", "setpriv", "--bounding-set", "-sys_resource,-sys_admin"]
    job = rig.start([*limited, *program("all_to_all")], rig.lab(1), per_host=16)
    assert counters_of(job)["shm_messages"] >= 16 * 15


@pytest.mark.quick("sizes")
@pytest.mark.parametrize("words", ["sizes", "background", "process fork", "matching truncation",
                                   "matching mprobe", "matching wildcards", "matching reverse"])
def test_messages_cross_without_the_network(rig: Rig, words: str) -> None:
    counters = counters_of(start_here(rig, program(*words.split())))
    assert counters["shm_messages"] > 0 and counters["tx_frames"] == 0


def test_no_shm_uses_the_driver(rig: Rig) -> None:
    counters = counters_of(start_here(rig, program("exchange", 2), "--no-shm"))
    assert counters["shm_messages"] == 0 and counters["tx_frames"] > 0


def test_one_rank_without_shm_makes_both_use_the_driver(rig: Rig) -> None:
    counters = counters_of(start_here(rig, program("exchange", 2), wrap=["env", "FI_SLUICE_SHM=0"]))
    assert counters["shm_messages"] == 0 and counters["tx_frames"] > 0


def test_large_messages_take_one_copy_until_the_kernel_refuses(rig: Rig) -> None:
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and scope.read_text().strip() != "0":
        pytest.skip("this kernel lets no rank read another's memory (kernel.yama.ptrace_scope)")
    # Root may read any process, unless it gives that right up.
    as_user = ["setpriv", "--bounding-set", "-sys_ptrace"] if os.geteuid() == 0 else []
    counters = counters_of(start_here(rig, [*as_user, *program("guarded")]))
    assert 24 << 20 <= counters["shm_single_copy_bytes"] <= 33 << 20  # half of the 64 MiB


@pytest.mark.parametrize("call", ["receive", "wildcard", "send"])
def test_a_killed_rank_is_noticed_and_leaves_no_file(rig: Rig, call: str) -> None:
    job = start_here(rig, program("stranded", call, "connected"), "--peer-timeout", "600", wrap=HIDE_DEATH)
    victim = job.await_ready()[1]
    rings = [line for line in Path(f"/proc/{victim}/maps").read_text().splitlines() if "sluice-ring" in line]
    assert rings and all("/memfd:" in line for line in rings)
    os.kill(victim, signal.SIGKILL)
    job.fail()
    assert sum("its process has ended" in line for line in job.lines_of(0)) == 1, job.output


def test_a_stopped_rank_is_waited_for_until_it_is_killed(rig: Rig) -> None:
    job = start_here(rig, program("stranded", "receive", "connected"), "--peer-timeout", "1", wrap=HIDE_DEATH)
    victim = job.await_ready()[1]
    os.kill(victim, signal.SIGSTOP)
    job.await_output("is stopped by a signal; waiting")
    os.kill(victim, signal.SIGKILL)
    assert "its process has ended" in job.fail()


def test_a_rank_that_computes_past_the_timeout_lives(rig: Rig) -> None:
    counters_of(start_here(rig, program("busy", 3), "--peer-timeout", "1"))
