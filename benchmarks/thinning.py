"""`thin` beside goodpoints under a wide kernel, and on a Markov chain beside the usual thinning.

An error is the mean over three seeds, and a time is the least of the three. Both we and
`recomb_thin` need the kernel mean at every row, so both times include our sum for those. The Stein
discrepancy is for a chain that starts 20 standard deviations out, over that of greedy Stein
thinning.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist, pdist

import kdecore
from benchmarks import peers
from benchmarks.measure import once
from benchmarks.report import Duel, Report, Row, Side, Target
from benchmarks.workloads import Array, Indices, metropolis_chain
from kdecore.compression.thinning.problems import as_problem
from kdecore.kernels import SquaredExponential

_SIZE, _CHAIN_SIZE, _SEEDS = 128, 200, range(3)


def _standardised(points: Array) -> tuple[Array, float]:
    """The columns over their standard deviations, and the median distance among 4,000 rows."""
    z = (points - points.mean(axis=0)) / points.std(axis=0)
    return z, float(np.median(pdist(np.random.default_rng(1).permutation(z)[:4000])))


def _wide_kernel(name: str, points: Array, limit: float) -> tuple[list[Duel], list[Target]]:
    """The error is the squared MMD under exp(-r² / median r²), as the mean over the seeds."""
    z, length = _standardised(points)

    def gram(a: Array, b: Array) -> Array:
        return np.exp(-cdist(a, b, "sqeuclidean") / length**2)

    means = np.concatenate([gram(part, z).mean(axis=1) for part in np.array_split(z, 100)])

    def side(label: str, choose: Callable[[int], tuple[Indices, Array]]) -> Side:
        runs = [once(partial(choose, seed)) for seed in _SEEDS]
        results = [(rows, weights / weights.sum()) for rows, weights in (r.result for r in runs)]
        errors = [w @ (gram(z[i], z[i]) @ w - 2 * means[i]) + means.mean() for i, w in results]
        return Side(label, min(run.seconds for run in runs), float(np.mean(errors)))

    def ours(method: str, seed: int) -> tuple[Indices, Array]:
        core = kdecore.thin(points, _SIZE, method=method, rng=seed)
        return core.indices, core.weights

    def compress(seed: int) -> tuple[Indices, Array]:
        return peers.compress_plus_plus(z, length / 2, 4, seed), np.ones(_SIZE)

    free, equal = (side(method, partial(ours, method)) for method in ("adaptive", "halving"))

    def recombined(seed: int) -> tuple[Indices, Array]:
        # Its kernel must be centred, so it needs the kernel means. It gets them our way.
        problem = as_problem(z, np.full(len(z), 1 / len(z)), SquaredExponential(length))
        centring = problem.row_means(np.arange(len(z)), 0.0)
        return peers.recombination_thinning(z, length / 2, centring, _SIZE, seed)

    rivals = side("recomb_thin", recombined), side("Compress++ (g=4)", compress)
    targets = [Target(f"thin, {name}: squared MMD", free.error, "≤", limit)]
    for rival in rivals:
        targets += [
            Target(f"thin, {name}: error over {rival.name}'s", free.error / rival.error, "≤", 1),
            Target(f"thin, {name}: time over {rival.name}'s", free.seconds / rival.seconds, "≤", 1),
        ]
    case = f"{name}, thinned to {_SIZE}"
    return [Duel(case, free, rivals[0]), Duel(case, equal, rivals[1])], targets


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

    every, picks = slice(None), list[int]()
    rises = stein(every, every) / 2
    for _ in range(_CHAIN_SIZE):
        picks.append(int(rises.argmin()))
        rises += stein(every, picks[-1])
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
