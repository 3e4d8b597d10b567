"""Latency and bandwidth by the size of the message."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from bench.contenders import (PAYLOAD, PROGRAMS, TCP, Figures, in_turn, losing, on_one_host, protected_limit,
                              protection, raw_memif, sluice, tcp)
from bench.report import number, print_table
from tests.lab.hosts import Lab
from tests.lab.jobs import Command

KIB = 1 << 10
MIB = 1 << 20
# 16 KiB is the largest eager message.
SIZES = [0, 8, 64, 256, KIB, 4 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB]
SECONDS = 0.08  # for each figure
LOSSY_TCP_SECONDS = 0.5  # as a loss can cost it 200 ms

RAW = "raw memif"
LIMIT = "protected limit"

Curve = dict[int, float]  # by size


@dataclass(frozen=True)
class Comparison:
    """Contenders that share a pair of tables, and a row of the plot."""

    path: str
    average: str
    latency_us: dict[str, Curve]
    gb_s: dict[str, Curve]


def size_name(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB" if size >= KIB else f"{size} B"


def program(seconds: float) -> Command:
    return [PROGRAMS / "sweep", str(seconds), *map(str, SIZES)]


def limits(raw: Figures, protecting: Figures) -> dict[str, Figures]:
    """The limits are defined for the latency of the smallest messages, and for a stream of full frames."""
    def stream(figures: Figures) -> Figures:
        return {f"gb_s {size}": figures["gb_s"] for size in SIZES if size > PAYLOAD}

    return {RAW: {f"p50_us {size}": raw["p50_us"] for size in SIZES if size <= 8} | stream(raw),
            LIMIT: stream(protected_limit(raw, protecting))}


def compared(path: str, average: str, results: Mapping[str, Figures]) -> Comparison:
    def curves(figure: str) -> dict[str, Curve]:
        every = {name: {size: value for size in SIZES if (value := figures.get(f"{figure} {size}"))}
                 for name, figures in results.items()}
        return {name: curve for name, curve in every.items() if curve}

    return Comparison(path, average, curves({"median": "p50_us", "mean": "mean_us"}[average]), curves("gb_s"))


def measure_sweep(rounds: int) -> list[Comparison]:
    usual = program(SECONDS)
    with Lab() as clean, Lab() as lossy:
        lossy.offloads(False)
        network: dict[str, Callable[[], Figures]] = {
            "Sluice memif": partial(sluice, usual),
            "Sluice xdp": partial(sluice, usual, clean, "xdp:eth1"),
            "Sluice udp": partial(sluice, usual, clean),
            **{name: partial(tcp, name, usual, clean) for name in TCP}}
        memory = {"Sluice shm": partial(on_one_host, usual, True),
                  "btl/vader": partial(on_one_host, usual, False)}
        loss = {"Sluice udp, 1% loss": losing(lossy, 0.01, partial(sluice, usual, lossy)),
                "btl/tcp, 1% loss": losing(lossy, 0.01,
                                           partial(tcp, "btl/tcp", program(LOSSY_TCP_SECONDS), lossy))}
        results = in_turn({RAW: raw_memif, "protection": protection, **network, **memory, **loss}, rounds)
    return [
        compared("memif (no NIC or switch), and a veth pair with offloads on; MTU 1500", "median",
                 limits(results[RAW], results["protection"]) | {name: results[name] for name in network}),
        compared("Shared memory between two ranks of one host", "median",
                 {name: results[name] for name in memory}),
        # The median trip meets no loss.
        compared("A veth pair with offloads off that drops 1% of the packets each way; MTU 1500", "mean",
                 {name: results[name] for name in loss})]


def print_comparison(comparison: Comparison) -> None:
    print(f"\n{comparison.path}:")
    for title, curves in [(f"One way, {comparison.average} us", comparison.latency_us),
                          ("Stream, GB/s", comparison.gb_s)]:
        rows = [[size_name(size), *(number(each[size]) if size in each else "" for each in curves.values())]
                for size in SIZES]
        print_table([title, *curves], [row for row in rows if any(row[1:])])
