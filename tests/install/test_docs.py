"""Keeps the manual's links and quotations true."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick

CHECKOUT = Path(__file__).parents[2]


def files(*suffixes: str) -> list[Path]:
    tops = [top for top in CHECKOUT.iterdir() if not top.name.startswith((".", "build"))]
    return [path for top in tops for path in (top, *top.rglob("*")) if path.suffix in suffixes]


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> list[str]:
    """The names that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]


def resolves(page: Path, link: str) -> bool:
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_resolves() -> None:
    links = [(page, link) for page in files(".md") for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    assert (CHECKOUT / "README.md", "docs/tutorial.md") in links
    assert [f"{page}: {link}" for page, link in links if not resolves(page, link)] == []


def strings_of(source: Path) -> list[str]:
    """The string literals of a C or C++ file, with neighbours joined as the compiler joins them."""
    text = re.sub(r'(?<!\\)"\s*\n\s*"', "", source.read_text())
    raw = re.findall(r'R"(\w+)\((.*?)\)\1"', text)
    return [body for _, body in raw] + [found.replace('\\"', '"')
                                        for found in re.findall(r'"((?:[^"\\\n]|\\.)*)"', text)]


def test_the_messages_that_troubleshooting_quotes_exist() -> None:
    page = (CHECKOUT / "docs/how-to/troubleshooting.md").read_text()
    rows = "".join(re.findall(r"^\| Sluice says .*\n((?:\|.*\n)+)", page, re.MULTILINE))
    cells = re.findall(r"^\| (.*?) \|", rows, re.MULTILINE)
    quotes = [quote.strip() for cell in cells for _, quote in re.findall(r"(``?)(.+?)\1", cell)]
    assert len(quotes) >= len(cells) > 0
    sources = [path for path in files(".c", ".cpp", ".hpp") if CHECKOUT / "tests" not in path.parents]
    strings = "\n".join(string for source in sources for string in strings_of(source))
    assert [quote for quote in quotes
            if not re.search(".+".join(map(re.escape, quote.split("..."))), strings)] == []
