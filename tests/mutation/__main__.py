"""Measures how many small faults in the message, transport and security layers the tests notice.

A mutant is the code with one of these changes, in a source file or a header:

  - a comparison is flipped (< becomes >=), or its boundary is moved (< becomes <=);
  - && and || are swapped, or + and -, or += and -=, or std::min and std::max;
  - the condition of an if, a loop or a ?: is negated;
  - a statement is dropped: a call, an assignment, or a return, break or continue under an if.

The invariant checks (invariants.cpp) are left out, and so is what the compiler evaluates, such as constants.

The tool copies the tree to build-mutants/, puts every mutant into that copy behind a switch, and builds it
once. The working tree is not changed. A first pass runs each test without a mutant, to learn which places
it reaches, and there is no score if one fails. Mutants are then drawn with equal chances from all that
compile. Each runs the tests that reach it, quickest first. It dies if a test fails, crashes, breaks an
invariant, asks for more than 4 GiB, or takes over a second more than four times its usual processor time.

Each survivor is printed with its file, line and change. It shows a missing test, needless code, or a change
that makes no difference; the score counts all three against the tests. After mending tests, check them with
--survivors, and take the next score with a new seed. The exit status is 1 if fewer than 90% die.

The tool needs Debian's python3-clang-19, which ./dev does not install. Run it with /usr/bin/python3.
"""
import argparse
import os
import pickle
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.mutation import judge
from tests.mutation.schemata import Schemata

ROOT = Path(__file__).resolve().parents[2]
LAYERS = ["message", "transport", "security"]
PROGRAMS = ["message_test", "transport_test", "security_test", "stack_test", "sim_test"]
GOAL = 0.9


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.mutation", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--seed", type=int, help="draw mutants with this seed")
    choice.add_argument("--all", action="store_true", help="try every mutant")
    choice.add_argument("--survivors", action="store_true", help="try the survivors of the last run again")
    parser.add_argument("--count", type=int, default=200, help="how many to draw (default: %(default)s)")
    parser.add_argument("--only", default="", metavar="PATH", help="keep to paths that start with this")
    parser.add_argument("--programs", nargs="+", default=PROGRAMS, metavar="NAME",
                        help=f"the test programs that judge (default: {' '.join(PROGRAMS)})")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)),
                        help="processes at a time (default: one for each processor)")
    parser.add_argument("--folder", type=Path, default=ROOT / "build-mutants", help="where to build")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    started = time.monotonic()
    schemata = Schemata(ROOT, [f"stack/{layer}/" for layer in LAYERS], options.folder.resolve())
    # The layers come first, so that the tests are not compiled again for a mutant that does not compile.
    schemata.build([f"sluice_{layer}" for layer in LAYERS], options.jobs)
    schemata.build(options.programs, options.jobs)
    mutants = schemata.mutants

    numbers = [number for number, mutant in mutants.items() if mutant.file.startswith(options.only)]
    last_survivors = options.folder / "survivors"
    if options.survivors:
        # By their change, as lines may have moved.
        wanted = {(mutant.file, mutant.change) for mutant in pickle.loads(last_survivors.read_bytes())}
        numbers = [number for number in numbers if (mutants[number].file, mutants[number].change) in wanted]
    elif not options.all:
        numbers = sorted(random.Random(options.seed).sample(numbers, min(options.count, len(numbers))))
    if not numbers:
        raise SystemExit("there is no mutant to try")

    programs = [schemata.build_folder / "tests" / name for name in options.programs]
    survivors = []
    with ThreadPoolExecutor(options.jobs) as pool:
        tests = list(pool.map(lambda test: judge.survey(*test),
                              [(program, name) for program in programs for name in judge.names_in(program)]))
        judge.check_batches(tests)
        print(f"{len(tests)} tests pass; trying {len(numbers)} of {len(mutants)} mutants", flush=True)
        for number, survived in zip(numbers, pool.map(lambda each: judge.survives(each, tests), numbers)):
            if survived:
                survivors.append(mutants[number])
                reached = any(judge.is_reached(number, test) for test in tests)
                print(f"{mutants[number]}{'' if reached else ' (no test gets here)'}", flush=True)
    last_survivors.write_bytes(pickle.dumps(survivors))

    dead = len(numbers) - len(survivors)
    print(f"{dead} of {len(numbers)} died ({dead / len(numbers):.1%}), in {time.monotonic() - started:.0f} s")
    return 0 if dead >= GOAL * len(numbers) else 1


if __name__ == "__main__":
    sys.exit(main())
