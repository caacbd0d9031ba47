"""Exact moment matching: `recombine` beside pyrecombine, and the Carathéodory coreset."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import kdecore
from benchmarks import peers
from benchmarks.measure import once, timed
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import Array, Indices
from kdecore.methods import Caratheodory

PERIOD = 4.0
CUTOFFS = {1: 400.0, 2: 25.0}
_CHUNK = 2**14


def recombination(n: int, width: int) -> Duel:
    """The error is the largest change in a column's sum, over its sum of absolute values."""
    features = np.random.default_rng(0).normal(size=(n, width))
    sums, scales = features.sum(axis=0), np.abs(features).sum(axis=0)

    def error(rows: Indices, weights: Array) -> float:
        return float((np.abs(weights @ features[rows] - sums) / scales).max())

    ours = timed(partial(kdecore.recombine, features))
    theirs = (once if n >= 10**5 else timed)(partial(peers.pyrecombine_rows, features))
    return Duel(
        f"{n:,} rows of {width} features",
        Side("recombine", ours.seconds, error(ours.result.indices, ours.result.weights)),
        Side("pyrecombine", theirs.seconds, error(*theirs.result)),
    )


def fourier_moments(points: Array, weights: Array, cutoff: float) -> Array:
    """Σ w exp(i ω·x) by direct sums, in d ≤ 2. Those with ω₁ < 0 are conjugates, and left out."""
    count = int(cutoff * PERIOD / (2 * np.pi)) + 1
    total: Array = np.zeros(1)
    for start in range(0, len(points), _CHUNK):
        part = slice(start, start + _CHUNK)
        waves = [
            np.vander(np.exp(2j * np.pi / PERIOD * x), count, increasing=True)
            for x in points[part].T
        ]
        if len(waves) == 1:
            total = total + weights[part] @ waves[0]
        else:
            total = total + (waves[0].T * weights[part]) @ np.hstack([waves[1], waves[1].conj()])
    return total


def caratheodory(d: int, n: int, cutoff: float) -> Iterator[Target]:
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (n, d))
    method = Caratheodory(cutoff=cutoff, period=PERIOD)

    def compress() -> kdecore.KDECoreset:
        kde = kdecore.KDE(points, bandwidth=2 / cutoff, kernel="flat-top")
        return kdecore.compress(kde, method=method, rng=0)

    core, seconds, _ = timed(compress)
    kept = fourier_moments(points[core.indices], core.weights, cutoff)
    gap = np.abs(kept - fourier_moments(points, np.full(n, 1 / n), cutoff)).max()
    name = f"Carathéodory, {n:,} points, d = {d}, T = {cutoff:g}"
    yield Target(f"{name}: moment gap", gap, "≤", 1e-8)
    yield Target(f"{name}: rows", core.size, "≤", math.floor(2 * (1 + 4 * cutoff / np.pi) ** d + 1))
    yield Target(f"{name}: seconds", seconds, "≤", 5)


def run(data: Path | None) -> Report:
    targets = [each for d, cutoff in CUTOFFS.items() for each in caratheodory(d, 10**6, cutoff)]
    small, large = recombination(1000, 10), recombination(10**5, 300)
    targets += [
        Target(f"{large.case}: speed-up over pyrecombine", 1 / large.time_ratio, "≥", 3),
        Target(f"{large.case}: error in the sums", large.ours.error, "≤", 1e-12),
    ]
    return Report(duels=[small, large], targets=targets)
