"""Keeps what the tables print in a Markdown page, each between its own pair of markers."""

import contextlib
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

PAGE = "reference/performance.md"
END = "<!-- end of bench -->"


class PageError(Exception):
    pass


def around(page: str, name: str) -> tuple[str, str]:
    """The page up to the end of a table's first marker, and from the start of its second."""
    start = f"<!-- bench {name} -->"
    before, _, rest = page.partition(start)
    block, end, after = rest.partition(END)
    if page.count(start) != 1 or not end or "<!-- bench " in block:
        raise PageError(f"{PAGE} needs one line {start}, and {END} as the next marker")
    return before + start, end + after


def check_markers(page: Path, names: Iterable[str]) -> None:
    """For use before the tables run, which takes minutes."""
    for name in names:
        around(page.read_text(encoding="utf-8"), name)


def replace_block(page: Path, name: str, text: str) -> None:
    before, after = around(page.read_text(encoding="utf-8"), name)
    page.write_text(f"{before}\n\n{text.strip()}\n\n{after}", encoding="utf-8")


class _Copy(io.StringIO):
    def __init__(self) -> None:
        super().__init__()
        self._terminal = sys.stdout

    def write(self, text: str) -> int:
        print(text, end="", file=self._terminal, flush=True)
        return super().write(text)


@contextlib.contextmanager
def printed_into(page: Path, name: str) -> Iterator[None]:
    """What is printed inside also becomes the table's block, unless the table fails."""
    with contextlib.redirect_stdout(_Copy()) as copy:
        yield
    replace_block(page, name, copy.getvalue())
