"""Open MPI's OpenSHMEM runs on UCX alone, and its users are told so."""

import shutil
from pathlib import Path

import pytest

from tests.lab.hosts import Lab, run
from tests.lab.jobs import mpirun
from tests.mpi.rig import Rig, finish

FAILS = "uses OpenSHMEM, which Sluice does not carry, so shmem_init will fail; run it without Sluice"
SOURCE = """
#include <mpi.h>
#include <shmem.h>

int main(int count, char** words) {
  if (count > 1) shmem_init();
  MPI_Init(&count, &words);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
"""


@pytest.fixture
def app(tmp_path: Path) -> Path:
    """Calls OpenSHMEM if it has an argument."""
    if not shutil.which("oshcc"):
        pytest.skip("this Open MPI has no OpenSHMEM")
    (tmp_path / "app.c").write_text(SOURCE)
    run("oshcc", str(tmp_path / "app.c"), "-o", str(tmp_path / "app"))
    return tmp_path / "app"


@pytest.mark.quick
def test_a_program_of_open_shmem_is_told_why_it_fails(rig: Rig, lab: Lab, app: Path) -> None:
    output = rig.launch(mpirun([app, "shmem"]), lab, "--driver", "memif").fail()
    assert output.count(FAILS) == 1
    assert "built_with_libfabric" not in output


def test_oshrun_shows_what_a_script_hides(rig: Rig, lab: Lab, app: Path) -> None:
    launcher = ["oshrun", *mpirun(["sh", "-c", f"{app} shmem"])[1:]]
    assert f'"oshrun" {FAILS}' in rig.launch(launcher, lab, "--driver", "memif").fail()


@pytest.mark.parametrize("options, line", [([], FAILS), (["-x", "UCX_TLS=all"], "those calls go over UCX")],
                         ids=["without_ucx", "with_ucx"])
def test_its_mpi_calls_still_run_on_sluice(rig: Rig, lab: Lab, app: Path, options: list[str],
                                           line: str) -> None:
    job = rig.start([app], lab, launcher=options)
    finish(job, lab)
    assert line in job.output
