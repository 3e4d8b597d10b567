"""Starting and ending a job, a rank at rest, and a rank whose threads compute."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.contenders import PROGRAMS, Figures, figures_in, in_turn
from bench.report import Goal, number, print_goals, print_table
from tests.lab.hosts import Lab
from tests.lab.jobs import SLUICE, Job, mpirun

OWN_TRANSPORTS = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader,tcp", "--mca", "btl_tcp_if_include",
                  "eth1"]


def run(lab: Lab, mode: str, per_host: int, over_sluice: bool) -> Figures:
    options = ["--mca", "mpi_yield_when_idle", "1"] if per_host > 1 else []
    program = [str(PROGRAMS / "life"), mode]
    # Threads need the cores of both test hosts.
    unbound = ["taskset", "-c", ",".join(host.cpus for host in lab.hosts)] if mode == "threads" else []
    launcher = mpirun([*unbound, *program], lab, per_host=per_host,
                      options=options + ([] if over_sluice else OWN_TRANSPORTS))
    command = [str(SLUICE), "run", "--driver", "udp:eth1", "--", *launcher] if over_sluice else launcher
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Job(command, Path(folder), lab, timeout=120) as job:
        if mode != "meet":
            return figures_in(job)
        job.succeed()
        return {"ms": 1e3 * (time.monotonic() - start)}


def compare_lives(rounds: int) -> None:
    cases = {"a job of 2 ranks with one all-to-all": ("meet", 1),
             "the same with 128 ranks": ("meet", 64),
             "CPU of a sleeping rank, each second": ("idle", 1),
             "two threads that compute in step": ("threads", 1)}
    with Lab() as lab:
        contenders: dict[str, Callable[[], Figures]] = {
            f"{name}; {ours}": partial(run, lab, mode, per_host, ours)
            for name, (mode, per_host) in cases.items() for ours in [True, False]}
        results = in_turn(contenders, rounds)
    times = {name: [results[f"{name}; {ours}"]["ms"] for ours in [True, False]] for name in cases}
    print_table(["Milliseconds", "Sluice", "btl/tcp"],
                [[name, *map(number, both)] for name, both in times.items()])
    two, many, idle, threads = times.values()
    print_goals(Goal("2 ranks / btl/tcp", two[0] / two[1], at_most=1.2),
                Goal("128 ranks / btl/tcp", many[0] / many[1], at_most=1.2),
                Goal("a sleeping rank's CPU, ms each second", idle[0], at_most=1),
                Goal("computing threads / btl/tcp", threads[0] / threads[1]))
