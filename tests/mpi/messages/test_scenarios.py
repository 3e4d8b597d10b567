"""A few seeded scenarios on each library and path. docs/how-to/testing.md says how to run many."""

from pathlib import Path

import pytest

from tests.lab.hosts import why_no_hosts
from tests.lab.libraries import Library
from tests.mpi.scenarios.runner import Batch, failures


@pytest.mark.quick("openmpi4-memif-faults")
@pytest.mark.parametrize("path, faults, ranks, threads, seeds", [
    pytest.param("udp", False, 5, False, range(0, 20), id="udp"),
    pytest.param("udp", True, 2, True, range(100, 130), id="udp-faults-threads"),
    pytest.param("memif", True, 2, False, range(200, 240), id="memif-faults"),
    pytest.param("shm", False, 3, False, range(715, 745), id="shm"),
])
def test_scenarios(tmp_path: Path, library: Library, path: str, faults: bool, ranks: int, threads: bool,
                   seeds: range) -> None:
    if reason := why_no_hosts():
        pytest.skip(reason)
    excused = 0
    for failure in failures(Batch(library, path, ranks, seeds, threads, faults), tmp_path):
        assert failure.tcp_fails_too, str(failure)
        excused += 1
        assert excused <= len(seeds) // 10, f"too many scenarios fail on TCP too to be a test\n{failure}"
