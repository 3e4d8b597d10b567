"""Measures Sluice beside its peers, in turn and in one run, and prints medians and their ratios."""

import argparse
import contextlib
import inspect
import os
import re
import signal
import sys
from pathlib import Path

from bench.contenders import PROGRAMS
from bench.page import PAGE, PageError, check_markers, printed_into
from bench.tables import TABLES, Options
from tests.lab.hosts import why_no_hosts
from tests.lab.jobs import JobError


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"{', '.join(TABLES)}; all by default")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender (default 3)")
    parser.add_argument("--pingpong", type=Path, default=PROGRAMS / "pingpong", metavar="PROGRAM",
                        help="another program with the argument and the output of bench/programs/pingpong.c")
    parser.add_argument("--patterns", type=Path, default=PROGRAMS / "patterns", metavar="PROGRAM",
                        help="another program with the output of bench/programs/patterns.c")
    parser.add_argument("--line", type=Path, default=PROGRAMS / "delay_line", metavar="PROGRAM",
                        help="another program that acts as bench/programs/delay_line.c does")
    parser.add_argument("--write", type=Path, metavar="FOLDER",
                        help=f"also put each table in FOLDER/{PAGE}, and the plots beside it")
    arguments = parser.parse_args()
    for name in arguments.tables:
        if name not in TABLES:
            parser.error(f"there is no table {name!r}; choose from {', '.join(TABLES)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for program in [arguments.pingpong, arguments.patterns, arguments.line]:
        if not os.access(program, os.X_OK):
            parser.error(f"{program} is not a program")
    if arguments.write and not os.access(arguments.write / PAGE, os.R_OK | os.W_OK):
        parser.error(f"cannot change {arguments.write / PAGE}; give --write the folder of the docs")
    return arguments.tables or list(TABLES), Options(
        arguments.rounds, arguments.pingpong.resolve(), arguments.patterns.resolve(),
        arguments.line.resolve(),
        arguments.write, caption(arguments.rounds))


def caption(rounds: int) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [os.uname().machine]
    runs = f"medians of {rounds} rounds" if rounds > 1 else "one round"
    return f"{len(os.sched_getaffinity(0))} CPUs, {models[0]}; {runs}"


def unwind(*_: object) -> None:
    """Jobs have sessions of their own, so only this ends them and removes the test hosts."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # timeout(1) sends two
    sys.exit("bench: stopped by a signal")


def main() -> None:
    signal.signal(signal.SIGTERM, unwind)
    names, options = parse_arguments()
    page = options.docs / PAGE if options.docs else None
    if page:
        check_markers(page, names)
    if reason := why_no_hosts():
        sys.exit(f"bench: {reason}")
    for name in names:
        print(f"\n## {name}\n")
        with printed_into(page, name) if page else contextlib.nullcontext():
            print(f"{inspect.getdoc(TABLES[name])}\n\n{options.caption}.", flush=True)
            TABLES[name](options)


if __name__ == "__main__":
    try:
        main()
    except (JobError, PageError) as error:
        sys.exit(f"bench: {error}")
