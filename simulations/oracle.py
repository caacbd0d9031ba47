"""Risk at the best bandwidth. Under a rule, the variance alone would give the rule's own slope."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from kdecore.study import Estimate, Study, fit_slope
from simulations.report import Row

ENDLESS = 2**60
"""A sample so large that its own noise plays no part."""


def least_over_bandwidths(loss: Callable[[float], float], guess: float) -> tuple[float, float]:
    """The bandwidth with the least loss among the powers of 2^(1/4), and that loss.

    Half-octaves are tried until an octave on either side of the best is worse, so the guess sets
    only the cost. Then the best one's neighbours are tried.
    """
    best, losses = 2 * round(2 * math.log2(guess)), dict[int, float]()
    for offsets in (-4, -2, 0, 2, 4), (-1, 1):
        while missing := [best + offset for offset in offsets if best + offset not in losses]:
            losses |= {power: loss(2 ** (power / 4)) for power in missing}
            best = min(losses, key=losses.__getitem__)
    return 2 ** (best / 4), losses[best]


def best_risk(
    family: Callable[[float], Sequence[Any]],
    method: Any,
    size: int,
    kernel: str,
    guess: float,
    rng: np.random.Generator,
) -> Row:
    """The least over h of a coreset's worst L2 loss on the densities `family(h)`, on the line."""
    seed = int(rng.integers(2**32))

    def worst(h: float) -> float:
        results = Study(
            targets=dict(enumerate(family(h))),  # type: ignore[arg-type]
            n=[ENDLESS],
            cells=math.ceil(12 / h) | 1,
            bandwidth=h,
            kernel=kernel,
            methods={"coreset": method},
            sizes=[size],
            factor=None,
            replicates=1,
            seed=seed,
        ).run(jobs=1)
        if results.failures:
            raise ValueError(results.failures[0]["error"])
        return max(row["loss"] for row in results.losses if row["method"] == "coreset")

    return dict(zip(("bandwidth", "loss"), least_over_bandwidths(worst, guess), strict=True))


def risk_curve(trials: Sequence[Row]) -> tuple[list[Row], Estimate]:
    """From a sweep of `best_risk` over sizes: a row for each size, and the slope."""
    rows, losses = [], []
    for _, group in groupby(trials, key=lambda trial: trial["size"]):
        first, *_ = same = list(group)
        losses.append([trial.get("loss", math.nan) for trial in same])
        se = np.std(losses[-1], ddof=1) / math.sqrt(len(same))
        labels = {key: value for key, value in first.items() if key not in ("replicate", "loss")}
        rows.append(labels | {"risk": np.mean(losses[-1]), "se": se})
    return rows, fit_slope([row["size"] for row in rows], losses)
