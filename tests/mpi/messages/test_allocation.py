"""The steady fast path allocates nothing. programs/process/steady.c says what steady means."""

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import read_stats, totals
from tests.mpi.rig import Rig, program


def test_on_the_network(rig: Rig, either_path: Lab | None) -> None:
    assert rig.run(program("steady"), either_path)["unexpected_messages"] > 0


@pytest.mark.quick
def test_in_shared_memory(rig: Rig) -> None:
    job = rig.start(program("steady"), None, driver="udp:lo")
    job.succeed()
    counters = totals(read_stats(job.stats))
    assert counters["shm_messages"] > 0 and counters["unexpected_messages"] > 0
