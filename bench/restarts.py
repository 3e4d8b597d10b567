"""A stream that outlives its `sluice nic`, again and again."""

import signal
import statistics
import tempfile
import time
from pathlib import Path

from bench.report import Goal, print_goals
from tests.lab.hosts import Lab
from tests.lab.jobs import SLUICE, Job
from tests.lab.nic import Daemon

KILLS = 10
PAUSE_SECONDS = 5
# Of 1,500 bytes: far more than probes, and than a ring holds from before.
FLOWING_FRAMES = 2000


def serve_until_flowing(lab: Lab, stream: Job | None, folder: Path) -> tuple[Daemon, float]:
    """Starts a daemon, and gives the time from its start until the stream flows through it."""
    start = time.monotonic()
    daemon = Daemon(lab.hosts[0], "xdp:eth1", [], Path(tempfile.mkdtemp(dir=folder)))
    daemon.await_output("serving")
    while stream and daemon.counters()["tx_frames"] < FLOWING_FRAMES:
        if time.monotonic() > start + 10:
            raise stream.error("the stream did not flow again")
        time.sleep(0.02)
    return daemon, time.monotonic() - start


def measure_restarts() -> None:
    with Lab() as lab, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        daemon, _ = serve_until_flowing(lab, None, folder)
        seconds = KILLS * (PAUSE_SECONDS + 1) + 2
        via = f"{lab.remote_shell} {lab.hosts[1].launcher_address}"
        delays = []
        with Job([SLUICE, "perf", "stream", "--check", "--duration", str(seconds), "--driver", "nic",
                  "--peer-driver", "udp:eth1", "--peer-timeout", "60", "--via", via], folder, lab,
                 timeout=2 * seconds) as stream:
            time.sleep(1)
            for _ in range(KILLS):
                daemon.send_signal(signal.SIGKILL)
                daemon.wait()
                time.sleep(PAUSE_SECONDS)
                daemon, delay = serve_until_flowing(lab, stream, folder)
                delays.append(delay)
            stream.succeed()
    print_goals(Goal("s from a start until the stream flows: the median", statistics.median(delays)),
                Goal("the longest", max(delays), at_most=1))
