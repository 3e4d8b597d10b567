"""One function a table. Its docstring is printed as the table's heading."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.applications import compare_applications
from bench.contenders import (PROGRAMS, RXD, TCP, Figures, alone, best_of, computing, daemon_hop, in_turn,
                              losing, medians, on_one_host, protected_limit, protection, raw_memif,
                              runs_in_turn, rxd, sluice, tcp, through_daemons)
from bench.inspection import compare_with_tshark
from bench.life import compare_lives
from bench.networks import WIRE_PER_PAYLOAD, compare_networks
from bench.paths import compare_paths, print_permutations
from bench.patterns import measure_patterns, print_patterns, ratios_of
from bench.report import Goal, number, print_figures, print_goals, print_table
from bench.restarts import measure_restarts
from bench.scorecard import play_scorecard, print_scorecard
from bench.sweep import measure_sweep, print_comparison
from bench.why import measure_why
from tests.lab.hosts import Lab
from tests.lab.jobs import Command

PINGPONG_COLUMNS = {"p50_us": "8 B one way, us", "p99_us": "p99, us", "mmsg_s": "8 B, M/s",
                    "gb_s": "1 MiB stream, GB/s"}


@dataclass(frozen=True)
class Options:
    rounds: int
    pingpong: Path
    patterns: Path
    line: Path
    docs: Path | None
    caption: str  # the machine and the rounds


def ratios(name: str, ours: Figures, theirs: Figures) -> list[Goal]:
    return [Goal(f"{name}: {figure}", ours[key] / theirs[key])
            for key, figure in [("p50_us", "latency"), ("mmsg_s", "rate"), ("gb_s", "stream")]]


def applications(options: Options) -> None:
    """Debian's builds on two ranks. Each time is the program's own figure, in seconds, without MPI_Init."""
    compare_applications(options.rounds)


def life(options: Options) -> None:
    """What a job costs beside its messages. Sluice is on udp, across a veth pair with offloads on."""
    compare_lives(options.rounds)


def patterns(options: Options) -> None:
    """Two ranks at MTU 1500, on a veth pair, on memif or on one host. A ratio is our time over theirs."""
    if options.docs:
        from bench.plot import draw_ratios  # so that a missing matplotlib shows before the long run
    results = measure_patterns([options.patterns], options.rounds)
    if options.docs:
        draw_ratios(ratios_of(results), options.caption, options.docs / "reference/patterns.svg")
        print("\n![Sluice's time over that of Open MPI's own transport, for each step](patterns.svg)")
    print_patterns(results)


def speed(options: Options) -> None:
    """Two ranks at MTU 1500. memif has no NIC or switch; the others cross a veth pair with offloads on."""
    program = [options.pingpong]
    with Lab() as lab:
        runs = runs_in_turn({
            "protection": protection,
            "raw memif": raw_memif,
            "Sluice memif": partial(sluice, program),
            "Sluice udp": partial(sluice, program, lab),
            "Sluice xdp": partial(sluice, program, lab, "xdp:eth1"),
            **{name: partial(tcp, name, program, lab) for name in TCP},
            RXD: partial(rxd, program, lab),
        }, options.rounds)
    results = {name: medians(each) for name, each in runs.items()}
    raw, protecting = results.pop("raw memif"), results.pop("protection")
    limit = protected_limit(raw, protecting)
    best_raw, best_memif = best_of(runs["raw memif"]), best_of(runs["Sluice memif"])
    print_figures({"raw memif (frames)": raw, "protected limit": limit, **results}, PINGPONG_COLUMNS)
    memif, udp, xdp = (results[f"Sluice {driver}"] for driver in ["memif", "udp", "xdp"])
    best = best_of([results[name] for name in TCP])
    print_goals(
        Goal("memif latency / raw memif", memif["p50_us"] / raw["p50_us"], at_most=2),
        Goal("the same, best round of each", best_memif["p50_us"] / best_raw["p50_us"], at_most=2),
        Goal("memif latency / best TCP", memif["p50_us"] / best["p50_us"], at_most=0.2),
        Goal("memif rate / best TCP", memif["mmsg_s"] / best["mmsg_s"], at_least=25),
        Goal("memif stream / protected limit", memif["gb_s"] / limit["gb_s"], at_least=1.3),
        Goal("the same, best round of each",
             best_memif["gb_s"] / protected_limit(best_raw, protecting)["gb_s"], at_least=1.3),
        Goal("memif stream / best TCP", memif["gb_s"] / best["gb_s"]),
        Goal("xdp latency / best TCP", xdp["p50_us"] / best["p50_us"], at_most=0.6),
        Goal("xdp rate / best TCP", xdp["mmsg_s"] / best["mmsg_s"], at_least=10),
        Goal("xdp stream / best TCP", xdp["gb_s"] / best["gb_s"]),
        Goal("udp latency / best TCP", udp["p50_us"] / best["p50_us"], at_most=1),
        Goal("udp rate / best TCP", udp["mmsg_s"] / best["mmsg_s"]),
        Goal("udp stream / best TCP", udp["gb_s"] / best["gb_s"], at_least=0.6),
        Goal(f"udp stream / {RXD}", udp["gb_s"] / results[RXD]["gb_s"] if results[RXD] else None, at_least=8))


def shm(options: Options) -> None:
    """Two ranks of one host, with a udp socket polled beside the rings."""
    results = in_turn({
        "Sluice": partial(on_one_host, [options.pingpong], True),
        "btl/vader": partial(on_one_host, [options.pingpong], False),
    }, options.rounds)
    print_figures(results, PINGPONG_COLUMNS)
    ours, theirs = results.values()
    print_goals(Goal("latency / btl/vader", ours["p50_us"] / theirs["p50_us"], at_most=1.5),
                Goal("rate / btl/vader", ours["mmsg_s"] / theirs["mmsg_s"], at_least=0.6),
                Goal("stream / btl/vader", ours["gb_s"] / theirs["gb_s"], at_least=0.9))


def sweep(options: Options) -> None:
    """Two ranks, with messages from 0 bytes to 4 MiB. The two limits are shown only where they apply."""
    if options.docs:
        from bench.plot import draw  # only this needs matplotlib, and its lack should show at once
    comparisons = measure_sweep(options.rounds)
    if options.docs:
        draw(comparisons, options.caption, options.docs / "reference/sweep.svg")
        print("\n![Latency and bandwidth by message size, as in the tables below](sweep.svg)")
    for comparison in comparisons:
        print_comparison(comparison)


def encrypt(options: Options) -> None:
    """Two ranks at MTU 1500, with and without --encrypt. udp crosses a veth pair with offloads on."""
    with Lab() as lab:
        paths = {"memif": None, "udp": lab}
        results = in_turn({
            " ".join(["Sluice", driver, *option]): partial(sluice, [options.pingpong], hosts, options=option)
            for driver, hosts in paths.items() for option in [(), ("--encrypt",)]}, options.rounds)
    print_figures(results, PINGPONG_COLUMNS)
    print_goals(*(goal for driver in paths for goal in ratios(
        f"{driver}, encrypted / plain", results[f"Sluice {driver} --encrypt"], results[f"Sluice {driver}"])))


def jumbo(options: Options) -> None:
    """Two ranks across veth pairs of several MTUs, with offloads on."""
    program = [options.pingpong]
    with Lab() as usual, Lab(mtu=3000) as larger, Lab(mtu=9000) as largest:
        results = in_turn({
            "Sluice xdp, 1500": partial(sluice, program, usual, "xdp:eth1"),
            "Sluice xdp, 3000": partial(sluice, program, larger, "xdp:eth1"),
            "Sluice udp, 1500": partial(sluice, program, usual),
            "Sluice udp, 9000": partial(sluice, program, largest),
            **{f"{name}, 9000": partial(tcp, name, program, largest) for name in TCP},
        }, options.rounds)
    print_figures(results, PINGPONG_COLUMNS)
    xdp, large_xdp, udp, large_udp, *tcps = (figures["gb_s"] for figures in results.values())
    print_goals(Goal("xdp stream at 3000 / at 1500", large_xdp / xdp),
                Goal("udp stream at 9000 / at 1500", large_udp / udp),
                Goal("udp stream / best TCP, both at 9000", large_udp / max(tcps)))


def nic(options: Options) -> None:
    """Two ranks across a veth pair at MTU 1500, on xdp: directly, and through a `sluice nic` on each host.

    Each daemon shares a core with its rank. The last row times only the hop to a daemon and back, with a
    core for each side: a client sends itself datagrams of 54 and 1,472 bytes, through no device or stack.
    """
    program = [options.pingpong]
    with Lab() as lab:
        results = in_turn({
            "Sluice xdp": partial(sluice, program, lab, "xdp:eth1"),
            "Sluice nic, sharing cores": partial(through_daemons, program, lab),
            "the hop alone (datagrams)": partial(daemon_hop, lab),
        }, options.rounds)
    print_figures(results, PINGPONG_COLUMNS)
    direct, shared, hop = results.values()
    print_goals(*ratios("nic sharing cores / xdp", shared, direct),
                Goal("the hop alone / xdp: latency", hop["p50_us"] / direct["p50_us"]))


def matching(options: Options) -> None:
    """Nanoseconds for the send, receive, match and completions of 8 bytes, by the depth of the queue.

    The protocol core sends to itself, and all tags differ. Credit keeps a queue of eager messages short, so
    the backlog of unexpected messages is made of rendezvous requests, at every depth.
    """
    queues = {"posted": "posted receives", "requests": "unexpected requests", "eager": "unexpected, eager"}
    results = in_turn({
        f"{title}; {entry}; {source}": partial(alone, [PROGRAMS / "matching", queue, entry, source])
        for queue, title in queues.items()
        for entry in (["newest"] if queue == "eager" else ["newest", "oldest", "random"])
        for source in ["named", "any"]}, options.rounds)
    print_table(["Queue", "Matched", "Source", "10", "100,000", "1,000,000", "100,000 / 10", "Goal", ""],
                [[*name.split("; "), *map(number, ns.values()),
                  *Goal(name, ns["100000"] / ns["10"], at_most=2).row()[1:]] for name, ns in results.items()])


def loss(options: Options) -> None:
    """Two ranks across a veth pair with offloads off; nftables drops 1% of the packets each way."""
    whole = [options.pingpong]
    with Lab() as lab:
        lab.offloads(False)
        results = in_turn({
            "Sluice udp, clean": losing(lab, 0, partial(sluice, whole, lab)),
            "Sluice udp, 1% loss": losing(lab, 0.01, partial(sluice, whole, lab)),
            "btl/tcp, clean": losing(lab, 0, partial(tcp, "btl/tcp", [*whole, "4"], lab)),
            # Shortened, as each loss costs TCP 200 ms.
            "btl/tcp, 1% loss": losing(lab, 0.01, partial(tcp, "btl/tcp", [*whole, "20"], lab)),
        }, options.rounds)
    print_figures(results, PINGPONG_COLUMNS)
    clean, lossy, _, lossy_tcp = results.values()
    print_goals(
        Goal("p99 under loss / clean median", lossy["p99_us"] / clean["p50_us"], at_most=30),
        Goal("btl/tcp's p99 / Sluice's, under loss", lossy_tcp["p99_us"] / lossy["p99_us"], at_least=100),
        Goal("stream under loss / clean stream", lossy["gb_s"] / clean["gb_s"], at_least=0.8))


def networks(options: Options) -> None:
    """A stream on udp: over a delay line between tap devices, and beside TCP at a switch port (tc tbf)."""
    compare_networks(options.line, options.rounds)


def incast(options: Options) -> None:
    """Seven hosts send to one through a 1 Gb/s switch port with a 128 KiB buffer (tc tbf), offloads off.

    Shares count whole frames. In phases, each sends a message alone, and then all do. Only that is timed, and
    every resend counts against it.
    """
    with Lab(8) as lab:
        lab.offloads(False)
        lab.shape(lab.hosts[0], "1gbit", 128 << 10)
        programs: dict[str, Command] = {"steady": [PROGRAMS / "incast"],
                                        "in phases": [PROGRAMS / "incast", "phases"]}
        yielding = ["--mca", "mpi_yield_when_idle", "1"]
        contenders = {}
        for kind, program in programs.items():
            contenders[f"Sluice udp, {kind}"] = partial(sluice, program, lab)
            contenders[f"btl/tcp, {kind}"] = partial(tcp, "btl/tcp", program, lab, *yielding)
        results = in_turn(contenders, options.rounds)
    print_figures(results, {"gbit_s": "payload, Gb/s"})
    print_goals(*(goal for kind in programs for ours in [results[f"Sluice udp, {kind}"]] for goal in [
        Goal(f"{kind}: share of the port", ours["gbit_s"] * WIRE_PER_PAYLOAD, at_least=0.85),
        Goal(f"{kind}: frames resent / frames sent", ours["resent"] * (1 if kind == "steady" else 2),
             at_most=0.03)]))


def paths(options: Options) -> None:
    """A stream between two test hosts with several networks: veth, through a switch that shapes and cuts."""
    compare_paths(options.rounds)


def permutation(_: Options) -> None:
    """128 simulated hosts on a leaf-spine network each send 16 MiB to another. Times are over the ideal."""
    print_permutations()


def scorecard(options: Options) -> None:
    """The simulator's scenarios, in virtual time. Shares count whole frames, with preamble and gap."""
    if options.docs:
        from bench.plot import draw_scorecard  # so that a missing matplotlib shows before the long run
    scores = play_scorecard()
    if options.docs:
        draw_scorecard(scores, options.docs / "reference/scorecard.svg")
        print("\n![The share of the port over time, in each scenario](scorecard.svg)")
    print_scorecard(scores)


def overlap(options: Options) -> None:
    """Two ranks post a send and a receive of 16 MiB, then wait: at once, or after sleeping for a second."""
    program = [PROGRAMS / "overlap"]
    with Lab() as lab:
        results = in_turn({
            "Sluice memif": partial(sluice, program),
            "Sluice udp": partial(sluice, program, lab),
            "btl/tcp": partial(tcp, "btl/tcp", program, lab),
        }, options.rounds)
    print_figures(results, {"blocking_ms": "Wait at once, ms", "wait_ms": "Wait after 1 s, ms"})
    print_goals(*(Goal(f"{name}: after 1 s / at once", figures["wait_ms"] / figures["blocking_ms"],
                       at_most=None if name in TCP else 0.1) for name, figures in results.items()))


def crowded(options: Options) -> None:
    """Two ranks across a veth pair with offloads off. A process that computes shares each host's one CPU."""
    short: Command = [options.pingpong, "4"]
    with Lab() as lab, computing(lab):
        lab.offloads(False)
        results = in_turn({"Sluice udp": partial(sluice, short, lab),
                           "Sluice through `sluice nic`": partial(through_daemons, short, lab),
                           "btl/tcp": partial(tcp, "btl/tcp", short, lab)}, options.rounds)
    print_figures(results, PINGPONG_COLUMNS)
    udp, daemons, theirs = results.values()
    print_goals(*ratios("udp / btl/tcp", udp, theirs), *ratios("`sluice nic` / btl/tcp", daemons, theirs))


def restarts(options: Options) -> None:
    """A checked stream on veth from a daemon's client to `udp`. The daemon is killed ten times for 5 s."""
    measure_restarts()


def why(options: Options) -> None:
    """`sluice why` on 128 ranks of four test hosts on veth, of which the last has left out a barrier."""
    measure_why(options.rounds)


def inspect(options: Options) -> None:
    """A million frames of 16 ranks, of 126 or 1,514 bytes, read from the page cache."""
    compare_with_tshark(options.rounds)


TABLES = {table.__name__: table
          for table in [applications, patterns, life, speed, shm, sweep, encrypt, jumbo, nic, crowded,
                        restarts, matching, loss, networks, incast, scorecard, paths, permutation, overlap,
                        why, inspect]}
