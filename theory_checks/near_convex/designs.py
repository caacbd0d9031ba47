"""Data on which the bounds are tight, over a range of n, d, the rows' lengths and the weights.

A few small rows seldom tell d from √d, or a weight from its root.
"""

import zlib

import numpy as np
from scipy.linalg import hadamard


def mixed(strategy, *designs):
    """A third of the time the strategy's own data, and otherwise a design that is seeded by them.

    Most of Hypothesis's examples differ from the last in one number. Here that gives a new design.
    """

    def choose(data):
        rng = np.random.default_rng([zlib.crc32(array.tobytes()) for array in data])
        return data if rng.random() < 1 / 3 else rng.choice(designs)(rng)

    return strategy.map(choose)


def axes(rng, n, d):
    """All the rows along one axis share its loss equally."""
    return np.eye(d)[np.arange(n) % d]


def corners(rng, n, d):
    """Corners of a box: each row is as far from the ellipsoid's axes as it can be."""
    return hadamard(8)[np.arange(8 * max(1, n // 8)) % 8, :d] * np.arange(1.0, d + 1)


def cloud(rng, n, d):
    return rng.normal(size=(n, d))


def cloud_with_an_outlier(rng, n, d):
    X = cloud(rng, n, d)
    X[0] *= 10 ** rng.uniform(0, 3)
    return X


def heavy_tails(rng, n, d):
    return rng.standard_cauchy(size=(n, 1)) * cloud(rng, n, d)


SHAPES = [axes, corners, cloud, cloud_with_an_outlier, heavy_tails]


def weighted_rows(rng, dims=(1, 2, 4, 8)):
    """`(X, weights)`, with up to 64 rows."""
    d = rng.choice(dims)
    n = max(4, d * rng.choice([2, 4, 64 // d]))
    X = rng.choice(SHAPES)(rng, n, d) * 10 ** rng.uniform(-3, 3)
    relative = 10 ** (rng.choice([0, 4, 4]) * rng.uniform(-0.5, 0.5, len(X)))
    # Where the light rows are the long ones, a wrong power of the weights shows.
    X /= relative[:, None] ** rng.choice([0, 2])
    return X, relative * 10 ** rng.uniform(-3, 3)


def labelled_rows(rng):
    """`(X, y, weights)`: two classes that may be far apart or of very different weights, and a
    row of the first class, perhaps a light one, that stands apart from both."""
    n = rng.choice([3, 8, 24])
    d = rng.choice([1, 2, 6])
    y = np.where(np.arange(n) % 2, -1.0, 1.0)
    X = cloud(rng, n, d) * rng.choice([0, 0.03, 1])
    X[:, 0] += y * rng.choice([0, 1, 1])
    X[0, -1] += rng.choice([-2, -1, 1])
    weights = np.full(n, 10 ** rng.uniform(-2, 3))
    weights[1:] *= 10.0 ** rng.choice([0, 0, 3, 9])
    weights[y < 0] *= 10.0 ** rng.choice([-6, -2, 0, 0, 0, 2, 6])
    return X * 10 ** rng.uniform(-1, 1), y, weights


def classes_and_a_light_row(n, n_over_lambda, positives=0.5, copies=300):
    """`(X, y, weights)` in the unit ball, and queries that misclassify only the last row.

    That row has `copies` times λ copies. Some tens outweigh the penalty at those queries for the
    hinge loss, and some hundreds for the logistic.
    """
    X = np.array([[3, -1], [3, 1], [-3, -1], [-3, 1], [3, 4]]) / 5
    y = np.array([1.0, 1, -1, -1, 1])
    light = min(positives / 3, copies / n_over_lambda)
    parts = np.repeat([(positives - light) / 2, (1 - positives) / 2, light], [2, 2, 1])
    return (X, y, n * parts), np.outer(np.geomspace(1, 1000, 20), [1, -1.5, 0])


def with_a_light_row(rng):
    """Those classes, for λ near 1 and any n."""
    n = 10 ** rng.uniform(0, 14)
    positives = rng.choice([0.5, 0.5, 1e-6])
    return classes_and_a_light_row(n, n, positives, copies=10 ** rng.uniform(0, 3))[0]
