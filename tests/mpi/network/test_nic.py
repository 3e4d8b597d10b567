"""Jobs through `sluice nic`. The daemon runs on the first host; the second has only kernel UDP."""

import configparser
import contextlib
import ipaddress
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.lab import nic
from tests.lab.hosts import Lab
from tests.lab.jobs import BUILD, FAULTS, SLUICE, Command, Job, SluiceJob, mpirun, read_stats
from tests.lab.libraries import ROOT
from tests.lab.nic import Daemon, RawClient
from tests.mpi.rig import Rig, assert_repaired, install, program

NOBODY = 65534
OTHER_USER = 1234
XDP = "xdp:eth1"
AF_PACKET = "dpdk:net_af_packet0,iface=eth1@198.19.0.1/24"
PORTS = range(7000, 7004)


@contextlib.contextmanager
def serving(rig: Rig, lab: Lab, *options: str, driver: str = XDP) -> Iterator[Daemon]:
    with Daemon(lab.hosts[0], driver, options, Path(tempfile.mkdtemp(dir=rig.folder))) as daemon:
        daemon.await_output("serving")
        yield daemon


@pytest.fixture
def daemon(rig: Rig, lab: Lab) -> Iterator[Daemon]:
    with serving(rig, lab) as running:
        yield running


def start_steady(rig: Rig, lab: Lab, *options: str) -> SluiceJob:
    job = rig.start(program("exchange", 10, "stop"), lab, *options, driver=without_driver(lab))
    job.await_ready()
    return job


def without_driver(lab: Lab) -> str:
    """Makes `auto` prefer eth1 on the second host, and gives the name that stands for no --driver."""
    lab.hosts[1].ip("route replace default dev eth0")
    return ""


def finish(job: SluiceJob) -> dict[str, int]:
    (job.folder / "stop").touch()
    return job.carried("nic", "udp:eth1")


def eventually(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 20
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.quick("xdp")
@pytest.mark.parametrize("driver", [XDP, AF_PACKET], ids=["xdp", "af_packet"])
def test_two_ranks_on_each_host_are_right_under_faults(rig: Rig, lab: Lab, driver: str) -> None:
    with serving(rig, lab, driver=driver) as daemon:
        job = rig.start(program("exchange", 30), lab, "--faults", FAULTS, driver=without_driver(lab),
                        per_host=2)
        assert_repaired(job.carried("nic", "nic", "udp:eth1", "udp:eth1"))
        counters = daemon.counters()
        assert counters["tx_frames"] > 1000 and counters["rx_frames"] > 1000
        daemon.send_signal(signal.SIGTERM)
        daemon.succeed()


def test_ecn_marks_pass_through_it(rig: Rig) -> None:
    with Lab(bridged=True) as lab, serving(rig, lab):
        lab.offloads(False)
        lab.mark(0.1)
        job = rig.start(program("exchange", 10), lab, driver=without_driver(lab))
        job.carried("nic", "udp:eth1")
    assert all(endpoint.counters["ecn_marks"] > 10 for endpoint in read_stats(job.stats))


def test_another_users_ranks_reach_each_other_through_it(rig: Rig, lab: Lab, daemon: Daemon) -> None:
    # The build folder may be closed to that user.
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        shutil.chown(home, NOBODY)
        for folder in ["bin", "lib"]:
            shutil.copytree(BUILD / folder, home / folder)
        shutil.copy(program("exchange")[0], home)
        become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                  "env", f"HOME={home}"]
        with SluiceJob(["--no-shm"], mpirun([home / "exchange", "10"]), home, lab,
                       sluice=[*become, home / "bin/sluice"]) as job:
            job.carried("nic", "nic")
    assert daemon.counters()["rx_frames"] > 1000


def test_a_client_that_scribbles_does_not_disturb_a_job(rig: Rig, lab: Lab, daemon: Daemon) -> None:
    job = start_steady(rig, lab, "--ports", f"{PORTS[0]}-{PORTS[-1]}")
    vandal = RawClient(lab.hosts[0], NOBODY)
    with pytest.raises(PermissionError):
        vandal.memory.truncate(0)
    ips = [int(ipaddress.ip_address(ip)) for ip in [*(host.address for host in lab.hosts), "198.19.0.99"]]
    chance = random.Random(7)
    for _ in range(100):
        vandal.scribble(chance, ips, [0, vandal.port, *PORTS])
    counters = finish(job)
    assert counters["drop_foreign"] + counters["drop_malformed"] + counters["drop_crc"] > 100
    at_daemon = daemon.counters()
    assert at_daemon["drop_malformed"] > 1000 and at_daemon["drop_rx_overflow"] > 0


def test_a_stopped_and_killed_job_does_not_disturb_another(rig: Rig, lab: Lab, daemon: Daemon) -> None:
    at_rest = daemon.holdings()
    survivor, victim = start_steady(rig, lab), start_steady(rig, lab)
    assert daemon.holdings()[1] == 2
    rank = victim.await_ready()[0]
    for number in [signal.SIGSTOP, signal.SIGKILL]:
        os.kill(rank, number)
        before = daemon.counters()["tx_frames"]
        eventually(lambda: daemon.counters()["tx_frames"] > before + 1000)
    victim.fail()
    finish(survivor)
    # Only a socket for each freed port stays, to keep it from other users for a while.
    eventually(lambda: daemon.holdings() == (at_rest[0] + 2, 0))


def test_silent_sockets_use_up_only_their_own_users_share(rig: Rig, lab: Lab) -> None:
    with serving(rig, lab, "--clients-per-user", "3"):
        sockets = [nic.connect(lab.hosts[0], NOBODY) for _ in range(4)]
        assert b"user 65534 has 3 clients already" in sockets[-1].recv(1000)
        finish(start_steady(rig, lab))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_job_waits_for_the_next_daemon(rig: Rig, lab: Lab, daemon: Daemon, ending: signal.Signals) -> None:
    job = start_steady(rig, lab)
    daemon.send_signal(ending)
    daemon.wait()
    time.sleep(2)  # longer than a peer waits for a port that the kernel calls closed
    with serving(rig, lab) as successor:
        eventually(lambda: successor.counters()["rx_frames"] > 1000)
        finish(job)
    assert [line.split("`sluice nic` ")[1][:9] for line in job.lines_of(0) if "sluice nic" in line] == [
        "has ended", "is back"]


def test_a_job_says_that_no_daemon_has_come_back(rig: Rig, lab: Lab, daemon: Daemon) -> None:
    job = rig.start(program("stranded", "receive", "connected"), lab, driver=without_driver(lab),
                    wrap={0: ["env", "FI_SLUICE_PEER_TIMEOUT=2"]})
    job.await_ready()
    daemon.send_signal(signal.SIGKILL)
    assert "`sluice nic` has ended, and was not back within 2 s" in job.fail()


def doctor_in_container(lab: Lab, *namespaces: str, driver: str = "nic") -> str:
    """What a rootless container of another user is told about the driver."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        become = ["setpriv", f"--reuid={OTHER_USER}", f"--regid={OTHER_USER}", "--clear-groups"]
        command: Command = [*lab.hosts[0].prefix, *become, "unshare", "--map-root-user", *namespaces,
                            install(Path(folder)), "doctor", "--driver", driver]
        report = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=folder)
    if "unshare failed" in report.stderr:
        pytest.skip("this kernel gives its users no namespaces")
    return report.stdout.splitlines()[0]


def test_it_serves_rootless_containers(rig: Rig, lab: Lab) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        file = f"{folder}/socket"
        for _ in range(2):  # the second finds the first one's file
            with serving(rig, lab, "--socket", file):
                assert re.match(r"ok .* nic \(xdp:eth1\)", doctor_in_container(lab))
                assert re.match(r"ok .* nic \(xdp:eth1\)",
                                doctor_in_container(lab, "--net", driver=f"nic:{file}"))
        assert "start it with --socket" in doctor_in_container(lab, "--net", driver=f"nic:{file}")


def test_a_container_does_not_take_another_users_daemon_for_roots(rig: Rig, lab: Lab) -> None:
    # That user may use the NIC, but cannot speak in another's name.
    rights = "+net_admin,+net_raw,+bpf,+ipc_lock,+dac_override"
    become = ["setpriv", "--reuid=4321", f"--inh-caps={rights}", f"--ambient-caps={rights}"]
    with Job([*become, SLUICE, "nic", "--driver", XDP], rig.folder, lab) as impostor:
        impostor.await_output("serving")
        assert "who is neither root nor you" in doctor_in_container(lab)


def test_its_unit_gives_up_on_a_wrong_option_but_not_after_kills() -> None:
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "tools/sluice-nic.service")
    tries, interval = (int(unit["Unit"][f"StartLimit{key}"]) for key in ["Burst", "IntervalSec"])
    pause = int(unit["Service"]["RestartSec"])
    assert (tries + 1) * (pause + 1) < interval < tries * 5


@pytest.mark.parametrize("user, version, complaint", [
    (0, nic.VERSION + 1, f"speaks version {nic.VERSION + 1}"),
    (OTHER_USER, nic.VERSION, f"belongs to user {OTHER_USER}"),
], ids=["version", "owner"])
def test_a_daemon_that_will_not_do_fails_the_job(rig: Rig, lab: Lab, user: int, version: int,
                                                 complaint: str) -> None:
    with nic.unix_socket(lab.hosts[0]) as listener:
        listener.bind(nic.SOCKET_NAME)
        with nic.as_user(user):
            listener.listen()
        job = rig.start(program("exchange", 1), lab, driver=without_driver(lab))
        with listener.accept()[0] as rank, contextlib.suppress(BrokenPipeError):
            rank.send(version.to_bytes(4, "little"))
        assert complaint in job.fail()


@pytest.mark.parametrize("message", [b"x", bytes(5000), nic.REQUEST.pack(nic.VERSION + 1, *[0] * 6)],
                         ids=["short", "long", "version"])
def test_a_strange_request_is_refused(lab: Lab, daemon: Daemon, message: bytes) -> None:
    refused = RawClient(lab.hosts[0], request=message)
    assert (refused.version, refused.port) == (nic.VERSION, 0)
    assert "one release" in refused.text
    assert RawClient(lab.hosts[0]).port != 0


def test_each_job_has_its_own_traffic_class(rig: Rig, lab: Lab) -> None:
    with serving(rig, lab, "--dscp", "10", "--allow-dscp", "26"):
        jobs = [start_steady(rig, lab, "--ports", "7001"),
                start_steady(rig, lab, "--ports", "7002", "--dscp", "26")]
        with lab.hosts[1].entered():
            tap = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
        with tap:
            tap.settimeout(20)
            seen: set[tuple[int, int]] = set()
            while len(seen) < 2:
                packet = tap.recv(100)
                seen.add((int.from_bytes(packet[20:22], "big"), packet[1] >> 2))
        assert seen == {(7001, 10), (7002, 26)}
        for job in jobs:
            finish(job)


def test_a_refusal_fails_the_job(rig: Rig, lab: Lab) -> None:
    with serving(rig, lab, "--ports", "8000-8099"):
        job = rig.start(program("exchange", 1), lab, "--ports", "7000-7099", driver=without_driver(lab))
        assert "outside the daemon's 8000-8099" in job.fail()


@pytest.mark.parametrize("options, complaint", [
    ("", "needs a device"),
    ("--driver udp", "cannot share"),
    ("--driver nic", "cannot share"),
    ("--driver xdp:eth1 --core 1023", "cannot run on core 1023"),
    ("--driver xdp:eth1 --core first", "--core"),
    ("--driver xdp:eth1 --core 0-99", "from 1 to 16 cores"),
    ("--driver xdp:eth1 --socket /nowhere/socket", "a folder that exists"),
    ("--driver xdp:eth1 --ports 53-2000", "above 1023"),
    ("--driver xdp:eth1 --allow-priority 8", "from 0 to 7"),
])
def test_bad_options_get_one_line(lab: Lab, options: str, complaint: str) -> None:
    result = subprocess.run([*lab.hosts[0].prefix, str(SLUICE), "nic", *options.split()], capture_output=True,
                            text=True, timeout=30)
    assert result.returncode == 1
    assert complaint in result.stderr and result.stderr.count("\n") == 1
