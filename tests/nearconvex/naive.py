"""The losses straight from their formulas, and a search for the query that loads a row most."""

import numpy as np
from hypothesis import strategies as st

from kdecore import nearconvex as nc


def absolute_product(X, x):
    return abs(X @ x)


def absolute_slope(X, x):
    return np.sign(X @ x)[:, None] * X


def _two_part(X, x):
    """A g that is not a function of p·x."""
    return np.maximum(abs(X @ x), abs(X[:, ::-1] @ x) / 2)


def _two_part_slope(X, x):
    first = abs(X @ x) >= abs(X[:, ::-1] @ x) / 2
    return np.where(first[:, None], absolute_slope(X, x), absolute_slope(X[:, ::-1], x) / 2)


def _bent(X, x):
    """Convex, with slope 1 and then 2: homogeneous only up to c3 = 1/2 and c4 = 2."""
    return np.maximum(abs(X @ x), 2 * abs(X @ x) - 1)


def _bent_slope(X, x):
    return absolute_slope(X, x) * np.where(abs(X @ x) > 1, 2, 1)[:, None]


def _ridge(X, x):
    return np.full(len(X), np.linalg.norm(x) + 1)


def two_part_loss(z):
    return nc.NearConvex(g=_two_part, subgradient=_two_part_slope, z=z)


def bent_loss(z):
    return nc.NearConvex(g=_bent, subgradient=_bent_slope, z=z, c3=0.5, c4=2)


def ridge_loss(z):
    def f(X, x):
        return np.maximum(absolute_product(X, x), _ridge(X, x)) ** z

    return nc.NearConvex(
        g=absolute_product, subgradient=absolute_slope, h=_ridge, f=f, z=z, c1=0.5, c5=1
    )


def query_length(loss, X, y):
    return X.shape[1] + (y is not None)


def terms(loss, X, y, w, queries, blur=0.0):
    """Shape (n, k). `blur` moves each product by that much of its summands, to raise the loss."""
    if isinstance(loss, nc.SquaredDistance):
        gaps = abs(X[:, None] - queries) + blur * (abs(X[:, None]) + abs(queries))
        return (np.maximum(gaps, 0) ** 2).sum(axis=2)
    if isinstance(loss, nc.Logistic | nc.Hinge):
        rows = np.column_stack([X, np.ones(len(X))])
        m = y[:, None] * (rows @ queries.T) - blur * (abs(rows) @ abs(queries.T))
        fit = np.logaddexp(0, -m) if isinstance(loss, nc.Logistic) else np.maximum(0, 1 - m)
        return loss.C * fit + (queries[:, :-1] ** 2).sum(axis=1) / (2 * w.sum())
    if y is not None:
        X = np.column_stack([X, np.ones(len(X)), y])
        queries = np.column_stack([queries, -np.ones(len(queries))])

    def size(rows):
        return np.maximum(abs(rows @ queries.T) + blur * (abs(rows) @ abs(queries.T)), 0)

    if isinstance(loss, nc.Pinball):
        return size(X) * np.where(X @ queries.T < 0, loss.tau, 1 - loss.tau)
    if isinstance(loss, nc.Resistant):
        return np.minimum(size(X), (abs(queries) ** loss.z).sum(axis=1) ** (1 / loss.z))
    if isinstance(loss, nc.Lz) or (loss.g is absolute_product and loss.h is None):
        return size(X) ** loss.z
    if loss.g is _two_part:
        return np.maximum(size(X), size(X[:, ::-1]) / 2) ** loss.z
    if loss.g is _bent:
        return np.maximum(size(X), 2 * size(X) - 1) ** loss.z
    return np.maximum(size(X), np.linalg.norm(queries, axis=1) + 1) ** loss.z


def largest_shares(loss, X, y, w, rng, rounds=30, tries=24):
    """Each row's largest share found by hill-climbing, rounded down so that noise cannot win."""
    n, p = len(X), query_length(loss, X, y)

    def shares(queries):
        low, high = (w[:, None] * terms(loss, X, y, w, queries, blur) for blur in (-1e-12, 1e-12))
        return low / np.maximum(high.sum(axis=0), 1e-300)

    # Start at every scale, and where all rows but one have a small product.
    starts = [rng.normal(size=(200, p)) * 10 ** rng.uniform(-9, 9, (200, 1))]
    starts.append(rng.normal(size=(200, p)) * 10 ** rng.uniform(-6, 6, (200, p)))
    rows = X if y is None else np.column_stack([X, np.ones(n)])
    for dual in (np.linalg.pinv(rows).T, np.linalg.pinv(rows * w[:, None]).T, rows):
        starts += [dual * scale for scale in (1, -1, 1e6, -1e6)]
    starts = np.vstack(starts)
    found = shares(starts)
    best, top = starts[found.argmax(axis=1)], found.max(axis=1)
    for _ in range(rounds):
        steps = rng.normal(size=(n, tries, p)) * 10 ** rng.uniform(-4, 0.5, (n, tries, 1))
        reach = np.where(
            rng.random((n, tries, 1)) < 0.5, abs(best[:, None]), abs(best).max(1)[:, None, None]
        )
        moved = np.clip(best[:, None] + steps * reach, -1e15, 1e15).reshape(-1, p)
        found = shares(moved)
        better = found.max(axis=1) > top
        best[better], top[better] = moved[found.argmax(axis=1)][better], found.max(axis=1)[better]
    return top


@st.composite
def awkward_data(draw, labels):
    """(X, y, weights, rng) with some of: low rank, ties, huge rows, wild weights, a rare class."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n, d = draw(st.integers(2, 14)), draw(st.integers(1, 4))
    rank = draw(st.integers(1, d))
    if draw(st.booleans()):
        X = rng.integers(-2, 3, (n, rank)) @ rng.integers(-2, 3, (rank, d)).astype(float)
    else:
        X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d))
    X *= 10.0 ** draw(st.integers(-4, 4))
    X[: draw(st.integers(0, 3))] *= 10.0 ** draw(st.sampled_from([0, 3, 8]))
    X *= 10.0 ** (rng.integers(-1, 2, d) * draw(st.sampled_from([0, 3])))
    w = 10 ** (rng.uniform(-1, 1, n) * draw(st.sampled_from([0, 1, 6])))
    y = None
    if labels == "classes":
        y = np.where(rng.permutation(n) < draw(st.integers(1, n - 1)), 1.0, -1.0)
    elif labels == "values":
        y = X @ rng.normal(size=d) + draw(st.sampled_from([0, 1])) * rng.normal(size=n)
    return X, y, w, rng


def two_classes(n, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(5, size=(n, d))
    return X, np.where(X.sum(axis=1) + rng.logistic(size=n) > 1, 1.0, -1.0), rng.uniform(0.2, 3, n)


def example(loss, n, d=3, seed=0):
    """Ordinary weighted data with the kind of y that the loss takes."""
    (X, y, w), rng = two_classes(n, d, seed), np.random.default_rng(seed + 1)
    if isinstance(loss, nc.Lz | nc.Resistant | nc.Pinball):
        return X, X[:, 0] + rng.laplace(size=n), w
    if isinstance(loss, nc.Poisson):
        return X, rng.poisson(np.exp(np.tanh(X[:, 0]))), w
    if isinstance(loss, nc.Softmax):
        return X, np.array(list("cab"))[(X[:, [0, 1, -1]] + rng.gumbel(size=(n, 3))).argmax(1)], w
    return X, y if isinstance(loss, nc.Logistic | nc.Hinge) else None, w


BUILT_IN = [
    nc.Logistic(2),
    nc.Hinge(0.5),
    nc.Lz(0.5),
    nc.Lz(1),
    nc.Lz(3),
    nc.Resistant(2),
    nc.SquaredDistance(),
]
FURTHER = [nc.Poisson(), nc.Softmax(2), nc.Pinball(0.8)]
LOSSES = [*BUILT_IN, ridge_loss(1.5)]


def name(value):
    return "NearConvex" if isinstance(value, nc.NearConvex) else str(value)
