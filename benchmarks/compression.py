"""Error, time and memory of compression, beside goodpoints' Compress++."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kdecore
from benchmarks.contest import CAREFUL_PEER, QUICK_PEER, REFINED_PEER, Contest, compress
from benchmarks.measure import Timing, in_child, once, timed
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import mix, quakes
from kdecore.methods import Halving

ERROR_LIMITS = (
    # d, the power of 4 in n, size, method, limit
    (1, 8, 32, "adaptive", 2e-4),
    (1, 8, 64, "adaptive", 2e-5),
    (1, 10, 64, "adaptive", 5e-5),
    (2, 8, 256, "adaptive", 1.5e-3),
    (2, 10, 1024, "adaptive", 2.5e-4),
    (3, 10, 1024, "adaptive", 7.9e-3),
    (4, 8, 256, "adaptive", 0.27),
    (8, 8, 256, "adaptive", 0.345),
    (2, 10, 1024, "adaptive, fast", 1.2e-3),
    (1, 8, 256, "halving", 0.004),
    (2, 8, 256, "halving", 0.030),
    (2, 10, 1024, "halving", 0.020),
    (2, 8, 256, "herding", 0.045),
)
TIME_LIMITS = (
    # d, the power of 4 in n, method, peer, the limit of our time over the peer's at √n rows
    (2, 10, "adaptive", QUICK_PEER, 0.7),
    (2, 10, "adaptive, fast", QUICK_PEER, 0.5),
    (3, 10, "adaptive", QUICK_PEER, 1.5),
    (4, 8, "adaptive", CAREFUL_PEER, 1.0),
    (8, 8, "adaptive", CAREFUL_PEER, 1.0),
    (2, 8, "halving", CAREFUL_PEER, 0.2),
    (2, 8, "halving", REFINED_PEER, 0.2),
)
NARROWING, NARROW_TOL = 8, 1e-2


def _million_points(method: str, narrowing: int = 1, **goal: Any) -> Timing:
    """For a child process, which must load the compiled loops before its clock starts."""
    compress(*mix(2, 5000), method, **goal)
    points, h = mix(2, 4**10)
    return once(partial(compress, points, h / narrowing, method, **goal))


def _memory() -> Iterator[Target]:
    for method in "adaptive", "halving":
        _, peak = in_child(partial(_million_points, method, size=1024))
        yield Target(f"mix(2, 4^10) to 1024 rows, {method}: peak GB", peak, "≤", 1)


def _narrow_bandwidth() -> tuple[Contest, Duel, list[Target]]:
    points, h = mix(2, 4**10)
    contest = Contest(f"mix(2, 4^10), h/{NARROWING}", points, h / NARROWING)
    timing, peak = in_child(partial(_million_points, "adaptive", NARROWING, tol=NARROW_TOL))
    ours, peer = contest.record("adaptive", timing.result.size, timing), contest(QUICK_PEER, 1024)
    case = f"{contest.name}, tol={NARROW_TOL}"
    duel = Duel(
        f"{case} ({ours['kept']:,} rows; the peer keeps 1,024)",
        *(Side(row["method"], row["seconds"], row["error"]) for row in (ours, peer)),
    )
    targets = [
        Target(f"{case}: error", ours["error"], "≤", NARROW_TOL),
        Target(f"{case}: time over {QUICK_PEER}", duel.time_ratio, "≤", 40),
        Target(f"{case}: peak GB", peak, "≤", 2),
    ]
    return contest, duel, targets


def _halving_growth() -> Target:
    """Without the certificate, whose fixed costs would flatter the ratio."""
    seconds = []
    for n in 10**5, 10**6:
        points, h = mix(2, n)
        kde = kdecore.KDE(points, bandwidth=h)
        seconds.append(timed(partial(Halving().select, kde, 256, np.random.default_rng(0))).seconds)
    return Target("halving: time on 10^6 rows over 10^5", seconds[1] / seconds[0], "≤", 15)


def run(data: Path | None) -> Report:
    contests = {(d, power): Contest.on_mix(d, power) for d, power, *_ in ERROR_LIMITS}
    targets = []
    for d, power, size, method, limit in ERROR_LIMITS:
        contest = contests[d, power]
        name = f"{contest.name} to {size} rows, {method}: error"
        targets.append(Target(name, contest(method, size)["error"], "≤", limit))

    others, error = [], None
    if data is not None:
        points = quakes(data)
        others.append(Contest("quakes", points, kdecore.KDE(points, bandwidth="scott").bandwidth))
        error = others[0]("adaptive", 256)["error"]
    targets.append(Target("quakes to 256 rows, adaptive: error", error, "≤", 2e-3))

    for d, power, method, peer, limit in TIME_LIMITS:
        contest, size = contests[d, power], 2**power
        ratio = contest(method, size)["seconds"] / contest(peer, size)["seconds"]
        name = f"{contest.name} to {size} rows, {method}: time over {peer}"
        targets.append(Target(name, ratio, "≤", limit))

    duels: list[Duel] = []
    for d, power in sorted({(d, power) for d, power, *_ in TIME_LIMITS}):
        for method in "adaptive, fast", QUICK_PEER:
            contests[d, power](method, 2**power)
        duels += contests[d, power].duels(2**power)

    narrow, duel, narrow_targets = _narrow_bandwidth()
    everything = (*contests.values(), *others, narrow)
    return Report(
        table=[row for contest in everything for row in contest.results.values()],
        duels=[*duels, duel],
        targets=[*targets, *narrow_targets, _halving_growth(), *_memory()],
    )
