"""Error against size and against time, for every method of ours and the peers'."""

import math
from pathlib import Path

from benchmarks import peers
from benchmarks.contest import CAREFUL_PEER, COREAX, OURS, QUICK_PEER, REFINED_PEER, Contest
from benchmarks.measure import Timing, once
from benchmarks.report import Report

DIMENSIONS = (1, 2, 4, 8)
POWER = 7  # coreax visits all n² pairs, which takes it most of a minute at 4^8.
SIZES = (16, 32, 64, 128, 256, 512)

EXTREMES = ((2, 5), (32, 6))
"""A tiny input, and one of many dimensions, as d and the power of 4 in n."""


def _methods(d: int) -> list[str]:
    """Above three dimensions, no coreset of these sizes can match moments on every axis."""
    return [method for method in OURS if d <= 3 or method != "caratheodory"]


def _race(d: int, power: int) -> Contest:
    """Every method at √n rows, the one size that Compress++ returns."""
    contest = Contest.on_mix(d, power)
    for method in *_methods(d), QUICK_PEER, CAREFUL_PEER, REFINED_PEER, COREAX:
        contest(method, 2**power)
    return contest


def _add_sizes(contest: Contest) -> None:
    # Herding's first rows are its smaller coresets, so one run gives their errors but no times.
    herded = peers.coreax_herding(contest.points, contest.h, max(SIZES))()
    for size in SIZES:
        for method in _methods(contest.points.shape[1]):
            contest(method, size, once)
        if (COREAX, size) not in contest.results:
            contest.record(COREAX, size, Timing(herded[:size], math.nan, 0))


def run(data: Path | None) -> Report:
    cases = [*((d, POWER) for d in DIMENSIONS), *EXTREMES]
    contests = {(d, power): _race(d, power) for d, power in cases}
    for d in DIMENSIONS:
        _add_sizes(contests[d, POWER])
    return Report(
        table=[row for contest in contests.values() for _, row in sorted(contest.results.items())],
        duels=[duel for (_, power), each in contests.items() for duel in each.duels(2**power)],
    )
