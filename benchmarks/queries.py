"""The time to query a coreset, beside its parent and beside one line of NumPy.

A parent's first large batch takes far longer than a warm one. From about 10^5 queries both sides
use a lattice, at the same cost. In three dimensions a coreset's lattice takes some tenths of a
second, which one call seldom repays, so it keeps to pair sums.
"""

import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import kdecore
from benchmarks.contest import compress
from benchmarks.report import Report, Target
from benchmarks.workloads import Array, fresh_mix, mix

SIZES = {1: 64, 2: 256, 3: 1024}
BATCHES = tuple(10**power for power in range(7))
_ROUNDS, _ROUND_SECONDS = 7, 0.03


def _in_turn(*calls: Callable[[], object]) -> list[float]:
    """The least seconds of each call. They alternate, so that a slow spell touches them alike."""
    for call in calls:
        call()
    counts = [1 + int(_ROUND_SECONDS / timeit.timeit(call, number=1)) for call in calls]
    rounds = [
        [timeit.timeit(call, number=n) / n for call, n in zip(calls, counts, strict=True)]
        for _ in range(_ROUNDS)
    ]
    return np.min(rounds, axis=0).tolist()


def _one_query(core: kdecore.KDE, query: Array) -> Target:
    points, weights = core.points, core.weights
    ours, plain = _in_turn(
        lambda: core.pdf(query), lambda: np.exp(-((points - query) ** 2).sum(1)) @ weights
    )
    name = f"one query of {core.n} rows, d = {core.dim}: time over one line of NumPy"
    return Target(name, ours / plain, "≤", 1.5)


def run(data: Path | None) -> Report:
    """Each side is warm: it has answered such a batch before, and has kept what it built."""
    table, targets = [], []
    for d, size in SIZES.items():
        (points, h), queries = mix(d, 4**10), fresh_mix(d, 4**10, max(BATCHES))
        parent = kdecore.KDE(points, bandwidth=h)
        core, ratios = compress(points, h, "adaptive, fast", size=size).kde, []
        for batch in BATCHES:
            small, large = _in_turn(*(partial(kde.pdf, queries[:batch]) for kde in (core, parent)))
            table.append(
                {"d": d, "size": core.n, "batch": batch, "coreset": small, "parent": large}
            )
            ratios.append(small / large)
        name = f"mix({d}, 4^10) to {size} rows: time over the parent's, at the worst batch"
        targets.append(Target(name, max(ratios), "≤", 1.1))
        if d == 2:
            targets.append(_one_query(core, queries[0]))
    return Report(table=table, targets=targets)
