"""The options by which ./dev test chooses tests: the quick set, or a name."""

from pathlib import Path

import pytest

# These need no MPI job, as a rule, so they are quick unless they say otherwise.
QUICK_BY_DEFAULT = Path(__file__).with_name("tools")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true",
                     help="run the quick set, unless -k, -m, --last-failed or a path chooses the tests")
    parser.addoption("--name", metavar="TEXT", help="run the tests that have TEXT in their full name")


def case_of(item: pytest.Item) -> str:
    """What the test's name has in brackets."""
    return item.name.partition("[")[2].removesuffix("]")


def is_quick(item: pytest.Item) -> bool:
    if marker := item.get_closest_marker("quick"):
        return not marker.args or case_of(item) in marker.args
    return item.path.is_relative_to(QUICK_BY_DEFAULT) and not item.get_closest_marker("slow")


def check_named_cases(items: list[pytest.Item]) -> None:
    """A case that has been renamed must not drop out of the quick set in silence."""
    names = {item.nodeid for item in items}
    for item in items:
        for case in (case for marker in item.iter_markers("quick") for case in marker.args):
            if (name := f"{item.nodeid.partition('[')[0]}[{case}]") not in names:
                raise pytest.UsageError(f"{name} is marked quick, but there is no such case")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    option = config.option
    if option.name:
        kept = [item for item in items if option.name in item.nodeid]
    elif option.quick and not (option.keyword or option.markexpr or option.lf or option.file_or_dir):
        check_named_cases(items)
        kept = [item for item in items if is_quick(item)]
    else:
        return
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = kept
