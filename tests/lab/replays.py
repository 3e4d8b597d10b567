"""Runs `sluice replay`, and says what it must find in the jobs of the test programs."""

import hashlib
import re
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.lab.jobs import SLUICE


class Message(NamedTuple):
    sender: int  # Open MPI sends the rank as the message's data
    tag: int
    size: int
    digest: str


def sent(sender: int, tag: int, content: bytes, size: int | None = None) -> Message:
    """With a `size`, the content is the part that was received."""
    return Message(sender, tag, size or len(content), hashlib.sha256(content).hexdigest()[:16])


def filled(size: int, seed: int) -> bytes:
    """As fill() of the test programs."""
    words = (((seed + 1) * 0x9E3779B97F4A7C15 + at) * 0xBF58476D1CE4E5B9 % 2**64 for at in range(0, size, 8))
    return b"".join(struct.pack("<Q", word ^ word >> 32) for word in words)[:size]


def run_replay(*words: str | Path, given: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
    """`given` is a capture for standard input."""
    return subprocess.run([SLUICE, "replay", *words, *([] if given is None else ["-"])], input=given or b"",
                          capture_output=True, timeout=60)


def replay(*words: str | Path, given: bytes | None = None) -> str:
    done = run_replay(*words, given=given)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def delivered(listing: str) -> list[Message]:
    """The program's own messages, by sender. Those of collectives have negative tags."""
    found = re.findall(r" tag=0x(\w+) data=0x(\w+) size=(\d+).* sha256=(\w+)$", listing, re.MULTILINE)
    messages = [Message(int(rank, 16), int(tag, 16), int(size), digest) for tag, rank, size, digest in found]
    return sorted((each for each in messages if each.tag < 2**31), key=lambda each: each.sender)


def tally(listing: str, socket: str) -> dict[str, int]:
    """What came to one endpoint, under the names of its counters."""
    line = re.search(rf"^To {re.escape(socket)}: (\d+) frames?, (\d+) messages?(.*)", listing, re.MULTILINE)
    assert line, listing
    drops = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", line[3])}
    return {"rx_frames": int(line[1]), "rx_messages": int(line[2]), **drops}
