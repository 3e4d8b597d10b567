"""Debian's own MPI binaries, unmodified, on a damaged wire."""

import re
import shutil
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS
from tests.mpi.rig import Rig, assert_repaired, finish, program


@pytest.mark.slow
def test_hpcc(rig: Rig, either_path: Lab | None) -> None:
    shutil.copy(Path(__file__).with_name("hpccinf.txt"), rig.folder)
    job = rig.start(["hpcc"], either_path, "--faults", FAULTS, launcher=["--wdir", rig.folder])
    assert_repaired(finish(job, either_path))
    # hpcc exits with 0 on wrong data too.
    report = (rig.folder / "hpccoutf.txt").read_text()
    assert "\nSuccess=1\n" in report
    assert set(re.findall(r"_Errors=(\d+)", report)) == {"0"}
    assert "FAILED" not in report


def test_netpipe_integrity(rig: Rig, either_path: Lab | None) -> None:
    job = rig.start(["NPopenmpi", "-i", "-n", "5"], either_path, "--faults", FAULTS)
    assert_repaired(finish(job, either_path))
    assert job.output.count("Integrity check passed") >= 40
    assert "failed" not in job.output


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--no-shm"]])
def test_two_ranks_work_while_54_wait(rig: Rig, lab: Lab, options: list[str]) -> None:
    job = rig.start(program("crowd"), lab, "--faults", FAULTS, *options, per_host=28)
    assert_repaired(job.carried(*["udp"] * 56))
