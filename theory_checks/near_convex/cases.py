"""Strategies for losses, and a climb toward the query that gives each row its largest share."""

from functools import partial

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import eigvalsh

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, labelled_data, point_sets
from theory_checks.near_convex import designs
from theory_checks.near_convex.formulas import shares

SLACK = 1e-6
"""Relative. The library's bounds come from factorisations of ill-conditioned matrices."""

# With no more rows than columns, every share and every bound would be 1.
FEW_ROWS = point_sets(min_size=4).filter(lambda data: data[0].any())
ROWS = designs.mixed(FEW_ROWS, designs.weighted_rows)
# A Löwner ellipsoid is slow to find in many dimensions.
NARROW_ROWS = designs.mixed(FEW_ROWS, partial(designs.weighted_rows, dims=(1, 2, 4)))
LABELLED = designs.mixed(labelled_data(), designs.labelled_rows, designs.with_a_light_row)
EXPONENTS = st.one_of(between(0.25, 1), between(1, 6))


def largest_product(X, x):
    """g(p, x) = max_j |p_j x_j|: convex and homogeneous, but not of the form |p·x|."""
    return np.abs(X * x).max(axis=1)


def largest_product_slope(X, x):
    active = np.abs(X * x).argmax(axis=1)[:, None] == np.arange(len(x))
    return active * np.sign(X * x) * X


def rippled_loss(z, c2):
    """A near-convex loss with all the parts: h^z varies twofold, and f is not convex."""

    def h(X, x):
        return ((1 + np.sin(X[:, 0]) ** 2) * (1 + x @ x)) ** (1 / z)

    def f(X, x):
        return (largest_product(X, x) ** z + h(X, x) ** z) * (1 + (c2 - 1) * np.sin(X @ x) ** 2)

    return nc.NearConvex(g=largest_product, subgradient=largest_product_slope, h=h, f=f, z=z, c2=c2)


def well_resolved(X, queries):
    """Which queries have some product p·x that is more than rounding error."""
    return np.any(np.abs(X @ queries.T) > 1e-6 * np.abs(X) @ np.abs(queries.T), axis=0)


def misclassifying(rows, y):
    """Queries of several lengths that fit the labels by least squares, each with one reversed."""
    labels = y * (1 - np.vstack([2 * np.eye(len(y)), len(y) * np.eye(len(y))]))
    fits = labels @ np.linalg.pinv(rows, rcond=1e-9).T
    return np.vstack([length * fits for length in (1, 5, 30, 200)])


def largest_shares(terms, X, weights, seed, *, y=None, rounds=4):
    """A lower bound on each row's sensitivity. `terms(queries)` has shape `(n, queries)`."""
    rng = np.random.default_rng(seed)
    rows = X if y is None else np.column_stack([X, np.ones(len(X))])
    n, d = rows.shape
    units = 1 / np.where(rows.any(axis=0), np.abs(rows).max(axis=0), 1)
    # Least squares finds the query that best singles out each row, when the loss is (p·x)².
    singling = np.linalg.pinv(np.sqrt(weights)[:, None] * rows * units, rcond=1e-9).T * units
    scattered = rng.normal(size=(16, d)) * 10 ** rng.uniform(-4, 4, (16, d))
    queries = np.vstack([singling, -singling, rows, scattered, np.zeros(d)])
    if y is not None:
        queries = np.vstack([queries, misclassifying(rows, y)])
    for _ in range(rounds + 1):
        losses = terms(queries)
        usable = (weights @ losses > 1e-250) & (well_resolved(rows, queries) | ~queries.any(axis=1))
        found = shares(weights, losses.T[usable])
        best = queries[usable][found.argmax(axis=0)]
        steps = rng.normal(size=(6, n, d)) * 10 ** rng.uniform(-2, 0.5, (6, n, 1))
        nearby = best * (1 + steps) * 10 ** rng.normal(0, 0.3, (6, n, 1))
        queries = np.vstack([best, *nearby])
    return found.max(axis=0)


def assert_bounds_hold(bounds, loss, X, y, weights, seed, **options):
    """No query found gives a row more of the loss than its bound."""
    found = largest_shares(
        lambda queries: loss.terms(X, y, weights, queries),
        X,
        weights,
        seed,
        y=y,
        **options,
    )
    assert_at_most(found, bounds, rtol=SLACK, atol=1e-12)


def assert_library_bounds_hold(loss, data, seed, *, method="sensitivity", **options):
    """`data` is `(X, weights)` or `(X, y, weights)`."""
    X, y, weights = data if len(data) == 3 else (data[0], None, data[1])
    bounds = nc.sensitivities(X, y, loss=loss, weights=weights, method=method)
    assert_bounds_hold(bounds, loss, X, y, weights, seed, **options)


def worst_quadratic_error(data, sample):
    """Definition 2's supremum for the loss (p·x)², exactly. Each argument is `(rows, weights)`."""
    full, kept = ((rows.T * weights) @ rows for rows, weights in (data, sample))
    return np.abs(eigvalsh(kept, full) - 1).max()
