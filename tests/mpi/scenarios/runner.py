"""Runs batches of scenarios on Sluice, and asks the library's own TCP whose fault each failure is."""

import contextlib
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, Command, Job, JobError, SluiceJob, read_stats, totals
from tests.lab.libraries import Library

FAMILIES = ["exchange", "wildcards", "cancels", "send_first", "collectives", "windows", "threads"]

# The numbers of ranks that each path can have. `mixed` is two test hosts with two ranks each.
PATHS = {"udp": [2, 3, 4, 5], "shm": [2, 3, 4, 5], "mixed": [4], "memif": [2]}


@dataclass(frozen=True)
class Batch:
    """Scenarios that one job runs. A seed's scenario depends on `ranks` and `threads` too."""

    library: Library
    path: str
    ranks: int
    seeds: range
    threads: bool = False
    faults: bool = False
    families: tuple[str, ...] = ()  # if any, the steps of the others are left out
    timeout: int = 30  # seconds for one scenario

    @property
    def hosts(self) -> int:
        return {"shm": 1, "mixed": 2}.get(self.path, self.ranks)

    @property
    def program(self) -> Command:
        level = "multiple" if self.threads else "single"
        return self.library.program("scenarios", self.seeds.start, len(self.seeds), level, self.timeout,
                                    *self.families)

    @property
    def command(self) -> str:
        """What repeats it."""
        words = ["/usr/bin/python3", "-m", "tests.mpi.scenarios", "--library", self.library.name,
                 "--path", self.path, "--ranks", str(self.ranks), "--first", str(self.seeds.start),
                 "--count", str(len(self.seeds)), "--threads", "yes" if self.threads else "no"]
        words += ["--faults"] if self.faults else []
        return shlex.join([*words, *(["--only", *self.families] if self.families else [])])


@dataclass(frozen=True)
class Failure:
    batch: Batch  # from the job's first scenario to the one that failed
    details: str
    tcp_fails_too: bool = False

    @property
    def alone(self) -> Batch:
        return replace(self.batch, seeds=self.batch.seeds[-1:])

    def __str__(self) -> str:
        verdict = "and also" if self.tcp_fails_too else "but not"
        lines = [f"Scenario {self.batch.seeds[-1]} fails on Sluice, {verdict} on the library's own TCP.",
                 self.details, f"To repeat it alone: {self.alone.command}"]
        if len(self.batch.seeds) > 1:
            lines.append(f"With those before it: {self.batch.command}")
        return "\n".join(lines)


def _failure_in(job: Job, batch: Batch) -> Failure | None:
    try:
        if job.succeed().count("passed") == batch.ranks:
            return None
    except JobError:
        job.end()
    traces = {path.name: path.read_text().rstrip("\0") for path in sorted(job.folder.glob("trace-*"))}
    # A rank may have gone on from the scenario that failed, or may still wait at the end of the one before.
    seeds = [(text.endswith("\nend\n"), int(match[1]))
             for text in traces.values() if (match := re.match(r"scenario (\d+)\n", text))]
    if not seeds:
        raise job.error("the job failed before its first scenario")
    ends = [f"{name}: {line}" for name, text in traces.items() for line in text.splitlines()[-4:]]
    details = "\n".join([job.output[:2000].rstrip(), f"The ends of the traces in {job.folder}:", *ends])
    return Failure(replace(batch, seeds=range(batch.seeds.start, min(seeds)[1] + 1)), details)


def _job_timeout(batch: Batch) -> int:
    """The program's watchdog ends a hang sooner."""
    return 30 + 2 * batch.timeout + len(batch.seeds)


def _new_folder(parent: Path, prefix: str) -> Path:
    return Path(tempfile.mkdtemp(prefix=prefix, dir=parent))


def run_on_tcp(batch: Batch, folder: Path) -> Failure | None:
    with Lab(batch.hosts) as lab:
        launcher = batch.library.tcp_launcher(batch.program, lab, per_host=batch.ranks // batch.hosts)
        with Job(launcher, _new_folder(folder, "tcp-"), lab, _job_timeout(batch)) as job:
            return _failure_in(job, batch)


def run_on_sluice(batch: Batch, folder: Path) -> Failure | None:
    with contextlib.ExitStack() as cleanup:
        lab = None if batch.path == "memif" else cleanup.enter_context(Lab(batch.hosts))
        options = ["--driver", "udp:eth1" if lab else "memif"]
        options += ["--faults", FAULTS] if batch.faults else []
        launcher = batch.library.launcher(batch.program, lab, per_host=batch.ranks // batch.hosts)
        job = cleanup.enter_context(
            SluiceJob(options, launcher, _new_folder(folder, "job-"), lab, _job_timeout(batch)))
        if failure := _failure_in(job, batch):
            return failure
        endpoints = read_stats(job.stats)
        if len(endpoints) < batch.ranks or (batch.hosts > 1 and not totals(endpoints)["rx_frames"]):
            raise job.error(f"Sluice did not carry the job: {endpoints}")
    return None


def failures(batch: Batch, folder: Path) -> Iterator[Failure]:
    """Runs every scenario on Sluice. After one that fails, a new job goes on with the next."""
    while batch.seeds and (failure := run_on_sluice(batch, folder)):
        yield replace(failure, tcp_fails_too=run_on_tcp(failure.alone, folder) is not None)
        batch = replace(batch, seeds=batch.seeds[len(failure.batch.seeds):])
