"""How a job ends when its program fails, or when Sluice cannot start."""

import signal
from pathlib import Path

import pytest

from tests.lab.hosts import Lab, run
from tests.lab.jobs import BUILD, SLUICE, Command, Job, SluiceJob
from tests.lab.libraries import MPICH, OPEN_MPI_4, Library
from tests.mpi.rig import Rig, install, require

UDP = ["--driver", "udp:eth1"]
CODE = 42  # as in programs/failures/ending.c


def on_second_host(script: str) -> Command:
    """Put before a program, this runs the script first, there alone."""
    return ["sh", "-c", f'case $(hostname) in *-2) {script};; esac; exec "$@"', "sh"]


def hide_from_second_node(lab: Lab, folder: Path) -> None:
    """Each slurmd has mounts of its own, which its tasks inherit."""
    daemon = next(pid for pid in lab.hosts[1].pids()
                  if Path(f"/proc/{pid}/cmdline").read_text().startswith("slurmd\0"))
    run("nsenter", "--mount", "--target", str(daemon), "mount", "-t", "tmpfs", "none", str(folder))


def test_mpi_abort_gives_its_code(rig: Rig, lab: Lab, library: Library) -> None:
    job = rig.launch(library.launcher(library.program("ending", "abort"), lab), lab, *UDP)
    assert job.wait() == CODE, job.output


@pytest.mark.quick
def test_hydra_gives_the_code_of_a_rank_that_has_finalized(rig: Rig, lab: Lab) -> None:
    job = rig.launch(require(MPICH).launcher(MPICH.program("ending", "late"), lab), lab, *UDP)
    assert job.wait() == CODE, job.output


@pytest.mark.parametrize("size", [8, 1 << 20])
def test_a_send_to_a_rank_of_mpich_that_has_finalized_is_explained(rig: Rig, lab: Lab, size: int) -> None:
    job = rig.launch(require(MPICH).launcher(MPICH.program("too_late", size), lab), lab, *UDP)
    assert job.fail().count(f"(rank 1 on {lab.hosts[1].name}), which has closed; that rank left out a") == 1


def test_a_user_of_mpich_can_still_ask_for_a_core_dump(rig: Rig, lab: Lab) -> None:
    program = ["sh", "-c", 'ulimit -c 0; "$@"; echo "status $?"; kill -KILL $$', "sh",
               *require(MPICH).program("ending", "abort")]
    launcher = MPICH.launcher(program, lab, options=["-genv", "MPIR_CVAR_COREDUMP_ON_ABORT", "1"])
    assert f"status {128 + signal.SIGABRT}" in rig.launch(launcher, lab, *UDP).fail()


@pytest.mark.parametrize("named", [False, True], ids=["by_path", "by_name"])
def test_hydra_ends_a_job_whose_provider_is_missing_on_one_host(rig: Rig, lab: Lab, named: bool) -> None:
    sluice = install(rig.folder / "installed")
    hide = f"mount -t tmpfs none {sluice.parents[1]}/lib"
    lab.remote_shell.write_text(lab.remote_shell.read_text().replace('sh -c "$*"', f'sh -c "{hide}; $*"'))
    program = [*(["env"] if named else []), *require(MPICH).program("digest")]
    with SluiceJob(UDP, MPICH.launcher(program, lab), rig.folder, lab, sluice=[sluice]) as job:
        assert ("getinfo" if named else "cannot read the provider") in job.fail()


def test_hydra_ends_a_job_in_which_one_host_of_four_differs(rig: Rig) -> None:
    lab = rig.lab(4)
    program = [*on_second_host("export FI_SLUICE_ENCRYPT=1"), *require(MPICH).program("digest")]
    assert "sluice: encryption is o" in rig.launch(MPICH.launcher(program, lab), lab, *UDP, timeout=30).fail()


@pytest.mark.slow
def test_srun_ends_a_step_of_mpich_that_cannot_start(rig: Rig, lab: Lab, cluster: Command) -> None:
    """With PMI-2, Slurm itself lets the other tasks wait for ever."""
    sluice = install(rig.folder / "installed")

    def failure(*words: str) -> str:
        command = [*cluster, sluice, "run", *UDP, "--", *words, *require(MPICH).program("digest")]
        with Job(command, rig.folder, lab, timeout=30) as job:
            return job.fail()

    def srun(script: str) -> list[str]:
        return ["srun", "--mpi=pmi2", "-N", "2", "-n", "4", *map(str, on_second_host(script))]

    assert 'no interface "eth7"' in failure(*srun("export FI_SLUICE_DRIVER=udp:eth7"))
    assert "sluice: encryption is o" in failure(*srun("export FI_SLUICE_ENCRYPT=1"))
    hide_from_second_node(lab, sluice.parents[1] / "lib")
    assert f"on {lab.hosts[1].name}: cannot read the provider" in failure(*srun(":"))


@pytest.mark.slow
def test_srun_ends_a_step_whose_component_one_node_lacks(rig: Rig, lab: Lab, cluster: Command) -> None:
    hide_from_second_node(lab, BUILD / "lib/sluice/open_mpi")
    srun = ["srun", "--mpi=pmix", "-N", "2", *OPEN_MPI_4.program("digest")]
    with SluiceJob(UDP, srun, rig.folder, lab, timeout=30, sluice=[*cluster, SLUICE]) as job:
        assert f"on {lab.hosts[1].name}: cannot find" in job.fail()
