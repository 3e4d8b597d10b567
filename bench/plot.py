"""Draws the sweep, the patterns and the scorecard. The same figures always give the same file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from bench.scorecard import Score
from bench.sweep import LIMIT, RAW, SIZES, Comparison, Curve, size_name

STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sluice", "font.size": 9}
# Okabe and Ito's colours, which colour-blind readers can tell apart, and a marker.
LOOKS = {"Sluice memif": ("#0072b2", "o"), "Sluice xdp": ("#009e73", "s"), "Sluice udp": ("#56b4e9", "D"),
         "Sluice shm": ("#0072b2", "o"), "btl/tcp": ("#d55e00", "^"), "UCX tcp": ("#e69f00", "v"),
         "libfabric net": ("#cc79a7", "x"), "btl/vader": ("#d55e00", "^"),
         RAW: ("#000000", ""), LIMIT: ("#777777", "")}
ZERO_AT = 1  # a logarithmic axis has no place of its own for it
TICKS = [0, 8, 64, 1 << 10, 16 << 10, 256 << 10, SIZES[-1]]


def draw_curves(axes: Any, curves: Mapping[str, Curve], label: str) -> None:
    for name, curve in curves.items():
        colour, marker = LOOKS[name.partition(",")[0]]
        ours = name.startswith("Sluice")
        axes.loglog([size or ZERO_AT for size in curve], list(curve.values()), label=name, color=colour,
                    marker=marker, markersize=3.5, linewidth=1.8 if ours else 1.2,
                    linestyle="-" if ours else "--" if marker else ":")
    axes.set_xticks([size or ZERO_AT for size in TICKS], map(size_name, TICKS))
    axes.set_xlim(ZERO_AT / 2, SIZES[-1] * 2)
    axes.set(xlabel="Message size", ylabel=label)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    for axis in [axes.xaxis, axes.yaxis]:
        axis.set_minor_locator(NullLocator())
    axes.grid(color="#e4e4e4")


def draw(comparisons: Sequence[Comparison], caption: str, file: Path) -> None:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(10, 3.4 * len(comparisons)), layout="constrained", facecolor="white")
        figure.suptitle(caption)
        for row, comparison in zip(figure.subfigures(len(comparisons)), comparisons):
            row.suptitle(comparison.path, fontweight="bold")
            latency, stream = row.subplots(1, 2)
            draw_curves(latency, comparison.latency_us, f"One way, {comparison.average} µs (lower is better)")
            draw_curves(stream, comparison.gb_s, "Stream, GB/s (higher is better)")
            stream.legend(loc="lower right")
        figure.savefig(file, metadata={"Date": None})


def draw_ratios(ratios: Mapping[str, Mapping[str, float]], caption: str, file: Path) -> None:
    """A panel for each path, with a bar for each step that starts at the ratio 1."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(12, 6), layout="constrained", facecolor="white")
        figure.suptitle(f"Sluice's time over that of Open MPI's own transport; left is faster. {caption}")
        panels = figure.subplots(1, len(ratios), sharex=True, sharey=True)
        for axes, (path, steps) in zip(panels, ratios.items()):
            colours = [LOOKS["Sluice memif" if ratio <= 1 else "btl/tcp"][0] for ratio in steps.values()]
            axes.barh(list(steps), [ratio - 1 for ratio in steps.values()], left=1, color=colours)
            axes.axvline(1, color="black", linewidth=0.8)
            axes.set(title=path, xscale="log", ylim=(len(steps) - 0.4, -0.6))
            axes.set_xticks([0.1, 0.3, 1, 3], ["0.1", "0.3", "1", "3"])
            axes.xaxis.set_minor_locator(NullLocator())
            axes.grid(axis="x", color="#e4e4e4")
            axes.set_axisbelow(True)
        figure.savefig(file, metadata={"Date": None})


def draw_scorecard(scores: Sequence[Score], file: Path) -> None:
    """A small panel for each scenario, with its share of the port over time."""
    columns = 4
    rows = -(-len(scores) // columns)
    with matplotlib.rc_context(STYLE | {"font.size": 7}):
        figure = Figure(figsize=(11, 1.15 * rows), layout="constrained", facecolor="white")
        figure.suptitle("Sluice's share of the port over virtual milliseconds; grey is the warm-up")
        panels = figure.subplots(rows, columns, sharey=True).flatten()
        for axes, score in zip(panels, scores):
            whole = 1e3 * (score.warm_up_s + score.measured_s)
            steps = len(score.share_over_time)
            axes.axvspan(0, 1e3 * score.warm_up_s, color="#e4e4e4", linewidth=0)
            axes.stairs(score.share_over_time, [whole * i / steps for i in range(steps + 1)], fill=True,
                        color=LOOKS["Sluice udp" if score.met else "btl/tcp"][0])
            axes.set(xlim=(0, whole), ylim=(0, 1.05), yticks=[0, 1], xticks=[0, whole])
            axes.set_title(score.name, fontsize=7)
        for axes in panels[len(scores):]:
            axes.set_visible(False)
        figure.savefig(file, metadata={"Date": None})
