"""A full disk or `ulimit -f` ends the files of a rank, and never its job."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.lab.captures import frames_of, run_inspect
from tests.lab.hosts import run
from tests.lab.jobs import Command, SluiceJob, read_stats, totals
from tests.mpi.rig import Rig, program


def limited(size: int, mode: str = "default") -> Command:
    """Open MPI's own shared memory is a file of 4 MiB, so it is left out."""
    return ["env", "OMPI_MCA_btl=self", "prlimit", f"--fsize={size}", *program("limited", mode)]


def start(rig: Rig, command: Command, *options: str | Path, driver: str = "udp:lo") -> SluiceJob:
    return rig.start(command, None, *options, driver=driver)


def assert_each_rank_says_once(job: SluiceJob, *phrases: str) -> None:
    job.succeed()
    for rank in range(2):
        said = [line for line in job.lines_of(rank) if line.startswith("sluice:")]
        assert [sum(phrase in line for line in said) for phrase in phrases] == [1] * len(phrases), job.output


def assert_readable(folder: Path, files: int) -> None:
    done = run_inspect(folder)
    assert done.returncode == 0 and done.stderr == b"" and b" sluice" in done.stdout
    assert len(list(folder.iterdir())) == files


@pytest.mark.parametrize("driver, mode", [("udp:lo", "default"), ("udp:lo", "handled"), ("udp:lo", "blocked"),
                                          ("memif", "default")])
def test_a_limit_ends_the_capture(rig: Rig, driver: str, mode: str) -> None:
    folder = rig.folder / "frames"
    job = start(rig, limited(200_000, mode), "--no-shm", "--capture", folder, driver=driver)
    job.carried(driver, driver)
    assert_each_rank_says_once(job, 'ends here: File too large; the job goes on; raise "ulimit -f"')
    assert_readable(folder, 2)
    for capture in folder.iterdir():
        assert 200_000 - 66_000 < capture.stat().st_size <= 200_000 and frames_of(capture)


def test_halves_too_large_to_join_both_stay(rig: Rig) -> None:
    folder = rig.folder / "frames"
    job = start(rig, limited(1 << 20), "--no-shm", "--capture", folder, "--capture-size", "2M")
    assert_each_rank_says_once(job, "cannot join")
    done = run_inspect(folder)
    assert done.stdout.startswith(b"4 captures") and b"cut off" not in done.stderr


@pytest.mark.parametrize("size", [4096, 100_000])
def test_shared_memory_shrinks_to_fit(rig: Rig, size: int) -> None:
    job = start(rig, limited(size))
    job.succeed()
    counters = totals(read_stats(job.stats))
    assert counters["shm_messages"] > 0 and counters["tx_frames"] == 0


def test_a_limit_of_nothing_leaves_the_job_and_no_broken_file(rig: Rig) -> None:
    folder = rig.folder / "frames"
    job = start(rig, limited(0), "--capture", folder, "--keylog", rig.folder / "keys")
    assert_each_rank_says_once(job, "the capture", "the key log", "the stats file", "for shared memory")
    assert [*folder.iterdir(), *job.stats.iterdir()] == []


def test_the_key_log_ends_at_a_whole_line(rig: Rig) -> None:
    keys = rig.folder / "keys"
    output = start(rig, limited(300), "--keylog", keys).succeed()
    assert output.count("the key log") == 1
    assert keys.read_text().count("SLUICE_LINK") == 1 and keys.read_text().endswith("\n")


def test_a_message_to_a_log_that_is_at_the_limit_is_no_death(rig: Rig) -> None:
    start(rig, ["sh", "-c", 'exec "$@" 2>>log', "sh", *limited(0)]).succeed()


def test_memif_refuses_a_limit_that_no_ring_fits(rig: Rig) -> None:
    assert "too low for memif's shared memory" in start(rig, limited(30_000), driver="memif").fail()


@pytest.fixture
def disk(tmp_path: Path) -> Iterator[Path]:
    """Holds 256 KiB."""
    place = tmp_path / "disk"
    place.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k,nr_inodes=9", "none", place]).returncode != 0:
        pytest.skip("a small disk is a tmpfs, which this user may not mount")
    yield place
    run("umount", "--lazy", str(place))


@pytest.mark.quick
def test_a_full_disk_ends_the_capture(rig: Rig, disk: Path) -> None:
    job = start(rig, program("limited"), "--no-shm", "--capture", disk)
    assert_each_rank_says_once(job, "ends here: No space left on device; the job goes on; make room")
    done = run_inspect(disk)
    assert done.returncode == 0 and done.stderr == b""


@pytest.mark.parametrize("folder, phrase", [(".", "cannot make the capture"),
                                            ("new", "cannot make the folder")])
def test_a_disk_with_no_room_for_a_file_does_not_keep_the_job_from_starting(rig: Rig, disk: Path, folder: str,
                                                                            phrase: str) -> None:
    for name in range(8):
        (disk / str(name)).touch()
    job = start(rig, program("limited"), "--capture", disk / folder, "--keylog", disk / "keys")
    assert_each_rank_says_once(job, phrase, "cannot make the key log")
