"""`thin` beside goodpoints under a wide kernel, and on a Markov chain beside the usual thinning.

An error is the mean over three seeds, and a time is the least of the three. We, `recomb_thin`
and the refinement of Compress++ all need the kernel mean at every row, so all those times include
our sum for it. The Stein discrepancy is for a chain that starts 20 standard deviations out, over
that of greedy Stein thinning.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist, pdist

import kdecore
from benchmarks import peers, recipes
from benchmarks.measure import Timing, once
from benchmarks.report import Duel, Report, Row, Side, Target
from benchmarks.workloads import Array, Indices, metropolis_chain
from kdecore.compression.thinning.problems import as_problem
from kdecore.kernels import SquaredExponential

Weighted: TypeAlias = tuple[Indices, Array]
"""Rows and their weights."""

_SIZE = 128
_CHAIN_SIZE = 200
_SEEDS = range(3)


def _standardised(points: Array) -> tuple[Array, float]:
    """The columns over their standard deviations, and the median distance among 4,000 rows."""
    z = (points - points.mean(axis=0)) / points.std(axis=0)
    return z, float(np.median(pdist(np.random.default_rng(1).permutation(z)[:4000])))


class _WideKernel:
    """One sample under exp(-r² / median r²), with each way to thin it and a measure of error."""

    def __init__(self, points: Array) -> None:
        self._points = points
        self._z, self._length = _standardised(points)
        self._h = self._length / 2  # The peers' kernel is exp(-r² / 4h²).
        self._means = recipes.kernel_means(self._z, self._h, self._z, tol=0)

    def ours(self, method: str, seed: int) -> Weighted:
        core = kdecore.thin(self._points, _SIZE, method=method, rng=seed)
        return core.indices, core.weights

    def recombined(self, seed: int) -> Weighted:
        return peers.recombination_thinning(self._z, self._h, self._timed_means(), _SIZE, seed)

    def compressed(self, seed: int) -> Weighted:
        return peers.compress_plus_plus(self._z, self._h, 4, seed), np.ones(_SIZE)

    def refined(self, earlier: Timing) -> Timing:
        """Refine the rows of a run of Compress++, and add its time to that of the refinement."""
        rows, weights = earlier.result
        run = once(lambda: peers.refined(self._z, self._h, self._timed_means(), rows))
        return Timing((run.result, weights), earlier.seconds + run.seconds, 1)

    def side(self, name: str, runs: list[Timing]) -> Side:
        errors = [self._squared_mmd(*run.result) for run in runs]
        return Side(name, min(run.seconds for run in runs), float(np.mean(errors)))

    def _timed_means(self) -> Array:
        """The kernel means that a peer needs, by the sum that `thin` uses."""
        n = len(self._z)
        problem = as_problem(self._z, np.full(n, 1 / n), SquaredExponential(self._length))
        return problem.row_means(np.arange(n), 0.0)

    def _squared_mmd(self, rows: Indices, weights: Array) -> float:
        shares = weights / weights.sum()
        gram = np.exp(-cdist(self._z[rows], self._z[rows], "sqeuclidean") / self._length**2)
        return float(shares @ (gram @ shares - 2 * self._means[rows]) + self._means.mean())


def _runs(choose: Callable[[int], Weighted]) -> list[Timing]:
    return [once(partial(choose, seed)) for seed in _SEEDS]


def _wide_kernel(name: str, points: Array, limit: float) -> tuple[list[Duel], list[Target]]:
    """Race free weights against free ones, and equal against equal. `limit` is on our error."""
    sample = _WideKernel(points)
    free = sample.side("adaptive", _runs(partial(sample.ours, "adaptive")))
    equal = sample.side("halving", _runs(partial(sample.ours, "halving")))
    compressed = _runs(sample.compressed)
    refined = [sample.refined(run) for run in compressed]
    case = f"{name}, thinned to {_SIZE}"
    duels = [
        Duel(case, free, sample.side("recomb_thin", _runs(sample.recombined))),
        Duel(case, equal, sample.side("Compress++ (g=4)", compressed)),
        Duel(case, equal, sample.side("Compress++ (g=4), refined", refined)),
    ]
    targets = [Target(f"thin, {name}: squared MMD", free.error, "≤", limit)]
    for duel in duels:
        label = f"thin, {name}, {duel.ours.name}"
        error_ratio = duel.ours.error / duel.peer.error
        targets += [
            Target(f"{label}: error over that of {duel.peer.name}", error_ratio, "≤", 1),
            Target(f"{label}: time over that of {duel.peer.name}", duel.time_ratio, "≤", 0.25),
        ]
    return duels, targets


def _moments(name: str, chain: Array, rows: Indices, weights: Array) -> Row:
    mean = weights @ chain[rows]
    deviation = np.sqrt(weights @ (chain[rows] - mean) ** 2)
    return {
        "thinning": name,
        "worst_mean_error": (np.abs(mean - chain.mean(axis=0)) / chain.std(axis=0)).max(),
        "worst_sd_error": np.abs(deviation / chain.std(axis=0) - 1).max(),
    }


def _on_chains() -> Iterator[Row]:
    for seed in _SEEDS:
        chain, _ = metropolis_chain(50_000, 10, seed=seed)
        for method in "adaptive", "halving":
            core = kdecore.thin(chain, _CHAIN_SIZE, method=method, rng=seed)
            yield _moments(method, chain, core.indices, core.weights)
        every = np.arange(1, _CHAIN_SIZE + 1) * (len(chain) // _CHAIN_SIZE) - 1
        yield _moments("every 250th draw", chain, every, np.full(_CHAIN_SIZE, 1 / _CHAIN_SIZE))


def _stein_ratio(seed: int) -> float:
    """Our kernel Stein discrepancy over that of greedy Stein thinning (Riabiz and others 2022)."""
    chain, score = metropolis_chain(50_000, 10, start=20, seed=seed)
    (z, length), s, d = _standardised(chain), score * chain.std(axis=0), chain.shape[1]

    def stein(i: Any, j: Any) -> Array:
        gaps = z[i] - z[j]
        q = 1 + (gaps**2).sum(axis=-1) / length**2
        drift = d + (gaps * (s[i] - s[j])).sum(axis=-1) - 3 * (q - 1) / q
        return drift / length**2 / q**1.5 + (s[i] * s[j]).sum(axis=-1) / q**0.5

    def discrepancy(rows: Indices, weights: Array) -> float:
        return float(np.sqrt(weights @ stein(rows[:, None], rows) @ weights))

    _, distinct = np.unique(chain, axis=0, return_index=True)
    picks = []
    rises = stein(distinct, distinct) / 2
    for _ in range(_CHAIN_SIZE):
        picks.append(distinct[rises.argmin()])
        rises += stein(distinct, picks[-1])
    core = kdecore.thin(chain, _CHAIN_SIZE, score=score, rng=seed)
    greedy = discrepancy(np.array(picks), np.full(_CHAIN_SIZE, 1 / _CHAIN_SIZE))
    return discrepancy(core.indices, core.weights) / greedy


def run(data: Path | None) -> Report:
    normal = np.random.default_rng(0).normal(size=(20_000, 20))
    duels, targets = _wide_kernel("20,000 normal points in 20-d", normal, 4.4e-4)
    if data is not None:
        pulsars = np.loadtxt(data / "HTRU_2.csv", delimiter=",")[:, :-1]
        more = _wide_kernel("HTRU2", pulsars, 7e-6)
        duels, targets = duels + more[0], targets + more[1]
    worst: dict[str, Row] = {}
    for row in _on_chains():
        before = worst.get(row["thinning"], row)
        worst[row["thinning"]] = {key: max(row[key], before[key]) for key in row}
    name, ours = "thin, a 10-d chain of 50,000 to 200", worst["adaptive"]
    targets += [
        Target(f"{name}: worst error of a mean, in sd", ours["worst_mean_error"], "≤", 0.01),
        Target(f"{name}: worst relative error of an sd", ours["worst_sd_error"], "≤", 0.03),
        Target(f"{name}: Stein discrepancy over greedy", max(map(_stein_ratio, _SEEDS)), "≤", 0.7),
    ]
    return Report(table=list(worst.values()), duels=duels, targets=targets)
