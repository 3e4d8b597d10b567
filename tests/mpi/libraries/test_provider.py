"""The routes through libfabric: MPICH, and Open MPI without Sluice's own components."""

import re
import shutil
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import BUILD, SLUICE, Command, Job, SluiceJob, read_stats
from tests.lab.libraries import DEBIAN_13, MPICH, OPEN_MPI_4, OPEN_MPI_5, Library
from tests.mpi.libraries.test_component import without_components
from tests.mpi.rig import Rig, require

LOOPBACK = ["--driver", "udp:lo", "--no-shm"]
REFUSED = "refusing mtl/ofi of"


@pytest.fixture
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty folder for the verdicts on repairs."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/sluice/repairs"


def on_cm(program: str, *arguments: str) -> Command:
    """Open MPI 5's launcher, told to take pml/cm even if it has Sluice's components."""
    return require(OPEN_MPI_5).launcher(OPEN_MPI_5.program(program, *arguments), None,
                                        options=["--mca", "pml", "cm"])


def environment_for_open_mpi_5(rig: Rig, *settings: str) -> Job:
    path = f"PATH={require(OPEN_MPI_5).prefix}/bin:/usr/bin:/bin"
    return Job(["env", path, "OMPI_MCA_pml=^sluice", *settings, SLUICE, "env"], rig.folder)


@pytest.mark.quick("noop")
@pytest.mark.parametrize("hook", ["", "noop"])
def test_sends_of_mpich_do_not_wait_for_their_receives(rig: Rig, hook: str) -> None:
    """These are too large to be injected."""
    launcher = require(MPICH).launcher(MPICH.program("unreceived", 64 << 10, 30), None)
    job = rig.launch(["env", f"FI_HOOK={hook}", *launcher], None, *LOOPBACK, timeout=30)
    job.carried("udp:lo", "udp:lo")


@pytest.mark.parametrize("hook", ["", "noop"])
def test_faults_of_cm_are_repaired(rig: Rig, hook: str) -> None:
    job = rig.launch(["env", f"FI_HOOK={hook}", *on_cm("repaired")], None, *LOOPBACK, "--quiet", timeout=30)
    job.carried("udp:lo", "udp:lo")
    assert job.output.split() == ["passed"] * 2


def test_a_second_session_is_repaired_too(rig: Rig) -> None:
    job = rig.launch(on_cm("repaired", "sessions"), None, *LOOPBACK, "--quiet", timeout=30)
    assert job.succeed().split() == ["passed"] * 2
    assert len(read_stats(job.stats)) == 4


def test_threads_restart_persistent_sends_and_buffer_others_on_cm(rig: Rig) -> None:
    rig.launch(on_cm("restarts", "100"), None, *LOOPBACK).carried("udp:lo", "udp:lo")


def test_gpu_buffers_on_cm_are_right_in_messages_and_refused_in_windows(rig: Rig) -> None:
    rig.launch(on_cm("gpu", "messages"), None, *LOOPBACK).carried("udp:lo", "udp:lo")
    assert "cannot register a GPU buffer" in rig.launch(on_cm("gpu", "put"), None, *LOOPBACK).fail()


def test_messages_and_windows_of_cm_share_the_one_endpoint_of_memif(rig: Rig) -> None:
    job = rig.launch(on_cm("windows"), None, "--driver", "memif")
    assert job.carried("memif", "memif")["one_sided_operations"] > 0


def test_an_early_release_has_windows_on_cm(rig: Rig, lab: Lab) -> None:
    launcher = require(DEBIAN_13).launcher(DEBIAN_13.program("windows"), lab, options=["--mca", "pml", "cm"])
    job = rig.launch(launcher, lab, "--driver", "udp:eth1")
    assert job.carried("udp:eth1", "udp:eth1")["one_sided_operations"] > 0


@pytest.mark.parametrize("open_mpi", [OPEN_MPI_4, OPEN_MPI_5], ids=lambda library: str(library.name))
def test_cm_is_refused_without_sluice_run(rig: Rig, open_mpi: Library) -> None:
    by_hand = ["env", "FI_PROVIDER=sluice", f"FI_PROVIDER_PATH={BUILD}/lib/libfabric",
               "FI_SLUICE_DRIVER=udp:lo"]
    launcher = require(open_mpi).launcher(open_mpi.program("repaired"), None,
                                          options=["--mca", "pml", "cm", "--mca", "mtl", "ofi"])
    with Job([*by_hand, *launcher], rig.folder) as job:
        assert re.search(f'{REFUSED} "/.*/libmpi.so.40"', job.fail())


def test_cm_is_refused_on_another_library_than_was_checked(rig: Rig) -> None:
    *launcher, program = on_cm("repaired")
    other = Path(shutil.copy(OPEN_MPI_5.prefix / "lib/libmpi.so.40", rig.folder))
    with other.open("ab") as file:
        file.write(b"rebuilt")
    script = f'LD_LIBRARY_PATH={OPEN_MPI_5.prefix}/lib LD_PRELOAD={other} exec "$0"'
    job = rig.launch([*launcher, "sh", "-c", script, program], None, *LOOPBACK)
    assert f'{REFUSED} "{other}"' in job.fail()


def test_a_library_on_which_the_repairs_fail_takes_ob1(rig: Rig, cache: Path) -> None:
    unrepairable = "OMPI_MCA_mtl_ofi_tag_mode=ofi_tag_1"
    with environment_for_open_mpi_5(rig, unrepairable) as job:
        output = job.succeed()
    assert "export OMPI_MCA_pml='ob1'" in output and "repairs_checked_on" not in output
    said = [line for line in output.splitlines() if line.startswith("sluice:")]
    assert len(said) == 1 and "do not set mtl_ofi_tag_mode" in said[0] and "pml/ob1" in said[0]
    with environment_for_open_mpi_5(rig, unrepairable, "OMPI_MCA_pml=cm") as job:
        assert "do not set mtl_ofi_tag_mode" in job.fail()


def test_the_verdict_on_a_library_is_kept(rig: Rig, cache: Path) -> None:
    def chosen(*settings: str) -> str:
        with environment_for_open_mpi_5(rig, *settings) as job:
            return job.succeed()

    assert "export OMPI_MCA_pml='cm'" in chosen()
    verdict, = cache.iterdir()
    verdict.write_text(verdict.read_text().removesuffix("passed") + "failed: this very file")
    assert "this very file" in chosen()
    verdict.write_text(verdict.read_text()[:-30])
    assert "export OMPI_MCA_pml='cm'" in chosen()
    assert "export OMPI_MCA_pml='cm'" in chosen("XDG_CACHE_HOME=/dev/null/nowhere")


@pytest.mark.parametrize("open_mpi", [OPEN_MPI_4, OPEN_MPI_5], ids=lambda library: str(library.name))
def test_ob1_restarts_buffered_sends_and_does_not_sleep(rig: Rig, open_mpi: Library) -> None:
    launcher = require(open_mpi).launcher(open_mpi.program("repaired"), None, options=["--mca", "pml", "ob1"])
    with SluiceJob(LOOPBACK, launcher, rig.folder, timeout=30, sluice=[without_components(rig)]) as job:
        job.carried("udp:lo", "udp:lo")
    assert job.output.count("passed") == 2 and "sleeps" not in job.output


@pytest.mark.parametrize("open_mpi", [OPEN_MPI_4, OPEN_MPI_5], ids=lambda library: str(library.name))
def test_sends_of_64_kib_on_ob1_do_not_wait_for_their_receives(rig: Rig, open_mpi: Library) -> None:
    launcher = require(open_mpi).launcher(open_mpi.program("unreceived", 64 << 10, 30), None,
                                          options=["--mca", "pml", "ob1"])
    with SluiceJob(LOOPBACK, launcher, rig.folder, timeout=30, sluice=[without_components(rig)]) as job:
        job.carried("udp:lo", "udp:lo")
