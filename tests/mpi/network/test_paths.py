"""Several ways between hosts: finding the fabric, rails, source ports, and the loss of any."""

import contextlib
import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, SLUICE, SluiceJob, mpirun
from tests.lab.nic import daemons
from tests.lab.replays import replay
from tests.mpi.rig import Rig, assert_repaired, program


def paths_of(job: SluiceJob) -> list[dict[str, Any]]:
    files = [json.loads(path.read_text()) for path in job.stats.glob("*.json")]
    return [path for file in files for peer in file["peers"] for path in peer["paths"]]


def networks_with_data(job: SluiceJob) -> set[str]:
    return {path["to"].rsplit(".", 1)[0] for path in paths_of(job) if path["tx_data_frames"]}


def sluice(*arguments: object) -> str:
    return subprocess.run([SLUICE, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def default_route_on_management(lab: Lab) -> None:
    lab.route_by_default(0)


def jumbo_frames_beside_the_default_route(lab: Lab) -> None:
    lab.route_by_default(1)
    for host in lab.hosts:
        host.ip("link set eth0 mtu 1400")


def a_dead_end(lab: Lab) -> None:
    lab.route_by_default(0)
    lab.add_dead_end()


def the_same_address_on_every_host(lab: Lab) -> None:
    lab.route_by_default(0)
    lab.add_dead_end(lambda host: "198.19.9.15")


def a_vpn_with_a_large_mtu(lab: Lab) -> None:
    lab.route_by_default(0)
    lab.add_dead_end(name="zt0")


@pytest.mark.quick("a_dead_end")
@pytest.mark.parametrize("arrange", [default_route_on_management, jumbo_frames_beside_the_default_route,
                                     a_dead_end, the_same_address_on_every_host, a_vpn_with_a_large_mtu])
def test_a_job_with_no_option_finds_the_fabric(rig: Rig, lab: Lab, arrange: Callable[[Lab], None]) -> None:
    arrange(lab)
    before = lab.hosts[1].received_bytes("eth0")
    job = rig.start(program("exchange", 20), lab, driver="")
    sent = job.carried("udp", "udp")["tx_bytes"]
    assert "198.19.0" in networks_with_data(job)
    assert lab.hosts[1].received_bytes("eth0") - before < sent / 10


def test_an_address_on_loopback_is_reached_by_the_hosts_routes(rig: Rig, lab: Lab) -> None:
    lab.route_by_default(0)
    for host, other in zip(lab.hosts, reversed(lab.hosts)):
        host.ip(f"address add 198.19.7.{host.number}/32 dev lo")
        host.ip(f"route add 198.19.7.{other.number} via {other.address}")
    job = rig.start(program("exchange", 20), lab, driver="")
    job.carried("udp", "udp")
    assert "198.19.7" in networks_with_data(job) and "198.18.0" not in networks_with_data(job)


def test_the_default_routes_interface_can_still_be_asked_for(rig: Rig, lab: Lab) -> None:
    lab.route_by_default(0)
    job = rig.start(program("exchange", 1), lab, driver="udp:0.0.0.0/0")
    job.carried("udp:eth0", "udp:eth0")
    assert networks_with_data(job) == {"198.18.0"}


def test_if_nothing_works_the_error_lists_what_was_tried(rig: Rig) -> None:
    lab = rig.lab(bridged=True)
    for net in [0, 1]:
        lab.drop_at_switch(net, "ip protocol udp")
    output = rig.start(program("exchange", 1), lab, "--peer-timeout", "1", driver="").fail()
    assert re.search(r"tried 198\.18\.0\.\d to 198\.18\.0\.\d, 198\.19\.0\.\d to 198\.19\.0\.\d",
                     output), output


def test_doctor_tries_the_networks_that_a_job_would(rig: Rig, lab: Lab) -> None:
    a_dead_end(lab)
    output = rig.launch(mpirun([SLUICE, "doctor"], lab), lab).succeed()
    assert re.search(r"198\.19\.9\.1\) <-> .*nothing arrives.*a job would use 198\.19\.0\.2",
                     " ".join(output.split()))


@contextlib.contextmanager
def rails_over(rig: Rig, lab: Lab, kind: str) -> Iterator[dict[int, list[str]]]:
    """Gives the words before each host's program."""
    def spec(number: int) -> str:
        ports = (f"net_af_packet{net},iface=eth{net + 1}@198.19.{net}.{number}/24" for net in [0, 1])
        return {"dpdk": "dpdk:" + "+".join(ports), "nic": "nic"}.get(kind, f"{kind}:eth1+eth2")

    with daemons(lab, "xdp:eth1+eth2", rig.folder) if kind == "nic" else contextlib.nullcontext():
        yield {i: ["env", f"FI_SLUICE_DRIVER={spec(host.number)}"] for i, host in enumerate(lab.hosts)}


@pytest.fixture
def two_rails(rig: Rig) -> Lab:
    lab = rig.lab(bridged=True, has_second_rail=True)
    lab.offloads(False)
    return lab


each_kind = pytest.mark.parametrize("kind", ["udp", "xdp", "dpdk", "nic"])


@each_kind
def test_large_messages_use_both_rails_under_faults(rig: Rig, two_rails: Lab, kind: str) -> None:
    with rails_over(rig, two_rails, kind) as wrap:
        # Two daemons and two ranks may have to share two cores.
        job = rig.start(program("sizes"), two_rails, "--faults", FAULTS, wrap=wrap, timeout=240)
        assert_repaired(job.carried(kind, kind))
    frames = [path["tx_data_frames"] for path in paths_of(job)]
    assert len(frames) == 4 and min(frames) > sum(frames) / 20


def await_traffic(job: SluiceJob, lab: Lab, net: int) -> None:
    before, deadline = lab.bytes_towards(lab.hosts[1], net), time.monotonic() + 20
    while lab.bytes_towards(lab.hosts[1], net) < before + (1 << 20):
        if time.monotonic() > deadline:
            raise job.error(f"eth{net} carries nothing")
        time.sleep(0.02)


@each_kind
@pytest.mark.parametrize("carrier", [True, False], ids=["silently", "without_carrier"])
def test_each_rail_may_fail_in_turn(rig: Rig, two_rails: Lab, kind: str, carrier: bool) -> None:
    lab = two_rails
    with rails_over(rig, lab, kind) as wrap:
        job = rig.start(program("exchange", 10, "stop"), lab, wrap=wrap)
        job.await_ready()
        for net, other in [(1, 2), (2, 1)]:
            lab.drop_at_switch(net) if carrier else lab.plug(net, False)
            job.await_output(rf"nothing passes from 198\.19\.{net - 1}\.1 ")
            await_traffic(job, lab, other)
            lab.heal() if carrier else lab.plug(net, True)
            await_traffic(job, lab, net)
        (job.folder / "stop").touch()
        job.carried(kind, kind)
    assert sum("nothing passes" in line for line in job.lines_of(0)) == 2


def test_rails_in_one_subnet_each_leave_by_their_own_interface(rig: Rig, two_rails: Lab) -> None:
    for host in two_rails.hosts:
        host.ip("address flush dev eth2")
        host.ip(f"address add 198.19.0.{100 + host.number}/24 dev eth2")
        host.run("sysctl net.ipv4.conf.all.rp_filter=0")
    job = rig.start(program("sizes"), two_rails, driver="udp:eth1+eth2")
    sent = job.carried("udp", "udp")["tx_bytes"]
    assert two_rails.hosts[1].received_bytes("eth2") > sent / 20


def test_the_sites_default_is_used_unless_a_driver_is_named(rig: Rig, two_rails: Lab) -> None:
    site = rig.folder / "etc"
    (site / "sluice").mkdir(parents=True)
    (site / "sluice/driver.conf").write_bytes(b"\xef\xbb\xbf# both NICs\r\n UDP: eth1 + eth2 \r\n")
    overlay = ["sh", "-c", f'mount -t overlay none -o lowerdir={site}:/etc /etc && exec "$@"', "sh"]
    for driver, used in [("", "udp:eth1+eth2"), ("udp:eth2", "udp:eth2")]:
        rig.start([*overlay, *program("exchange", 1)], two_rails, driver=driver).carried(used, used)


def test_top_inspect_and_replay_show_each_path(rig: Rig, two_rails: Lab) -> None:
    captures, keys = rig.folder / "captures", rig.folder / "keys"
    job = rig.start(program("background"), two_rails, "--capture", captures, "--keylog", keys,
                    driver="udp:eth1+eth2")
    job.carried("udp", "udp")
    for net in [0, 1]:
        assert re.search(rf" 198\.19\.{net}\.2:\d+ +active, \d+ ports", sluice("top", job.stats))
    capture = next(captures.glob("198.19.0.1-*.pcap"))
    report = sluice("inspect", capture, "--keylog", keys)
    assert " 2 flows: 0 lost" in report and " 0 reordered" in report, report
    for net in [0, 1]:
        assert re.search(rf"\n  198\.19\.{net}\.1 > 198\.19\.{net}\.2, \d+ ports", report), report
    assert replay(capture, "--keylog", keys).count(f" size={16 << 20} sha256=") == 2


def source_ports(lab: Lab, driver: str, ports: str = "") -> set[int]:
    sender, receiver = lab.hosts
    receiver.run("nft 'flush ruleset; table netdev seen { set ports { type inet_service; flags dynamic; }; "
                 "chain arriving { type filter hook ingress device eth1 priority 0; "
                 "add @ports { udp sport }; }; }'")
    sender.run(f"{SLUICE} perf stream --duration 1 --driver {driver} --peer-driver udp:eth1 "
               f"{ports and '--ports'} {ports} --via '{lab.remote_shell} {receiver.launcher_address}'")
    listing = json.loads(receiver.run("nft --json list set netdev seen ports"))
    return set(listing["nftables"][1]["set"]["elem"])


@pytest.mark.parametrize("driver", ["udp:eth1", "xdp:eth1"])
def test_a_congested_connection_sprays_within_its_ports(rig: Rig, driver: str) -> None:
    lab = rig.lab(bridged=True)
    lab.offloads(False)
    lab.mark(0.5)  # unlike a queue, marks do not depend on how fast the hosts are
    assert len(source_ports(lab, driver)) >= 16
    ports = source_ports(lab, driver, "20000-24095")
    assert len(ports) > 1 and ports <= set(range(20000, 24096))
    assert source_ports(lab, driver, "21000") == {21000}


@pytest.mark.parametrize("from_the_start", [True, False], ids=["from_the_start", "in_mid_job"])
def test_twelve_ranks_finish_with_a_quarter_of_the_source_ports_dead(rig: Rig, from_the_start: bool) -> None:
    lab = rig.lab(4)
    dead = "udp sport & 3 == 0"
    if from_the_start:
        lab.drop(dead)
    job = rig.start(program("exchange", 3, "stop"), lab, "--no-shm", per_host=3,
                    launcher=["--map-by", "node"])
    job.await_ready(12)
    lab.drop(dead)
    (job.folder / "stop").touch()
    job.carried(*["udp"] * 12)
    rig.start(program("collectives", 5), lab, per_host=3).carried(*["udp"] * 12)
