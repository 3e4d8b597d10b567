"""The C++ examples, built against an installed Sluice as its users would."""

import contextlib
import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.lab.hosts import run
from tests.lab.jobs import Job, read_stats

EXAMPLES = "share/doc/sluice/examples"


@pytest.fixture(scope="module")
def examples(prefix: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds ring, built with pkg-config, and farm, built with CMake."""
    folder = tmp_path_factory.mktemp("examples")
    flags = run("env", f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig", "pkg-config", "--cflags", "--libs",
                "sluice")
    run("g++", "-std=c++20", "-Wall", "-Werror", str(prefix / EXAMPLES / "ring.cpp"), *flags.split(),
        f"-Wl,-rpath,{prefix}/lib", "-o", str(folder / "ring"))
    run("cmake", "-GNinja", "-S", str(prefix / EXAMPLES), "-B", str(folder), f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", str(folder), "--target", "farm")
    return folder


@contextlib.contextmanager
def ranks(program: Path, size: int, folder: Path, *arguments: str, **settings: str) -> Iterator[list[Job]]:
    """Each first prints its process id."""
    variables = [f"FI_SLUICE_{name.upper()}={value}" for name, value in settings.items()]
    with contextlib.ExitStack() as cleanup:
        jobs = []
        for rank in map(str, range(size)):
            (folder / rank).mkdir()
            command = ["sh", "-c", 'echo $$; exec env "$@"', "sh", *variables,
                       str(program), str(folder / "addresses"), rank, str(size), *arguments]
            jobs.append(cleanup.enter_context(Job(command, folder / rank)))
        yield jobs


@pytest.mark.quick
def test_the_library_exports_only_the_api(prefix: Path) -> None:
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", "--demangle",
                  str(prefix / "lib/libsluice.so")).splitlines()
    assert "sluice::Node::address() const" in symbols
    assert [name for name in symbols if not re.match(r"sluice::Node::~?\w+\(", name)] == []


@pytest.mark.quick
def test_the_headers_need_only_the_standard_library(prefix: Path) -> None:
    text = "".join(header.read_text() for header in prefix.glob("include/**/*.hpp"))
    assert set(re.findall(r"#include (.*[./].*)", text)) == {'"sluice/types.hpp"'}


@pytest.mark.parametrize("driver, size", [("udp:lo", 3), ("memif", 2)])
def test_ring(examples: Path, tmp_path: Path, driver: str, size: int) -> None:
    with ranks(examples / "ring", size, tmp_path, driver=driver, shm="0", job=str(tmp_path),
               stats=str(tmp_path / "stats")) as jobs:
        for rank, job in enumerate(jobs):
            assert f"{rank} heard: hello from {(rank - 1) % size}\n" in job.succeed()
    endpoints = read_stats(tmp_path / "stats")
    assert len(endpoints) == size
    assert all(each.driver.startswith(driver[:3]) and each.counters["rx_frames"] for each in endpoints)


# A stopped process is as silent as a dead host, so only the timeout can find it.
@pytest.mark.parametrize("shm, fate", [("1", signal.SIGKILL), ("0", signal.SIGSTOP)])
def test_survivors_take_over_from_a_lost_peer(examples: Path, tmp_path: Path, shm: str, fate: int) -> None:
    with ranks(examples / "farm", 4, tmp_path, "2", driver="udp:lo", shm=shm, peer_timeout="1") as jobs:
        boss, first, victim, last = jobs
        os.kill(int(victim.await_output(r"(\d+)\nsquaring 2\n")[1]), fate)
        output = boss.succeed()
        # The other two computed for twice the timeout, and were not given up.
        assert re.findall(r"lost rank (\d+)", output) == ["2"]
        assert output.count("sluice: lost peer") == 1
        assert "the sum is 14\n" in output
        assert "squaring 2\n" in first.succeed() + last.succeed()
