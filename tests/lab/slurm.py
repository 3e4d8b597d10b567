"""A Slurm cluster on test hosts: slurmctld on the first, and a slurmd on each.

It checks no credentials, which is safe only because nothing else can reach the hosts.
"""

import contextlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from tests.lab.hosts import Host, Lab
from tests.lab.jobs import Command


def write_configuration(lab: Lab, folder: Path) -> Path:
    head = lab.hosts[0]
    settings = {
        "ClusterName": "test", "SlurmctldHost": f"{head.name}({head.launcher_address})", "SlurmUser": "root",
        "AuthType": "auth/none", "CredType": "cred/none", "MailProg": "/bin/true",
        "ProctrackType": "proctrack/pgid", "TaskPlugin": "task/none", "SlurmdParameters": "config_overrides",
        "StateSaveLocation": folder, "SlurmctldPidFile": folder / "pid",
        "SlurmdSpoolDir": folder / "%n", "SlurmdPidFile": folder / "%n.pid", "TmpFS": folder / "%n",
    }
    lines = [f"{name}={value}" for name, value in settings.items()]
    lines += [f"NodeName={host.name} NodeAddr={host.launcher_address} CPUs=2" for host in lab.hosts]
    lines += ["PartitionName=test Nodes=ALL Default=YES"]
    # A test host has no cgroups mounted, and Slurm looks for them unless it is told the version.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    file = folder / "slurm.conf"
    file.write_text("\n".join(lines) + "\n")
    return file


@contextlib.contextmanager
def slurm(lab: Lab, folder: Path) -> Iterator[Command]:
    """Gives the words to put before a command that uses it. Keep `folder` short: it holds sockets."""
    configuration = f"SLURM_CONF={write_configuration(lab, folder)}"
    with contextlib.ExitStack() as cleanup:
        log = cleanup.enter_context((folder / "log").open("wb"))

        def start(host: Host, *daemon: str) -> None:
            # With no variables of ours, so that a rank has only what srun brought.
            command = [*host.prefix, "env", "-i", "PATH=/usr/sbin:/usr/bin", configuration, *daemon]
            cleanup.callback(cleanup.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).kill)

        def idle_nodes() -> int:
            command = [*lab.hosts[0].prefix, "env", configuration, "sinfo", "-h", "-N", "-o", "%t"]
            states = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
            return states.split().count("idle")

        start(lab.hosts[0], "slurmctld", "-D")
        for host in lab.hosts:
            (folder / host.name).mkdir()
            start(host, "slurmd", "-D", "-N", host.name)
        deadline = time.monotonic() + 60
        while idle_nodes() < len(lab.hosts):
            if time.monotonic() > deadline:
                raise RuntimeError("Slurm did not start:\n" + (folder / "log").read_text())
            time.sleep(0.1)
        yield ["env", configuration]
