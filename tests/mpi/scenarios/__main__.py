"""Runs seeded MPI scenarios on Sluice. It fails if one fails there that passes on the library's own TCP."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tests.lab.hosts import why_no_hosts
from tests.lab.jobs import JobError
from tests.lab.libraries import LIBRARIES, Library
from tests.mpi.scenarios.runner import FAMILIES, PATHS, Batch, failures, run_on_tcp


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.mpi.scenarios", description=__doc__)
    parser.add_argument("--library", nargs="+", choices=[library.name for library in LIBRARIES],
                        default=[library.name for library in LIBRARIES if not library.why_missing()],
                        help="default: all that are installed")
    parser.add_argument("--path", choices=PATHS, default="udp",
                        help="udp: a test host for each rank; shm: one for all; mixed: one for two")
    parser.add_argument("--faults", action="store_true", help="lose, corrupt, duplicate and reorder frames")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="scenarios for each library")
    parser.add_argument("--ranks", type=int, nargs="+", help="default: each number that the path can have")
    parser.add_argument("--threads", choices=["yes", "no"], help="MPI_THREAD_MULTIPLE; default: both")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=[], help="leave out all other steps")
    parser.add_argument("--timeout", type=int, default=Batch.timeout, help="seconds that a scenario may take")
    parser.add_argument("--tcp", action="store_true", help="run on the library's own TCP instead")
    arguments = parser.parse_args()
    if arguments.first < 0 or arguments.count < 1 or arguments.timeout < 1:
        parser.error("--first must be at least 0, and --count and --timeout at least 1")
    if not set(arguments.ranks or []) <= set(PATHS[arguments.path]):
        parser.error(f"--ranks must be among {PATHS[arguments.path]} for --path {arguments.path}")
    arguments.library = [library for library in LIBRARIES if library.name in arguments.library]
    for reason in [why_no_hosts(), *(library.why_missing() for library in arguments.library)]:
        if reason:
            parser.error(reason)
    return arguments


def batches(library: Library, arguments: argparse.Namespace) -> Iterator[Batch]:
    levels = [arguments.threads == "yes"] if arguments.threads else [False, True]
    jobs = [(ranks, threads) for ranks in arguments.ranks or PATHS[arguments.path] for threads in levels]
    edges = [arguments.first + arguments.count * index // len(jobs) for index in range(len(jobs) + 1)]
    for (ranks, threads), start, stop in zip(jobs, edges, edges[1:]):
        if start < stop:
            yield Batch(library, arguments.path, ranks, range(start, stop), threads, arguments.faults,
                        tuple(arguments.only), arguments.timeout)


def report_sluice(batch: Batch, folder: Path) -> Iterator[bool]:
    """Prints each failure, and yields whether it counts."""
    for failure in failures(batch, folder):
        print(f"\n{failure}\n", flush=True)
        yield not failure.tcp_fails_too


def report_tcp(batch: Batch, folder: Path) -> Iterator[bool]:
    while batch.seeds and (failure := run_on_tcp(batch, folder)):
        print(f"\nScenario {failure.batch.seeds[-1]} fails on TCP.\n{failure.details}\n"
              f"To repeat it alone: {failure.alone.command} --tcp\n", flush=True)
        yield True
        batch = replace(batch, seeds=batch.seeds[len(failure.batch.seeds):])


def main() -> int:
    arguments = parse_arguments()
    folder = Path(tempfile.mkdtemp(prefix="sluice-scenarios-"))
    verdicts: list[bool] = []
    for library in arguments.library:
        for batch in batches(library, arguments):
            start = time.monotonic()
            found = list((report_tcp if arguments.tcp else report_sluice)(batch, folder))
            print(f"{library.name}, {batch.ranks} ranks{' with threads' if batch.threads else ''}, seeds "
                  f"{batch.seeds[0]} to {batch.seeds[-1]}: {len(batch.seeds) - len(found)} pass, "
                  f"{sum(found)} fail, {found.count(False)} fail on TCP too "
                  f"({time.monotonic() - start:.0f} s)", flush=True)
            verdicts += found
    if not verdicts:
        shutil.rmtree(folder)
    return int(any(verdicts))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except JobError as error:
        sys.exit(str(error))
