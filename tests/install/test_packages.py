"""Jobs on an installed Sluice, in a private view of the files that has no checkout and no build tree."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.hosts import run, why_no_hosts
from tests.lab.jobs import BUILD, Job, read_stats

CHECKOUT = Path(__file__).parents[2]
OPTIONAL = r"librte|libibverbs|libpmix|libbpf"

# Writes to /usr, /etc and /var end with the namespace, and /mnt is the test's folder wherever that lies.
ISOLATE = """
ip link set lo up
cp "$BUILD/tests/mpi/programs/collectives" .
mount --bind . /mnt
cd /mnt
chmod 755 .
mkdir layers
mount -t tmpfs none layers
for top in usr etc var; do
  mkdir layers/$top layers/$top.work
  mount -t overlay none -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
done
for tree in "$BUILD" "$CHECKOUT"; do
  [ ! -e "$tree" ] || mount -t tmpfs none "$tree"
done
mkdir -m 1777 tmp
install -d -o nobody home
as_user() {
  setpriv --reuid nobody --regid nogroup --clear-groups env -i -C home HOME=/mnt/home TMPDIR=/mnt/tmp \\
    PATH=/mnt/home/.local/bin:/usr/bin:/bin "$@"
}
job() {
  as_user sluice run --driver "$1" --no-shm --stats "$1" -- \\
    mpirun --oversubscribe --bind-to none -np 2 ../collectives 10
}
"""


def isolated(script: str, folder: Path) -> str:
    if reason := why_no_hosts():
        pytest.skip(reason)
    with Job(["unshare", "--mount", "--net", "env", f"BUILD={BUILD}", f"CHECKOUT={CHECKOUT}",
              "bash", "-euc", ISOLATE + script], folder, timeout=180) as job:
        return job.succeed()


def assert_carried(folder: Path, driver: str) -> None:
    endpoints = read_stats(folder / "home" / driver)
    assert len(endpoints) == 2
    assert all(each.driver.startswith(driver[:3]) and each.counters["rx_frames"] for each in endpoints)


@pytest.fixture(scope="module")
def package(tmp_path_factory: pytest.TempPathFactory) -> Path:
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("the package is built with Debian's dpkg-dev")
    folder = tmp_path_factory.mktemp("package")
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder], check=True, timeout=300)
    return next(folder.glob("sluice_*.deb"))


def test_what_only_some_drivers_need_is_only_recommended(package: Path) -> None:
    depends = run("dpkg-deb", "--field", str(package), "Depends")
    recommends = run("dpkg-deb", "--field", str(package), "Recommends")
    assert "libfabric1" in depends and "libisal2" in depends
    assert not re.search(OPTIONAL, depends)
    assert all(name in recommends for name in ("librte-eal", "librte-net-memif", "libibverbs", "libpmix"))


@pytest.mark.slow
def test_the_package_runs_jobs_with_and_without_dpdk(package: Path, tmp_path: Path) -> None:
    shutil.copy(package, tmp_path / "sluice.deb")
    output = isolated("""
        dpkg --install --no-triggers sluice.deb
        ls /usr/lib/systemd/system/sluice-nic.service /usr/share/man/man1/sluice-run.1.gz
        as_user tshark -G plugins | grep sluice.lua
        job memif
        find /usr/lib/*-linux-*/ -name 'librte_*' -delete
        job udp:lo
        if job memif; then exit 1; fi
        dpkg --purge --no-triggers sluice
        test ! -e /usr/bin/sluice""", tmp_path)
    assert_carried(tmp_path, "memif")
    assert_carried(tmp_path, "udp:lo")
    assert re.search(r"sluice: cannot load the \w+ driver: .*; install DPDK", output)


@pytest.mark.slow
def test_the_rpms_contents_run_a_job(tmp_path: Path) -> None:
    if not shutil.which("rpmbuild"):
        pytest.skip("the RPM is built with rpmbuild")
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "RPM", "-B", tmp_path],
                   check=True, timeout=300)
    rpm = next(tmp_path.glob("sluice-*.rpm")).rename(tmp_path / "sluice.rpm")
    requires = run("rpm", "--query", "--requires", "--package", str(rpm))
    assert "libfabric.so" in requires and not re.search(OPTIONAL + "|libmpi", requires)
    isolated("""
        rpm --install --nodeps --dbpath /mnt/rpmdb sluice.rpm
        ls /usr/lib/systemd/system/sluice-nic.service /usr/share/man/man1/sluice-run.1*
        job udp:lo
        job memif
        rpm --erase --dbpath /mnt/rpmdb sluice
        test ! -e /usr/bin/sluice""", tmp_path)
    assert_carried(tmp_path, "udp:lo")
    assert_carried(tmp_path, "memif")


@pytest.mark.quick
def test_a_user_runs_a_job_from_a_home_folder(prefix: Path, tmp_path: Path) -> None:
    run("cp", "-a", str(prefix), str(tmp_path / "tree"))
    isolated("""
        as_user cp -R ../tree .local
        rm -r tree
        job memif""", tmp_path)
    assert_carried(tmp_path, "memif")
