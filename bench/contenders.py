"""Ways to run a measuring program. Each returns the figures of one run."""

import contextlib
import json
import os
import re
import signal
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from tests.lab.hosts import Host, Lab
from tests.lab.jobs import BUILD, Command, Job, JobError, SluiceJob, mpirun, read_stats, totals
from tests.lab.nic import Daemon

Figures = dict[str, float]

PROGRAMS = BUILD / "bench"
LONG_FRAME = 1514  # as raw_frames.c sends
PAYLOAD = 1400  # what the protected limit counts of it

# Open MPI's transports over the kernel's TCP, each held to the data link.
TCP = {
    "btl/tcp": "--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include eth1",
    "UCX tcp": "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
               " -x UCX_TLS=tcp,self -x UCX_NET_DEVICES=eth1",
    "libfabric net": "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include net -x FI_NET_IFACE=eth1",
}
# libfabric's own reliable datagrams on the kernel's UDP.
RXD = "udp;ofi_rxd"
RXD_OPTIONS = f"--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include {RXD} -x FI_UDP_IFACE=eth1"
RXD_SECONDS = 20


def figures_in(job: Job) -> Figures:
    lines = re.findall(r'\{".*\}', job.succeed())
    if not lines:
        raise job.error("the program printed no figures")
    return {name: float(value) for line in lines for name, value in json.loads(line).items()}


def sluice(program: Command, lab: Lab | None = None, between_hosts: str = "udp:eth1",
           options: Command = ()) -> Figures:
    """Between the lab's hosts, or on memif. Adds `resent`, the share of frames sent again."""
    driver = between_hosts if lab else "memif"
    launcher = mpirun(program, lab, options=[] if lab else ["--bind-to", "hwthread"])
    with tempfile.TemporaryDirectory() as folder:
        with SluiceJob(["--driver", driver, *options], launcher, Path(folder), lab) as job:
            counters = job.carried(*[driver] * (len(lab.hosts) if lab else 2))
            return figures_in(job) | {"resent": counters["retransmits"] / sending_frames(job)}


@contextlib.contextmanager
def serving(host: Host) -> Iterator[None]:
    """`sluice nic` on the host's data link and on its one CPU."""
    with tempfile.TemporaryDirectory() as folder:
        with Daemon(host, "xdp:eth1", ["--core", host.cpus], Path(folder)) as daemon:
            daemon.await_output("serving")
            yield
            daemon.send_signal(signal.SIGTERM)
            daemon.succeed()


def through_daemons(program: Command, lab: Lab) -> Figures:
    with serving(lab.hosts[0]), serving(lab.hosts[1]):
        return sluice(program, lab, "nic")


def daemon_hop(lab: Lab) -> Figures:
    """The client is on the daemon's host, with the other host's CPU."""
    here, there = lab.hosts
    with serving(here):
        return alone([*here.prefix, "taskset", "-c", there.cpus, PROGRAMS / "nic_hop"])


def on_one_host(program: Command, over_sluice: bool) -> Figures:
    """Two ranks through shared memory: Sluice's, or Open MPI's own."""
    options = ["--bind-to", "hwthread"]
    with tempfile.TemporaryDirectory() as folder:
        if not over_sluice:
            options += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
            with Job(mpirun(program, options=options), Path(folder)) as job:
                return figures_in(job)
        with SluiceJob(["--driver", "udp:lo"], mpirun(program, options=options), Path(folder)) as ours:
            figures = figures_in(ours)
            if not totals(read_stats(ours.stats)).get("shm_messages"):
                raise ours.error("Sluice's shared memory carried nothing")
            return figures


def sending_frames(job: SluiceJob) -> int:
    """Leaves out ranks that mostly received, whose acks would flatter the share."""
    every = [endpoint.counters for endpoint in read_stats(job.stats)]
    return sum(each["tx_frames"] for each in every if each["tx_bytes"] > each["rx_bytes"] / 2)


def tcp(transport: str, program: Command, lab: Lab, *options: str) -> Figures:
    launcher = mpirun(program, lab, options=[*TCP[transport].split(), *options])
    with tempfile.TemporaryDirectory() as folder, Job(launcher, Path(folder), lab, timeout=120) as job:
        return figures_in(job)


def best_tcp(results: Mapping[str, Figures]) -> Figures:
    """For each of the ping-pong's figures, the best of any TCP."""
    return {key: pick(results[name][key] for name in TCP)
            for key, pick in [("p50_us", min), ("mmsg_s", max), ("gb_s", max)]}


def rxd(program: Command, lab: Lab) -> Figures:
    """No figures if it runs out of time."""
    launcher = mpirun(program, lab, options=RXD_OPTIONS.split())
    with tempfile.TemporaryDirectory() as folder, Job(launcher, Path(folder), lab, RXD_SECONDS) as job:
        try:
            job.wait()
        except JobError:
            print(f"\nA run of {RXD} was stopped after {RXD_SECONDS} s, and does not count.")
            return {}
        return figures_in(job)


def alone(program: Command) -> Figures:
    """A program that needs no launcher."""
    with tempfile.TemporaryDirectory() as folder, Job(program, Path(folder)) as job:
        return figures_in(job)


def raw_memif() -> Figures:
    cpus = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        def side(part: str, role: str, cpu: int) -> Command:
            return [PROGRAMS / "raw_frames", "--no-huge", "-m", "512", "--no-pci", "--no-shconf",
                    "--no-telemetry", "--lcores", f"0@{cpu}",
                    "--vdev", f"net_memif0,role={role},socket={here}/memif", "--", part]

        with Job(side("lead", "server", cpus[0]), Path(here)) as leader:
            leader.await_output("started")  # a memif client tries only once
            with Job(side("follow", "client", cpus[1 % len(cpus)]), Path(there)) as follower:
                follower.succeed()
                return figures_in(leader)


def protection() -> Figures:
    return alone([PROGRAMS / "protection"])


def protected_limit(raw: Figures, protecting: Figures) -> Figures:
    """A frame's payload in the time of one raw frame and one CRC and tag."""
    return {"gb_s": PAYLOAD / (LONG_FRAME / raw["gb_s"] + protecting["ns"])}


def losing(lab: Lab, share: float, contender: Callable[[], Figures]) -> Callable[[], Figures]:
    def measure() -> Figures:
        lab.lose(share)
        return contender()
    return measure


def in_turn(contenders: Mapping[str, Callable[[], Figures]], rounds: int) -> dict[str, Figures]:
    """Runs each once a round, so that a drift in the machine's speed touches all. Returns their medians."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr, flush=True)
        for name, contender in contenders.items():
            runs[name].append(contender())
    return {name: medians([each for each in results if each]) for name, results in runs.items()}


def medians(runs: Sequence[Figures]) -> Figures:
    return {key: statistics.median(each[key] for each in runs) for key in runs[0]} if runs else {}
