"""The routes through libfabric: MPICH, and Open MPI without Sluice's own components."""

import pytest

from tests.lab.libraries import MPICH
from tests.mpi.rig import Rig, require

LOOPBACK = ["--driver", "udp:lo", "--no-shm"]


@pytest.mark.parametrize("hook", ["", "noop"])
def test_sends_of_mpich_do_not_wait_for_their_receives(rig: Rig, hook: str) -> None:
    """These are more than a peer has credit for."""
    launcher = require(MPICH).launcher(MPICH.program("unreceived", 8000, 300), None)
    job = rig.launch(["env", f"FI_HOOK={hook}", *launcher], None, *LOOPBACK, timeout=30)
    assert job.carried("udp:lo", "udp:lo")["credit_stalls"] > 0
