"""The man pages, the completion and the module file of an installed tree."""

import re
import shutil
from pathlib import Path

import pytest

from tests.lab.hosts import run


def completions(prefix: Path, line: str) -> list[str]:
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _sluice; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/sluice"
    return run("bash", "-c", script, str(completion), *line.split(" ")).split()


def test_pages_and_completion_hold_all_that_the_help_does(prefix: Path) -> None:
    def page(name: str) -> str:
        text = run("env", "LC_ALL=C", "MANWIDTH=400", "sh", "-c", 'man --warnings -M "$0" "$1" 2>&1',
                   str(prefix / "share/man"), name)
        assert "troff:" not in text
        return text

    sluice = str(prefix / "bin/sluice")
    commands = re.findall(r"^  ([\w-]+)", run(sluice, "--help").split("Subcommands:")[1], re.MULTILINE)
    assert "run" in commands
    assert completions(prefix, "sluice ") == [*commands, "--help", "--version"]
    assert re.findall(r"sluice-([\w-]+)\(1\)", page("sluice")) == commands
    for command in commands:
        options = set(re.findall(r"^  (?:-h,)?(--[\w-]+)", run(sluice, command, "--help"), re.MULTILINE))
        assert set(re.findall(r"^ {7}(--[\w-]+)", page(f"sluice-{command}"), re.MULTILINE)) == options
        assert set(completions(prefix, f"sluice {command} --")) - {"--"} == options


def test_completion_knows_what_a_word_is(prefix: Path) -> None:
    assert completions(prefix, f"sluice run --stats {prefix}/b") == [f"{prefix}/bin"]
    assert completions(prefix, f"sluice run --stats {prefix}/bin/") == []
    assert completions(prefix, f"sluice inspect {prefix}/bin/") == [f"{prefix}/bin/sluice"]
    assert completions(prefix, "sluice run --peer-timeout ") == []
    assert "mpirun" in completions(prefix, "sluice run --encrypt -- mpiru")


@pytest.mark.quick
def test_the_module_file_finds_its_own_tree(prefix: Path) -> None:
    if not shutil.which("modulecmd"):
        pytest.skip("needs environment-modules")
    script = """eval "$(modulecmd bash load sluice)"
                command -v sluice; pkg-config --variable=prefix sluice; man -w sluice; man -w man"""
    found = run("env", f"MODULEPATH={prefix}/share/modules/modulefiles", "bash", "-ec", script).split()
    assert [Path(path).resolve() for path in found[:3]] == [
        prefix / "bin/sluice", prefix, prefix / "share/man/man1/sluice.1"]
