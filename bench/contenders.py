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
# Debian turns off the component that carries one-sided calls as messages.
WINDOWS = ["--mca", "osc", "pt2pt"]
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


@contextlib.contextmanager
def computing(lab: Lab) -> Iterator[None]:
    """A process that never sleeps, on each host's CPU."""
    with contextlib.ExitStack() as stack:
        for host in lab.hosts:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(Job([*host.prefix, "sh", "-c", "while :; do :; done"], folder))
        yield


def through_daemons(program: Command, lab: Lab) -> Figures:
    with serving(lab.hosts[0]), serving(lab.hosts[1]):
        return sluice(program, lab, "nic")


def daemon_hop(lab: Lab) -> Figures:
    """The client is on the daemon's host, with the other host's CPU."""
    here, there = lab.hosts
    with serving(here):
        return alone([*here.prefix, "taskset", "-c", there.cpus, PROGRAMS / "nic_hop"])


def on_one_host(program: Command, over_sluice: bool, single_copy: bool = True) -> Figures:
    """Two ranks through shared memory: Sluice's, or Open MPI's own."""
    options = ["--bind-to", "hwthread"]
    if not single_copy:
        program = [PROGRAMS / "without_cma", *program]
    with tempfile.TemporaryDirectory() as folder:
        if not over_sluice:
            options += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
            if not single_copy:
                options += ["--mca", "btl_vader_single_copy_mechanism", "none", *WINDOWS]
            with Job(mpirun(program, options=options), Path(folder)) as job:
                return figures_in(job)
        with SluiceJob(["--driver", "udp:lo"], mpirun(program, options=options), Path(folder)) as ours:
            figures = figures_in(ours)
            counters = totals(read_stats(ours.stats))
            if not counters.get("shm_messages") or (counters["shm_single_copy_bytes"] and not single_copy):
                raise ours.error("Sluice's shared memory did not carry the job as it should")
            return figures


def bare(lab: Lab, driver: str) -> Figures:
    """It resends nothing, so a run in which a packet is dropped or overtaken fails, and is made again."""
    for _ in range(3):
        try:
            return bare_once(lab, driver)
        except JobError:
            continue
    return bare_once(lab, driver)


def bare_once(lab: Lab, driver: str) -> Figures:
    leader, follower = lab.hosts
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        with Job([*follower.prefix, PROGRAMS / "bare", driver, leader.address, "follow"],
                 Path(there)) as other:
            other.await_output("started")
            with Job([PROGRAMS / "bare", driver, follower.address, "lead"], Path(here), lab) as job:
                return figures_in(job)


def sending_frames(job: SluiceJob) -> int:
    """Leaves out ranks that mostly received, whose acks would flatter the share."""
    every = [endpoint.counters for endpoint in read_stats(job.stats)]
    return sum(each["tx_frames"] for each in every if each["tx_bytes"] > each["rx_bytes"] / 2)


def tcp(transport: str, program: Command, lab: Lab, *options: str) -> Figures:
    launcher = mpirun(program, lab, options=[*TCP[transport].split(), *options])
    with tempfile.TemporaryDirectory() as folder, Job(launcher, Path(folder), lab, timeout=120) as job:
        return figures_in(job)


def best_of(runs: Sequence[Figures]) -> Figures:
    """The best of each of the ping-pong's figures."""
    return {key: pick(figures[key] for figures in runs)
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


def runs_in_turn(contenders: Mapping[str, Callable[[], Figures]], rounds: int) -> dict[str, list[Figures]]:
    """Runs each once a round, so that a drift in the machine's speed touches all."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr, flush=True)
        for name, contender in contenders.items():
            if figures := contender():
                runs[name].append(figures)
    return runs


def in_turn(contenders: Mapping[str, Callable[[], Figures]], rounds: int) -> dict[str, Figures]:
    return {name: medians(runs) for name, runs in runs_in_turn(contenders, rounds).items()}


def medians(runs: Sequence[Figures]) -> Figures:
    return {key: statistics.median(each[key] for each in runs) for key in runs[0]} if runs else {}
