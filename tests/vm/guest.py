"""Boots Debian's kernel in QEMU, with emulated NICs behind an IOMMU, and runs a script on this host's files.

A guest's NICs are wired to each other or to a second guest's, and to nothing else. It can write to one
folder, at /run/results.
"""

import contextlib
import platform
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.lab.hosts import run
from tests.lab.jobs import BUILD

KERNEL = BUILD / "guest-linux"
# Of the kernel's package; all of it would take a minute to unpack and index.
WANTED = ["boot/vmlinuz-*", "lib/modules/*/modules.*", *(f"lib/modules/*/kernel/{part}" for part in [
    "crypto", "drivers/infiniband/core", "drivers/infiniband/sw", "drivers/net/dummy.ko", "drivers/vfio",
    "drivers/virtio", "fs/9p", "fs/fscache", "fs/netfs", "net/9p", "net/ipv4/udp_tunnel.ko",
    "net/ipv6/ip6_udp_tunnel.ko", "virt", "drivers/net/bonding", "drivers/net/ethernet/intel/e1000",
    "drivers/net/net_failover.ko", "drivers/net/virtio_net.ko", "net/core/failover.ko", "net/tls"])]
MOUNT = "/busybox mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000"


def why_no_guest() -> str | None:
    if platform.machine() != "x86_64":
        return "the guest is an x86-64 machine that runs this host's programs"
    for tool in ["qemu-system-x86_64", "busybox", "kmod", "apt-get"]:
        if not shutil.which(tool):
            return f"{tool} is missing; ./dev test installs what the guest needs on Debian"
    return None


def kernel_version() -> str:
    """Unpacks the kernel in the build folder, the first time. Nothing is installed."""
    if not KERNEL.exists():
        package = re.findall(r": (linux-image-\d\S+)", run("apt-cache", "depends", "linux-image-amd64"))[0]
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            patterns = shlex.join(f"./{pattern}" for pattern in WANTED)
            subprocess.run(f"apt-get download -qq {shlex.quote(package)} && mkdir root && "
                           f"dpkg-deb --fsys-tarfile *.deb | tar -xC root --wildcards {patterns} && "
                           "/sbin/depmod -b root $(ls root/lib/modules)",
                           shell=True, cwd=folder, check=True, timeout=600)
            Path(folder, "root").rename(KERNEL)
    return next((KERNEL / "lib/modules").iterdir()).name


def write_initramfs(tree: Path, version: str, command: list[str]) -> Path:
    (tree / "host").mkdir(parents=True)
    shutil.copy(str(shutil.which("busybox")), tree)
    needed = run("/sbin/modprobe", "-d", str(KERNEL), "-S", version, "--show-depends", "-a",
                 "virtio_pci", "9pnet_virtio", "9p")
    in_order = dict.fromkeys(re.findall(r"insmod (.*\.ko)", needed))
    modules = [Path(shutil.copy(path, tree)).name for path in in_order]
    (tree / "init").write_text("\n".join([
        "#!/busybox sh",
        *(f"/busybox insmod /{name}" for name in modules),
        f"{MOUNT},ro,cache=loose host /host",
        *(f"/busybox mount -t {kind} none /host/{place}"
          for kind, place in [("proc", "proc"), ("sysfs", "sys"), ("devtmpfs", "dev"), ("tmpfs", "run")]),
        "/busybox mkdir /host/run/results",
        f"{MOUNT} results /host/run/results",
        f"/busybox chroot /host {shlex.join(command)}",
        "/busybox poweroff -f", ""]))
    (tree / "init").chmod(0o755)
    subprocess.run(f"find . | busybox cpio -o -H newc >../{tree.name}.cpio", shell=True, cwd=tree, check=True)
    return tree.with_suffix(".cpio")


@contextlib.contextmanager
def guest(name: str, script: Path, folder: Path, hardware: str,
          cables: Sequence[int] = ()) -> Iterator["subprocess.Popen[str]"]:
    """Runs `script BUILD KERNEL NAME`, and writes NAME.console. Its input is QEMU's monitor."""
    version = kernel_version()
    initramfs = write_initramfs(folder / f"{name}-initramfs", version,
                                ["/bin/bash", str(script), str(BUILD), str(KERNEL), name])
    arguments = f"""
        -accel tcg -M q35 -cpu max -m 2048 -nodefaults -display none -no-reboot -device intel-iommu
        -serial file:{name}.console -monitor stdio -initrd {initramfs.name}
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
        -virtfs local,path=.,mount_tag=results,security_model=none {hardware}"""
    options = ("console=ttyS0 quiet panic=-1 mitigations=off intel_iommu=on net.ifnames=0 "
               "vfio_iommu_type1.allow_unsafe_interrupts=1")
    with subprocess.Popen(["qemu-system-x86_64", *arguments.split(), "-kernel",
                           KERNEL / f"boot/vmlinuz-{version}", "-append", options], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, cwd=folder, pass_fds=cables, text=True) as qemu:
        try:
            yield qemu
        finally:
            qemu.kill()


def tell(qemu: "subprocess.Popen[str]", command: str) -> None:
    print(command, file=qemu.stdin, flush=True)


def boot_one(script: Path, folder: Path, timeout: float) -> None:
    """The NICs in slots 5 and 6 are linked, and wire.pcap gets their frames. That in slot 7 has no link."""
    with guest("alone", script, folder, """-smp 2
            -netdev hubport,id=a,hubid=0 -device e1000,netdev=a,addr=5,romfile=
            -netdev hubport,id=b,hubid=0 -device e1000e,netdev=b,addr=6,romfile=
            -netdev hubport,id=c,hubid=1 -device e1000,netdev=c,addr=7,romfile=
            -object filter-dump,id=dump,netdev=a,file=wire.pcap""") as qemu:
        tell(qemu, "set_link c off")
        qemu.wait(timeout)


def nics_of(number: int, cables: Sequence[int]) -> str:
    """Each cable leads to the same slots of the other guest. The last has a hub at each end."""
    virtio = "virtio-net-pci,disable-legacy=on,iommu_platform=on"
    nics = [("virtio", virtio, "cable0"), ("intel", "e1000e", "cable1"), ("kernel", virtio, "cable2"),
            ("member0", "e1000", "hub0"), ("member1", "e1000", "hub1")]
    return " ".join([
        *(f"-netdev socket,id=cable{index},fd={cable}" for index, cable in enumerate(cables)),
        "-netdev hubport,id=hub0,hubid=0 -netdev hubport,id=hub1,hubid=0",
        "-netdev hubport,id=uplink,hubid=0,netdev=cable3",
        *(f"-device {model},id={name},netdev={cable},addr={slot},mac=02:00:00:00:0{number}:0{slot},romfile="
          for slot, (name, model, cable) in enumerate(nics, 5))])


def boot_two(script: Path, folder: Path, timeout: float) -> None:
    """Runs guests "1" and "2" until the first ends. It can write a command for its monitor to `monitor`."""
    with contextlib.ExitStack() as stack:
        cables = [[stack.enter_context(end).fileno() for end in socket.socketpair()] for _ in range(4)]
        first, _ = (stack.enter_context(guest(str(number), script, folder, nics_of(number, ends), ends))
                    for number, ends in enumerate(zip(*cables), 1))
        request, deadline = folder / "monitor", time.monotonic() + timeout
        while first.poll() is None and time.monotonic() < deadline:
            if request.exists():
                tell(first, request.read_text().strip())
                request.unlink()
            time.sleep(0.1)


def output_of(results: Path, step: str, status: int = 0) -> str:
    """Of a step of steps.sh."""
    consoles = [file.read_text(errors="replace") for file in results.glob("*.console")]
    assert (results / f"{step}.status").exists(), consoles
    output = (results / f"{step}.log").read_text(errors="replace")
    assert int((results / f"{step}.status").read_text()) == status, output
    return output
