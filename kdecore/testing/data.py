"""Hypothesis strategies for weighted points, labelled data, kernels, KDEs and queries."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from hypothesis import note
from hypothesis import strategies as st

from kdecore._utils.validation import Array, as_count
from kdecore.testing.scalars import numbers, scales, vectors

if TYPE_CHECKING:
    from kdecore.density.estimator import KDE
    from kdecore.kernels import Kernel

_COORDINATES = st.integers(-32, 32).map(lambda k: k / 16)
_SOMETIMES = st.integers(0, 3).map(lambda k: k == 3)


def _array(draw: st.DrawFn, elements: st.SearchStrategy[float], length: int) -> Array:
    return np.array([draw(elements) for _ in range(length)], dtype=np.float64)


@st.composite
def point_sets(
    draw: st.DrawFn,
    *,
    min_size: int = 1,
    max_size: int = 8,
    min_dim: int = 1,
    max_dim: int = 3,
    decades: float = 3,
) -> tuple[Array, Array]:
    """Pairs `(points, weights)` of shapes `(n, d)` and `(n,)`; the weights are positive.

    Each of five hazards comes up in about a quarter of the examples: tied rows, an outlier, a
    column that repeats another (low rank), columns on different scales, and uneven weights. The
    outlier, the columns and the weights are scaled by up to ``10**decades`` either way.
    """
    as_count(max_size, "max_size", minimum=as_count(min_size, "min_size"))
    as_count(max_dim, "max_dim", minimum=as_count(min_dim, "min_dim"))
    n, d = draw(st.integers(min_size, max_size)), draw(st.integers(min_dim, max_dim))
    points = _array(draw, _COORDINATES, n * d).reshape(n, d)
    factors, rows = scales(decades), st.integers(0, n - 1)
    if draw(_SOMETIMES):
        points[draw(rows) :] = points[0]
    if draw(_SOMETIMES):
        points[draw(rows)] *= draw(factors)
    if draw(_SOMETIMES):
        points[:, -1] = points[:, 0]
    if draw(_SOMETIMES):
        points *= _array(draw, factors, d)
    return points, _array(draw, factors, n) if draw(_SOMETIMES) else np.ones(n)


@st.composite
def labelled_data(
    draw: st.DrawFn, *, max_size: int = 8, max_dim: int = 3, decades: float = 3
) -> tuple[Array, Array, Array]:
    """Triples `(X, y, weights)`: a point set with labels of -1 and +1, both of which occur."""
    X, weights = draw(point_sets(min_size=2, max_size=max_size, max_dim=max_dim, decades=decades))
    positives = draw(st.integers(1, len(X) - 1))
    return X, np.where(np.arange(len(X)) < positives, 1.0, -1.0), weights


def queries(dim: int, *, decades: float = 3) -> st.SearchStrategy[Array]:
    """Vectors of length `dim`, with one overall scale on top of each entry's own."""
    entries = vectors(dim, dim, elements=numbers(decades))
    return st.tuples(entries, scales(decades)).map(lambda pair: pair[0] * pair[1])


def kernels(names: Sequence[str] | None = None) -> st.SearchStrategy["Kernel"]:
    """The library's kernels, or those named."""
    from kdecore.kernels import KERNELS, resolve

    return st.sampled_from([resolve(name) for name in (KERNELS if names is None else names)])


@st.composite
def kdes(
    draw: st.DrawFn,
    *,
    kernel_names: Sequence[str] = ("gaussian", "flat-top"),
    min_size: int = 1,
    max_size: int = 8,
    max_dim: int = 3,
    decades: float = 3,
) -> "KDE":
    """KDEs on `point_sets`, with a bandwidth from 0.1 to 10."""
    from kdecore.density.estimator import KDE

    points, weights = draw(
        point_sets(min_size=min_size, max_size=max_size, max_dim=max_dim, decades=decades)
    )
    kernel = draw(kernels(kernel_names))
    note({"points": points, "weights": weights})  # A KDE's repr leaves them out.
    return KDE(points, weights=weights, bandwidth=draw(scales(1)), kernel=kernel)
