"""Starts MPI jobs, on this host or on test hosts, and reads what they leave."""

import contextlib
import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.lab.hosts import Lab

BUILD = Path(os.environ.get("SLUICE_BUILD", Path(__file__).parents[2] / "build")).resolve()
SLUICE = BUILD / "bin/sluice"
OTHER_SYSTEM = Path(__file__).with_name("other_system.sh")
FAULTS = "loss=1%,corrupt=0.5%,duplicate=1%,reorder=1%"

# Debian 13's Open MPI is version 5, whose launcher has other options, and puts a space after each tag.
HAS_OPEN_MPI_5 = Path(shutil.which("mpirun") or "/mpirun").with_name("prterun").exists()
TAG_END = ": " if HAS_OPEN_MPI_5 else ":"

Command = Sequence[str | Path]


class JobError(Exception):
    pass


def mpirun(program: Command, lab: Lab | None = None, *, per_host: int = 1, options: Command = (),
           wrap: Mapping[int, Command] = {}) -> Command:
    """The launcher's command for `per_host` ranks on each test host, or for two ranks here.

    `wrap` maps a host's index (here: a rank) to words that go before its program, such as `env NAME=VALUE`.
    With it each host gets a command of its own, and mpirun applies options such as -x to the first alone.
    """
    command: list[str | Path] = ["mpirun", "--allow-run-as-root", "--tag-output"]
    if lab and HAS_OPEN_MPI_5:
        command += ["--bind-to", "none", "--prtemca", "plm_ssh_agent", lab.remote_shell,
                    "--prtemca", "plm_ssh_no_tree_spawn", "1", "--prtemca", "prte_if_include", "eth0"]
        # It finds no slots at an address of its own.
        names = [lab.hosts[0].name, *(host.launcher_address for host in lab.hosts[1:])]
    elif lab:
        command += ["--bind-to", "none", "--mca", "plm_rsh_agent", lab.remote_shell,
                    "--mca", "plm_rsh_no_tree_spawn", "1", "--mca", "oob_tcp_if_include", "eth0"]
        names = [host.launcher_address for host in lab.hosts]
    else:
        command += ["--use-hwthread-cpus", "--oversubscribe"]
        names = ["localhost"] * 2
    command += options
    slots = [f"{name}:{per_host}" for name in names]
    if wrap and HAS_OPEN_MPI_5:
        # Its launcher crashes on several commands with hosts of their own, with or without Sluice.
        cases = "".join(f'{index}) exec {shlex.join(map(str, words))} "$@" ;; '
                        for index, words in wrap.items())
        program = ["sh", "-c", f'case $((OMPI_COMM_WORLD_RANK / {per_host})) in {cases}esac; exec "$@"', "sh",
                   *program]
    if not wrap or HAS_OPEN_MPI_5:
        return [*command, "-H", ",".join(slots), "-np", str(per_host * len(slots)), *program]
    for index, slot in enumerate(slots):
        command += ["-H", slot, "-np", str(per_host), *wrap.get(index, ()), *program, ":"]
    return command[:-1]


class Job:
    """A command that runs in `folder` (on a lab's first host), and is ended at the end of a `with`."""

    def __init__(self, command: Command, folder: Path, lab: Lab | None = None, timeout: float = 60) -> None:
        self.command = [str(word) for word in command]
        self.folder = folder
        self._log = folder / "output"
        self._deadline = time.monotonic() + timeout
        # The caller's own settings must not decide what a test runs.
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith(("FI_", "OMPI_", "PMIX_", "UCX_"))}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*(lab.hosts[0].prefix if lab else ()), *self.command], cwd=folder, env=environment,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def output(self) -> str:
        # On a busy machine, mpirun warns that it lost a harmless race with its own child.
        return re.sub(r".* plm:\w+: Warning: setpgid.*\n", "", self._log.read_text(errors="replace"))

    @property
    def complaints(self) -> list[str]:
        """Sluice's lines, but for the one that every job starts with."""
        return re.findall(r"sluice: (?!version )(.*)", self.output)

    def lines_of(self, rank: int) -> list[str]:
        return re.findall(rf"^\[\d+,{rank}\]<std(?:out|err)>{TAG_END}(.*)$", self.output, re.MULTILINE)

    def error(self, what: str) -> JobError:
        return JobError(f"{what}\n$ {shlex.join(self.command)}\n{self.output[-6000:]}")

    def await_output(self, pattern: str) -> re.Match[str]:
        while True:
            over = self._process.poll() is not None or time.monotonic() > self._deadline
            if match := re.search(pattern, self.output):
                return match
            if over:
                raise self.error(f"the job never printed {pattern!r}")
            time.sleep(0.02)

    def await_ready(self, ranks: int = 2) -> list[int]:
        """Waits until each rank has printed "ready PID", and returns the ids in the order of the ranks."""
        return [int(self.await_output(rf",{rank}\]<stdout>{TAG_END}ready (\d+)\s")[1])
                for rank in range(ranks)]

    def send_signal(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def wait(self) -> int:
        # Popen's own timeout looks only every 50 ms, which is too coarse to time a job.
        if self._process.poll() is None:
            with open(os.pidfd_open(self._process.pid)) as process:
                ending = select.poll()
                ending.register(process)
                if not ending.poll(1e3 * max(0, self._deadline - time.monotonic())):
                    raise self.error("the job did not end in time")
        return self._process.wait()

    def succeed(self) -> str:
        if status := self.wait():
            raise self.error(f"the job failed with status {status}")
        return self.output

    def fail(self) -> str:
        if self.wait() == 0:
            raise self.error("the job should have failed")
        return self.output

    def end(self) -> None:
        if self._process.poll() is not None:
            return
        # Each rank has a process group of its own, but stays in the launcher's session.
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(int(entry.name)) == self._process.pid:
                    os.kill(int(entry.name), signal.SIGKILL)
        self._process.wait()


@dataclass(frozen=True)
class Endpoint:
    """One file of a --stats folder."""

    driver: str
    counters: dict[str, int]
    peers: list[str]


def read_stats(folder: Path) -> list[Endpoint]:
    files = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    return [Endpoint(file["driver"], file["counters"], [peer["address"] for peer in file["peers"]])
            for file in files]


def totals(endpoints: Sequence[Endpoint]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for endpoint in endpoints:
        total.update(endpoint.counters)
    return dict(total)


class SluiceJob(Job):
    """A launcher's command under `sluice run`."""

    def __init__(self, options: Command, launcher: Command, folder: Path, lab: Lab | None = None,
                 timeout: float = 60, sluice: Command = (SLUICE,)) -> None:
        self.stats = folder / "stats"
        # `sluice run` asks the library about itself, so it runs on the launcher's system.
        entering = 2 if launcher[0] == OTHER_SYSTEM else 0
        super().__init__([*launcher[:entering], *sluice, "run", "--stats", self.stats, *options, "--",
                          *launcher[entering:]], folder, lab, timeout)

    def __enter__(self) -> "SluiceJob":
        return self

    def carried(self, *drivers: str) -> dict[str, int]:
        """Waits for success, checks that Sluice carried one rank on each driver, and sums their counters."""
        self.succeed()
        endpoints = read_stats(self.stats)
        used = sorted(endpoint.driver for endpoint in endpoints)
        if len(used) != len(drivers) or not all(map(str.startswith, used, sorted(drivers))):
            raise self.error(f"the stats show the drivers {used}, not {sorted(drivers)}")
        total = totals(endpoints)
        if not total["rx_frames"] or not all(endpoint.counters["rx_messages"] for endpoint in endpoints):
            raise self.error(f"Sluice did not carry every rank's messages: {endpoints}")
        if total["peers_lost"]:
            raise self.error("a rank reported a peer lost")
        return total
