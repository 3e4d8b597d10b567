"""MPI's promises about messages."""

import re
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import FAULTS
from tests.mpi.rig import Rig, assert_repaired, finish, program


def require_memory(gib: int) -> None:
    available_kib = int(re.findall(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[0])
    if available_kib < gib << 20:
        pytest.skip(f"needs {gib} GiB of free memory")


def test_sizes_from_0_to_8_mib(rig: Rig, either_path: Lab | None) -> None:
    assert_repaired(rig.run(program("sizes"), either_path, "--faults", FAULTS))


@pytest.mark.quick("memif-wildcards")
@pytest.mark.parametrize("case", ["probe", "mprobe", "cancel", "truncation", "wildcards", "posting_order",
                                  "ssend", "self", "reverse"])
def test_matching(rig: Rig, either_path: Lab | None, case: str) -> None:
    counters = rig.run(program("matching", case), either_path, "--faults", FAULTS)
    assert_repaired(counters)
    assert (counters["self_messages"] > 0) == (case == "self")


def test_a_clean_wire_shows_no_damage(rig: Rig, either_path: Lab | None) -> None:
    counters = rig.run(program("exchange", 20), either_path)
    assert [counters[name] for name in ["drop_crc", "drop_auth", "drop_malformed"]] == [0, 0, 0]


def test_transfers_go_on_while_both_ranks_sleep(rig: Rig, either_path: Lab | None) -> None:
    assert rig.run(program("background"), either_path)["keeper_polls"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("size", [1 << 10, 16 << 10, 1 << 20])
def test_2_gib_unreceived_cost_at_most_128_mib(rig: Rig, size: int) -> None:
    require_memory(4)
    job = rig.start(program("flood", size), None, timeout=120)
    finish(job, None)
    assert int(re.findall(r"grew by (\d+) KiB", job.output)[0]) <= 128 << 10


@pytest.mark.slow
def test_a_message_past_4_gib(rig: Rig) -> None:
    require_memory(10)
    assert rig.run(program("huge"), None, timeout=300)["rx_bytes"] > 1 << 32
