"""`sluice doctor` on a test host, and under mpirun between test hosts."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.lab.hosts import Host, Lab
from tests.lab.jobs import BUILD, SLUICE, Job, mpirun
from tests.lab.libraries import MPICH, OPEN_MPI_5, Library
from tests.lab.nic import Daemon
from tests.mpi.rig import Rig, program, require

DOCTOR = [str(SLUICE), "doctor"]


def examine(host: Host, *options: str, before: tuple[str, ...] = ()) -> tuple[int, str]:
    result = subprocess.run([*host.prefix, *before, *DOCTOR, *options], capture_output=True,
                            text=True, timeout=60)
    return result.returncode, result.stdout + result.stderr


def has(report: str, pattern: str) -> bool:
    return re.search(pattern, report, re.MULTILINE) is not None


def frames_sent(host: Host) -> str:
    return host.run("cat /sys/class/net/eth0/statistics/tx_packets /sys/class/net/eth1/statistics/tx_packets")


def fake_program(file: Path, output: str) -> None:
    file.write_text(f"#!/bin/sh\nprintf '{output}'\n")
    file.chmod(0o755)


@pytest.mark.parametrize("variable, is_refused", [
    ("PMI_RANK=0", True), ("SLURM_STEP_NUM_TASKS=2", True), ("SLURM_STEP_NUM_TASKS=1", False)])
def test_a_launcher_without_pmix_is_refused(lab: Lab, variable: str, is_refused: bool) -> None:
    status, report = examine(lab.hosts[0], "--driver", "udp:eth1", before=("env", variable))
    assert (status, "offers no PMIx" in report) == (int(is_refused), is_refused), report


@pytest.mark.quick
def test_a_sound_host_passes_without_sending_a_frame(lab: Lab) -> None:
    host = lab.hosts[0]
    before = frames_sent(host)
    status, report = examine(host, "--driver", "udp:eth1")
    assert status == 0, report
    assert frames_sent(host) == before
    assert has(report, r"^ok +udp: +udp:eth1 at 198.19.0.1, packets of up to 1472 bytes")
    assert has(report, r"^ok +interface: +eth1 \(198.19.0.1\), 10 Gb/s, MTU 1500$")
    assert has(report, r"^ok +Open MPI: +4\.1.* built with libfabric; jobs take pml/sluice$")
    for subject in ["memif", "shm", "provider"]:
        assert has(report, rf"^ok +{subject}:"), subject
    for subject in ["nic", "verbs", "dpdk", "xdp", "one-copy"]:
        assert has(report, rf"^\w+ +{subject}:"), subject
    limits = [int(Path(f"/proc/sys/net/core/{name}_max").read_text()) for name in ("rmem", "wmem")]
    assert has(report, r"^ok +udp buffers" if min(limits) >= 8 << 20 else r"^warn +udp buffers: .*sysctl")


@pytest.mark.parametrize("driver, cure", [
    ("udp:eth7", "or udp:eth0"), ("dpdk:ffff:00:00.0", "lspci"),
    ("dpdk:net_nothing0@198.19.0.9/24", "install its package")])
def test_the_jobs_own_driver_decides_the_status(lab: Lab, driver: str, cure: str) -> None:
    status, report = examine(lab.hosts[0], "--driver", driver)
    assert status == 1
    assert has(report, rf"^FAIL +job's driver: .*{cure}"), report


def test_the_limits_of_large_jobs_are_named_with_their_cures(lab: Lab, tmp_path: Path) -> None:
    host = lab.hosts[0]
    host.ip("address add 198.20.0.1/16 dev eth1")
    # These settings belong to the whole machine, so doctor is shown others.
    for name, value in [("ipv4/neigh/default/gc_thresh3", 1024), ("netfilter/nf_conntrack_max", 4096),
                        ("netfilter/nf_conntrack_count", 5)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    shown = ("sh", "-c", f'mount --bind {tmp_path} /proc/sys/net && ulimit -n 200 && exec "$@"', "sh")
    status, report = examine(host, "--driver", "udp:198.20.0.0/16", before=shown)
    assert status == 0, report
    assert has(report, r"^warn +neighbours: .*room for 1024 hosts.*gc_thresh3=65536")
    assert has(report, r"^warn +conntrack: .*all-to-all of 4096 ranks.*nf_conntrack_max=20000")
    assert has(report, r'^warn +descriptors: .*may open 200.*"ulimit -n 1024"')
    assert has(examine(host, "--driver", "udp:198.19.0.0/24", before=shown)[1], r"^ok +neighbours:")


def test_intel_mpi_and_mvapich_are_known(lab: Lab, tmp_path: Path) -> None:
    fake_program(tmp_path / "impi_info", "")
    fake_program(tmp_path / "mpiexec.hydra",
                 "Intel(R) MPI Library for Linux* OS, Version 2021.17 Build 20251009 (id: 0345ffb)\\n")
    for device, line in [("ch4:ucx ofi", r"^ok +MVAPICH: +4\.1 in .*jobs take ch4:ofi"),
                         ("ch4:ucx", r"^no +MVAPICH: .*without libfabric")]:
        fake_program(tmp_path / "mpichversion", f"MVAPICH Version:  4.1\\nMVAPICH Device:  {device}\\n")
        report = examine(lab.hosts[0], before=("env", f"PATH={tmp_path}:/usr/bin"))[1]
        assert has(report, line) and has(report, r"^ok +Intel MPI: +2021\.17 in .*ch4:ofi"), report


def test_missing_capabilities_are_named(lab: Lab) -> None:
    status, report = examine(lab.hosts[0], before=("setpriv", "--bounding-set=-net_admin"))
    assert status == 0
    assert has(report, r"^no +xdp: .*needs CAP_NET_ADMIN")


def test_mpi_libraries_without_libfabric_fail(lab: Lab, tmp_path: Path) -> None:
    fake_program(tmp_path / "ompi_info", r"ompi:version:full:4.1.9\033[2J\n")
    fake_program(tmp_path / "mpichversion", r"MPICH Version:\t4.0.2\nMPICH Device:\tch4:ucx\n")
    (tmp_path / "timeout").symlink_to("/usr/bin/timeout")
    status, report = examine(lab.hosts[0], before=("env", f"PATH={tmp_path}"))
    assert status == 1
    assert has(report, r"^no +Open MPI: .*4.1.9.*--with-ofi")
    assert has(report, r"^no +MPICH: +4.0.2 .*without libfabric")
    assert "\033" not in report


@pytest.mark.parametrize("other, line", [
    (OPEN_MPI_5, r"Open MPI: +5\..*; jobs take pml/cm on mtl/ofi and btl/ofi"),
    (MPICH, r"MPICH: +\d.*; jobs take ch4:ofi")], ids=["openmpi5", "mpich"])
def test_the_other_libraries_are_supported(lab: Lab, other: Library, line: str) -> None:
    path = f"PATH={require(other).prefix}/bin:/usr/bin"
    status, report = examine(lab.hosts[0], before=("env", path))
    assert status == 0 and has(report, f"^ok +{line}$"), report


def test_an_open_mpi_with_headers_and_no_component_gets_the_cure(lab: Lab) -> None:
    hide = ("sh", "-c", 'for each in "$0"/*/; do mount -t tmpfs none "$each"; done; exec "$@"',
            str(BUILD / "lib/sluice/open_mpi"))
    status, report = examine(lab.hosts[0], before=hide)
    assert status == 0, report
    assert has(report, r"^warn +Open MPI: +4\.1.*pml/ob1 on btl/ofi; .*`sluice add-mpi /.*/mpicc`"), report


def test_a_running_job_keeps_its_device(rig: Rig, lab: Lab) -> None:
    job = rig.start(program("exchange", 10, "stop"), lab, driver="xdp:eth1")
    job.await_ready()
    status, report = examine(lab.hosts[0], "--driver", "xdp:eth1")
    assert status == 0
    assert has(report, r"^ok +xdp: +xdp:eth1 at 198.19.0.1 is in use")
    (job.folder / "stop").touch()
    job.carried("xdp", "xdp")


def test_every_pair_passes_with_one_rank_speaking_for_each_host(rig: Rig) -> None:
    report = rig.start(DOCTOR, rig.lab(3, mtu=9000), per_host=2).succeed()
    assert has(report, r"ok +3 hosts: +3 of 3 pairs passed, with small packets and 8972 bytes")
    assert len(report.splitlines()) == 1


def test_plain_mpirun_and_a_driver_of_whole_frames(lab: Lab, tmp_path: Path) -> None:
    drivers = {i: ["env", f"FI_SLUICE_DRIVER=dpdk:net_af_packet0,iface=eth1@198.19.0.{101 + i}/24"]
               for i in range(2)}
    with Job(mpirun(DOCTOR, lab, wrap=drivers), tmp_path, lab) as job:
        assert "1 of 1 pair passed" in job.succeed()


def test_only_the_cut_pair_and_the_cut_direction_are_named(rig: Rig) -> None:
    lab = rig.lab(4)
    lab.drop("ip saddr . ip daddr { 198.19.0.1 . 198.19.0.2, 198.19.0.2 . 198.19.0.1, "
             "198.19.0.4 . 198.19.0.3 }")
    report = rig.start(DOCTOR, lab, timeout=20).fail()
    assert has(report, r"FAIL +\S+-1 \(198.19.0.1\) <-> \S+-2 \(198.19.0.2\): nothing arrives")
    assert has(report, r"FAIL +\S+-4 \(198.19.0.4\) -> \S+-3 \(198.19.0.3\): nothing arrives")
    assert "4 of 6 pairs passed" in report


def test_a_narrow_path_is_measured_to_the_byte(rig: Rig) -> None:
    lab = rig.lab(mtu=9000)
    lab.drop("ip saddr 198.19.0.2 ip length > 4321")
    report = rig.start(DOCTOR, lab).fail()
    assert has(report, r"\(198.19.0.2\) -> .*: packets pass only up to 4293 bytes, .* take 8972")
    assert report.count("packets pass only") == 1


def test_loss_is_a_warning_and_not_a_narrow_path(rig: Rig, lab: Lab) -> None:
    lab.lose(0.05)
    assert has(rig.start(DOCTOR, lab).succeed(), r"warn .* of 100 full-size packets got no answer")


def test_a_host_whose_driver_cannot_start_is_named(rig: Rig) -> None:
    lab = rig.lab(3)
    lab.hosts[2].ip("link set eth1 down")
    report = rig.start(DOCTOR, lab).fail()
    assert has(report, r"FAIL +\S+-3: the interface eth1 is down")
    assert "1 of 3 pairs passed" in report


def test_ranks_of_one_host_get_one_check_of_it(lab: Lab, tmp_path: Path) -> None:
    with Job(mpirun(DOCTOR), tmp_path, lab) as job:
        report = job.succeed()
    assert "all ranks are on this host" in report
    assert report.count("provider:") == 1


def test_pairs_through_the_daemon(rig: Rig, lab: Lab) -> None:
    with Daemon(lab.hosts[0], "xdp:eth1", (), rig.folder) as daemon:
        daemon.await_output("serving")
        job = rig.start(DOCTOR, lab, driver="nic", wrap={1: ["env", "FI_SLUICE_DRIVER=udp:eth1"]})
        assert "1 of 1 pair passed" in job.succeed()
        assert has(examine(lab.hosts[0])[1], r"^ok +nic: +nic \(xdp:eth1\) at 198.19.0.1")
