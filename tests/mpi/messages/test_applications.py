"""Debian's own MPI binaries, unmodified, on a damaged wire."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, Job, mpirun
from tests.mpi.rig import Rig, assert_repaired, finish, program

INPUTS = Path(__file__).with_name("inputs")
ONE_THREAD = ["env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"]


@pytest.mark.slow
def test_hpcc(rig: Rig, either_path: Lab | None) -> None:
    shutil.copy(INPUTS / "hpccinf.txt", rig.folder)
    job = rig.start(["hpcc"], either_path, "--faults", FAULTS, launcher=["--wdir", rig.folder])
    assert_repaired(finish(job, either_path))
    # hpcc exits with 0 on wrong data too.
    report = (rig.folder / "hpccoutf.txt").read_text()
    assert "\nSuccess=1\n" in report
    assert set(re.findall(r"_Errors=(\d+)", report)) == {"0"}
    assert "FAILED" not in report


@pytest.mark.quick("memif")
def test_netpipe_integrity(rig: Rig, either_path: Lab | None) -> None:
    job = rig.start(["NPopenmpi", "-i", "-n", "5"], either_path, "--faults", FAULTS)
    assert_repaired(finish(job, either_path))
    assert job.output.count("Integrity check passed") >= 40
    assert "failed" not in job.output


@pytest.mark.parametrize("name, table", [("xdlu", "LU.dat"), ("xdqr", "QR.dat")])
def test_scalapack(rig: Rig, either_path: Lab | None, name: str, table: str) -> None:
    shutil.copy(INPUTS / table, rig.folder)
    tester = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "scalapack/openmpi-tests", name)
    job = rig.start([*ONE_THREAD, tester], either_path, "--faults", FAULTS, launcher=["--wdir", rig.folder])
    assert_repaired(finish(job, either_path))
    passed, failed, skipped = map(int, re.findall(r"(\d+) tests (?:completed and|skipped)", job.output))
    assert passed >= 12 and (failed, skipped) == (0, 0), job.output


@pytest.mark.slow
def test_cp2k_finds_the_energy_that_it_finds_over_tcp(rig: Rig, lab: Lab) -> None:
    def energy(job: Job) -> float:
        assert "SCF run converged" in job.succeed()
        return float(re.findall(r"ENERGY\| Total FORCE_EVAL.* (-\S+)", job.output)[0])

    cp2k = [*ONE_THREAD, "cp2k.psmp", str(INPUTS / "ammonia.inp")]
    tcp = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "eth1"]
    with Job(mpirun(cp2k, lab, options=tcp), rig.folder, lab, timeout=180) as reference:
        expected = energy(reference)
    for path in (lab, None):
        job = rig.start(cp2k, path, "--faults", FAULTS, timeout=180)
        assert_repaired(finish(job, path))
        assert energy(job) == pytest.approx(expected, abs=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--no-shm"]])
def test_two_ranks_work_while_54_wait(rig: Rig, lab: Lab, options: list[str]) -> None:
    job = rig.start(program("crowd"), lab, "--faults", FAULTS, *options, per_host=28)
    assert_repaired(job.carried(*["udp"] * 56))
