import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import Command
from tests.lab.libraries import LIBRARIES, Library
from tests.lab.slurm import slurm
from tests.mpi.rig import Rig, require


@pytest.fixture
def rig(tmp_path: Path) -> Iterator[Rig]:
    with contextlib.ExitStack() as cleanup:
        yield Rig(tmp_path, cleanup)


@pytest.fixture
def lab(rig: Rig) -> Lab:
    """Two test hosts."""
    return rig.lab()


@pytest.fixture
def cluster(lab: Lab) -> Iterator[Command]:
    """Slurm on those hosts: the words to put before a command that uses it."""
    with tempfile.TemporaryDirectory() as folder, slurm(lab, Path(folder)) as prefix:
        yield prefix


@pytest.fixture(params=["memif", "udp"])
def either_path(request: pytest.FixtureRequest, rig: Rig) -> Lab | None:
    """Runs a test twice: on memif, with no lab, and on udp between two test hosts."""
    return rig.lab() if request.param == "udp" else None


@pytest.fixture(params=LIBRARIES, ids=lambda library: str(library.name))
def library(request: pytest.FixtureRequest) -> Library:
    """Runs a test once on each MPI library."""
    return require(request.param)
