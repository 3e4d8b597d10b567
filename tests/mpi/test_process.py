"""Sluice and DPDK as guests in the application's process."""

import pytest

from tests.mpi.rig import Rig, finish, program

# Debian's libfabric links two libraries for other hardware that take over SIGINT and SIGTERM as they load.
LEAVE_SIGNALS = ["-x", "IPATH_NO_BACKTRACE=1", "-x", "HFI_NO_BACKTRACE=1"]


@pytest.mark.parametrize("case", ["fork", "system", "signals"])
def test_with_dpdk_loaded(rig: Rig, case: str) -> None:
    finish(rig.start(program("process", case), None, launcher=LEAVE_SIGNALS), None)


@pytest.mark.parametrize("binding", ["none", "hwthread:overload-allowed"])
def test_affinity_stays(rig: Rig, binding: str) -> None:
    finish(rig.start(program("process", "affinity"), None, launcher=["--bind-to", binding]), None)
