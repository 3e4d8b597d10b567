"""MPI jobs between two guests, on NICs and kernel parts that test hosts lack. One boot runs them all."""

import os
from pathlib import Path

import pytest

from tests.lab.jobs import read_stats, totals
from tests.mpi.network.test_ipv6 import PROGRAMS
from tests.mpi.rig import assert_repaired
from tests.vm.guest import boot_two, output_of, why_no_guest

pytestmark = pytest.mark.slow

# A name, the driver, the link to drop in mid-job, and the program.
# The bond comes first, as its members share an interrupt with a NIC that DPDK then takes.
JOBS = {"bond": "xdp:bond0 member0 exchange 3",
        "verbs": "verbs:rxe0 - exchange 5",
        "virtio": "dpdk:0000:00:05.0 virtio exchange 3",
        "intel": "dpdk:0000:00:06.0 intel exchange 3"}
# These take minutes under emulation.
if os.environ.get("SLUICE_TEST_ALL_ON_VERBS"):
    JOBS |= {"-".join(["verbs", *words]): " ".join(["verbs:rxe0 -", *words])
             for words in [*PROGRAMS, ("process", "fork")]}


@pytest.fixture(scope="module")
def results(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if reason := why_no_guest():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("guests")
    (folder / "jobs").write_text("".join(f"{name} {job}\n" for name, job in JOBS.items()))
    boot_two(Path(__file__).with_name("jobs.sh").resolve(), folder, timeout=100 * len(JOBS))
    return folder


@pytest.mark.parametrize("name", JOBS)
def test_the_job_finishes_with_the_right_data(results: Path, name: str) -> None:
    output_of(results, name)
    endpoints = read_stats(results / f"{name}-stats")
    assert [endpoint.driver for endpoint in endpoints] == [JOBS[name].split()[0]] * 2
    assert totals(endpoints)["peers_lost"] == 0
    if "exchange" in JOBS[name]:
        assert_repaired(totals(endpoints))


@pytest.mark.parametrize("name", ["virtio", "intel"])
def test_the_rank_says_that_its_link_has_gone_and_come_back(results: Path, name: str) -> None:
    output = output_of(results, name)
    assert output.index("has lost its link") < output.index("has its link again")


def test_the_bond_has_moved_to_its_other_member(results: Path) -> None:
    assert "active_slave eth2" in (results / "bond.bond").read_text()
