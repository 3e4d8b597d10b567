"""What a test uses to make hosts and jobs that are gone when it ends."""

import contextlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import pytest

from tests.lab.hosts import Lab, why_no_hosts
from tests.lab.jobs import BUILD, Command, SluiceJob, mpirun
from tests.lab.libraries import Library

# mpirun ends a job as soon as it sees a rank die. Behind this shell it does not see, and Sluice must.
HIDE_DEATH = ["sh", "-c", '"$@"; sleep 100', "sh"]


def program(name: str, *arguments: object) -> Command:
    """One of programs/, with its arguments."""
    return [BUILD / "tests/mpi/programs" / name, *map(str, arguments)]


def driver_for(lab: Lab | None) -> str:
    return "udp:eth1" if lab else "memif"


def require(library: Library) -> Library:
    if reason := library.why_missing():
        pytest.skip(reason)
    return library


def install(prefix: Path) -> Path:
    """Copies the command and what ranks load there, and gives the command."""
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(BUILD / "bin/sluice", prefix / "bin")
    for folder in ("lib", "share/sluice"):
        shutil.copytree(BUILD / folder, prefix / folder, symlinks=True)
    return prefix / "bin/sluice"


class Rig:
    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder = folder
        self._cleanup = cleanup

    def lab(self, count: int = 2, *, bridged: bool = False, mtu: int = 1500, has_second_rail: bool = False,
            is_ipv6: bool = False) -> Lab:
        if reason := why_no_hosts():
            pytest.skip(reason)
        return self._cleanup.enter_context(
            Lab(count, bridged=bridged, mtu=mtu, has_second_rail=has_second_rail, is_ipv6=is_ipv6))

    def start(self, command: Command, lab: Lab | None, *options: str | Path, driver: str | None = None,
              per_host: int = 1, launcher: Command = (), wrap: Mapping[int, Command] = {},
              timeout: float = 60) -> SluiceJob:
        """Starts a job on memif, or on udp between the lab's hosts. An empty `driver` names none."""
        driver = driver_for(lab) if driver is None else driver
        return self.launch(mpirun(command, lab, per_host=per_host, options=launcher, wrap=wrap), lab,
                           *(["--driver", driver] if driver else []), *options, timeout=timeout)

    def launch(self, launcher: Command, lab: Lab | None, *options: str | Path,
               timeout: float = 60) -> SluiceJob:
        """Starts any launcher's whole command under `sluice run`."""
        folder = Path(tempfile.mkdtemp(prefix="job-", dir=self.folder))
        return self._cleanup.enter_context(SluiceJob(options, launcher, folder, lab, timeout))

    def run(self, command: Command, lab: Lab | None, *options: str | Path,
            timeout: float = 60) -> dict[str, int]:
        """Runs a job of two ranks that must succeed over Sluice, and returns the sums of its counters."""
        return finish(self.start(command, lab, *options, timeout=timeout), lab)

    def start_steady(self, lab: Lab, *options: str | Path) -> SluiceJob:
        """Starts two ranks that exchange checked messages until `finish`, and waits until they do."""
        job = self.start(program("exchange", 10, "stop"), lab, *options)
        job.await_ready()
        return job


def finish(job: SluiceJob, lab: Lab | None) -> dict[str, int]:
    (job.folder / "stop").touch()
    return job.carried(driver_for(lab), driver_for(lab))


def assert_repaired(counters: Mapping[str, int]) -> None:
    """The injected faults did happen, and the stack met them."""
    injected = ["fault_loss", "fault_corrupt", "fault_duplicate", "fault_reorder"]
    for name in [*injected, "retransmits", "drop_crc"]:
        assert counters[name] > 0, name
    assert counters["drop_auth"] == 0
