"""`./dev demo`: runs echo.c over DPDK on a clean wire and on a damaged one, and shows the counters."""

import os
import sys
import tempfile
from pathlib import Path

from tests.lab.jobs import BUILD, FAULTS, JobError, SluiceJob, mpirun

SHOWN = {
    "tx_messages": "messages sent",
    "tx_frames": "frames sent",
    "fault_loss": "lost on purpose",
    "fault_corrupt": "damaged on purpose",
    "fault_duplicate": "doubled on purpose",
    "fault_reorder": "reordered on purpose",
    "drop_crc": "caught by the CRC",
    "drop_replay": "caught as a repeat",
    "drop_auth": "caught by the tag",
    "retransmits": "sent again",
}


def run_echo(title: str, *options: str) -> dict[str, int]:
    echo = BUILD / "examples/echo"
    options = ("--driver", "memif", *options)
    print(f"\n== {title}")
    print(f"$ sluice run {' '.join(options)} -- mpirun -np 2 {os.path.relpath(echo)}", flush=True)
    with tempfile.TemporaryDirectory() as folder, SluiceJob(options, mpirun([echo]), Path(folder)) as job:
        counters = job.carried("memif", "memif")
        print("\n".join(job.lines_of(0)))
    return counters


def main() -> None:
    clean = run_echo("A clean wire")
    damaged = run_echo("A damaged wire", "--faults", FAULTS)
    print(f"\n== Counters of both ranks, from --stats\n{'':16} {'clean':>9} {'damaged':>9}")
    for name, meaning in SHOWN.items():
        print(f"{name:16} {clean[name]:9} {damaged[name]:9}  {meaning}")
    print("\nmemif is DPDK's cable in shared memory. It has no NIC and no switch, so these figures show\n"
          "what the stack costs, not what a cluster will see. `./dev bench` sets them beside TCP.")


if __name__ == "__main__":
    try:
        main()
    except JobError as error:
        sys.exit(f"demo: {error}")
