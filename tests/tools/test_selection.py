"""How ./dev test chooses among pytest's tests; see tests/conftest.py."""

import subprocess
import sys

from tests.lab.libraries import ROOT


def chosen(*options: str) -> list[str]:
    done = subprocess.run([sys.executable, "-m", "pytest", "--collect-only", "-q", *options], cwd=ROOT,
                          capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return [line for line in done.stdout.splitlines() if "::" in line]


def test_every_file_of_mpi_tests_and_tool_tests_has_a_quick_one() -> None:
    files = {file for folder in ("mpi", "tools") for file in (ROOT / "tests" / folder).rglob("test_*.py")}
    without = files - {ROOT / name.partition("::")[0] for name in chosen("--quick")}
    assert not without, "mark one short test in each with @pytest.mark.quick"


def test_a_choice_of_the_users_own_is_not_narrowed_to_the_quick_set() -> None:
    assert "tests/mpi/messages/test_messages.py::test_a_message_past_4_gib" in chosen("--quick", "-mslow")


def test_a_name_is_taken_to_the_letter() -> None:
    assert chosen("--name=test_ring[udp:lo-3]") == ["tests/install/test_api.py::test_ring[udp:lo-3]"]
