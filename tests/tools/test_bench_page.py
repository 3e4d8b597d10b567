"""`./dev bench --write` changes a table's own block, and nothing else."""

from pathlib import Path

import pytest

from bench.page import END, PAGE, PageError, check_markers, printed_into
from bench.tables import TABLES

TEXT = f"0.3 µs\n<!-- bench a -->\nold\n{END}\nbetween\n<!-- bench ab -->\nother\n{END}\nafter\n"


@pytest.fixture
def page(tmp_path: Path) -> Path:
    (tmp_path / PAGE).parent.mkdir()
    (tmp_path / PAGE).write_text(TEXT)
    return tmp_path / PAGE


def test_what_is_printed_replaces_one_block(page: Path, capsys: pytest.CaptureFixture[str]) -> None:
    for _ in range(2):
        with printed_into(page, "a"):
            print("\n| new \\1 |")
        assert page.read_text() == TEXT.replace("old", "\n| new \\1 |\n")
        assert capsys.readouterr().out == "\n| new \\1 |\n"


def test_a_table_that_fails_keeps_its_old_figures(page: Path) -> None:
    with pytest.raises(ZeroDivisionError), printed_into(page, "a"):
        print("half a table")
        print(1 / 0)
    assert page.read_text() == TEXT


@pytest.mark.parametrize("text", ["", "<!-- bench a -->\n", TEXT + TEXT, TEXT.replace(END, "", 1)],
                         ids=["none", "unended", "twice", "runs into the next"])
def test_wrong_markers_are_refused(page: Path, text: str) -> None:
    page.write_text(text)
    with pytest.raises(PageError, match="<!-- bench a -->"), printed_into(page, "a"):
        print("new")
    assert page.read_text() == text


def test_the_docs_have_a_block_for_every_table() -> None:
    check_markers(Path(__file__).parents[2] / "docs" / PAGE, TABLES)
