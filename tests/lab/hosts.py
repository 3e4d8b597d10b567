"""Test hosts: network namespaces that are linked to each other and to nothing else. Needs root.

Host N has eth0 = 198.18.0.N for the launcher and eth1 = 198.19.0.N for data. Faults touch only eth1, unless
they name another network. A second rail is eth2 = 198.19.1.N. With IPv6, the two have fd19::N and fd19:1::N
instead.
"""

import contextlib
import ctypes
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# Gives a command its host's name, and an empty resolv.conf so that no look-up leaves the host.
# Its /dev/shm goes with it: killed MPI jobs leave files there, whose names repeat under Slurm.
ENTER = ('hostname "$0"; [ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf; '
         'mount -t tmpfs none /dev/shm; exec "$@"')


def run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if result.returncode != 0:
        raise RuntimeError(f"{shlex.join(command)}: {result.stderr.strip()}")
    return result.stdout


def why_no_hosts() -> str | None:
    """Says why this process cannot make test hosts, if it cannot."""
    if os.geteuid() != 0:
        return "test hosts are network namespaces, which need root"
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode != 0:
        return "this container may not make network namespaces"
    return None


@dataclass(frozen=True)
class Namespace:
    name: str

    def run(self, command: str) -> str:
        return run("ip", "netns", "exec", self.name, *shlex.split(command))

    def ip(self, arguments: str) -> str:
        return run("ip", "-n", self.name, *arguments.split())

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Moves the calling thread in. A socket that it opens there stays there."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as there:
            _set_namespace(there.fileno())
            try:
                yield
            finally:
                _set_namespace(home.fileno())

    def received_bytes(self, interface: str) -> int:
        return int(self.run(f"cat /sys/class/net/{interface}/statistics/rx_bytes"))

    def pids(self) -> list[int]:
        return [int(pid) for pid in run("ip", "netns", "pids", self.name).split()]

    def remove(self) -> None:
        for pid in self.pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        run("ip", "netns", "delete", self.name)


def _set_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0) != 0:
        raise OSError(ctypes.get_errno(), "setns failed")


@dataclass(frozen=True)
class Host(Namespace):
    number: int
    cpus: str

    @property
    def launcher_address(self) -> str:
        return f"198.18.0.{self.number}"

    @property
    def address(self) -> str:
        return f"198.19.0.{self.number}"

    @property
    def prefix(self) -> list[str]:
        """Put before a command, this runs it on the host."""
        return ["ip", "netns", "exec", self.name, "unshare", "--uts", "taskset", "-c", self.cpus,
                "sh", "-c", ENTER, self.name]


class Lab:
    """A set of hosts, removed with all their processes at the end of a `with`.

    Two hosts are joined by bare veth pairs unless `bridged`, and each keeps to one CPU. More share a switch.
    """

    def __init__(self, count: int = 2, *, bridged: bool = False, mtu: int = 1500,
                 has_second_rail: bool = False, is_ipv6: bool = False) -> None:
        name = f"sluice-{secrets.token_hex(3)}"
        cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
        self.hosts = [Host(f"{name}-{i + 1}", i + 1, cpus[i % len(cpus)] if count == 2 else ",".join(cpus))
                      for i in range(count)]
        self._switch = Namespace(f"{name}-switch")
        self._bridged = bridged or count != 2
        self._mtu = mtu
        self._data_nets = [1, 2] if has_second_rail else [1]
        self._is_ipv6 = is_ipv6
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> "Lab":
        with contextlib.ExitStack() as cleanup:
            for namespace in [self._switch, *self.hosts]:
                run("ip", "netns", "add", namespace.name)
                cleanup.callback(namespace.remove)
                namespace.ip("link set lo up")
            self._wire(0, 1500)
            for net in self._data_nets:
                self._wire(net, self._mtu)
            self._await_carrier()
            folder = tempfile.mkdtemp(prefix="sluice-lab-")
            cleanup.callback(shutil.rmtree, folder)
            self.remote_shell = self._write_remote_shell(Path(folder))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def offloads(self, on: bool) -> None:
        """With them off, each packet is a frame of at most the MTU, with finished checksums."""
        features = ["tso", "gso", "tx", "rx", "tx-udp-segmentation"]
        switches = " ".join(f"{name} {'on' if on else 'off'}" for name in features)
        for host in self.hosts:
            for net in self._data_nets:
                host.run(f"ethtool -K eth{net} {switches}")

    def drop(self, match: str) -> None:
        """Drops arriving packets that fit an nftables expression. AF_PACKET and AF_XDP still see them."""
        self.heal()
        chain = f"chain arriving {{ type filter hook ingress device eth1 priority 0; {match} drop; }}"
        for host in self.hosts:
            host.run(f"nft 'table netdev faults {{ {chain}; }}'")

    def lose(self, share: float) -> None:
        self.drop(f"numgen random mod 10000 < {round(share * 10000)}")

    def cut(self) -> None:
        """Drops everything, while both ends keep their carrier."""
        self.drop("")

    def drop_at_switch(self, net: int, match: str = "") -> None:
        """Makes the switch drop what fits on that network, whatever driver the hosts have."""
        chains = (f"chain {port.replace('-', '_')} {{ type filter hook ingress device {port} priority 0; "
                  f"{match} drop; }}" for port in (self._port(host, net) for host in self.hosts))
        self._switch.run(f"nft 'table netdev faults {{ {'; '.join(chains)}; }}'")

    def heal(self) -> None:
        for host in self.hosts:
            host.run("nft flush ruleset")
        self._switch.run("nft 'table netdev faults; delete table netdev faults'")

    def plug(self, net: int, is_in: bool) -> None:
        """Gives the first host's interface its carrier, or takes it away."""
        self._switch.ip(f"link set {self._port(self.hosts[0], net)} {'up' if is_in else 'down'}")

    def route_by_default(self, net: int) -> None:
        for host in self.hosts:
            host.ip(f"route replace default dev eth{net}")

    def add_dead_end(self, address: Callable[[Host], str] = lambda host: f"198.19.9.{host.number}",
                     name: str = "eth9") -> None:
        """Gives each host an interface with jumbo frames and a carrier, which leads nowhere."""
        for host in self.hosts:
            host.ip(f"link add {name} mtu 9000 up type veth peer name end mtu 9000")
            host.ip("link set end up")
            host.ip(f"address add {address(host)}/24 dev {name}")

    def bytes_towards(self, host: Host, net: int) -> int:
        """That the switch has passed on."""
        return int(self._switch.run(f"cat /sys/class/net/{self._port(host, net)}/statistics/tx_bytes"))

    def narrow(self, mtu: int) -> None:
        """Makes the switch drop larger packets, and tell nobody."""
        for host in self.hosts:
            self._switch.ip(f"link set {self._port(host, 1)} mtu {mtu}")

    def mark(self, share: float) -> None:
        """Makes the switch put an ECN mark on that share of the packets that invite one."""
        rule = f"ip ecn ect0 numgen random mod 10000 < {round(share * 10000)} ip ecn set ce"
        for host in self.hosts:
            chain = f"type filter hook ingress device {self._port(host, 1)} priority 0; {rule};"
            self._switch.run(f"nft 'table netdev marks {{ chain from{host.number} {{ {chain} }}; }}'")

    def shape(self, host: Host, rate: str, buffer_bytes: int, net: int = 1) -> None:
        """Gives the switch's port towards the host a speed, as tc writes it, and a buffer."""
        self._switch.run(
            f"tc qdisc replace dev {self._port(host, net)} root tbf rate {rate} burst 32k "
            f"limit {buffer_bytes}")

    @staticmethod
    def _port(host: Host, net: int) -> str:
        return f"port{net}-{host.number}"

    def _wire(self, net: int, mtu: int) -> None:
        def end(host: Host) -> str:
            # High indexes leave room for a test to put an interface first.
            return f"name eth{net} index {1000 + 3 * host.number + net} mtu {mtu} netns {host.name}"

        if self._bridged:
            self._switch.ip(f"link add bridge{net} up type bridge")
            # The sender's core does the switch's work, and these hooks would be a third of it.
            self._switch.run("sysctl --ignore net.bridge.bridge-nf-call-iptables=0 "
                             "net.bridge.bridge-nf-call-ip6tables=0")
            for host in self.hosts:
                port = self._port(host, net)
                self._switch.ip(f"link add {port} mtu {mtu} type veth peer {end(host)}")
                self._switch.ip(f"link set {port} master bridge{net} up")
        else:
            self._switch.ip(f"link add {end(self.hosts[0])} type veth peer {end(self.hosts[1])}")
        for host in self.hosts:
            if self._is_ipv6 and net > 0:
                host.ip(f"address add fd19:{net - 1}::{host.number}/64 dev eth{net} nodad")
            else:
                ip = host.launcher_address if net == 0 else f"198.19.{net - 1}.{host.number}"
                host.ip(f"address add {ip}/24 dev eth{net}")
            host.ip(f"link set eth{net} addrgenmode none")
            host.ip(f"link set eth{net} up")

    def _await_carrier(self) -> None:
        deadline = time.monotonic() + 10
        while any(host.ip("-brief link").count(" UP ") <= len(self._data_nets) for host in self.hosts):
            if time.monotonic() > deadline:
                raise RuntimeError("the test hosts' links did not come up")
            time.sleep(0.02)

    def _write_remote_shell(self, folder: Path) -> Path:
        """Stands in for ssh: `SCRIPT ADDRESS COMMAND...`. As with ssh, the caller's variables stay behind."""
        shell = 'env -i HOME=/ PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -c "$*"'
        cases = [f"{host.launcher_address}) shift; exec {shlex.join(host.prefix)} {shell} ;;"
                 for host in self.hosts]
        script = folder / "remote-shell"
        script.write_text("\n".join(["#!/bin/sh", 'case "$1" in', *cases, "esac", "exit 255", ""]))
        script.chmod(0o755)
        return script
