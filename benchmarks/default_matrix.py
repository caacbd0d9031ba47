"""The default bandwidth's MISE on normal mixtures in the plane, over the best fixed matrix's."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.stats import gmean, multivariate_normal

from benchmarks.report import Report, Row, Target
from benchmarks.workloads import Array
from kdecore import KDE

REPLICATES = {200: 60, 2000: 20, 20_000: 6}
SEED = 2027
MOST_MEAN = 1.25

_TURNS = np.arange(8) * np.pi / 4
MIXTURES: dict[str, list[tuple[float, ...]]] = {
    "round": [(1, 0, 0, 1, 1, 0)],
    "correlated": [(1, 0, 0, 1, 3, 0.95)],
    "skewed": [(0.3, 0, 0, 1, 1, 0.4), (0.3, 0.6, 0.5, 0.6, 0.7, 0.4), (0.4, 1, 1, 0.4, 0.4, 0)],
    "peaked": [(0.7, 0, 0, 1, 1.5, 0.5), (0.3, 0, 0, 0.25, 0.2, -0.5)],
    "far apart": [(0.5, -5, 0, 0.5, 1, 0), (0.5, 5, 0, 0.5, 1, 0)],
    "across the trend": [(1 / 3, k, k, 0.5, 0.5, -0.8) for k in (-1.5, 0, 1.5)],
    "cross": [(0.5, 0, 0, 1, 1, 0.9), (0.5, 0, 0, 1, 1, -0.9)],
    "unequal": [(0.6, 0, 0, 1, 1, 0.7), (0.3, 2, -1, 0.4, 0.5, 0), (0.1, -2, 2, 0.2, 0.3, -0.5)],
    "banana": [(0.2, k, k * k / 2, 0.5, 0.2 + abs(k) / 2, 0.45 * k) for k in range(-2, 3)],
    "ring": [(1 / 8, 2 * np.cos(t), 2 * np.sin(t), 0.3, 0.3, 0) for t in _TURNS],
    "stripes": [(1 / 5, 0.8 * k, 0, 0.5, 1.5, 0.95) for k in range(5)],
    "lattice": [(1 / 16, a, b, 0.12, 0.12, 0) for a in range(4) for b in range(4)],
}
"""Each normal is its weight, its two means, its two standard deviations and its correlation."""


class Mixture:
    """A normal mixture, with the exact errors of a Gaussian KDE of it."""

    def __init__(self, name: str) -> None:
        table = np.array(MIXTURES[name], float)
        self.weights = table[:, 0]
        self.means = table[:, 1:3]
        correlations = np.array([[[1, rho], [rho, 1]] for rho in table[:, 5]])
        self.covariances = correlations * table[:, 3:5, None] * table[:, None, 3:5]

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        roots = np.linalg.cholesky(self.covariances)[chosen]
        return self.means[chosen] + (roots @ rng.normal(size=(n, 2, 1)))[..., 0]

    def overlap(self, added: Any) -> float:
        """The integral of the density times itself smoothed by this covariance."""
        totals = self.covariances[:, None] + self.covariances + added
        gaps = (self.means[:, None] - self.means)[..., None]
        distances = (gaps * np.linalg.solve(totals, gaps)).sum(axis=(2, 3))
        heights = np.exp(-distances / 2) / (2 * np.pi * np.sqrt(np.linalg.det(totals)))
        return float(self.weights @ heights @ self.weights)

    def mise(self, matrix: Array, n: int) -> float:
        variance = 1 / (4 * np.pi * n * np.sqrt(np.linalg.det(matrix)))
        smoothed = (1 - 1 / n) * self.overlap(2 * matrix)
        return float(variance + smoothed - 2 * self.overlap(matrix) + self.overlap(0))

    def ise(self, sample: Array, matrix: Array) -> float:
        parts = zip(self.weights, self.means, self.covariances, strict=True)
        cross = sum(w * multivariate_normal(m, c + matrix).pdf(sample).mean() for w, m, c in parts)
        return float(
            KDE(sample, covariance=2 * matrix).pdf(sample).mean() - 2 * cross + self.overlap(0)
        )

    def best_matrix(self, n: int) -> Array:
        """From a start at each normal's own best kernel, and one at the whole mixture's."""

        def matrix(entries: Array) -> Array:
            root = np.array([[entries[0], 0], [entries[1], entries[2]]])
            return root @ root.T

        whole = np.cov(self.sample(1000, np.random.default_rng(0)).T)
        roots = np.linalg.cholesky([whole, *self.covariances[:3]]) * n ** (-1 / 6)
        searches = [
            minimize(lambda x: np.log(self.mise(matrix(x), n)), root[np.tril_indices(2)])
            for root in roots
        ]
        return matrix(min(searches, key=lambda search: search.fun).x)


def matrix_of(kde: KDE) -> Array:
    return np.diag(kde.bandwidth**2) if kde.covariance is None else kde.covariance


def ratios(name: str, n: int, rules: dict[str, Any], replicates: int, seed: int = SEED) -> Row:
    """For each rule's arguments, the mean ISE over that of the best fixed matrix."""
    mixture = Mixture(name)
    rng = np.random.default_rng([seed, list(MIXTURES).index(name), n])
    samples = [mixture.sample(n, rng) for _ in range(replicates)]
    best = mixture.best_matrix(n)
    least = sum(mixture.ise(sample, best) for sample in samples)
    return {
        rule: sum(mixture.ise(x, matrix_of(KDE(x, **arguments))) for x in samples) / least
        for rule, arguments in rules.items()
    }


def run(data: Path | None) -> Report:
    rules = {
        "default": {},
        "plug-in matrix, as in ks": {"covariance": "plug-in"},
        "Scott's matrix, as in SciPy": {"covariance": "scott"},
    }
    table: list[Row] = []
    goals = []
    for n, replicates in REPLICATES.items():
        found = [ratios(name, n, rules, replicates) for name in MIXTURES]
        means = {rule: gmean([row[rule] for row in found]) for rule in rules}
        worst = {rule: max(row[rule] for row in found) for rule in rules}
        heading = f"over the {len(MIXTURES)} mixtures"
        table.append({"n": n, heading: "geometric mean", **means})
        table.append({"n": n, heading: "worst", **worst})
        name = f"default in the plane, n = {n:,}: MISE over the best matrix's, geometric mean"
        goals.append(Target(name, means["default"], "≤", MOST_MEAN))
    return Report(table=table, targets=goals)
