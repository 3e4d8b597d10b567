"""`sluice why`, `sluice top --job` and a job's first and last lines, on jobs that hang, lag or are well."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.lab.hosts import Host, Lab, run
from tests.lab.jobs import SLUICE, Command, SluiceJob
from tests.lab.libraries import MPICH, OPEN_MPI_4, OPEN_MPI_5, Library
from tests.mpi.rig import Rig, program, require


def await_why(host: Host | None, pattern: str, *words: str | Path) -> str:
    """Asks until the first line fits, as a job takes a moment to count as stuck. Gives all lines."""
    deadline = time.monotonic() + 20
    while True:
        answer = subprocess.run([*(host.prefix if host else ()), SLUICE, "why", *words], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=20).stdout
        if re.match(pattern, answer) or time.monotonic() > deadline:
            assert re.match(pattern, answer), answer
            return answer
        time.sleep(0.2)


def await_pids(job: SluiceJob, ranks: int) -> list[int]:
    """Launchers differ in how they tag lines, so the order is that of the output."""
    job.await_output(rf"(?s)\A(?>.*?ready \d+\s){{{ranks}}}")
    return [int(pid) for pid in re.findall(r"ready (\d+)", job.output)]


def start(rig: Rig, lab: Lab, how: str, *options: str, library: Library = OPEN_MPI_4,
          per_host: int = 1) -> SluiceJob:
    launcher = require(library).launcher(library.program("hangs", how), lab, per_host=per_host)
    job = rig.launch(launcher, lab, "--driver", "udp:eth1", *options, timeout=120)
    await_pids(job, per_host * len(lab.hosts))
    return job


def near_miss(lab: Lab) -> str:
    one, two = (host.name for host in lab.hosts)
    return f"stuck: rank 1 on {two} waits for tag 8 from rank 0 on {one}, which sent tag 7\n"


def pid_of(host: Host, rank: int) -> int:
    ranks = json.loads(run(*host.prefix, str(SLUICE), "why", "--json"))["ranks"]
    return int(ranks[rank]["pid"])


@pytest.mark.quick("openmpi4")
def test_a_wrong_tag_is_explained_live_and_after_sigkill(rig: Rig, lab: Lab, library: Library) -> None:
    job = start(rig, lab, "tag", library=library)
    answer = await_why(lab.hosts[0], near_miss(lab))
    assert re.search(r"rank 0 on \S+ waits for rank 1 on \S+ to receive tag 7 \(MPI_COMM_WORLD", answer)
    assert re.search(r"waits for tag 8 from rank 0 on \S+ \(MPI_COMM_WORLD, 1000 bytes\), for \d", answer)
    await_why(None, near_miss(lab), job.stats)
    for pid in await_pids(job, 2):
        os.kill(pid, signal.SIGKILL)
    job.end()
    await_why(None, near_miss(lab), job.stats)


def test_a_stuck_job_stops_saving_and_its_files_outlive_a_death_beside_it(rig: Rig, lab: Lab) -> None:
    job = start(rig, lab, "cycle", per_host=2)
    await_why(None, "stuck: deadlock in a cycle", job.stats)
    saved = {path: path.stat().st_mtime_ns for path in job.stats.iterdir()}
    time.sleep(2.5)
    assert saved == {path: path.stat().st_mtime_ns for path in job.stats.iterdir()}
    os.kill(job.await_ready(4)[1], signal.SIGKILL)
    assert re.search(rf"lost peer \S+ \(rank 1 on {lab.hosts[0].name}\): its process has ended", job.fail())
    assert "lost rank" in await_why(None, "stuck: deadlock in a cycle", job.stats)


@pytest.mark.parametrize("how, line", [
    ("cycle", "stuck: deadlock in a cycle: rank 0 on \\S+-1 waits for rank 1 to receive tag 5, rank 1 on "
              ".* rank 2 on \\S+-3 waits for rank 0 to receive tag 5\n"),
    ("skips", "stuck: rank 2 on \\S+-3 has not reached the collective call .* it waits for tag 3 from"),
    ("lags", "slow: the others wait most for rank 2 on \\S+-3, which computes")],
    ids=["cycle", "skips", "lags"])
def test_three_ranks(rig: Rig, library: Library, how: str, line: str) -> None:
    lab = rig.lab(3)
    start(rig, lab, how, library=library)
    await_why(lab.hosts[1], line)


def test_a_rank_computes_and_then_finalizes_without_the_collective_call(rig: Rig, library: Library) -> None:
    lab = rig.lab(3)
    job = start(rig, lab, "computes", library=library)
    await_why(lab.hosts[1], r"waiting: rank 2 on \S+-3 has not reached the collective call .* it computes")
    (job.folder / "stop").touch()
    await_why(lab.hosts[1], r"stuck: rank 2 on \S+-3 has not reached the collective call")


@pytest.mark.parametrize("how, line", [
    ("communicator", r"stuck: rank 1 .* tag 7 from rank 0 on \S+ on MPI_COMM_WORLD, which sent tag 7 on co"),
    ("probe", r"stuck: deadlock in a cycle: rank 0 on \S+ waits in a probe for any tag from rank 1")],
    ids=["communicator", "probe"])
def test_two_ranks(rig: Rig, lab: Lab, library: Library, how: str, line: str) -> None:
    start(rig, lab, how, library=library)
    await_why(lab.hosts[1], line)


def test_a_healthy_job_then_a_stopped_rank(rig: Rig, lab: Lab, library: Library) -> None:
    job = start(rig, lab, "healthy", library=library, per_host=2)
    assert "4 of 4 ranks on 2 hosts answered" in await_why(lab.hosts[0], "healthy: ")
    pid = pid_of(lab.hosts[0], 3)
    os.kill(pid, signal.SIGSTOP)
    for host in lab.hosts:
        await_why(host, f"stuck: rank 3 on {lab.hosts[1].name} is stopped by a signal")
    os.kill(pid, signal.SIGCONT)
    (job.folder / "stop").touch()
    lines = re.findall("sluice: (.*)", job.succeed())
    assert re.fullmatch(r"version [\d.]+, driver udp:eth1, job \w{6} with 4 ranks on 2 hosts", *lines)
    assert not any(json.loads(path.read_text())["counters"]["peers_lost"] for path in job.stats.iterdir())


def test_a_cut_link_then_a_lossy_one(rig: Rig, lab: Lab, library: Library) -> None:
    one, two = (host.name for host in lab.hosts)
    job = start(rig, lab, "healthy", library=library)
    await_why(lab.hosts[0], "healthy: ")
    lab.cut()
    await_why(lab.hosts[0], f"stuck: nothing comes from rank 1 on {two}.* the link is cut")
    lab.drop("ip saddr 198.19.0.2 numgen random mod 100 < 10")
    await_why(lab.hosts[0], f"slow: the link from rank 1 on {two} to rank 0 on {one} .* loses packets")
    time.sleep(0.5)  # rank 1 looks at its links twenty times a second
    (job.folder / "stop").touch()
    assert re.search(rf"sluice: job \w+ was not healthy: rank 1 on {two} had to resend", job.succeed())


def test_a_third_host_tells_a_cut_link_from_a_dead_host(rig: Rig) -> None:
    lab = rig.lab(3)
    start(rig, lab, "healthy")
    lab.drop("ip saddr . ip daddr { 198.19.0.1 . 198.19.0.2, 198.19.0.2 . 198.19.0.1 }")
    answer = await_why(lab.hosts[0], r"stuck: the link from rank [01] on \S+ to rank [01] on .* is cut")
    assert "3 of 3 ranks" in answer


@pytest.mark.parametrize("options, lines", [([], 2), (["--quiet"], 0)], ids=["default", "quiet"])
def test_the_first_line_and_the_last(rig: Rig, lab: Lab, options: list[str], lines: int) -> None:
    job = rig.start(program("exchange", 5), lab, "--faults", "loss=5%", *options)
    assert job.succeed().count("sluice: ") == lines


@pytest.mark.slow
def test_srun_and_a_slurm_job_id(rig: Rig, lab: Lab, library: Library, cluster: Command) -> None:
    if library.enter:
        pytest.skip("that library's system has no Slurm")
    srun = ["srun", f"--mpi={'pmi2' if library == MPICH else 'pmix'}", "-N", "2"]
    with SluiceJob(["--driver", "udp:eth1"], [*srun, *library.program("hangs", "tag")], rig.folder, lab,
                   sluice=[*cluster, SLUICE]) as job:
        job.await_output("sluice: version .* job 1 with 2 ranks on 2 hosts")
        for name in ("1", " 1.0 "):
            assert "job 1: 2 of 2 ranks" in await_why(lab.hosts[0], near_miss(lab), name)
        await_why(lab.hosts[0], 'sluice: no job "2" answers on this host; name one of 1,', "2")


def test_with_two_jobs_one_must_be_named_and_top_shows_it_whole(rig: Rig, lab: Lab) -> None:
    jobs = [start(rig, lab, how) for how in ("tag", "healthy")]
    stuck, healthy = (job.await_output(r"job (\w+) with")[1] for job in jobs)
    choice = await_why(lab.hosts[0], "sluice: several jobs run on this host; name one of ")
    assert stuck in choice and healthy in choice
    await_why(lab.hosts[0], near_miss(lab), stuck.upper())
    report = run(*lab.hosts[0].prefix, str(SLUICE), "top", "--job", stuck, "--interval", "0.1")
    assert report.startswith(near_miss(lab))
    rows = re.findall(rf"^{stuck} +(\d) +(\S+) +udp:eth1 .* waits \S+ s for rank (\d)$", report, re.MULTILINE)
    assert rows == [("1", lab.hosts[1].name, "0"), ("0", lab.hosts[0].name, "1")]


def test_where_the_library_matches_it_says_what_cannot_be_seen(rig: Rig, lab: Lab) -> None:
    launcher = require(OPEN_MPI_5).launcher(OPEN_MPI_5.program("hangs", "tag"), lab)
    with SluiceJob(["--driver", "udp:eth1"], launcher, rig.folder, lab,
                   sluice=["env", "OMPI_MCA_pml=ob1", SLUICE]) as job:
        await_pids(job, 2)
        answer = await_why(lab.hosts[0], "stuck: every rank waits and none sends")
    assert "matches messages itself" in answer and "tag " not in answer


def test_another_user_learns_nothing(rig: Rig, lab: Lab) -> None:
    start(rig, lab, "tag")
    host = lab.hosts[0]
    [name] = set(re.findall(r"@(sluice-stats-\w+)", host.run("cat /proc/net/unix")))
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    for request in ("brief", "survey"):
        script = ("import socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); "
                  f"s.bind('\\0sluice-asks-{request}-1'); s.connect('\\0{name}'); print(len(s.recv(100)))")
        assert run(*host.prefix, "/usr/bin/python3", "-c", script) == "8\n"
        assert run(*host.prefix, *as_nobody, "/usr/bin/python3", "-c", script) == "0\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        result = subprocess.run([*host.prefix, *as_nobody, shutil.copy(SLUICE, folder), "why"],
                                capture_output=True, text=True, timeout=20)
    assert (result.returncode, result.stdout) == (1, "")
    assert "can be seen only by root" in result.stderr and lab.hosts[1].name not in result.stderr


def test_a_peer_s_host_name_stays_text(rig: Rig, lab: Lab) -> None:
    rename = ("import os, socket, sys; socket.sethostname('a\\033[2J\\n<b>'); "
              "os.execv(sys.argv[1], sys.argv[1:])")
    job = rig.start(program("hangs", "tag"), lab,
                    wrap={1: ["unshare", "--uts", "/usr/bin/python3", "-c", rename]})
    job.await_ready()
    answer = await_why(lab.hosts[0], r'stuck: rank 1 on "a\\x1b\[2J\\n<b>" waits for tag 8')
    assert answer.replace("\n", "").isprintable()


@pytest.mark.slow
def test_128_ranks_all_answer(rig: Rig) -> None:
    lab = rig.lab(4)
    start(rig, lab, "skips", per_host=32)
    answer = await_why(lab.hosts[0], r"stuck: rank 127 on \S+-4 has not reached the collective call")
    assert "128 of 128 ranks on 4 hosts answered" in answer and answer.count("\n") <= 6
