"""The architecture page draws the source tree as it is."""

import re
from pathlib import Path

import pytest

from tests.lab.libraries import ROOT

pytestmark = pytest.mark.quick

MOST_FILES = 22


def drawn_folders() -> set[Path]:
    tree = (ROOT / "docs/design/architecture.md").read_text().split("```")[1]
    folders = set()
    parents: list[str] = []
    for indent, name in re.findall(r"^( *)(\w+)/", tree, re.MULTILINE):
        parents[len(indent) // 2:] = [name]
        folders.add(ROOT.joinpath(*parents))
    return folders


def folders_under(*tops: Path) -> set[Path]:
    return {folder for top in tops for folder in top.glob("**") if folder.name != "__pycache__"}


def test_the_page_draws_every_source_folder_and_no_other() -> None:
    tops = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "CMakeLists.txt").read_text())
    undrawn = {"bench", "examples", "packaging", "tests"}
    assert drawn_folders() == folders_under(*(ROOT / top for top in {"include", *tops} - undrawn))


def test_no_folder_is_crowded() -> None:
    counts = {folder: sum(each.is_file() for each in folder.iterdir())
              for folder in drawn_folders() | folders_under(ROOT / "tests", ROOT / "bench")}
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}
