"""The inputs that the benchmarks and the accuracy tests share."""

import numpy as np
from numpy.typing import NDArray


def mix(d: int, n: int) -> tuple[NDArray[np.float64], float]:
    """n standardised draws from three spherical Gaussians, and the bandwidth n^(-1/(d+4))."""
    if d == 1:
        means = np.array([[-2.0], [1.0], [4.0]])
    else:
        means = np.random.default_rng(d).normal(0, 2, (3, d))
    rng = np.random.default_rng(0)
    labels = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    points = means[labels] + np.array([1.0, 0.5, 0.8])[labels, None] * rng.normal(size=(n, d))
    return (points - points.mean(axis=0)) / points.std(axis=0), n ** (-1 / (d + 4))
