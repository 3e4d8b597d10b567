"""Real wires between test hosts: DPDK beside the kernel, MTUs, firewalls, and the choice of interface."""

import stat

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, SluiceJob, read_stats
from tests.lab.packets import Tap, is_udp_from, tshark, write_pcap
from tests.mpi.rig import Rig, assert_repaired, finish, program

GOOD, ABSENT = "1", "3"  # tshark's verdicts on a checksum
HEADER_FIELDS = ["frame.len", "ip.len", "udp.length", "ip.checksum.status", "udp.checksum.status",
                 "_ws.malformed"]


def assert_headers_right(frames: list[dict[str, str]]) -> None:
    assert len(frames) > 100
    for frame in frames:
        assert frame["ip.checksum.status"] == GOOD and frame["udp.checksum.status"] in (GOOD, ABSENT), frame
        assert int(frame["frame.len"]) - 14 == int(frame["ip.len"]) == int(frame["udp.length"]) + 20, frame
        assert not frame["_ws.malformed"], frame


def peer_hosts(job: SluiceJob) -> set[str]:
    return {peer.split(":")[0] for endpoint in read_stats(job.stats) for peer in endpoint.peers}


@pytest.mark.quick("no_offloads")
@pytest.mark.parametrize("offloads", [True, False], ids=["offloads", "no_offloads"])
def test_dpdk_talks_to_kernel_udp(rig: Rig, lab: Lab, offloads: bool) -> None:
    dpdk, kernel = lab.hosts
    lab.offloads(offloads)
    dpdk.ip("address flush dev eth1")  # so that only Sluice can answer ARP
    port = f"FI_SLUICE_DRIVER=dpdk:net_af_packet0,iface=eth1@{dpdk.address}/24"
    with Tap(kernel) as tap:
        job = rig.start(program("exchange", 40), lab, "--faults", FAULTS, wrap={0: ["env", port]})
        assert_repaired(job.carried("dpdk", "udp"))
        write_pcap(rig.folder / "wire.pcap", tap.drain())

    own_mac, peer_mac = (host.run("cat /sys/class/net/eth1/address").strip() for host in lab.hosts)
    frames = tshark(rig.folder / "wire.pcap", f"eth.src == {own_mac} && !arp",
                    "eth.dst", "ip.src", "ip.dst", "ip.flags.df", *HEADER_FIELDS)
    assert_headers_right(frames)
    assert {(frame["ip.src"], frame["ip.dst"], frame["ip.flags.df"] in ("1", "True"))
            for frame in frames} == {(dpdk.address, kernel.address, True)}
    # ARP has no checksum, so a corrupted reply misleads the port until it asks again.
    assert sum(frame["eth.dst"] == peer_mac for frame in frames) > 0.9 * len(frames)


each_driver = pytest.mark.parametrize(
    "driver", ["udp:eth1", "xdp:eth1", "dpdk:net_af_packet0,iface=eth1@198.19.0.1/24"],
    ids=["udp", "xdp", "dpdk"])


@each_driver
def test_both_ends_slow_down_for_ecn_marks(rig: Rig, driver: str) -> None:
    with Lab(bridged=True) as lab:
        lab.offloads(False)
        lab.mark(0.1)
        job = rig.start(program("exchange", 10), lab, "--dscp", "26",
                        wrap={0: ["env", f"FI_SLUICE_DRIVER={driver}"]})
        job.carried(driver.split(":")[0], "udp")
    for endpoint in read_stats(job.stats):
        assert endpoint.counters["ecn_marks"] > 10 and endpoint.counters["window_cuts"], endpoint


def test_a_firewall_that_drops_packets_with_ecn_stops_no_job(rig: Rig, lab: Lab) -> None:
    lab.drop("ip ecn ect0")
    assert rig.start(program("exchange", 10), lab).carried("udp", "udp")["retransmits"]


@each_driver
def test_every_datagram_has_the_dscp(rig: Rig, lab: Lab, driver: str) -> None:
    with Tap(lab.hosts[1]) as tap:
        job = rig.start(program("exchange", 1), lab, "--dscp", "26", "--priority", "3",
                        wrap={0: ["env", f"FI_SLUICE_DRIVER={driver}"]})
        job.carried(driver.split(":")[0], "udp")
        frames = [frame for frame in tap.drain() if is_udp_from(frame, lab.hosts[0].address)]
    assert {frame[15] >> 2 for frame in frames} == {26}


def test_tshark_reads_the_captures(rig: Rig, either_path: Lab | None) -> None:
    counters = rig.run(program("exchange", 2), either_path, "--capture", rig.folder / "captures")
    captures = list((rig.folder / "captures").glob("*.pcap"))
    assert [stat.S_IMODE(capture.stat().st_mode) for capture in captures] == [0o600, 0o600]
    frames = [frame for capture in captures for frame in tshark(capture, "udp", *HEADER_FIELDS)]
    assert_headers_right(frames)
    # A frame whose next hop ARP has not found yet never reaches the wire.
    assert len(frames) == counters["tx_frames"] - counters["drop_unresolved"] + counters["rx_frames"]


def test_loss_in_the_network(rig: Rig, lab: Lab) -> None:
    lab.offloads(False)
    lab.lose(0.05)
    assert rig.run(program("exchange", 50), lab)["retransmits"] > 0


@pytest.mark.parametrize("interface, path", [(1500, 1300), (9000, 1500)])
def test_a_path_narrower_than_the_interface(rig: Rig, interface: int, path: int) -> None:
    lab = rig.lab(bridged=True, mtu=interface)
    lab.offloads(False)  # a GSO batch would cross the switch whole
    lab.narrow(path)
    assert rig.run(program("exchange", 20), lab)["mtu_probes"] > 0


@pytest.mark.parametrize("interface, path", [(1500, 1300), (9000, 1500)])
def test_a_black_hole_that_opens_during_the_job(rig: Rig, interface: int, path: int) -> None:
    lab = rig.lab(bridged=True, mtu=interface)
    lab.offloads(False)
    job = rig.start_steady(lab)
    lab.narrow(path)
    assert finish(job, lab)["mtu_black_holes"] > 0


def test_jumbo_frames_are_used_where_they_pass(rig: Rig) -> None:
    lab = rig.lab(mtu=9000)
    lab.offloads(False)
    with Tap(lab.hosts[1]) as tap:
        rig.run(program("exchange", 50), lab)
        sizes = [len(frame) for frame in tap.drain() if is_udp_from(frame, lab.hosts[0].address)]
    assert sum(size for size in sizes if size > 8900) > sum(sizes) / 2


@pytest.mark.parametrize("driver", ["", "udp"], ids=["auto", "udp"])
@pytest.mark.parametrize("default_route", [True, False], ids=["default_route", "no_route"])
def test_docker0_is_not_chosen(rig: Rig, lab: Lab, driver: str, default_route: bool) -> None:
    for host, other in zip(lab.hosts, reversed(lab.hosts)):
        # First in the kernel's list, with a carrier, and with the same address everywhere.
        host.ip("link add docker0 index 100 up type bridge")
        host.ip("link add veth0 up master docker0 type veth peer name container0")
        host.ip("link set container0 up")
        host.ip("address add 198.19.200.1/24 dev docker0")
        if default_route:
            host.ip(f"route add default via {other.launcher_address}")
    job = rig.start(program("exchange", 1), lab, driver=driver)
    job.carried("udp", "udp")
    assert peer_hosts(job) == {host.address if default_route else host.launcher_address for host in lab.hosts}


def test_a_subnet_names_the_interface(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("exchange", 1), lab, driver="udp:198.19.0.0/16")
    job.carried("udp", "udp")
    assert peer_hosts(job) == {host.address for host in lab.hosts}


def test_a_port_range_gets_through_a_firewall(rig: Rig, lab: Lab) -> None:
    lab.drop("udp dport != 21000-21001")
    job = rig.start(program("exchange", 1), lab, "--ports", "21000-21001", per_host=2)
    job.carried(*["udp"] * 4)
    ports = {peer.split(":")[1] for endpoint in read_stats(job.stats) for peer in endpoint.peers}
    assert ports == {"21000", "21001"}


def test_too_few_ports_is_an_error_that_names_them(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("exchange", 1), lab, "--ports", "21000-21001", per_host=3)
    assert "21000" in job.fail()
