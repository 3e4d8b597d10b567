"""A stream over paths that are not a perfect wire: jitter, distance, a changing route, and other traffic."""

import contextlib
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.contenders import PROGRAMS, Figures, figures_in, in_turn
from bench.report import Goal, number, print_goals, print_table
from tests.lab.hosts import Lab
from tests.lab.jobs import Job, SluiceJob, mpirun

SECONDS = 3
TCP_CONGESTION = 13  # the type checker does not know it in `socket`
SHARED_SECONDS = 6
# Frames of 1,538 bytes on the wire carry 1,416 bytes of a message. tc counts 1,514 of them.
WIRE_PER_PAYLOAD = 1514 / 1416


@dataclass(frozen=True)
class Line:
    delay_us: int
    jitter_us: int = 0
    is_rerouted: bool = False

    def __str__(self) -> str:
        return (f"{self.delay_us:,} us each way" + (f", {self.jitter_us:,} of jitter" if self.jitter_us
                                                    else "")
                + (", tripled half way" if self.is_rerouted else ""))


LINES = [Line(400, 500), Line(5000), Line(25000), Line(400, is_rerouted=True), Line(5000, is_rerouted=True),
         Line(150, 100), Line(900, 2000), Line(2200, 300), Line(12000, 700),
         Line(1300, 200, is_rerouted=True)]


def stream(lab: Lab, interface: str, seconds: int, over_sluice: bool, folder: Path) -> Job:
    program = [str(PROGRAMS / "stream"), str(seconds)]
    if over_sluice:
        return SluiceJob(["--driver", f"udp:{interface}"], mpirun(program, lab), folder, lab)
    options = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", interface]
    return Job(mpirun(program, lab, options=options), folder, lab)


def over_line(lab: Lab, program: Path, line: Line, over_sluice: bool) -> Figures:
    ends = [f"/run/netns/{host.name}" for host in lab.hosts]
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        with Job([program, *ends, str(line.delay_us), str(line.jitter_us)], Path(there)) as cable:
            cable.await_output("ready")
            for host in lab.hosts:
                host.ip(f"address add 198.19.1.{host.number}/24 dev eth2")
                host.ip("link set eth2 up")
            with stream(lab, "eth2", SECONDS, over_sluice, Path(here)) as job:
                if line.is_rerouted:
                    job.await_output("started")
                    time.sleep(SECONDS / 2)
                    cable.send_signal(signal.SIGUSR1)
                return figures_in(job)


@contextlib.contextmanager
def cubic_flow(lab: Lab) -> Iterator[None]:
    """From the first host to the second, as fast as TCP lets it."""
    def keep(call: Callable[[], object]) -> None:
        with contextlib.suppress(OSError):
            while call():
                pass

    with lab.hosts[1].entered():
        listener = socket.create_server((lab.hosts[1].address, 0))
    with lab.hosts[0].entered():
        sender = socket.socket()
    with listener, sender:
        sender.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, b"cubic")
        sender.connect(listener.getsockname())
        with listener.accept()[0] as receiver:
            threads = [threading.Thread(target=keep, args=[call]) for call in
                       [partial(sender.send, bytes(1 << 20)),
                        partial(receiver.recv_into, bytearray(1 << 20))]]
            for thread in threads:
                thread.start()
            try:
                yield
            finally:
                for end in [sender, receiver]:
                    end.shutdown(socket.SHUT_RDWR)
                for thread in threads:
                    thread.join()


def beside_cubic(lab: Lab, megabits: int, buffer_bytes: int, is_first: bool) -> Figures:
    lab.shape(lab.hosts[1], f"{megabits}mbit", buffer_bytes)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        if is_first:
            stack.enter_context(cubic_flow(lab))
        job = stack.enter_context(stream(lab, "eth1", SHARED_SECONDS, True, Path(folder)))
        if not is_first:
            job.await_output("started")
            time.sleep(0.1)
            stack.enter_context(cubic_flow(lab))
        rate = figures_in(job)["mb_s"]
    return {"share": rate * 8 * WIRE_PER_PAYLOAD / megabits}


def compare_networks(line_program: Path, rounds: int) -> None:
    with Lab() as lab:
        results = in_turn({f"{line}; {ours}": partial(over_line, lab, line_program, line, ours)
                           for line in LINES for ours in [True, False]}, rounds)
    speeds = {line: [results[f"{line}; {ours}"]["mb_s"] for ours in [True, False]] for line in LINES}
    print_table(["Line", "Sluice udp, MB/s", "btl/tcp, MB/s", "Ratio", "Goal", ""],
                [[str(line), number(ours), number(theirs), *Goal("", ours / theirs, at_least=0.9).row()[1:]]
                 for line, (ours, theirs) in speeds.items()])
    with Lab(bridged=True) as lab:
        shares = in_turn({
            f"our share of {megabits} Mb/s with {mebibytes} MiB of buffer; CUBIC starts {when}":
            partial(beside_cubic, lab, megabits, mebibytes << 20, when == "first")
            for megabits, mebibytes in [(200, 1), (1000, 2)] for when in ["first", "later"]}, rounds)
    print_goals(*(Goal(name, figures["share"], at_least=0.25, at_most=0.75) for name,
                  figures in shares.items()))
