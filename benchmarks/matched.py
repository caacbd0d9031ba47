"""A matched logistic coreset of a million rows, and a Metropolis chain on it.

The coreset has its default queries, and the chain's proposals come from the Laplace approximation.
Its posterior means are compared with the full data's, which are found by importance sampling.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from benchmarks import peers
from benchmarks.measure import in_child, once, timed
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import Array
from kdecore import nearconvex as nc

COLUMNS, SIZE, STEPS = 20, 300, 200_000
IMPORTANCE_DRAWS, TIMED_STEPS = 300, 25
LOSS = nc.Logistic(C=1.0)


def _rows(n: int) -> tuple[Array, Array]:
    """Independent features, which suit scikit-learn best."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, COLUMNS))
    return X, np.sign(X @ rng.normal(0, 0.3, COLUMNS) + rng.logistic(size=n))


def _build(n: int) -> tuple[Any, float]:
    X, y = _rows(n)
    nc.fit(X[:99], y[:99], loss=LOSS)  # Loads the compiled code.
    return once(partial(nc.coreset, X, y, loss=LOSS, size=SIZE, method="matched", rng=0))[:2]


def _laplace(X: Array, y: Any, weights: Array) -> tuple[Array, Array]:
    """The posterior's mode, and a root of the inverse Hessian there."""
    mode, design = nc.fit(X, y, loss=LOSS, weights=weights), np.column_stack([X, np.ones(len(y))])
    chances, prior = expit(design @ mode), np.diag(np.append(np.ones(COLUMNS), 0))
    hessian = (design.T * (weights * chances * (1 - chances))) @ design + prior
    return mode, np.linalg.cholesky(np.linalg.inv(hessian))


def _metropolis(X: Array, y: Any, weights: Array, mode: Array, root: Array, steps: int) -> Array:
    """Proposals from the Laplace approximation. The same code serves all the rows and a few.

    A random walk costs as much a step, but its own error would be about 0.05 standard deviations.
    """
    signed, rng = y[:, None] * np.column_stack([X, np.ones(len(y))]), np.random.default_rng(1)
    chain, state, energy = np.empty((steps, len(mode))), mode, np.inf
    for step, normal in enumerate(rng.normal(size=chain.shape)):
        proposal = mode + root @ normal
        loss = weights @ np.log1p(np.exp(signed @ -proposal)) + proposal[:-1] @ proposal[:-1] / 2
        if (proposed := loss - normal @ normal / 2) - energy < rng.exponential():
            state, energy = proposal, proposed
        chain[step] = state
    return chain


def _posterior_mean(X: Array, y: Any, weights: Array, mode: Array, root: Array) -> Array:
    """By importance sampling. Draws in opposite pairs cancel nearly all the Monte Carlo error."""
    half = np.random.default_rng(2).normal(size=(IMPORTANCE_DRAWS // 2, len(mode)))
    normals = np.vstack([half, -half])
    draws = mode + normals @ root.T
    energies = nc.total_loss(draws, X, y, loss=LOSS, weights=weights)
    return softmax((normals**2).sum(axis=1) / 2 - energies) @ draws


def run(data: Path | None, n: int = 10**6) -> Report:
    """The coreset is built in a process of its own, whose peak memory includes the rows."""
    (core, building), gigabytes = in_child(partial(_build, n))
    X, y = _rows(n)
    everything, few = (X, y, np.ones(n)), (core.X, core.y, core.weights)
    build = Duel(
        f"{n:,} rows of {COLUMNS} independent features",
        Side(f"matched coreset of {SIZE}", building),
        Side("scikit-learn's full fit", timed(partial(peers.sklearn_logistic, X, y)).seconds),
    )
    chain, sampling, _ = once(lambda: _metropolis(*few, *_laplace(*few), STEPS))
    mode, root = _laplace(*everything)
    short, long = (
        once(partial(_metropolis, *everything, mode, root, steps)).seconds
        for steps in (TIMED_STEPS, 3 * TIMED_STEPS)
    )
    chains = Duel(
        f"{STEPS:,} Metropolis steps",
        Side("on the coreset, building it included", building + sampling),
        Side("on all the rows, extrapolated", (long - short) * STEPS / (2 * TIMED_STEPS)),
    )
    truth, deviations = _posterior_mean(*everything, mode, root), np.linalg.norm(root, axis=1)
    by_chain, by_importance = (
        (abs(mean - truth) / deviations).max()
        for mean in (chain.mean(axis=0), _posterior_mean(*few, mode, root))
    )
    name, gap = "matched coreset", "worst error of a posterior mean, in standard deviations"
    targets = [
        Target(f"{name}: time over scikit-learn's fit", build.time_ratio, "≤", 40),
        Target(f"{name}: peak GB", gigabytes, "≤", 1.5),
        Target(
            f"{name}: speed of Metropolis over that on all rows", 1 / chains.time_ratio, "≥", 50
        ),
        Target(f"{name}, by Metropolis: {gap}", by_chain, "≤", 0.05),
        Target(f"{name}, by importance sampling: {gap}", by_importance, "≤", 0.05),
    ]
    return Report(duels=[build, chains], targets=targets)
