"""Ranks in containers. A script with a mount namespace stands in for each runtime."""

import shlex
import signal
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import BUILD, Command, mpirun
from tests.lab.libraries import MPICH, Library
from tests.mpi.rig import Rig, finish, program, require

UDP = ["--driver", "udp:eth1"]
NO_SLUICE = f"mount -t tmpfs none {BUILD}/lib"
LACKS = f"the container lacks the Sluice in {BUILD}, so MPI cannot start in it; mount that folder"
CHANGES = "the container drops or changes Sluice's variables"


def script(file: Path, text: str) -> Path:
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return file


def container(rig: Rig, setup: str, words: str = "apptainer exec --nv -B /data image") -> Command:
    """Runs `setup` and then what follows `words`, in mounts of its own."""
    name, *arguments = words.split()
    inside = shlex.quote(f'{setup} && exec "$@"')
    return [script(rig.folder / name, f'shift {len(arguments)}; exec unshare -m sh -c {inside} sh "$@"'),
            *arguments]


def test_a_container_without_sluice_is_named(rig: Rig, lab: Lab, library: Library) -> None:
    ranks = [*container(rig, NO_SLUICE), *library.program("digest")]
    assert LACKS in rig.launch(library.launcher(ranks, lab), lab, *UDP).fail()


def test_a_container_with_sluice_runs_without_a_word(rig: Rig, lab: Lab, library: Library) -> None:
    job = rig.launch(library.launcher([*container(rig, ":"), *library.program("digest")], lab), lab, *UDP)
    finish(job, lab)
    assert "the container" not in job.output


@pytest.mark.parametrize("words", [
    pytest.param("singularity exec --bind=/data image", marks=pytest.mark.quick),
    "ch-run -b /data image --", "enroot start --rw image", "podman run --rm --env-host -v /data:/data image"])
def test_each_runtime_is_checked_in_any_part_of_the_command(rig: Rig, lab: Lab, words: str) -> None:
    launcher = mpirun(program("digest"), lab, wrap={0: container(rig, ":", "docker run image"),
                                                    1: container(rig, NO_SLUICE, words)})
    output = rig.launch(launcher, lab, *UDP).fail()
    assert output.count(LACKS) == 1 and f"on {lab.hosts[1].name}: {LACKS}" in output


def test_srun_names_a_container_without_sluice(rig: Rig, lab: Lab, cluster: Command) -> None:
    srun = [*cluster, "srun", "--mpi=pmix", "-N", "2", *container(rig, NO_SLUICE), *program("digest")]
    assert LACKS in rig.launch(srun, lab, *UDP).fail()


def test_an_image_cannot_move_open_mpi_to_tcp(rig: Rig, lab: Lab) -> None:
    image = container(rig, "export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=eth1")
    assert CHANGES in rig.start([*image, *program("digest")], lab).fail()


@pytest.mark.parametrize("setup", ["export FI_PROVIDER=tcp", "unset FI_PROVIDER"])
def test_an_image_cannot_move_mpich_to_tcp(rig: Rig, lab: Lab, setup: str) -> None:
    ranks = [*container(rig, f"{setup} FI_TCP_IFACE"), *require(MPICH).program("digest")]
    assert CHANGES in rig.launch(MPICH.launcher(ranks, lab), lab, *UDP).fail()


@pytest.mark.parametrize("ending, status", [("exit 42", 42), ("kill $$", -signal.SIGTERM)])
def test_a_program_without_mpi_runs_and_ends_as_it_would(rig: Rig, lab: Lab, ending: str,
                                                         status: int) -> None:
    image = container(rig, f"{NO_SLUICE} && export file=mine")
    job = rig.launch([*image, "sh", "-c", f'echo "<$file|$1|$2>"; {ending}', "sh", "a  *", ""], lab, *UDP)
    assert job.wait() == status
    assert LACKS in job.output and "<mine|a  *|>" in job.output


@pytest.mark.parametrize("words", [
    "apptainer exec --new-switch image app input", "apptainer run image app", "apptainer exec -B",
    "apptainer exec -e image /opt/bin/sluice run -- app", "podman run image /bin/true", "ch-run image app",
    "wrapper apptainer exec image app"])
def test_a_command_in_doubt_is_left_alone(rig: Rig, words: str) -> None:
    name, *arguments = words.split()
    job = rig.launch([script(rig.folder / name, 'echo "$*"'), *arguments], None, "--driver", "memif")
    assert job.succeed().splitlines()[-1].split() == arguments
