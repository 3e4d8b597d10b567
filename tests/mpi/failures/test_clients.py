"""A server of MPI_Comm_accept outlives its clients, as it does on its library's own TCP."""

import contextlib
from pathlib import Path

import pytest

from tests.lab.hosts import Lab
from tests.lab.jobs import Command, Job, SluiceJob
from tests.lab.libraries import DEBIAN_13, MPICH, OPEN_MPI_4, OPEN_MPI_5, Library
from tests.mpi.rig import Rig, require

# Each is a client's arguments, and its options on Sluice. The last shows that the server still serves.
CLIENTS: list[tuple[Command, Command]] = [(["kill", "connected"], ["--no-shm"]), (["exit"], []),
                                          (["finalize"], [])]


class Jobs(contextlib.ExitStack):
    """Jobs of one rank that can connect to each other. Open MPI's need a server of its own for that."""

    def __init__(self, library: Library, transport: str, lab: Lab, folder: Path) -> None:
        super().__init__()
        self._library, self._on_tcp, self._lab, self._folder = library, transport == "tcp", lab, folder
        self._uri = folder / "uri"

    def start_runtime(self) -> None:
        library = self._library
        if library == OPEN_MPI_4:
            server = Job(["ompi-server", "--no-daemonize", "--report-uri", "+"], self._folder, self._lab)
            self._uri.write_text(self.enter_context(server).await_output(r"\S+;tcp\S+\n")[0])
        elif library != MPICH:
            prte = [*library.enter, library.prefix / "bin/prte", "--allow-run-as-root", "-H", "localhost:4"]
            self._launch("runtime", [*prte, "--report-uri", self._uri]).await_output("DVM ready")

    def start(self, name: str, arguments: Command, options: Command = ()) -> Job:
        library, uri = self._library, f"file:{self._uri}"
        program = library.program("clients", *arguments)
        if library in (MPICH, OPEN_MPI_4):
            launcher = library.tcp_launcher if self._on_tcp else library.launcher
            command = launcher(program, self._lab, options=[] if library == MPICH else ["--ompi-server", uri])
        else:
            tcp = ["-x", "OMPI_MCA_pml=ob1", "-x", "OMPI_MCA_btl=tcp,self",
                   "-x", "OMPI_MCA_btl_tcp_if_include=eth1"] if self._on_tcp else []
            command = [*library.enter, library.prefix / "bin/prun", "--allow-run-as-root", "--dvm-uri", uri,
                       "--bind-to", "none", "-n", "1", *tcp, *program]
        return self._launch(name, command, options)

    def _launch(self, name: str, command: Command, options: Command = ()) -> Job:
        (folder := self._folder / name).mkdir()
        (folder / "port").symlink_to(self._folder / "port")
        if self._on_tcp:
            return self.enter_context(Job(command, folder, self._lab))
        return self.enter_context(SluiceJob(["--driver", "udp:eth1", *options], command, folder, self._lab))


@pytest.mark.parametrize("transport", ["sluice", pytest.param("tcp", marks=pytest.mark.slow)])
def test_a_server_outlives_its_clients(rig: Rig, library: Library, transport: str) -> None:
    # Open MPI 5 ends a server whose client leaves without MPI_Finalize: in btl/tcp, and in Debian's runtime.
    is_fragile = library == DEBIAN_13 or (library, transport) == (OPEN_MPI_5, "tcp")
    clients = CLIENTS[-1:] if is_fragile else CLIENTS
    with Jobs(library, transport, rig.lab(1), rig.folder) as jobs:
        jobs.start_runtime()
        server = jobs.start("server", ["serve", str(len(clients))])
        server.await_output("ready")
        for number, (arguments, options) in enumerate(clients, 1):
            client = jobs.start(f"client-{number}", arguments, options)
            server.await_output(f"served {number}")
            (client.folder / "leave").touch()
            if arguments == ["finalize"]:
                client.succeed()
                continue
            client.wait()
            if transport == "sluice":
                server.await_output(f"(?s)(lost peer.*){{{number}}}")
        server.await_output("all served")


@pytest.mark.quick("mpich")
@pytest.mark.parametrize("library", [MPICH, OPEN_MPI_5], ids=lambda library: str(library.name))
def test_a_lost_rank_of_the_job_still_ends_a_wildcard_receive(rig: Rig, lab: Lab, library: Library) -> None:
    stranded = require(library).program("stranded", "wildcard", "connected")
    launcher = library.launcher(stranded, lab)
    job = rig.launch(launcher, lab, "--driver", "udp:eth1", "--peer-timeout", "1", timeout=20)
    job.await_output(r"(?s)ready \d+.*ready \d+")
    lab.cut()
    output = job.fail()
    assert f"lost peer {lab.hosts[1].address}:" in output and "check failed" not in output
