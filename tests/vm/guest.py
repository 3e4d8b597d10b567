"""Boots Debian's kernel in QEMU, with emulated NICs behind an IOMMU, and runs a script on this host's files.

The guest's NICs are wired to each other and to nothing else. It can write to one folder, at /run/results.
"""

import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.lab.hosts import run
from tests.lab.jobs import BUILD

KERNEL = BUILD / "guest-kernel"
# Of the kernel's package; all of it would take a minute to unpack and index.
WANTED = ["boot/vmlinuz-*", "lib/modules/*/modules.*", *(f"lib/modules/*/kernel/{part}" for part in [
    "crypto", "drivers/infiniband/core", "drivers/infiniband/sw", "drivers/net/dummy.ko", "drivers/vfio",
    "drivers/virtio", "fs/9p", "fs/fscache", "fs/netfs", "net/9p", "net/ipv4/udp_tunnel.ko",
    "net/ipv6/ip6_udp_tunnel.ko", "virt"])]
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


def write_initramfs(folder: Path, version: str, command: list[str]) -> Path:
    tree = folder / "initramfs"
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
    subprocess.run("find . | busybox cpio -o -H newc >../initramfs.cpio", shell=True, cwd=tree, check=True)
    return folder / "initramfs.cpio"


def boot(script: Path, folder: Path, timeout: float) -> None:
    """Leaves the script's results in the folder, with `console`, and `wire.pcap` for the NICs' frames.

    The NICs in slots 5 and 6 are linked. That in slot 7 has no link.
    """
    version = kernel_version()
    initramfs = write_initramfs(folder, version, ["/bin/bash", str(script), str(BUILD), str(KERNEL)])
    arguments = f"""
        -accel tcg -M q35 -cpu max -smp 2 -m 2048 -nodefaults -display none -no-reboot -device intel-iommu
        -serial file:console -monitor stdio -initrd {initramfs.name}
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
        -virtfs local,path=.,mount_tag=results,security_model=none
        -netdev hubport,id=a,hubid=0 -device e1000,netdev=a,addr=5,romfile=
        -netdev hubport,id=b,hubid=0 -device e1000e,netdev=b,addr=6,romfile=
        -netdev hubport,id=c,hubid=1 -device e1000,netdev=c,addr=7,romfile=
        -object filter-dump,id=dump,netdev=a,file=wire.pcap"""
    options = ("console=ttyS0 quiet panic=-1 mitigations=off intel_iommu=on "
               "vfio_iommu_type1.allow_unsafe_interrupts=1")
    subprocess.run(["qemu-system-x86_64", *arguments.split(), "-kernel", KERNEL / f"boot/vmlinuz-{version}",
                    "-append", options], input=b"set_link c off\n", stdout=subprocess.DEVNULL, cwd=folder,
                   check=True, timeout=timeout)
