"""Jobs after `sluice env`: each runs on Sluice or fails, wherever its variables get lost."""

import shlex
import tempfile
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import SLUICE, Command, Job, read_stats
from tests.lab.libraries import MPICH, OPEN_MPI_4, Library
from tests.mpi.rig import Rig, require

GOOD = f'eval "$({shlex.quote(str(SLUICE))} env --driver udp:eth1 --stats "a=b, \'c\'")"'
BAD = f'eval "$({shlex.quote(str(SLUICE))} env --driver upd:eth1)"'


def line(command: Command) -> str:
    return shlex.join(map(str, command))


def type_in(rig: Rig, lab: Lab, *lines: str, before: Command = ()) -> tuple[int, str, int]:
    """Gives an interactive shell's status and output, and the number of ranks that Sluice carried."""
    folder = Path(tempfile.mkdtemp(dir=rig.folder))
    with Job([*before, "dash", "-ic", "\n".join(lines)], folder, lab) as job:
        status = job.wait()
    busy = [each for each in read_stats(folder / "a=b, 'c'") if each.counters["rx_bytes"] > 3_000_000]
    return status, job.output, len(busy)


def assert_stopped(result: tuple[int, str, int], cause: str) -> None:
    status, output, _ = result
    assert status != 0 and cause in output and "passed" not in output, output


@pytest.mark.quick("openmpi4")
def test_a_failed_env_stops_the_next_job(rig: Rig, lab: Lab, library: Library) -> None:
    job = line(library.launcher(library.program("digest"), lab))
    assert_stopped(type_in(rig, lab, BAD, job), "sluice_env_failed")


def test_hydra_cannot_leave_the_variables_behind_in_silence(rig: Rig, lab: Lab) -> None:
    def job(*options: str) -> str:
        # On the second host alone, since a rank beside mpiexec inherits its variables in any case.
        words = line(require(MPICH).launcher(MPICH.program("digest"), lab, options=options))
        return words.replace(lab.hosts[0].launcher_address, lab.hosts[1].launcher_address)

    assert_stopped(type_in(rig, lab, GOOD, job("-genvnone")), "mpiexec_kept_Sluices_variables")
    assert_stopped(type_in(rig, lab, GOOD, "HYDRA_ENV=none " + job()), "mpiexec_kept_Sluices_variables")
    status, output, carried = type_in(rig, lab, BAD, GOOD, line(MPICH.launcher(MPICH.program("digest"), lab)))
    assert (status, carried) == (0, 2), output


@pytest.mark.slow
def test_slurm_cannot_leave_the_variables_behind(rig: Rig, lab: Lab, cluster: Command) -> None:
    digest = line(OPEN_MPI_4.program("digest"))
    srun = f"srun --mpi=pmix -N 2 {digest}"
    prolog = rig.folder / "prolog"
    prolog.write_text("#!/bin/sh\necho print own prolog\n")
    prolog.chmod(0o755)
    batch = f"sbatch --export=NONE -N 2 -o batch --wrap {shlex.quote(srun)}"
    wait = 'while [ -n "$(squeue -h)" ]; do sleep 0.1; done; cat batch'
    for lines in ([f"export SLURM_EXPORT_ENV=NONE SLURM_TASK_PROLOG={prolog}", GOOD, GOOD, srun],
                  [GOOD, batch, wait]):
        status, output, carried = type_in(rig, lab, *lines, before=cluster)
        assert (status, output.count("passed"), carried) == (0, 2, 2), output
        assert output.count("own prolog") == (2 if srun in lines else 0)

    # The rest of the environment stays behind, as the user asked.
    _, output, _ = type_in(rig, lab, GOOD, "MINE=1 srun --export=NONE /usr/bin/env", before=cluster)
    assert "\nFI_PROVIDER=sluice\n" in output and "MINE" not in output

    bare = srun.replace("srun", "srun --export=NONE", 1)
    assert_stopped(type_in(rig, lab, BAD, bare, before=cluster), "sluice_env_failed")
    assert_stopped(type_in(rig, lab, GOOD, f"FI_PROVIDER=tcp {srun}", before=cluster),
                   'FI_PROVIDER is set to "tcp"')
