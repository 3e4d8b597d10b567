"""Sluice and DPDK as guests in the application's process."""

import pytest

from tests.mpi.rig import Rig, finish, program


@pytest.mark.quick("fork")
@pytest.mark.parametrize("case", ["fork", "system", "signals"])
def test_with_dpdk_loaded(rig: Rig, case: str) -> None:
    rig.run(program("process", case), None)


@pytest.mark.parametrize("binding", ["none", "hwthread:overload-allowed"])
def test_affinity_stays(rig: Rig, binding: str) -> None:
    finish(rig.start(program("process", "affinity"), None, launcher=["--bind-to", binding]), None)
