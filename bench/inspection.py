"""Times `sluice inspect` and tshark on made captures."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import IO

from bench.contenders import PROGRAMS, Figures, in_turn
from bench.report import Goal, print_figures, print_goals
from tests.lab.jobs import SLUICE, Command, JobError

MILLION = 1_000_000
PAYLOADS = {"small frames": 28, "full frames": 1416}


def maker(frames: int, payload: int) -> Command:
    return [PROGRAMS / "capture_maker", str(frames), str(payload)]


def measure(command: Command, expected: str, source: IO[bytes] | None = None) -> Figures:
    # A child's peak memory counts that of whoever started it, so a small program has to.
    start = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *command], stdin=source, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0 or expected not in done.stdout:
        raise JobError(f"{command[0]} did not print {expected!r}:\n{done.stdout}{done.stderr}")
    return {"seconds": seconds, "mib": int(done.stderr.split()[-1]) / 1024}


def piped(frames: int) -> Figures:
    with subprocess.Popen(maker(frames, PAYLOADS["small frames"]), stdout=subprocess.PIPE) as source:
        return measure([SLUICE, "inspect", "-"], f"{frames} ok", source.stdout)


def compare_with_tshark(rounds: int) -> None:
    contenders = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, payload in PAYLOADS.items():
            path = Path(folder) / f"{payload}.pcap"
            with path.open("wb") as file:
                subprocess.run(maker(MILLION, payload), stdout=file, check=True)
            contenders[f"inspect, {name}"] = partial(measure, [SLUICE, "inspect", path], f"{MILLION} ok")
            contenders[f"tshark, {name}"] = partial(
                measure, ["tshark", "-n", "-q", "-z", "conv,udp", "-r", path], "10.1.0.16:40000")
        results = in_turn({**contenders, "inspect, 1 M from a pipe": partial(piped, MILLION),
                           "inspect, 10 M from a pipe": partial(piped, 10 * MILLION)}, rounds)
    print_figures(results, {"seconds": "Time, s", "mib": "Peak memory, MiB"})
    *_, one, ten = results.values()
    ratios = {name: results[f"tshark, {name}"]["seconds"] / results[f"inspect, {name}"]["seconds"]
              for name in PAYLOADS}
    print_goals(*(Goal(f"tshark's time / inspect's, {name}", ratios[name], at_least=20) for name in ratios),
                Goal("memory for 10 M / for 1 M", ten["mib"] / one["mib"], at_most=1.2))
