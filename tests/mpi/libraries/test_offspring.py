"""Intel MPI and MVAPICH, which descend from MPICH. CI does not install them."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.lab.hosts import Lab, run
from tests.lab.jobs import FAULTS, SLUICE
from tests.lab.libraries import MPICH, PROGRAMS, ROOT
from tests.mpi.rig import Rig, assert_repaired, require


@pytest.mark.parametrize("variable", ["SLUICE_TEST_INTEL_MPI", "SLUICE_TEST_MVAPICH"])
def test_a_job_runs_on_sluice(rig: Rig, lab: Lab, variable: str) -> None:
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to where that library is installed; see docs/reference/mpi.md")
    prefix, built = Path(os.environ[variable]), rig.folder / "exchange"
    # Intel's run-time package has no headers, but MPICH's ABI.
    headers = prefix if (prefix / "include/mpi.h").exists() else require(MPICH).prefix
    run("gcc", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{headers}/include", f"{PROGRAMS}/messages/exchange.c",
        f"{PROGRAMS}/check.c", f"-L{prefix}/lib", "-lmpi", f"-Wl,-rpath,{prefix}/lib", "-o", str(built))
    hosts = ",".join(host.launcher_address for host in lab.hosts)
    variants: list[list[str]] = [[], ["--no-shm"]]
    for options in variants:
        job = rig.launch([prefix / "bin/mpiexec", "-n", "4", "-ppn", "2", "-hosts", hosts, "-launcher", "rsh",
                          "-launcher-exec", lab.remote_shell, "-iface", "eth0", built, "10"],
                         lab, "--driver", "udp:eth1", "--faults", FAULTS, *options)
        assert_repaired(job.carried(*["udp:eth1"] * 4))


@pytest.mark.quick
def test_each_gets_the_variables_that_it_reads() -> None:
    script = f'eval "$({SLUICE} env --no-shm)"; echo "$I_MPI_OFI_PROVIDER $I_MPI_FABRICS"; env | grep ^MVP_'
    result = subprocess.run(["sh", "-c", script], env=os.environ | {"I_MPI_OFI_PROVIDER": "mlx"},
                            capture_output=True, text=True, timeout=60)
    assert result.stdout == "sluice ofi\nMVP_COLL_SELECTION_TUNING_JSON_FILE=\n", result.stderr
