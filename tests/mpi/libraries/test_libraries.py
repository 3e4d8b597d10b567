"""One provider and one `sluice run` under Open MPI 4, Open MPI 5 and MPICH."""

import re

import pytest

from tests.lab.hosts import Lab, run
from tests.lab.jobs import FAULTS, Command, read_stats, totals
from tests.lab.libraries import MPICH, OPEN_MPI_4, OPEN_MPI_5, PROGRAMS, ROOT, Library
from tests.mpi.rig import Rig, assert_repaired, require

DAMAGED = ["--driver", "udp:eth1", "--faults", FAULTS]
COUNT_TCP = """table netdev watch {
    counter tcp_packets {}
    chain arriving {
        type filter hook ingress device eth1 priority 0; ip protocol tcp counter name tcp_packets;
    }
}"""


def run_damaged(rig: Rig, lab: Lab, library: Library, program: Command, per_host: int = 1) -> dict[str, int]:
    """Runs a job between the hosts under faults, and checks that Sluice carried it."""
    for host in lab.hosts:
        host.run(f"nft '{COUNT_TCP}'")
    job = rig.launch(library.launcher(program, lab, per_host=per_host), lab, *DAMAGED, timeout=120)
    ranks = per_host * len(lab.hosts)
    assert job.succeed().count("passed") == ranks
    endpoints = read_stats(job.stats)
    assert [endpoint.driver for endpoint in endpoints] == ["udp:eth1"] * ranks
    counters = totals(endpoints)
    assert_repaired(counters)
    assert counters["peers_lost"] == 0
    # The launchers talk on eth0 and loopback.
    assert all("packets 0 " in host.run("nft list counter netdev watch tcp_packets") for host in lab.hosts)
    return counters


def test_point_to_point(rig: Rig, lab: Lab, library: Library) -> None:
    assert run_damaged(rig, lab, library, library.program("sizes"))["rx_bytes"] > 16 << 20


@pytest.mark.parametrize("other", [OPEN_MPI_5, MPICH], ids=lambda library: str(library.name))
def test_matching(rig: Rig, lab: Lab, other: Library) -> None:
    cases = ["probe", "mprobe", "cancel", "truncation", "wildcards", "posting_order", "ssend", "self"]
    run_damaged(rig, lab, other, require(other).program("matching", *cases))


def test_matched_receives_and_persistent_sends_of_any_datatype(rig: Rig, lab: Lab, library: Library) -> None:
    run_damaged(rig, lab, library, library.program("datatypes"))


def test_collectives(rig: Rig, lab: Lab, library: Library) -> None:
    run_damaged(rig, lab, library, library.program("collectives", 6), per_host=2)


@pytest.mark.quick
def test_one_sided(rig: Rig, lab: Lab, library: Library) -> None:
    counters = run_damaged(rig, lab, library, library.program("windows"))
    assert counters["rx_bytes"] > 32 << 20
    # Open MPI 4 makes its one-sided calls of messages.
    assert (counters["one_sided_operations"] > 0) == (library != OPEN_MPI_4)


def test_threads(rig: Rig, lab: Lab, library: Library) -> None:
    run_damaged(rig, lab, library, library.program("threads"))


def test_dpdk_starts_and_carries_windows(rig: Rig, library: Library) -> None:
    job = rig.launch(library.launcher(library.program("windows"), None), None, "--driver", "memif", "--quiet")
    assert job.carried("memif", "memif")["rx_bytes"] > 32 << 20
    assert re.sub(r"\[.*>:|passed|\s", "", job.output) == "", "the library complained"


@pytest.mark.slow
def test_ulfm_spares_a_busy_rank_and_outlives_a_killed_one(rig: Rig) -> None:
    lab = rig.lab(3)
    launcher = require(OPEN_MPI_5).launcher(OPEN_MPI_5.program("survivors", 3), lab,
                                            options=["--with-ft", "ulfm"])
    job = rig.launch(launcher, lab, *DAMAGED, "--peer-timeout", "2")
    job.wait()
    assert job.output.count("2 survivors") == 2, job.output
    _killed, *survivors = sorted(read_stats(job.stats), key=lambda endpoint: endpoint.counters["peers_lost"])
    assert [endpoint.counters["peers_lost"] for endpoint in survivors] == [1, 1]
    assert all(endpoint.counters["rx_messages"] for endpoint in survivors)


@pytest.mark.parametrize("hidden", [False, True], ids=["named", "in_a_script"])
def test_an_mpi_without_libfabric_is_refused(rig: Rig, lab: Lab, hidden: bool) -> None:
    """Debian's MPICH has only UCX, on which this job would succeed."""
    digest = str(rig.folder / "digest")
    run("mpicc.mpich", f"-I{ROOT}", f"{PROGRAMS}/messages/digest.c", f"{PROGRAMS}/check.c", "-o", digest)
    launcher = ["mpiexec.mpich", "-n", "2", digest]
    if hidden:
        launcher = ["sh", "-c", " ".join(launcher)]
    output = rig.launch(launcher, lab).fail()
    assert "passed" not in output
    assert ("an_MPI_built_with_libfabric" if hidden else "an MPI built without libfabric") in output
