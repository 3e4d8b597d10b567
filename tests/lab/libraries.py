"""The MPI libraries that tests run on, and their launchers."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.lab.hosts import Lab, run, why_no_hosts
from tests.lab.jobs import BUILD, HAS_OPEN_MPI_5, OTHER_SYSTEM, SLUICE, Command, mpirun

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests/mpi/programs"


@dataclass(frozen=True)
class Library:
    name: str
    variable: str = ""  # names its installation; the system's Open MPI has none

    @property
    def folder(self) -> Path:
        return Path(os.environ[self.variable]).resolve()

    @property
    def enter(self) -> Command:
        """Put before a command, this runs it on the system that has the library."""
        return [OTHER_SYSTEM, self.folder] if self == DEBIAN_13 and self.folder != Path("/") else []

    @property
    def prefix(self) -> Path:
        """Where the library is installed, on that system."""
        return Path("/usr") if self == DEBIAN_13 else self.folder

    def why_missing(self) -> str | None:
        if self == OPEN_MPI_4 and HAS_OPEN_MPI_5:
            return "this system's Open MPI is version 5"
        if self.variable and not os.environ.get(self.variable):
            return f"set {self.variable} to where {self.name} is installed; see docs/reference/mpi.md"
        return why_no_hosts() if self.enter else None

    def program(self, name: str, *arguments: object) -> Command:
        """A file of tests/mpi/programs or a folder of tests/mpi, built for this library if out of date."""
        folder = PROGRAMS.with_name(name)
        file = (self._built(folder / name, sorted(folder.rglob("*.c"))) if folder.is_dir()
                else self._built(PROGRAMS / name, sorted(PROGRAMS.glob(f"*/{name}.c"))))
        return [file, *map(str, arguments)]

    def _built(self, name: Path, sources: Sequence[Path]) -> Path:
        file = BUILD / name.relative_to(ROOT)
        if not self.variable:
            return file
        file = file.parent / self.name / file.name
        sources = [*sources, PROGRAMS / "check.c"]
        inputs = [*sources, *name.parent.rglob("*.h"),
                  self.folder / ("usr/bin" if self == DEBIAN_13 else "bin")]
        if not file.exists() or file.stat().st_mtime < max(path.stat().st_ctime for path in inputs):
            file.parent.mkdir(parents=True, exist_ok=True)
            run(*map(str, self.enter), "env", "OMPI_CC=gcc", "MPICH_CC=gcc", f"{self.prefix}/bin/mpicc",
                "-O1", "-g1", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT}", f"-Wl,-rpath,{self.prefix}/lib",
                *map(str, sources), "-o", str(file))
        return file

    def launcher(self, program: Command, lab: Lab | None, *, per_host: int = 1,
                 options: Command = ()) -> Command:
        """As jobs.mpirun, with this library's own launcher."""
        if not self.variable:
            return mpirun(program, lab, per_host=per_host, options=options)
        if self == DEBIAN_13:
            _add_component(self)
        hosts = [host.launcher_address for host in lab.hosts] if lab else ["localhost"]
        if lab and self == DEBIAN_13:
            hosts[0] = lab.hosts[0].name  # its launcher finds no slots at an address of its own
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
        return [*self.enter, *command, *options, *program]

    def tcp_launcher(self, program: Command, lab: Lab, *, per_host: int = 1,
                     options: Command = ()) -> Command:
        """A job without Sluice, on the library's own TCP transport."""
        if self == MPICH:
            settings = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "eth1",
                        "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}
        else:
            settings = {"pml": "ob1", "btl": "tcp,self", "btl_tcp_if_include": "eth1",
                        "osc": "sm,pt2pt" if self == OPEN_MPI_4 else "^ucx", "mpi_yield_when_idle": "1"}
        flag = "-genv" if self == MPICH else "--mca"
        words = [word for setting in settings.items() for word in (flag, *setting)]
        return self.launcher(program, lab, per_host=per_host, options=[*words, *options])


@functools.cache
def _add_component(library: Library) -> None:
    """Builds Sluice's component for an Open MPI with headers, once in a run of the tests."""
    run(*map(str, library.enter), str(SLUICE), "add-mpi", f"{library.prefix}/bin/mpicc")


OPEN_MPI_4 = Library("openmpi4")
OPEN_MPI_5 = Library("openmpi5", "SLUICE_TEST_OPENMPI5")
MPICH = Library("mpich", "SLUICE_TEST_MPICH")
DEBIAN_13 = Library("debian13", "SLUICE_TEST_DEBIAN13")  # its Open MPI 5, which has headers
LIBRARIES = [OPEN_MPI_4, OPEN_MPI_5, MPICH, DEBIAN_13]
