"""DPDK's drivers for Intel NICs through vfio-pci, and Soft-RoCE. One boot runs inside.sh for all tests."""

import re
from pathlib import Path

import pytest

from tests.lab.jobs import read_stats, totals
from tests.lab.packets import tshark
from tests.mpi.rig import assert_repaired
from tests.vm.guest import boot_one, output_of, why_no_guest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if reason := why_no_guest():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("guest")
    boot_one(Path(__file__).with_name("inside.sh").resolve(), folder, timeout=600)
    return folder


@pytest.mark.parametrize("driver", ["vfio", "verbs"])
def test_the_driver_conforms(results: Path, driver: str) -> None:
    output = output_of(results, driver)
    assert re.search(r"PASSED  \] [1-9]", output) and "SKIPPED" not in output, output


@pytest.mark.parametrize("driver, devices", [("vfio", ["dpdk:0000:00:05.0", "dpdk:0000:00:06.0"]),
                                             ("verbs", ["verbs:rxe0"] * 2)], ids=["vfio", "verbs"])
def test_checked_messages_cross_under_faults(results: Path, driver: str, devices: list[str]) -> None:
    output_of(results, driver)
    endpoints = read_stats(results / f"{driver}-stats")
    assert sorted(endpoint.driver for endpoint in endpoints) == devices
    assert_repaired(totals(endpoints))


def test_the_nics_send_marked_jumbo_frames_with_checksums(results: Path) -> None:
    fields = ["vlan.id", "ip.dsfield.dscp", "ip.checksum.status", "udp.checksum.status"]
    frames = tshark(results / "wire.pcap", "udp && vlan.priority == 3", "ip.len", *fields)
    assert {tuple(frame[field] for field in fields) for frame in frames} == {("7", "26", "1", "1")}
    assert max(int(frame["ip.len"]) for frame in frames) > 8900


@pytest.mark.parametrize("step, cure", [
    ("unbound", "driverctl set-override 0000:00:05.0 vfio-pci"),
    ("no-iommu", "intel_iommu=on"),
    ("no-permission", "chown 0 /dev/vfio/"),
    ("no-locked-memory", "ulimit -l unlimited"),
    ("few-hugepages", "nr_hugepages"),
    ("no-link", "check its cable"),
    ("no-rdma-device", "rdma link"),
    ("no-address", "an IP address; bring its interface up and give it one"),
    ("no-locked-memory-for-verbs", "ulimit -l unlimited"),
])
def test_what_the_host_lacks_gets_one_line_with_the_cure(results: Path, step: str, cure: str) -> None:
    [line] = output_of(results, step, status=1).splitlines()
    assert cure in line
