"""The steps that applications are made of: Sluice's time over that of Open MPI's own transport."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from bench.contenders import WINDOWS, Figures, bare, in_turn, on_one_host, sluice, tcp
from bench.report import number, print_table
from bench.sweep import size_name
from tests.lab.hosts import Lab
from tests.lab.jobs import Command


@dataclass(frozen=True)
class Path:
    name: str
    against: str
    mean_goal: float
    worst_goal: float
    bare: str = ""  # a step of that program also meets the goal if it is within BARE_GOAL of it


PATHS = [Path("udp, offloads off", "btl/tcp, offloads off", 0.75, 1.1),
         Path("udp, offloads on", "btl/tcp, offloads on", 0.85, 1.3, "bare udp, offloads on"),
         Path("one host", "btl/vader", 1.0, 1.3),
         Path("one host, two copies", "btl/vader, two copies", 1.0, 1.3),
         Path("xdp, offloads off", "btl/tcp, offloads off", 0.9, 1.5, "bare xdp"),
         Path("memif", "btl/tcp, offloads on", 0.4, 1.0)]
BARE_GOAL = 1.1


def step_name(key: str) -> str:
    step, size = key.split()
    return f"{step} {size_name(int(size))}"


def measure_patterns(program: Command, rounds: int) -> dict[str, Figures]:
    """Microseconds by contender and step. Each path runs next to its peer."""
    with Lab() as on, Lab() as off:
        off.offloads(False)
        contenders: dict[str, Callable[[], Figures]] = {
            "udp, offloads off": partial(sluice, program, off),
            "btl/tcp, offloads off": partial(tcp, "btl/tcp", program, off, *WINDOWS),
            "xdp, offloads off": partial(sluice, program, off, "xdp:eth1"),
            "bare xdp": partial(bare, off, "xdp:eth1"),
            "bare udp, offloads on": partial(bare, on, "udp:eth1"),
            "udp, offloads on": partial(sluice, program, on),
            "btl/tcp, offloads on": partial(tcp, "btl/tcp", program, on, *WINDOWS),
            "memif": partial(sluice, program),
            "one host": partial(on_one_host, program, True),
            "btl/vader": partial(on_one_host, program, False),
            "one host, two copies": partial(on_one_host, program, True, single_copy=False),
            "btl/vader, two copies": partial(on_one_host, program, False, single_copy=False)}
        results = in_turn(contenders, rounds)
    return {name: {step_name(key): value for key, value in figures.items() if key != "resent"}
            for name, figures in results.items()}


def ratios_of(results: dict[str, Figures]) -> dict[str, Figures]:
    return {path.name: {step: time / results[path.against][step] for step, time in results[path.name].items()}
            for path in PATHS}


def summary(path: Path, ratios: Figures, near_bare: Sequence[str]) -> Sequence[str]:
    def judged(value: float, goal: float) -> list[str]:
        return [number(value), f"{goal:g}, {'met' if value <= goal else 'MISSED'}"]

    worst = max((step for step in ratios if step not in near_bare), key=lambda step: ratios[step])
    return [path.name, path.against, *judged(statistics.geometric_mean(ratios.values()), path.mean_goal),
            f"{sum(ratio > 1 for ratio in ratios.values())} of {len(ratios)}", worst,
            *judged(ratios[worst], path.worst_goal)]


def print_patterns(results: dict[str, Figures]) -> None:
    ratios = ratios_of(results)
    header = ["Path", "Against", "Geometric mean", "Goal", "Steps slower", "Worst step", "Its ratio", "Goal"]
    to_bare = {path.name: {step: results[path.name][step] / time
                           for step, time in results.get(path.bare, {}).items()} for path in PATHS}
    near_bare = {name: [step for step in steps if steps[step] <= BARE_GOAL] for name,
                 steps in to_bare.items()}
    print_table(header, [summary(path, ratios[path.name], near_bare[path.name]) for path in PATHS])
    timed = {name: times for name, times in results.items() if not name.startswith("bare")}
    print_table(["Step, median us", *timed],
                [[step, *(number(times[step]) for times in timed.values())] for step in results["memif"]])
    compared = {name: steps for name, steps in to_bare.items() if steps}
    print_table(["Our time over the bare program's", *compared],
                [[step, *(number(steps[step]) for steps in compared.values())]
                 for step in next(iter(compared.values()))])
