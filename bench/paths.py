"""Several ways between two hosts: finding the fabric, rails, the loss of one, and spraying over routes."""

import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.contenders import PROGRAMS, TCP, Figures, figures_in, in_turn
from bench.report import Goal, number, print_goals, print_table
from tests.lab.hosts import Lab
from tests.lab.jobs import BUILD, Job, SluiceJob, mpirun

SECONDS = 1
BUFFER = 256 << 10
FAST, SLOW = 400, 100  # Mb/s
# The sender's core also runs the switch and its token buckets. A slow one cannot feed two fast rails.
MEDIUM = 200
CUT_SECONDS = 0.7
REJOIN_SECONDS = 2
SMALL_MESSAGE = 64 << 10  # so that a batch is short beside a stall


def start(lab: Lab, driver: str, folder: str, *arguments: float) -> SluiceJob:
    launcher = mpirun([PROGRAMS / "stream", *map(str, arguments)], lab)
    return SluiceJob(["--driver", driver] if driver else [], launcher, Path(folder), lab)


def stream(lab: Lab, driver: str) -> Figures:
    with tempfile.TemporaryDirectory() as folder, start(lab, driver, folder, SECONDS) as job:
        return figures_in(job)


def shape(lab: Lab, megabits: dict[int, int]) -> None:
    for net, speed in megabits.items():
        for host in lab.hosts:
            lab.shape(host, f"{speed}mbit", BUFFER, net)


def compare_fabrics(rounds: int) -> list[Goal]:
    goals = []
    for name, has_dead_end in [("the default route is on 100 Mb/s", False),
                               ("and the best interface leads nowhere", True)]:
        with Lab(bridged=True) as lab:
            shape(lab, {0: SLOW})
            lab.route_by_default(0)
            if has_dead_end:
                lab.add_dead_end()
            speeds = in_turn({driver: partial(stream, lab, driver) for driver in ["", "udp:eth1"]}, rounds)
        goals.append(Goal(f"no option over the fabric named; {name}",
                          speeds[""]["mb_s"] / speeds["udp:eth1"]["mb_s"], at_least=0.9))
    return goals


def over_rails(lab: Lab, driver: str, megabits: dict[int, int]) -> Figures:
    shape(lab, megabits)
    return stream(lab, f"{driver}:" + "+".join(f"eth{net}" for net in megabits))


def tcp_over_rails(lab: Lab) -> Figures:
    shape(lab, {1: FAST, 2: FAST})
    options = TCP["btl/tcp"].replace("eth1", "eth1,eth2").split()
    launcher = mpirun([PROGRAMS / "stream", str(SECONDS)], lab, options=options)
    with tempfile.TemporaryDirectory() as folder, Job(launcher, Path(folder), lab) as job:
        return figures_in(job)


def cutting(lab: Lab, driver: str, net: int) -> Figures:
    shape(lab, {1: FAST, 2: FAST})
    with tempfile.TemporaryDirectory() as folder:
        seconds = CUT_SECONDS + REJOIN_SECONDS + 0.5
        with start(lab, f"{driver}:eth1+eth2", folder, seconds, SMALL_MESSAGE) as job:
            job.await_output("started")
            time.sleep(0.2)
            lab.drop_at_switch(net)
            time.sleep(CUT_SECONDS)
            before, repaired = lab.bytes_towards(lab.hosts[1], net), time.monotonic()
            lab.heal()
            while lab.bytes_towards(lab.hosts[1], net) < before + (1 << 20):
                if time.monotonic() > repaired + 5:
                    raise job.error("the rail did not come back")
                time.sleep(0.01)
            return {"rejoin_s": time.monotonic() - repaired} | figures_in(job)


def compare_rails(driver: str, rounds: int) -> list[Goal]:
    with Lab(bridged=True, has_second_rail=True) as lab:
        lab.offloads(False)
        setups = {"fast": {1: FAST}, "medium": {1: MEDIUM}, "slow": {2: SLOW},
                  "both fast": {1: FAST, 2: FAST}, "both medium": {1: MEDIUM, 2: MEDIUM},
                  "unequal": {1: FAST, 2: SLOW}}
        runs = in_turn({name: partial(over_rails, lab, driver, megabits) for name, megabits in setups.items()}
                       | {f"eth{net}": partial(cutting, lab, driver, net) for net in [1, 2]}
                       | {"tcp": partial(tcp_over_rails, lab)}, rounds)
    speed = {name: runs[name]["mb_s"] for name in [*setups, "tcp"]}
    return [Goal(f"{driver}: two rails of {MEDIUM} Mb/s over one", speed["both medium"] / speed["medium"],
                 at_least=1.9),
            Goal(f"{driver}: two rails of {FAST} Mb/s over one", speed["both fast"] / speed["fast"],
                 at_least=1.9),
            Goal(f"{driver}: two rails of {FAST} Mb/s over btl/tcp on both",
                 speed["both fast"] / speed["tcp"]),
            Goal(f"{driver}: rails of {FAST} and {SLOW} Mb/s over their sum",
                 speed["unequal"] / (speed["fast"] + speed["slow"]), at_least=0.9),
            *(goal for rail in ["eth1", "eth2"] for goal in [
                Goal(f"{driver}: {rail} is cut; the longest stall, ms", runs[rail]["longest_ms"],
                     at_most=100),
                Goal(f"{driver}: {rail} is repaired; s until it has carried 1 MiB", runs[rail]["rejoin_s"],
                     at_most=REJOIN_SECONDS)])]


def compare_paths(rounds: int) -> None:
    print_goals(*compare_fabrics(rounds), *compare_rails("udp", rounds), *compare_rails("xdp", rounds))


def print_permutations() -> None:
    output = subprocess.run([BUILD / "tests/permutations"], capture_output=True, text=True, check=True).stdout
    rows = []
    for run in map(json.loads, output.splitlines()):
        goal = (1.5 if run["slow_link"] else 1.3) if run["way"].startswith("sprayed") else None
        rows.append(["one link at a tenth" if run["slow_link"] else "sound", run["way"],
                     number(run["median"]), f"{run['dropped']:,}", f"{run['resent']:,}",
                     *Goal("", run["slowest"], at_most=goal).row()[1:]])
    print_table(["Network", "Sluice", "Median flow", "Dropped", "Resent", "Slowest flow", "Goal", ""], rows)
