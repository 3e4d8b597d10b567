"""What a shell does with the output of a `sluice env` that fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.jobs import SLUICE

BAD = 'eval "$("$SLUICE" env --driver upd:eth1)"'
GOOD = 'eval "$("$SLUICE" env)"'
SHELLS = ["dash", "bash"]


def shell(name: str, lines: str, folder: Path, *options: str) -> subprocess.CompletedProcess[str]:
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "SLUICE": str(SLUICE), "PS1": ""}
    own = ["--norc"] if name == "bash" else []
    return subprocess.run([name, *own, *options], input=lines + "\n", cwd=folder, env=environment, text=True,
                          capture_output=True, timeout=60, start_new_session=True)


@pytest.mark.parametrize("call, cause", [
    ('"$SLUICE" env --driver upd:eth1', "upd"),
    ('"$SLUICE" env --drivr udp', "--drivr"),
    ('"$SLUICE" env --driver', "--driver"),
    ('"$SLUICE" --encrypt env', "--encrypt"),
    ('"$SLUICE" env -- mpirun app', "runs no command"),
    ('"$SLUICE" env --key-file absent', "absent"),
    ('FI_SLUICE_DRIVR=udp "$SLUICE" env', "FI_SLUICE_DRIVR"),
    ('FI_PROVIDER=tcp "$SLUICE" env', "FI_PROVIDER"),
    ("bin/sluice env", "cannot read the provider"),
])
def test_every_failure_ends_a_script(tmp_path: Path, call: str, cause: str) -> None:
    (tmp_path / "bin").mkdir()
    if call.startswith("bin/"):
        shutil.copy(SLUICE, tmp_path / "bin")
    result = shell("dash", f'eval "$({call})"\necho went on', tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr and result.stderr.count("\n") == 1, result.stderr


@pytest.mark.parametrize("name", SHELLS)
@pytest.mark.parametrize("line", [
    f"set -e; {BAD}", BAD.replace('"$(', "$(").replace(')"', ")"), f"f() {{ {BAD}; }}; f", ". ./sourced",
    '"$SLUICE" env --driver upd >saved; . ./saved'])
def test_every_way_to_read_it_ends_a_script(tmp_path: Path, name: str, line: str) -> None:
    (tmp_path / "sourced").write_text(BAD)
    result = shell(name, f"{line}\necho went on", tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr


@pytest.mark.parametrize("name", SHELLS)
@pytest.mark.parametrize("line, status", [(BAD, 1), (". ./sourced", 1), (f"set -e; {BAD}", 0)])
def test_an_interactive_shell_stays_open(tmp_path: Path, name: str, line: str, status: int) -> None:
    (tmp_path / "sourced").write_text(BAD)
    result = shell(name, f'{line}\necho "$? $OMPI_MCA_pml"', tmp_path, "-i")
    assert result.stdout == f"{status} sluice_env_failed\n", result.stderr


@pytest.mark.parametrize("mend", [f"{GOOD}\nenv", '"$SLUICE" run -- env'])
def test_a_later_call_mends_it(tmp_path: Path, mend: str) -> None:
    def variables(before: str) -> list[str]:
        lines = shell("dash", f"{before}\n{mend}", tmp_path, "-i").stdout.splitlines()
        return sorted(line for line in lines if "JOB=" not in line)

    mended = variables(f"{BAD}\n{BAD}")
    assert "FI_PROVIDER=sluice" in mended and mended == variables("")


def test_the_users_own_choice_outlives_a_failure(tmp_path: Path) -> None:
    result = shell("dash", f'export FI_PROVIDER=verbs\n{BAD}\n{BAD}\n"$SLUICE" run -- true', tmp_path, "-i")
    assert 'FI_PROVIDER is set to "verbs"' in result.stderr


def test_a_users_own_hydra_defaults_are_not_hidden(tmp_path: Path) -> None:
    show = f'{GOOD}\necho "$HYDRA_CONFIG_FILE"'
    assert Path(shell("dash", show, tmp_path).stdout.strip()).is_file()
    assert shell("dash", f"export HYDRA_CONFIG_FILE=mine\n{show}", tmp_path).stdout == "mine\n"
    (tmp_path / ".mpiexec.hydra.conf").touch()
    assert shell("dash", show, tmp_path).stdout == "\n"
