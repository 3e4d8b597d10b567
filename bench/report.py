"""Prints figures and goals as Markdown tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bench.contenders import Figures


@dataclass(frozen=True)
class Goal:
    name: str
    value: float | None  # None if a contender gave no figure
    at_least: float | None = None
    at_most: float | None = None

    def row(self) -> list[str]:
        if self.value is None:
            return [self.name, "", "", "not measured"]
        if self.at_least is not None and self.at_most is not None:
            goal, met = f"{self.at_least:g} to {self.at_most:g}", self.at_least <= self.value <= self.at_most
        elif self.at_least is not None:
            goal, met = f"at least {self.at_least:g}", self.value >= self.at_least
        elif self.at_most is not None:
            goal, met = f"at most {self.at_most:g}", self.value <= self.at_most
        else:
            return [self.name, number(self.value), "", ""]
        return [self.name, number(self.value), goal, "met" if met else "MISSED"]


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Leaves out a column that has nothing under its heading."""
    columns = [column for column in zip(header, *rows) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    heading, *body = zip(*columns)
    print()
    for row in [heading, ["-" * width for width in widths], *body]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")


def print_figures(results: Mapping[str, Figures], columns: Mapping[str, str]) -> None:
    print_table(["Path", *columns.values()],
                [[name, *(number(figures[key]) if key in figures else "" for key in columns)]
                 for name, figures in results.items()])


def print_goals(*goals: Goal) -> None:
    print_table(["Ratio", "Measured", "Goal", ""], [goal.row() for goal in goals])
