"""Jobs through `sluice nic`. The daemon runs on the first host; the second has only kernel UDP."""

import contextlib
import ipaddress
import os
import random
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
from tests.lab.jobs import BUILD, FAULTS, SLUICE, SluiceJob, mpirun, read_stats
from tests.lab.nic import Daemon, RawClient
from tests.mpi.rig import Rig, assert_repaired, program

NOBODY = 65534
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
def test_a_job_says_that_the_daemon_has_ended(rig: Rig, lab: Lab, daemon: Daemon,
                                              ending: signal.Signals) -> None:
    job = rig.start(program("stranded", "receive", "connected"), lab, driver=without_driver(lab), timeout=30)
    job.await_ready()
    daemon.send_signal(ending)
    job.fail()
    assert len([line for line in job.lines_of(0) if "`sluice nic` has ended" in line]) == 1, job.output
    daemon.wait()
    with serving(rig, lab):
        finish(start_steady(rig, lab))


@pytest.mark.parametrize("user, version, complaint", [
    (0, nic.VERSION + 1, f"speaks version {nic.VERSION + 1}"),
    (NOBODY, nic.VERSION, f"belongs to user {NOBODY}"),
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
    ("--driver xdp:eth1 --ports 53-2000", "above 1023"),
    ("--driver xdp:eth1 --allow-priority 8", "from 0 to 7"),
])
def test_bad_options_get_one_line(lab: Lab, options: str, complaint: str) -> None:
    result = subprocess.run([*lab.hosts[0].prefix, str(SLUICE), "nic", *options.split()], capture_output=True,
                            text=True, timeout=30)
    assert result.returncode == 1
    assert complaint in result.stderr and result.stderr.count("\n") == 1
