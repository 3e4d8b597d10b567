"""Jobs on a network that has IPv6 alone."""

import contextlib
import re
import subprocess
from collections.abc import Iterator

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, SLUICE, mpirun, read_stats
from tests.lab.nic import daemons
from tests.lab.packets import Tap, tshark, write_pcap
from tests.lab.replays import delivered, replay
from tests.mpi.rig import Rig, assert_repaired, program

PROGRAMS = [("sizes",), ("datatypes",), ("collectives", "6"), ("windows",), ("threads",),
            *(("matching", case)
              for case in ["probe", "mprobe", "cancel", "truncation", "wildcards", "ssend"])]


@pytest.fixture
def lab(rig: Rig) -> Lab:
    made = rig.lab(bridged=True, has_second_rail=True, is_ipv6=True)
    made.offloads(False)
    return made


@contextlib.contextmanager
def driver_of(kind: str, rig: Rig, lab: Lab) -> Iterator[str]:
    with daemons(lab, "xdp:eth1", rig.folder) if kind == "nic" else contextlib.nullcontext():
        yield kind if kind == "nic" else f"{kind}:eth1"


@pytest.mark.parametrize("kind", ["udp", "xdp", "nic"])
def test_the_mpi_programs_pass_under_faults(rig: Rig, lab: Lab, kind: str) -> None:
    with driver_of(kind, rig, lab) as driver:
        for words in PROGRAMS:
            job = rig.start(program(*words), lab, "--faults", FAULTS, driver=driver, timeout=240)
            assert job.carried(kind, kind)["drop_auth"] == 0
            assert all(peer.startswith("[fd19::") for each in read_stats(job.stats) for peer in each.peers)


@pytest.mark.quick
def test_with_no_option_a_job_moves_on_to_ipv6(rig: Rig, lab: Lab) -> None:
    lab.route_by_default(0)
    job = rig.start(program("exchange", 20), lab, driver="")
    sent = job.carried("udp", "udp")["tx_bytes"]
    assert lab.hosts[1].received_bytes("eth1") > sent / 3


def test_a_job_starts_although_the_first_rail_is_dead(rig: Rig, lab: Lab) -> None:
    lab.drop_at_switch(1)
    rig.start(program("exchange", 5), lab, driver="udp:fd19::/64+fd19:1::/64").carried("udp", "udp")


def test_dpdk_finds_its_neighbour_and_writes_frames_that_the_kernel_takes(rig: Rig, lab: Lab) -> None:
    dpdk, kernel = lab.hosts
    dpdk.run("sysctl net.ipv6.conf.eth1.disable_ipv6=1")  # so that only Sluice can answer
    port = "FI_SLUICE_DRIVER=dpdk:net_af_packet0,iface=eth1@fd19::1/64"
    with Tap(kernel) as tap:
        job = rig.start(program("exchange", 10, "stop"), lab, "--dscp", "26", wrap={0: ["env", port]})
        job.await_ready()
        kernel.ip("neighbour flush dev eth1")
        kernel.run("ping -c 1 -W 10 fd19::1")
        (job.folder / "stop").touch()
        job.carried("dpdk", "udp")
        write_pcap(rig.folder / "wire.pcap", tap.drain())
    mac = dpdk.run("cat /sys/class/net/eth1/address").strip()
    frames = tshark(rig.folder / "wire.pcap", f"eth.src == {mac}", "icmpv6.type", "icmpv6.checksum.status",
                    "udp.checksum.status", "ipv6.tclass.dscp", "_ws.malformed")
    assert {frame["icmpv6.checksum.status"] or frame["udp.checksum.status"] for frame in frames} == {"1"}
    assert not any(frame["_ws.malformed"] for frame in frames)
    assert {frame["ipv6.tclass.dscp"] for frame in frames} == {"26"}
    assert {"129", "136"} <= {frame["icmpv6.type"] for frame in frames}


@pytest.mark.parametrize("kind", ["udp", "xdp"])
def test_captures_are_inspected_and_replayed(rig: Rig, lab: Lab, kind: str) -> None:
    captures, keys = rig.folder / "captures", rig.folder / "keys"
    job = rig.start(program("exchange", 20), lab, "--faults", FAULTS, "--capture", captures, "--keylog", keys,
                    driver=f"{kind}:eth1")
    counters = job.carried(kind, kind)
    assert_repaired(counters)
    capture = next(captures.glob("*.pcap"))
    report = subprocess.run([SLUICE, "inspect", capture], capture_output=True, text=True).stdout
    assert re.search(r"\n\[fd19::1\]:\d+ > \[fd19::2\]:\d+ ", report), report
    listing = replay(capture, "--keylog", keys)
    assert listing.count(" size=102400 ") == 40 and delivered(listing)


def test_doctor_and_perf(rig: Rig, lab: Lab) -> None:
    output = rig.launch(mpirun([SLUICE, "doctor"], lab), lab, "--driver", "udp:eth1+eth2").succeed()
    assert "1 of 1 pair passed, with small packets and 1452 bytes" in output
    via = f"{lab.remote_shell} {lab.hosts[1].launcher_address}"
    for mode in ["ping", "latency"]:
        lab.hosts[0].run(f"{SLUICE} perf {mode} --driver udp:eth1 --duration 0.1 --size 64 --via '{via}'")
