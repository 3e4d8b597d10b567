"""Types the tutorial and submits the Slurm script as their pages have them, and compares the output."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.lab.hosts import Lab, why_no_hosts
from tests.lab.jobs import BUILD, Job
from tests.lab.slurm import slurm

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
TUTORIAL = CHECKOUT / "docs/tutorial.md"
SLURM_PAGE = CHECKOUT / "docs/how-to/slurm.md"
NEXT_BLOCK = "--- next block ---\n"

# Every command is typed, `./dev demo` too. But its build is the one under test, so the calls of cmake that
# would configure and compile it do nothing. Nor does it find a package to install, after `./dev test`.
ALREADY_BUILT = 'cmake() { [[ $* == *--preset* ]] || command cmake "$@"; }; export -f cmake\n'

# What differs between runs and machines, in the order in which it is looked for.
VARYING = {
    # On a busy machine a rank may really lag. test_why.py holds each verdict to a job made for it.
    r"^(healthy: no rank is stuck, none lags, and no link loses packets|slow: the others wait most for .*)$":
        "MOVING",
    r"(^|(?<=job ))[0-9a-f]{6}(?= )": "JOB_ID",
    r"\b(node\d|sluice-[0-9a-f]{6}-\d)\b": "HOST_NAME",
    r"\d+\.\d+\.\d+\.\d+(:\d+)?": "ADDRESS",
    r"(?<![\w.])\d[\d.]*(%|[kM]| [num]?s)?(?![\w/])": "FIGURE",
    r" +": " ",
}


@dataclass
class Block:
    commands: str
    shown: str = ""


def blocks_of(page: Path) -> list[Block]:
    """The page's shell blocks, each with the `text` block that follows it."""
    blocks: list[Block] = []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "text":
            blocks[-1].shown = text
        else:
            blocks.append(Block(text))
    return blocks


def shape(line: str) -> str:
    for pattern, name in VARYING.items():
        line = re.sub(pattern, name, line)
    return line


def assert_shown(block: Block, printed: str) -> None:
    """Output that is shown whole must be exact. Of an excerpt, each line must appear but for what varies."""
    context = f"\n{block.commands}printed:\n{printed}"
    if "...\n" not in block.shown:
        assert printed == block.shown, context
        return
    shapes = [shape(line) for line in printed.splitlines()]
    for line in block.shown.splitlines():
        assert line == "..." or shape(line) in shapes, line + context


def type_in(blocks: list[Block], folder: Path, lab: Lab, *before: str | Path) -> list[str]:
    """Runs the blocks in one shell, which stops at any failure, and gives the output of each."""
    script = ALREADY_BUILT + f"echo {NEXT_BLOCK}".join(block.commands for block in blocks)
    shell = ["env", f"HOME={folder.parent}", f"SLUICE_BUILD={BUILD}", "bash", "-ec", script]
    with Job([*before, *shell], folder, lab, timeout=180) as job:
        return job.succeed().split(NEXT_BLOCK)


@pytest.fixture
def lab() -> Iterator[Lab]:
    """`sluice top` shows every job of its network namespace, so the tutorial too needs a test host."""
    if reason := why_no_hosts():
        pytest.skip(reason)
    with Lab() as hosts:
        yield hosts


def test_the_tutorial_works_as_it_stands(lab: Lab, tmp_path: Path) -> None:
    source = tmp_path / "sluice"
    source.mkdir()
    (source / "build").symlink_to(BUILD)
    shutil.copy(CHECKOUT / "dev", source)  # through a link, it would work in the checkout
    for name in ("examples", "packages.txt", "tests"):
        (source / name).symlink_to(CHECKOUT / name)

    blocks = blocks_of(TUTORIAL)
    every_cpu = ",".join(map(str, os.sched_getaffinity(0)))
    outputs = type_in(blocks, source, lab, "taskset", "-c", every_cpu)
    assert "sluice top" in blocks[-1].commands
    for block, printed in zip(blocks, outputs, strict=True):
        assert_shown(block, printed)


def test_the_batch_script_works_as_it_stands(lab: Lab, prefix: Path, tmp_path: Path) -> None:
    (tmp_path / ".local").symlink_to(prefix)
    folder = tmp_path / "first-job"
    folder.mkdir()
    batch = blocks_of(SLURM_PAGE)[0]
    (folder / "ring.sbatch").write_text(batch.commands)
    compile_ring = next(block for block in blocks_of(TUTORIAL) if "mpicc" in block.commands)
    submit = Block("""sbatch --quiet ring.sbatch
                      while [ -n "$(squeue -h)" ]; do sleep 0.1; done
                      cat ring.out""")
    with tempfile.TemporaryDirectory() as state, slurm(lab, Path(state)) as on_cluster:
        assert_shown(batch, type_in([compile_ring, submit], folder, lab, *on_cluster)[-1])
