"""From `sluice run` to each rank: installed copies, other users, other hosts."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.lab.hosts import Lab, run
from tests.lab.jobs import BUILD, FAULTS, SluiceJob, mpirun, read_stats
from tests.mpi.rig import Rig, finish, program

NOBODY = 65534


@pytest.mark.parametrize("driver", ["memif", "udp:lo"])
def test_a_user_without_privileges_runs_a_moved_installation(driver: str) -> None:
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        run("cmake", "--install", str(BUILD), "--prefix", str(home / "installed"))
        prefix = (home / "installed").rename(home / "moved here")
        exchange = shutil.copy(program("exchange")[0], home)
        sluice = ["env", f"HOME={home}", "PATH=/usr/bin:/bin", str(prefix / "bin/sluice")]
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            sluice = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *sluice]
        launcher = mpirun(["env", "LD_DEBUG=files", f"LD_DEBUG_OUTPUT={home}/loaded", exchange, "5"])
        with SluiceJob(["--driver", driver, "--no-shm"], launcher, home, sluice=sluice) as job:
            job.carried(driver, driver)
        loaded = "".join(path.read_text() for path in home.glob("loaded.*"))
        assert f"{prefix}/lib" in loaded and f"{BUILD}/" not in loaded
        assert all(path.stat().st_uid != 0 for path in job.stats.iterdir())


@pytest.mark.quick
def test_settings_reach_other_hosts_whole_beside_the_users_own(rig: Rig, lab: Lab) -> None:
    captures = rig.folder / "a=b, 'c' $d"
    show = ["sh", "-c", 'echo "$GREETING"; exec "$@"', "sh"]
    job = rig.start([*show, *program("exchange", 20)], lab, "--faults", FAULTS, "--capture", captures,
                    launcher=["-x", "GREETING=hello"])
    finish(job, lab)
    assert "hello" in job.lines_of(1)
    assert all(endpoint.counters["fault_loss"] > 0 for endpoint in read_stats(job.stats))
    assert len(list(captures.glob("*.pcap"))) == 2


def test_a_driver_that_cannot_start_fails_the_job(rig: Rig, lab: Lab) -> None:
    """Here TCP would work, so success would mean a silent fall-back."""
    job = rig.start(program("exchange", 1), lab, wrap={1: ["env", "FI_SLUICE_DRIVER=udp:eth7"]}, timeout=20)
    assert "passed" not in job.fail()
    assert any("eth7" in line for line in job.lines_of(1)), job.output
