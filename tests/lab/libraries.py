"""The MPI libraries that tests run on, and their launchers."""

import os
from dataclasses import dataclass
from pathlib import Path

from tests.lab.hosts import Lab, run
from tests.lab.jobs import BUILD, Command, mpirun

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Library:
    name: str
    variable: str = ""  # names its installation; the system's Open MPI has none

    @property
    def prefix(self) -> Path:
        return Path(os.environ[self.variable]).resolve()

    @property
    def endpoints_per_rank(self) -> int:
        """On udp. Open MPI 5 opens a second one for its windows."""
        return 2 if self == OPEN_MPI_5 else 1

    def why_missing(self) -> str | None:
        if self.variable and not os.environ.get(self.variable):
            return f"set {self.variable} to the folder where {self.name} is installed; see docs/mpi.md"
        return None

    def program(self, name: str, *arguments: object) -> Command:
        """One of tests/mpi/programs, built for this library if it is out of date."""
        file = BUILD / "tests/mpi/programs" / name
        if self.variable:
            file = file.parent / self.name / name
            sources = [ROOT / "tests/mpi/programs" / part for part in (f"{name}.c", "check.c")]
            library = self.prefix / "lib/libmpi.so"
            newest = max(path.stat().st_ctime for path in [*sources, library])
            if not file.exists() or file.stat().st_mtime < newest:
                file.parent.mkdir(exist_ok=True)
                run("env", "OMPI_CC=gcc", "MPICH_CC=gcc", f"{self.prefix}/bin/mpicc", "-O1", "-pthread",
                    f"-I{ROOT}", f"-Wl,-rpath,{library.parent}", *map(str, sources), "-o", str(file))
        return [file, *map(str, arguments)]

    def launcher(self, program: Command, lab: Lab | None, *, per_host: int = 1,
                 options: Command = ()) -> Command:
        """As jobs.mpirun, with this library's own launcher."""
        if not self.variable:
            return mpirun(program, lab, per_host=per_host, options=options)
        hosts = [host.launcher_address for host in lab.hosts] if lab else ["localhost"]
        slots = per_host if lab else 2
        listed = ",".join(f"{host}:{slots}" for host in hosts)
        command: list[str | Path] = [self.prefix / "bin/mpiexec", "-n", str(slots * len(hosts))]
        if self == MPICH:
            command += ["-hosts", listed]
            if lab:
                command += ["-launcher", "rsh", "-launcher-exec", lab.remote_shell, "-iface", "eth0"]
        else:
            command += ["--allow-run-as-root", "--bind-to", "none", "-H", listed]
            if lab:
                command += ["--prtemca", "plm_ssh_agent", lab.remote_shell,
                            "--prtemca", "plm_ssh_no_tree_spawn", "1", "--prtemca", "prte_if_include", "eth0"]
        return [*command, *options, *program]


OPEN_MPI_4 = Library("openmpi4")
OPEN_MPI_5 = Library("openmpi5", "SLUICE_TEST_OPENMPI5")
MPICH = Library("mpich", "SLUICE_TEST_MPICH")
LIBRARIES = [OPEN_MPI_4, OPEN_MPI_5, MPICH]
