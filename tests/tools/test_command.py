"""`sluice run` and `sluice env`, with the real mpirun where ranks are involved."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.mpi.rig import install

BUILD = Path(os.environ.get("SLUICE_BUILD", "build")).resolve()
SLUICE = BUILD / "bin/sluice"
PROVIDER = "lib/libfabric/libsluice-fi.so"
AWKWARD = "a b=c,d;e'f\"g$h`i\\j%41ü"
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none"]

Result = subprocess.CompletedProcess[str]


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    for name in list(os.environ):
        if name.startswith(("FI_", "OMPI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def call(*words: str | Path, **variables: str) -> Result:
    return subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, timeout=60)


def variables_of(result: Result) -> dict[str, str]:
    assert result.returncode == 0, result.stderr
    return dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)


def refusal(result: Result) -> str:
    assert result.returncode != 0 and result.stdout == ""
    assert result.stderr.startswith("sluice: ") and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def script(name: str, body: str) -> Path:
    path = Path(name).absolute()
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def remote_mpirun() -> list[str]:
    """Starts one rank as ssh would, through a shell with none of our variables, but on loopback."""
    shell = script("remote-shell", 'shift; exec env -i PATH="$PATH" HOME="$HOME" sh -c "$*"')
    return [*MPIRUN, "--mca", "plm_rsh_agent", str(shell), "--mca", "oob_tcp_if_include", "lo",
            "--mca", "if_base_do_not_resolve", "1", "-H", "elsewhere", "-np", "1"]


def test_help_and_version() -> None:
    assert call(SLUICE, "--version").stdout.startswith("sluice 0.")
    assert "--peer-timeout SECONDS" in call(SLUICE, "run", "--help").stdout


def test_the_provider_exports_one_symbol() -> None:
    symbols = call("nm", "--dynamic", "--defined-only", "--just-symbols", BUILD / PROVIDER)
    assert symbols.stdout.split() == ["fi_prov_ini"]


def test_options_beat_variables_and_paths_become_absolute(tmp_path: Path) -> None:
    seen = variables_of(call(SLUICE, "run", "--driver", "udp:lo", "--encrypt", "--", "env",
                             FI_SLUICE_DRIVER="nonsense", FI_SLUICE_STATS="new/stats"))
    assert (seen["FI_SLUICE_DRIVER"], seen["FI_SLUICE_ENCRYPT"]) == ("udp:lo", "1")
    assert seen["FI_SLUICE_STATS"] == str(tmp_path / "new/stats")
    assert (tmp_path / "new/stats").is_dir()


def test_each_run_is_a_new_job_and_env_is_none() -> None:
    assert len({variables_of(call(SLUICE, "run", "--", "env"))["FI_SLUICE_JOB"] for _ in range(2)}) == 2
    assert "FI_SLUICE_JOB=" not in call(SLUICE, "env", FI_SLUICE_JOB="1").stdout


def test_the_command_keeps_its_words_and_its_status() -> None:
    words = ["[a,b]", "", "--", "--help"]
    result = call(SLUICE, "run", "--", "sh", "-c", 'printf "%s\\n" "$@"; exit 7', "sh", *words)
    assert (result.returncode, result.stdout.splitlines()) == (7, words)


@pytest.mark.parametrize("line, cause", [
    ("", "no subcommand"),
    ("rnu -- true", "rnu"),
    ("run", "needs a command"),
    ("run mpirun -np 2 app", "put --"),
    ("top -- true", "runs no command"),
    ("run --drivr udp -- true", "--drivr"),
    ("run --driver -- true", "--driver"),
    ("run --driver tcp -- true", "--driver"),
    ("run --faults loss=200% -- true", "--faults"),
    ("run --peer-timeout -3 -- true", "--peer-timeout"),
    ("run --stats /dev/null/x -- true", "--stats"),
    ("run --key-file absent -- true", "absent"),
    ("run -- no-such-launcher", "no-such-launcher"),
    ("run -- mpirun --mca pml ob1 app", "ob1"),
    ("run -- mpirun -gmca pml ^ucx app", "^ucx"),
    ("run -- mpirun --mca osc ucx app", "osc"),
    ("run -- mpirun -x FI_PROVIDER=tcp app", "FI_PROVIDER"),
    ("run -- mpirun --mca orte_fork_agent nice app", "orte_fork_agent"),
    ("run -- mpiexec -genv MPIR_CVAR_CH4_NETMOD ucx app", "ucx"),
    ("run -- mpiexec -genvnone app", "-genvnone"),
    ("run -- srun --export=NONE app", "--export=ALL"),
    ("run -- sbatch --export=NONE job", "--export=ALL"),
    ("run -- srun --export=ALL,FI_PROVIDER=tcp app", "FI_PROVIDER"),
])
def test_a_bad_command_line_gets_one_line(line: str, cause: str) -> None:
    assert cause in refusal(call(SLUICE, *line.split()))


def test_an_empty_option_is_refused() -> None:
    assert "--key-file" in refusal(call(SLUICE, "run", "--key-file", "", "--", "true"))


@pytest.mark.parametrize("name, value", [
    ("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_mtl", "^ofi"), ("OMPI_MCA_mtl_ofi_provider_include", "tcp"),
    ("FI_PROVIDER", "^sluice"), ("FI_SLUICE_DRIVR", "udp"), ("FI_SLUICE_PORTS", "many"),
    ("HYDRA_ENV", "none"),
])
def test_a_bad_variable_is_refused_and_nothing_is_made(name: str, value: str) -> None:
    assert name in refusal(call(SLUICE, "run", "--stats", "stats", "--", "true", **{name: value}))
    assert not Path("stats").exists()


def test_srun_export_env_beats_slurm_export_env() -> None:
    run: list[str | Path] = [SLUICE, "run", "--", script("srun", "true")]
    assert "--export=ALL" in refusal(call(*run, SRUN_EXPORT_ENV="NONE", SLURM_EXPORT_ENV="ALL"))
    assert call(*run, SRUN_EXPORT_ENV="ALL", SLURM_EXPORT_ENV="NONE").returncode == 0


def test_an_inherited_choice_that_allows_sluice_is_narrowed() -> None:
    assert variables_of(call(SLUICE, "run", "--", "env", OMPI_MCA_pml="^ucx"))["OMPI_MCA_pml"] == "sluice"


def test_a_rank_refuses_a_choice_that_a_script_made() -> None:
    job = script("job", " ".join(MPIRUN) + " --mca pml ob1 -np 1 echo started")
    result = call(SLUICE, "run", "--", job)
    assert result.returncode != 0 and "started" not in result.stdout
    assert 'pml is set to "ob1"' in result.stderr


@pytest.mark.parametrize("prefix", ["plain", "two  spaces 'and' $more"])
def test_settings_reach_a_remote_rank_whole(tmp_path: Path, prefix: str) -> None:
    sluice = install(tmp_path / prefix)
    seen = variables_of(call(sluice, "run", "--stats", AWKWARD, "--faults", "loss=1%,seed=7",
                             "--", *remote_mpirun(), "-x", "MINE=1", "env", LEFT_BEHIND="1"))
    assert "LEFT_BEHIND" not in seen and seen["MINE"] == "1"
    assert seen["FI_SLUICE_STATS"] == str(tmp_path / AWKWARD)
    assert seen["FI_SLUICE_FAULTS"] == "loss=1%,seed=7"
    assert seen["FI_PROVIDER_PATH"] == str(tmp_path / prefix / "lib/libfabric")


def test_the_launcher_may_set_a_variable_for_its_ranks() -> None:
    result = call(SLUICE, "run", "--ports", "7000-7009", "--",
                  *remote_mpirun(), "-x", "FI_SLUICE_PORTS=8000-8009", "env")
    assert variables_of(result)["FI_SLUICE_PORTS"] == "8000-8009"


def test_env_does_the_same_and_can_be_applied_twice(tmp_path: Path) -> None:
    line = 'eval "$("$0" env --stats "$1")" && eval "$("$0" env --encrypt)" && shift && exec "$@"'
    seen = variables_of(call("sh", "-c", line, SLUICE, AWKWARD, *remote_mpirun(), "env",
                             OMPI_MCA_orte_fork_agent="env SITE=agent"))
    assert (seen["FI_SLUICE_STATS"], seen["FI_SLUICE_ENCRYPT"]) == (str(tmp_path / AWKWARD), "1")
    assert seen["SITE"] == "agent" and "rank" not in seen["OMPI_MCA_sluice_site_agent"]


def test_a_second_env_prints_what_the_first_did() -> None:
    def exports(line: str) -> list[str]:
        printed = call("sh", "-c", line, SLUICE).stdout.splitlines()
        return [text for text in printed if text.startswith("export")]

    first = exports('"$0" env')
    assert first and exports('eval "$("$0" env)" && "$0" env') == first


def test_a_fork_agent_from_a_parameter_file_still_runs() -> None:
    Path(".openmpi").mkdir()
    Path(".openmpi/mca-params.conf").write_text("orte_fork_agent = env SITE=a:b\n")
    assert variables_of(call(SLUICE, "run", "--", *remote_mpirun(), "env"))["SITE"] == "a:b"


@pytest.mark.parametrize("line", ["pml = ob1", "orte_fork_agent = env"])
def test_an_override_file_that_keeps_sluice_out_is_refused(tmp_path: Path, line: str) -> None:
    Path("openmpi-mca-params-override.conf").write_text(f"{line}\n")
    assert "override" in refusal(call(SLUICE, "run", "--", "true", OPAL_SYSCONFDIR=str(tmp_path)))


def test_a_program_in_the_working_folder_is_found() -> None:
    script("app", "echo FOUND=1")
    assert variables_of(call(SLUICE, "run", "--", *MPIRUN, "-np", "1", "app"))["FOUND"] == "1"


def test_a_missing_or_broken_provider_is_named(tmp_path: Path) -> None:
    sluice = install(tmp_path / "prefix")
    provider = tmp_path / "prefix" / PROVIDER
    provider.write_text("damaged")
    assert "cannot load the provider" in refusal(call(sluice, "check-host"))
    damage = f'echo damaged >{tmp_path}/prefix/lib/libsluice-open-mpi.so; exec "$@"'
    result = call(sluice, "run", "--", "sh", "-c", damage, "sh", *remote_mpirun(), "true")
    assert result.returncode != 0 and "cannot load the component's library" in result.stderr
    provider.unlink()
    assert str(provider) in refusal(call(sluice, "run", "--", "true"))


def test_faults_of_open_mpi_are_made_up_for() -> None:
    built = call("mpicc", Path(__file__).with_name("open_mpi_faults.c"), "-o", "faults")
    assert built.returncode == 0, built.stderr
    result = call(SLUICE, "run", "--driver", "udp:lo", "--no-shm", "--stats", "stats", "--",
                  *MPIRUN, "-np", "2", "./faults")
    assert result.returncode == 0, result.stderr
    sent = [json.loads(file.read_text())["counters"]["tx_frames"] for file in Path("stats").glob("*.json")]
    assert len(sent) == 2 and all(sent)
