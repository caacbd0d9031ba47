"""`CoresetKernelDensity` beside scikit-learn's `KernelDensity`: `fit`, then `score_samples`.

Neither has any option but the bandwidth and the kernel, and both score fresh points. A row is the
worst of four bandwidths, from a thousandth of the data's spread to ten times it. An error is the
largest gap from the scores that are summed term by term.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.neighbors import KernelDensity

from benchmarks.measure import timed
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import Array
from kdecore.sklearn import CoresetKernelDensity

_BANDWIDTHS = 0.001, 0.03, 0.5, 10.0
_SHAPES = (1000, 1000), (20_000, 100), (20_000, 400)
"""The rows that are fitted, and those that are scored."""
_CHECKED = 100
_LOG_KERNELS = {
    "tophat": lambda u: np.log((u < 1) / 2),
    "epanechnikov": lambda u: np.log(0.75 * np.maximum(1 - u * u, 0)),
    "exponential": lambda u: -u - np.log(2),
    "linear": lambda u: np.log(np.maximum(1 - u, 0)),
    "cosine": lambda u: np.log(np.pi / 4 * np.cos(np.pi / 2 * np.minimum(u, 1)) * (u < 1)),
}


def _exact(points: Array, queries: Array, h: float, kernel: str) -> Array:
    n, d = points.shape
    u = cdist(queries, points) / h
    with np.errstate(divide="ignore"):
        if kernel == "gaussian":
            logs = -(u * u + d * np.log(2 * np.pi)) / 2
        else:
            logs = _LOG_KERNELS[kernel](u)
        return logsumexp(logs, axis=1) - np.log(n) - d * np.log(h)


def _scores(model: Any, points: Array, queries: Array) -> Array:
    return model.fit(points).score_samples(queries)


def _duel(points: Array, queries: Array, h: float, kernel: str) -> Duel:
    exact = _exact(points, queries[:_CHECKED], h, kernel)

    def side(estimator: type) -> Side:
        timing = timed(partial(_scores, estimator(bandwidth=h, kernel=kernel), points, queries))
        found = timing.result[:_CHECKED]
        differs = found != exact
        gap = np.abs(found[differs] - exact[differs]).max(initial=0)
        return Side(estimator.__name__, timing.seconds, float(gap))

    n, d = points.shape
    case = f"{n:,} × {d}, {len(queries):,} scores, {kernel}, bandwidth {h:g}"
    return Duel(case, side(CoresetKernelDensity), side(KernelDensity))


def _duels(d: int, kernel: str) -> list[Duel]:
    duels = []
    for n, m in _SHAPES:
        rows = np.random.default_rng(d).normal(size=(n + m, d))
        duels += [_duel(rows[:n], rows[n:], h, kernel) for h in _BANDWIDTHS]
    return duels


def run(data: Path | None) -> Report:
    groups = {
        "Gaussian, 1 to 50 dimensions": [_duels(d, "gaussian") for d in (1, 2, 3, 5, 10, 50)],
        "other kernels": [_duels(1, kernel) for kernel in _LOG_KERNELS],
    }
    slowest, targets = [], []
    for name, parts in groups.items():
        worst = [max(part, key=lambda duel: duel.time_ratio) for part in parts]
        ratio = max(duel.time_ratio for duel in worst)
        error = max(duel.ours.error for part in parts for duel in part)
        slowest += worst
        targets += [
            Target(f"scores, {name}: worst error", error, "≤", 1e-6),
            Target(f"scores, {name}: worst time over KernelDensity's", ratio, "≤", 1),
        ]
    return Report(duels=slowest, targets=targets)
