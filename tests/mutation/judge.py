"""Runs GoogleTest programs on a mutant, and says whether they notice it."""
import itertools
import json
import math
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

MEMORY_LIMIT = 4 << 30


@dataclass(frozen=True)
class Test:
    program: Path
    name: str
    seconds: float  # of processor time, which a busy machine does not stretch
    reached: bytes  # for each mutant, whether the test passes its place


def run(program: Path, names: Sequence[str], variables: dict[str, str], limit: int) -> tuple[bool, float]:
    """Whether the tests pass within `limit` seconds of processor time, and how many they took."""
    command = ["prlimit", f"--cpu={limit}", f"--as={MEMORY_LIMIT}", "--core=0", str(program),
               "--gtest_break_on_failure", f"--gtest_filter={':'.join(names)}"]
    with subprocess.Popen(command, env=os.environ | variables, stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return status == 0, usage.ru_utime + usage.ru_stime


def names_in(program: Path) -> list[str]:
    with tempfile.NamedTemporaryFile() as listing:
        subprocess.run([program, "--gtest_list_tests", f"--gtest_output=json:{listing.name}"],
                       stdout=subprocess.DEVNULL, check=True)
        suites = json.load(listing)["testsuites"]
    return [f"{suite['name']}.{test['name']}" for suite in suites for test in suite["testsuite"]]


def survey(program: Path, name: str) -> Test:
    with tempfile.NamedTemporaryFile() as reached:
        passed, seconds = run(program, [name], {"SLUICE_REACHED": reached.name}, limit=300)
        if not passed:
            raise SystemExit(f"no score, as this fails without a mutant: {program} --gtest_filter={name}")
        return Test(program, name, seconds, reached.read())


def batch_of(test: Test) -> tuple[float, Path]:
    """Quick tests share a process with others of about their length."""
    return (test.seconds if test.seconds > 0.25 else 0.25 if test.seconds > 0.05 else 0), test.program


def batches(tests: Iterable[Test]) -> Iterator[list[Test]]:
    return (list(batch) for _, batch in itertools.groupby(sorted(tests, key=batch_of), batch_of))


def passes(batch: Sequence[Test], variables: dict[str, str]) -> bool:
    limit = math.ceil(1 + 4 * sum(test.seconds for test in batch))
    return run(batch[0].program, [test.name for test in batch], variables, limit)[0]


def check_batches(tests: Sequence[Test]) -> None:
    """Tests that pass one by one might still fail in one process."""
    for batch in batches(tests):
        if len(batch) > 1 and not passes(batch, {}):
            raise SystemExit(f"no score, as tests of {batch[0].program} fail together without a mutant")


def is_reached(number: int, test: Test) -> bool:
    return any(test.reached[number:number + 1])


def survives(number: int, tests: Sequence[Test]) -> bool:
    reaching = (test for test in tests if is_reached(number, test))
    return all(passes(batch, {"SLUICE_MUTANT": str(number)}) for batch in batches(reaching))
