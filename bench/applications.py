"""Real programs on small inputs that communicate much: their times, and that their answers agree."""

import math
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.contenders import TCP, Figures, medians, runs_in_turn
from bench.report import number, print_table
from tests.lab.hosts import Lab
from tests.lab.jobs import Job, JobError, SluiceJob, mpirun

INPUTS = Path(__file__).with_name("inputs")
ENVIRONMENT = ["env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "WM_PROJECT_DIR=/usr/share/openfoam"]
# CP2K adds up some sums in the order in which their parts arrive.
SAME_ANSWER = 1e-12


@dataclass(frozen=True)
class Application:
    name: str
    preparations: Sequence[str]
    command: str
    seconds: str  # the last match of each of these patterns gives its figure
    answer: str
    log: str = "output"


APPLICATIONS = {
    "gromacs": Application(
        "GROMACS",
        ["gmx solvate -cs spc216 -box 2.6 -o water.gro -p topol.top", "gmx grompp -c water.gro -maxwarn 1"],
        "gmx_mpi mdrun -ntomp 1 -notunepme -dlb no -noconfout -reprod -pin off",
        r"Time:\s+\S+\s+(\S+)", r"Total Energy.*\n\s+(\S+)", "md.log"),
    "espresso": Application("Quantum ESPRESSO", [], "pw.x -nk 1 -in silicon.in",
                            r"electrons\s+:.*CPU\s+(\S+)s WALL", r"!\s+total energy\s+=\s+(\S+)"),
    "openfoam": Application("OpenFOAM", ["blockMesh", "decomposePar"], "icoFoam -parallel",
                            r"ExecutionTime = (\S+)", r"Courant Number mean: (\S+)"),
    "cp2k": Application("CP2K", [], "cp2k.psmp ammonia.inp", r" CP2K  +1 .* (\S+)\n",
                        r"ENERGY\| Total.*: +(\S+)"),
}

# Each path of Sluice, and the TCP that it is set against.
PAIRS = {"udp, offloads on": "btl/tcp, offloads on", "memif": "btl/tcp, offloads on",
         "udp, offloads off": "btl/tcp, offloads off", "xdp, offloads off": "btl/tcp, offloads off"}


def run(application: Application, prepared: Path, lab: Lab | None, driver: str | None) -> Figures:
    program = [*ENVIRONMENT, *application.command.split()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(prepared, name, dirs_exist_ok=True))
        if driver:
            launcher = mpirun(program, lab, options=[] if lab else ["--bind-to", "hwthread"])
            with SluiceJob(["--driver", driver], launcher, folder, lab, timeout=180) as ours:
                ours.carried(driver, driver)
        else:
            with Job(mpirun(program, lab, options=TCP["btl/tcp"].split()), folder, lab, timeout=180) as job:
                job.succeed()
        log = (folder / application.log).read_text()
    return {"seconds": float(re.findall(application.seconds, log)[-1]),
            "answer": float(re.findall(application.answer, log)[-1])}


def measure(key: str, on: Lab, off: Lab, rounds: int) -> Figures:
    """Median seconds by path."""
    application = APPLICATIONS[key]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(INPUTS / key, name, dirs_exist_ok=True))
        for command in application.preparations:
            with Job([*ENVIRONMENT, *command.split()], folder) as job:
                job.succeed()
        paths = {"udp, offloads on": (on, "udp:eth1"), "btl/tcp, offloads on": (on, None),
                 "memif": (None, "memif"),
                 "udp, offloads off": (off, "udp:eth1"), "btl/tcp, offloads off": (off, None),
                 "xdp, offloads off": (off, "xdp:eth1")}
        contenders: dict[str, Callable[[], Figures]] = {
            path: partial(run, application, folder, *where) for path, where in paths.items()}
        runs = runs_in_turn(contenders, rounds)
    answers = {path: [figures["answer"] for figures in each] for path, each in runs.items()}
    right = answers["btl/tcp, offloads on"][0]
    if not all(math.isclose(answer, right, rel_tol=SAME_ANSWER) for each in answers.values()
               for answer in each):
        raise JobError(f"{application.name} gave different answers: {answers}")
    return {path: medians(each)["seconds"] for path, each in runs.items()}


def compare_applications(rounds: int) -> None:
    with Lab() as on, Lab() as off:
        off.offloads(False)
        results = {application.name: measure(key, on, off, rounds) for key,
                   application in APPLICATIONS.items()}
    print_table(["Our time over TCP's", *PAIRS],
                [[name, *(f"{seconds[ours] / seconds[theirs]:.2f}" for ours, theirs in PAIRS.items())]
                 for name, seconds in results.items()])
    print_table(["Seconds", *next(iter(results.values()))],
                [[name, *map(number, seconds.values())] for name, seconds in results.items()])
    print("\nEvery run gave the answer that TCP gave.")
