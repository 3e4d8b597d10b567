"""pml/sluice and btl/sluice, and how a job finds them or does without."""

import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import BUILD, SLUICE, Command, Job, SluiceJob, read_stats
from tests.lab.libraries import DEBIAN_13, OPEN_MPI_4, OPEN_MPI_5, Library
from tests.mpi.messages.test_cases import CASES
from tests.mpi.rig import Rig, install, require

LOOPBACK = ["--driver", "udp:lo", "--no-shm"]
# Open MPI's own report of its choice.
VERBOSE = ["--mca", "pml_base_verbose", "10"]
on_either_route = pytest.mark.parametrize("bare", [False, True], ids=["component", "ob1"])


@pytest.fixture(params=[OPEN_MPI_4, DEBIAN_13], ids=lambda library: str(library.name))
def with_headers(request: pytest.FixtureRequest) -> Library:
    return require(request.param)


def without_components(rig: Rig) -> Path:
    sluice = install(rig.folder / "bare")
    for component in sluice.parents[1].glob("lib/sluice/open_mpi/*/"):
        if component.is_dir():
            shutil.rmtree(component)
    return sluice


def start_version_4(rig: Rig, lab: Lab, bare: bool, program: Command) -> SluiceJob:
    return SluiceJob(["--driver", "udp:eth1", "--peer-timeout", "3"],
                     OPEN_MPI_4.launcher(program, lab, options=["--oversubscribe"]), rig.folder, lab,
                     sluice=[without_components(rig) if bare else SLUICE])


def test_it_is_the_default_and_right_where_ob1_is(rig: Rig, lab: Lab, with_headers: Library) -> None:
    cases = ["leftovers", "attached", "largest_tag", "tool"]
    cases += ["from_groups", "partitioned"] if with_headers == DEBIAN_13 else []
    program = with_headers.program("component", *cases)
    with Job(with_headers.tcp_launcher(program, lab), rig.folder, lab, timeout=30) as oracle:
        oracle.succeed()
    job = rig.launch(with_headers.launcher(program, lab, options=VERBOSE), lab, "--driver", "udp:eth1")
    job.carried("udp:eth1", "udp:eth1")
    assert job.output.count("select: component sluice selected") == 2


def test_a_second_session_opens_the_endpoint_again(rig: Rig) -> None:
    launcher = require(DEBIAN_13).launcher(DEBIAN_13.program("repaired", "sessions"), None)
    job = rig.launch(launcher, None, *LOOPBACK)
    assert job.succeed().count("passed") == 2 and job.output.count("sluice: ") == 1
    assert len(read_stats(job.stats)) == 4


@pytest.mark.parametrize("case", ["send_from_gpu", "receive_on_gpu", "managed"])
def test_a_gpu_buffer_is_refused_by_name(rig: Rig, case: str) -> None:
    program = ["env", f"LD_PRELOAD={BUILD}/tests/mpi/programs/libcuda.so.1",
               *OPEN_MPI_4.program("component", case)]
    job = rig.launch(OPEN_MPI_4.launcher(program, None), None, *LOOPBACK)
    if case == "managed":
        job.carried("udp:lo", "udp:lo")
    else:
        assert "given a GPU buffer" in job.fail()


@on_either_route
def test_a_rank_that_stays_at_the_cap_names_its_peer_once(rig: Rig, lab: Lab, bare: bool) -> None:
    with start_version_4(rig, lab, bare, OPEN_MPI_4.program("component", "overflow")) as job:
        peer = "rank 1" if bare else rf"peer {lab.hosts[1].address}:\d+ \(rank 1 on {lab.hosts[1].name}\)"
        job.await_output(f"a send to {peer} waits .* 256 MiB")
        time.sleep(0.5)
        assert job.output.count("a send to") == 1


@on_either_route
def test_a_buffered_send_outlives_the_finalize_of_its_sender(rig: Rig, lab: Lab, bare: bool) -> None:
    with start_version_4(rig, lab, bare, OPEN_MPI_4.program("component", "late_parent")) as job:
        assert job.succeed().count("passed") == 3


@on_either_route
def test_a_buffered_send_outlives_its_intercommunicator(rig: Rig, lab: Lab, bare: bool) -> None:
    with start_version_4(rig, lab, bare, OPEN_MPI_4.program("component", "freed_inter")) as job:
        job.carried("udp:eth1", "udp:eth1")


@pytest.mark.quick
def test_the_cases_pass_on_version_4_without_its_component(rig: Rig, lab: Lab) -> None:
    with start_version_4(rig, lab, True, OPEN_MPI_4.program("cases", *CASES)) as job:
        job.carried("udp:eth1", "udp:eth1")


def test_version_4_takes_ob1_until_its_component_is_added(rig: Rig) -> None:
    sluice = without_components(rig)

    def run(name: str) -> str:
        (rig.folder / name).mkdir()
        launcher = OPEN_MPI_4.launcher(OPEN_MPI_4.program("digest"), None, options=VERBOSE)
        with SluiceJob(LOOPBACK, launcher, rig.folder / name, sluice=[sluice]) as job:
            job.carried("udp:lo", "udp:lo")
            return job.output

    before = run("before")
    assert "component ob1 selected" in before and before.count("`sluice add-mpi mpicc`") == 1
    subprocess.run([sluice, "add-mpi", "mpicc.openmpi"], check=True, umask=0o077)
    added, = sluice.parents[1].glob("lib/sluice/open_mpi/*/mca_pml_sluice.so")
    assert added.stat().st_mode & added.parent.stat().st_mode & 0o004, "other users can read it"
    after = run("after")
    assert "component sluice selected" in after
    assert after.count("sluice:") == after.count("sluice: version") == 1


def test_an_open_mpi_on_which_no_repair_holds_is_refused(rig: Rig) -> None:
    """This stand-in loads but has no MPI calls. It fails the check, as a build with other layouts would."""
    library = rig.folder / "libmpi.so.40"
    source = rig.folder / "library.c"
    source.write_text("char ompi_mpi_comm_world[512];")
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wl,-soname,libmpi.so.40", source, "-o", library], check=True)
    run: Command = ["env", f"LD_LIBRARY_PATH={rig.folder}", f"XDG_CACHE_HOME={rig.folder}",
                    SLUICE, "run", "--"]
    cause = f'pml/ob1 of "{library}" needs repairs, and they fail the check'
    with Job([*run, *OPEN_MPI_4.program("component")], rig.folder) as job:
        assert cause in job.fail()
    with Job([*run, "echo", "started"], rig.folder) as job:
        assert cause in job.succeed() and "started" in job.output, "a program without MPI still runs"


@on_either_route
def test_version_4_answers_swaps_from_three_ranks(rig: Rig, bare: bool) -> None:
    with start_version_4(rig, rig.lab(3), bare, OPEN_MPI_4.program("component", "swaps")) as job:
        job.carried(*["udp:eth1"] * 3)


@pytest.mark.parametrize("wrapper, cause", [("gcc", "not Open MPI's compiler"), ("absent", "not Open MPI's"),
                                            ("", "lacks its internal headers")])
def test_add_mpi_says_why_it_cannot(wrapper: str, cause: str) -> None:
    result = subprocess.run([SLUICE, "add-mpi", wrapper or require(OPEN_MPI_5).prefix / "bin/mpicc"],
                            capture_output=True, text=True)
    assert result.returncode == 1 and cause in result.stderr


def test_a_script_may_start_another_open_mpi_than_the_one_on_the_path(rig: Rig, lab: Lab) -> None:
    launcher = require(OPEN_MPI_5).launcher(OPEN_MPI_5.program("windows"), lab)
    job = rig.launch(["sh", "-c", shlex.join(map(str, launcher))], lab, "--driver", "udp:eth1")
    assert job.carried("udp:eth1", "udp:eth1")["one_sided_operations"] > 0


def test_a_host_that_lacks_the_component_is_named(rig: Rig) -> None:
    sluice = without_components(rig)
    script = f'eval "$({SLUICE} env)"; exec {sluice} rank -- echo started'
    with Job(["sh", "-c", script], rig.folder) as job:
        assert "mca_pml_sluice.so\" is missing" in job.fail() and "started" not in job.output
