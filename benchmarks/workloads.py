"""The inputs that the benchmarks and the accuracy tests share."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

QUAKES = "quakes_western_us.csv"


def _mixture(d: int, n: int, seed: int) -> Array:
    if d == 1:
        means = np.array([[-2.0], [1.0], [4.0]])
    else:
        means = np.random.default_rng(d).normal(0, 2, (3, d))
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    return means[labels] + np.array([1.0, 0.5, 0.8])[labels, None] * rng.normal(size=(n, d))


def mix(d: int, n: int, seed: int = 0) -> tuple[Array, float]:
    """n standardised draws from three spherical Gaussians, and the bandwidth n^(-1/(d+4))."""
    points = _mixture(d, n, seed)
    return (points - points.mean(axis=0)) / points.std(axis=0), n ** (-1 / (d + 4))


def fresh_mix(d: int, n: int, count: int) -> Array:
    """More draws from the law of `mix(d, n)`, in its units."""
    points = _mixture(d, n, 0)
    return (_mixture(d, count, 1) - points.mean(axis=0)) / points.std(axis=0)


def whitened_mix(d: int, n: int) -> tuple[Array, float]:
    """`mix` with unit sample covariance, on which SciPy's kernel is spherical too."""
    points, h = mix(d, n)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(points.T)))
    return points @ np.linalg.inv(root).T, h


def metropolis_chain(n: int, d: int, start: float = 0.0, seed: int = 0) -> tuple[Array, Array]:
    """Random-walk Metropolis on a normal with correlations 0.5^|i - j|: draws and scores."""
    precision = np.linalg.inv(0.5 ** np.abs(np.subtract.outer(np.arange(d), np.arange(d))))
    rng, draws, x = np.random.default_rng(seed), np.empty((n, d)), np.full(d, start)
    steps, slacks = (
        rng.normal(size=(n, d)) * 2.38 / np.sqrt(precision.trace()),
        rng.exponential(size=n),
    )
    for row in range(n):
        proposal = x + steps[row]
        if proposal @ precision @ proposal - x @ precision @ x < 2 * slacks[row]:
            x = proposal
        draws[row] = x
    return draws, -draws @ precision


def student(d: int, n: int, seed: int) -> tuple[Array, float]:
    """Spherical Student's t with two degrees of freedom, whose variance is infinite."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) / np.sqrt(rng.exponential(size=(n, 1))), 2 * n ** (-1 / (d + 4))


def clusters(d: int, n: int, seed: int) -> tuple[Array, float]:
    """40 Gaussians whose weights fall as 1/rank, from a tenth of a bandwidth wide to three."""
    rng, h = np.random.default_rng(seed), n ** (-1 / (d + 4)) / 2
    shares = 1 / np.arange(1, 41)
    labels = rng.choice(40, n, p=shares / shares.sum())
    means, widths = rng.normal(size=(40, d)), h * 10 ** rng.uniform(-1, 0.5, (40, 1))
    return means[labels] + widths[labels] * rng.normal(size=(n, d)), h


def some_quakes(folder: Path, n: int, seed: int) -> tuple[Array, float]:
    """n of the epicentres, standardised, with Scott's bandwidth."""
    points = np.random.default_rng(seed).permutation(quakes(folder))[:n]
    return (points - points.mean(axis=0)) / points.std(axis=0), n ** (-1 / 6)


def quakes(folder: Path) -> Array:
    """The 21,017 epicentres of the U.S. Geological Survey's 2014 western catalogue."""
    return np.loadtxt(folder / QUAKES, delimiter=",", skiprows=1)
