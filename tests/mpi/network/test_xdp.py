"""xdp: on eth0, which also carries the launcher's TCP."""

import os
import signal

import pytest

from tests.lab.hosts import Host, Lab
from tests.lab.jobs import FAULTS
from tests.mpi.rig import Rig, assert_repaired, program

XDP = "xdp:eth0"


def kernel_udp_counters(host: Host) -> dict[str, str]:
    names, values = (line.split() for line in host.run("grep ^Udp: /proc/net/snmp").splitlines())
    return dict(zip(names, values))


def has_filter(host: Host) -> bool:
    return "xdp" in host.ip("link show eth0")


@pytest.mark.quick
def test_a_job_bypasses_the_kernel_beside_its_launcher(rig: Rig, lab: Lab) -> None:
    before = [kernel_udp_counters(host) for host in lab.hosts]
    job = rig.start(program("exchange", 40), lab, "--faults", FAULTS, "--priority", "3", "--quiet",
                    driver=XDP)
    assert_repaired(job.carried(XDP, XDP))
    assert [kernel_udp_counters(host) for host in lab.hosts] == before
    assert "<stderr>" not in job.output
    assert not any(map(has_filter, lab.hosts))


def test_a_job_runs_straight_after_a_killed_one(rig: Rig, lab: Lab) -> None:
    killed = rig.start(program("exchange", 10, "stop"), lab, driver=XDP)
    ranks = killed.await_ready()
    assert all(map(has_filter, lab.hosts))
    lab.hosts[0].run(f"ping -c 1 -W 10 {lab.hosts[1].launcher_address}")
    for pid in ranks:
        os.kill(pid, signal.SIGKILL)
    rig.start(program("exchange", 5), lab, driver=XDP).carried(XDP, XDP)
    killed.fail()


def test_xdp_talks_to_kernel_udp(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("exchange", 20), lab, "--faults", FAULTS, driver="xdp:198.18.0.0/24",
                    wrap={1: ["env", "FI_SLUICE_DRIVER=udp:eth0"]})
    assert_repaired(job.carried(XDP, "udp"))


def test_a_second_rank_on_the_interface_is_sent_to_the_daemon(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("exchange", 1), lab, driver=XDP, per_host=2)
    assert "sluice nic --driver xdp:eth0" in job.fail()
