"""mpirun, Hydra's mpiexec and Slurm's srun, between test hosts."""

import re

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import BUILD, FAULTS, Command, SluiceJob, read_stats
from tests.lab.libraries import MPICH, Library
from tests.mpi.rig import Rig, install, program, require

AWKWARD = "a=b, 'c' $d"


def expected_digest() -> int:
    """What programs/messages/digest.c must print for two ranks."""
    words, rounds, limit = 20000, 20, 1 << 64
    result = 0
    for start in range(2):
        digest = 0
        for index in range(words):
            word = start * words + index
            for step in range(1, rounds + 1):
                word = word * 31 + (start + step) % 2
            digest = (digest * 33 + word) % limit
        result ^= digest
    return result


def check_digest_job(rig: Rig, lab: Lab, library: Library, launcher: Command, before: Command = ()) -> None:
    """The job gives the right result, and each rank has both the user's variable and Sluice's settings."""
    captures = rig.folder / AWKWARD
    options: Command = ["--driver", "udp:eth1", "--faults", FAULTS, "--capture", captures]
    with SluiceJob(options, launcher, rig.folder, lab, sluice=[*before, BUILD / "bin/sluice"]) as job:
        output = job.succeed()
    assert re.findall(r"digest (\d+)", output) == [str(expected_digest())]
    assert all(f"hello from {host.name}" in output for host in lab.hosts)
    busy = [endpoint for endpoint in read_stats(job.stats) if endpoint.counters["rx_bytes"] > 3_000_000]
    assert len(busy) == 2 and all(endpoint.counters["fault_loss"] for endpoint in busy)
    assert len(list(captures.glob("*.pcap"))) == 2


def greeting_then_digest(library: Library) -> Command:
    return ["sh", "-c", 'echo "$GREETING from $(hostname)"; exec "$@"', "sh", *library.program("digest")]


def test_a_library_s_own_launcher(rig: Rig, lab: Lab, library: Library) -> None:
    own = ["-genv", "GREETING", "hello"] if library == MPICH else ["-x", "GREETING=hello"]
    check_digest_job(rig, lab, library, library.launcher(greeting_then_digest(library), lab, options=own))


@pytest.mark.quick("openmpi4")
@pytest.mark.slow
def test_srun(rig: Rig, lab: Lab, library: Library, cluster: Command) -> None:
    if library.enter:
        pytest.skip("that library's system has no Slurm")
    interface = "pmi2" if library == MPICH else "pmix"
    srun = ["srun", f"--mpi={interface}", "-N", "2", "--export=ALL,GREETING=hello"]
    check_digest_job(rig, lab, library, [*srun, *greeting_then_digest(library)], before=cluster)


def test_a_host_without_sluice_fails_the_job(rig: Rig, lab: Lab, library: Library) -> None:
    sluice = install(rig.folder / "installed")
    # Each remote shell has mounts of its own, so this hides the folder there alone.
    hide = f"mount -t tmpfs none {sluice.parents[1]}"
    lab.remote_shell.write_text(lab.remote_shell.read_text().replace('sh -c "$*"', f'sh -c "{hide}; $*"'))
    launcher = library.launcher(library.program("digest"), lab)
    with SluiceJob(["--driver", "udp:eth1"], launcher, rig.folder, lab, sluice=[sluice]) as job:
        output = job.fail()
    assert "passed" not in output and str(sluice) in output, output


def test_a_node_without_sluice_fails_srun(rig: Rig, lab: Lab, cluster: Command) -> None:
    sluice = install(rig.folder / "installed")
    # Hidden from the nodes by being moved away just before srun starts.
    srun: Command = ["sh", "-c", 'mv "$0" gone && exec srun --mpi=pmix -N 2 "$1"',
                     sluice, *program("digest")]
    with SluiceJob([], srun, rig.folder, lab, sluice=[*cluster, sluice]) as job:
        output = job.fail()
    assert "passed" not in output and str(sluice) in output, output


def test_hydra_ends_a_job_whose_driver_cannot_start_on_one_host(rig: Rig, lab: Lab) -> None:
    lab.hosts[1].ip("link set eth1 down name other")
    job = rig.launch(require(MPICH).launcher(MPICH.program("digest"), lab), lab, "--driver", "udp:eth1")
    assert 'no interface "eth1"' in job.fail()
