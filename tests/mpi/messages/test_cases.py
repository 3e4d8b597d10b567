"""Programs that are right on each library's own TCP, and so must be right on Sluice with no option."""

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS, Command, read_stats, totals
from tests.lab.libraries import DEBIAN_13, MPICH, OPEN_MPI_5, Library
from tests.mpi.rig import Rig, assert_repaired, driver_for

CASES = ["restart", "completion", "order", "growth", "freed", "cancel", "send_first"]


def run_passing(rig: Rig, lab: Lab | None, launcher: Command, processes: int,
                *options: str) -> dict[str, int]:
    job = rig.launch(launcher, lab, "--driver", driver_for(lab), *options)
    assert job.succeed().count("passed") == processes, job.output
    assert "PMIX ERROR" not in job.output, "the launcher misread an address"
    endpoints = read_stats(job.stats)
    assert sum(endpoint.counters["rx_messages"] > 0 for endpoint in endpoints) >= processes
    counters = totals(endpoints)
    assert counters["peers_lost"] == 0
    return counters


def test_cases(rig: Rig, either_path: Lab | None, library: Library) -> None:
    launcher = library.launcher(library.program("cases", *CASES), either_path)
    assert_repaired(run_passing(rig, either_path, launcher, 2, "--faults", FAULTS))


@pytest.mark.quick("openmpi4")
def test_cases_within_a_host(rig: Rig, library: Library) -> None:
    # MPICH has shared memory of its own, which buffers less than its TCP.
    cases = [case for case in CASES if (library, case) != (MPICH, "send_first")]
    job = rig.launch(library.launcher(library.program("cases", *cases), None), None, "--driver", "udp:lo")
    assert job.succeed().count("passed") == 2, job.output
    assert library == MPICH or totals(read_stats(job.stats))["shm_messages"] > 0


def test_a_needless_resend_outlives_its_buffer(rig: Rig, lab: Lab, library: Library) -> None:
    launcher = library.launcher(library.program("cases", "unmapped"), lab)
    assert run_passing(rig, lab, launcher, 2, "--faults", "loss=10%,reorder=30%")["retransmits"] > 0


def test_a_ring_of_three_that_all_send_first(rig: Rig, library: Library) -> None:
    lab = rig.lab(3)
    many = [] if library == MPICH else ["send_many_first"]  # its own TCP does not buffer that many
    run_passing(rig, lab, library.launcher(library.program("cases", "send_first", *many), lab), 3)


def test_ranks_and_threads_spawn_at_once(rig: Rig, lab: Lab, library: Library) -> None:
    if library == DEBIAN_13:
        pytest.skip("its launcher can crash when ranks spawn at once, on TCP too")
    threads = 1 if library == OPEN_MPI_5 else 2  # with more, it can hang on its own TCP
    launcher = library.launcher(library.program("spawns", threads), lab,
                                options=[] if library == MPICH else ["--oversubscribe"])
    run_passing(rig, lab, launcher, 2 + 2 * threads)
