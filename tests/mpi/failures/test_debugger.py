"""A rank that is stopped in gdb is waited for; one that is killed, or silent for another reason, is not."""

import os
import signal
import time
from pathlib import Path

import pytest

from tests.lab.captures import lines
from tests.lab.hosts import Lab, run
from tests.lab.jobs import Command, Job, SluiceJob
from tests.lab.libraries import MPICH, Library
from tests.lab.replays import replay
from tests.mpi.rig import HIDE_DEATH, Rig, program

TIMEOUT = 1
SHORT_TIMEOUT = ["--peer-timeout", str(TIMEOUT)]
SEEN = "is stopped in a debugger; waiting"
TOLD = "runs under a debugger and does not answer; waiting"
DISSECTOR = Path(__file__).parents[3] / "pcap/sluice.lua"


def gdb(folder: Path, *first: str, then: str) -> Command:
    """Runs the first commands, prints "halted", and does `then` once the folder holds the file `release`."""
    script = folder / "gdb-commands"
    script.write_text("\n".join([*first, "shell echo halted",
                                 f"shell until [ -e {folder}/release ]; do sleep 0.05; done", then, ""]))
    return ["gdb", "-nx", "-batch", "-readnever", "-iex", "set auto-solib-add off",
            "-iex", "set debuginfod enabled off", "-x", script]


def start_at_breakpoint(rig: Rig, lab: Lab, *arguments: str, then: str) -> SluiceJob:
    """The second rank is alone on its host, so only its own word can keep the first waiting."""
    debugger = [*HIDE_DEATH, *gdb(rig.folder, "break checkpoint", "run", then=then), "--args"]
    job = rig.start(program("debugged", *arguments), lab, *SHORT_TIMEOUT, wrap={1: debugger})
    job.await_output("halted")
    (job.folder / "ask").touch()
    job.await_output(TOLD)
    return job


def test_a_rank_at_a_breakpoint_is_waited_for_by_a_peer_that_is_new_to_it(rig: Rig, lab: Lab) -> None:
    job = start_at_breakpoint(rig, lab, then="continue")
    time.sleep(1.2 * TIMEOUT)
    (job.folder / "answer").touch()
    (rig.folder / "release").touch()
    job.await_output(r"(?s)passed.*passed")
    assert len(job.complaints) == 1, job.output


def test_a_rank_that_is_killed_at_a_breakpoint_is_lost(rig: Rig, lab: Lab) -> None:
    job = start_at_breakpoint(rig, lab, "connected", then="kill")
    (rig.folder / "release").touch()
    assert f"lost peer {lab.hosts[1].address}:" in job.fail()


def test_the_timeout_applies_again_after_a_detach(rig: Rig, lab: Lab) -> None:
    job = start_at_breakpoint(rig, lab, "connected", then="detach")
    (rig.folder / "release").touch()
    job.await_output("detached")
    time.sleep(1)  # for the news to cross
    os.kill(job.await_ready()[1], signal.SIGSTOP)
    assert "either that rank is stopped, as in a debugger, or its host or the network" in job.fail()


def test_a_neighbour_vouches_for_a_rank_that_gdb_has_attached_to(rig: Rig, lab: Lab,
                                                                 library: Library) -> None:
    """Ranks 0 and 1 have talked neither to the stopped rank 3 nor to its neighbour, which sees it itself."""
    frames, keys = rig.folder / "frames", rig.folder / "keys"
    waiting = 2 if library == MPICH else 3  # MPICH has shared memory of its own
    job = rig.launch(library.launcher(library.program("debugged"), lab, per_host=2), lab,
                     "--driver", "udp:eth1", *SHORT_TIMEOUT, "--capture", frames, "--keylog", keys)
    job.await_output(r"(?s)(ready \d+.*){4}")
    last = job.await_output(r"last (\d+)\s")[1]
    with Job([*gdb(rig.folder, then="detach"), "-p", last], rig.folder) as debugger:
        debugger.await_output("halted")
        (job.folder / "ask").touch()
        job.await_output(f"(?s)({SEEN}.*){{{waiting}}}")
        (job.folder / "answer").touch()
        (rig.folder / "release").touch()
        debugger.succeed()
    job.carried(*["udp"] * 4)
    assert len(job.complaints) == waiting, job.output
    assert_notes_are_accepted(frames, keys)


def assert_notes_are_accepted(frames: Path, keys: Path) -> None:
    def has_note(frame: dict[str, object]) -> bool:
        return frame["type"] == "ping" and frame["payload_size"] == 16

    capture = next(file for file in sorted(frames.glob("*.pcap"))
                   if any(has_note(frame) for line in lines(file) for frame in line["sluice"]))
    notes = [frame for line in lines(capture, "--keylog", keys)
             for frame in line["sluice"] if has_note(frame)]
    assert {(frame["verdict"], frame["auth"]) for frame in notes} == {("ok", "good")}
    listing = replay(capture, "--keylog", keys)
    assert "drop_malformed" not in listing and "drop_auth" not in listing
    verdicts = run("tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", str(capture), "-T", "fields",
                   "-d", "udp.port==1-65535,sluice", "-Y", 'sluice.type == "ping"', "-esluice.verdict")
    assert set(verdicts.replace(",", " ").split()) == {"ok"}


@pytest.mark.quick
def test_a_rank_on_memif_sees_the_other_stopped_and_then_killed(rig: Rig) -> None:
    job = rig.start(program("debugged", "connected"), None, *SHORT_TIMEOUT, wrap={1: HIDE_DEATH})
    with Job([*gdb(rig.folder, then="kill"), "-p", str(job.await_ready()[1])], rig.folder) as debugger:
        debugger.await_output("halted")
        (job.folder / "ask").touch()
        job.await_output(SEEN)
        (rig.folder / "release").touch()
        assert "lost peer" in job.fail()
