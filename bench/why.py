"""How long `sluice why` takes."""

import os
import signal
import statistics
import tempfile
import time
from pathlib import Path

from bench.contenders import PROGRAMS
from bench.report import Goal, print_goals
from tests.lab.hosts import Lab, run
from tests.lab.jobs import SLUICE, Job, mpirun

HOSTS = 4
RANKS_PER_HOST = 32


def time_answers(lab: Lab, job: Job, expected: str, rounds: int) -> list[float]:
    times = []
    for _ in range(rounds):
        time.sleep(1)
        start = time.monotonic()
        answer = run(*lab.hosts[0].prefix, str(SLUICE), "why")
        times.append(time.monotonic() - start)
        if not answer.startswith(expected):
            raise job.error(f"`sluice why` gave another answer:\n{answer}")
    return times


def measure_why(rounds: int) -> None:
    with Lab(HOSTS) as lab, tempfile.TemporaryDirectory() as folder:
        launcher = mpirun([PROGRAMS / "stuck"], lab, per_host=RANKS_PER_HOST)
        with Job([SLUICE, "run", "--driver", "udp:eth1", "--", *launcher], Path(folder), lab) as job:
            job.await_output("stuck")
            whole = time_answers(lab, job, "stuck: rank 127 on ", rounds)
            for pid in lab.hosts[1].pids():
                os.kill(pid, signal.SIGSTOP)
            partial = time_answers(lab, job, "stuck: nothing comes from ranks 32-63 on ", rounds)
    cases = {"all answer": whole, "one host is silent": partial}
    print_goals(*(Goal(f"s if {case}: the {name}", figure, at_most=2) for case, times in cases.items()
                  for name, figure in (("median", statistics.median(times)), ("longest", max(times)))))
