"""The simulator's congestion scenarios, as tests/sim/congestion/scorecard.cpp defines them."""

import json
import subprocess
from dataclasses import dataclass

from bench.report import print_table
from tests.lab.jobs import BUILD, JobError


@dataclass(frozen=True)
class Score:
    name: str
    share: float
    fairness: float
    resent: float
    wait_us: int
    met: bool
    warm_up_s: float
    measured_s: float
    share_over_time: list[float]


def play_scorecard() -> list[Score]:
    result = subprocess.run([BUILD / "tests/scorecard"], capture_output=True, text=True)
    if result.returncode != 0:
        raise JobError(result.stderr)
    return [Score(**json.loads(line)) for line in result.stdout.splitlines()]


def print_scorecard(scores: list[Score]) -> None:
    print_table(["Scenario", "Share of the port", "Jain's index", "Resent", "Small message's wait, us",
                 "Goals"],
                [[score.name, f"{score.share:.1%}", f"{score.fairness:.3f}" if " to 1" in score.name else "",
                  f"{score.resent:.1%}", "" if "phases" in score.name else f"{score.wait_us:,}",
                  "met" if score.met else "MISSED"] for score in scores])
