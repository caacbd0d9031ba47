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
_ONE_TIME_IN_FOUR = st.integers(0, 3).map(lambda k: k == 3)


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
    """Draw weighted points, with the hazards that break numerical code.

    Parameters
    ----------
    min_size, max_size : int
        The limits on the number of points, n.
    min_dim, max_dim : int
        The limits on their dimension, d.
    decades : float
        Scales run from ``10**-decades`` to ``10**decades``.

    Returns
    -------
    SearchStrategy
        It draws pairs `(points, weights)` of shapes `(n, d)` and `(n,)`. Weights are positive.

    Notes
    -----
    Each of five hazards comes up in about a quarter of the examples: tied rows, an outlier, a
    column that repeats another (low rank), columns on different scales, and uneven weights.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import point_sets
    >>> points, weights = find(point_sets(min_size=3, min_dim=2), lambda data: True)
    >>> points.shape, weights.shape
    ((3, 2), (3,))
    """
    # These calls only check the limits.
    least_size = as_count(min_size, "min_size")
    as_count(max_size, "max_size", minimum=least_size)
    least_dim = as_count(min_dim, "min_dim")
    as_count(max_dim, "max_dim", minimum=least_dim)
    n = draw(st.integers(min_size, max_size))
    d = draw(st.integers(min_dim, max_dim))
    points = _array(draw, _COORDINATES, n * d).reshape(n, d)
    weights = np.ones(n)

    factors = scales(decades)
    rows = st.integers(0, n - 1)
    if draw(_ONE_TIME_IN_FOUR):
        first_tied_row = draw(rows)
        points[first_tied_row:] = points[0]
    if draw(_ONE_TIME_IN_FOUR):
        outlier = draw(rows)
        points[outlier] *= draw(factors)
    if draw(_ONE_TIME_IN_FOUR):
        points[:, -1] = points[:, 0]  # This lowers the rank.
    if draw(_ONE_TIME_IN_FOUR):
        column_scales = _array(draw, factors, d)
        points *= column_scales
    if draw(_ONE_TIME_IN_FOUR):
        weights = _array(draw, factors, n)
    return points, weights


@st.composite
def labelled_data(
    draw: st.DrawFn, *, max_size: int = 8, max_dim: int = 3, decades: float = 3
) -> tuple[Array, Array, Array]:
    """Draw `point_sets` with labels of -1 and +1, both of which occur.

    Parameters
    ----------
    max_size, max_dim : int
        The most rows and the most columns.
    decades : float
        Scales run from ``10**-decades`` to ``10**decades``.

    Returns
    -------
    SearchStrategy
        It draws triples `(X, y, weights)`.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import labelled_data
    >>> X, y, weights = find(labelled_data(), lambda data: True)
    >>> y
    array([ 1., -1.])
    """
    X, weights = draw(point_sets(min_size=2, max_size=max_size, max_dim=max_dim, decades=decades))
    positives = draw(st.integers(1, len(X) - 1))
    y = np.full(len(X), -1.0)
    y[:positives] = 1.0
    return X, y, weights


def queries(dim: int, *, decades: float = 3) -> st.SearchStrategy[Array]:
    """Draw vectors with one overall scale on top of each entry's own.

    Parameters
    ----------
    dim : int
        Their length.
    decades : float
        Scales run from ``10**-decades`` to ``10**decades``.

    Returns
    -------
    SearchStrategy
        It draws arrays of shape `(dim,)`.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import queries
    >>> find(queries(2), lambda x: True)
    array([0., 0.])
    """
    entries = vectors(dim, dim, elements=numbers(decades))
    with_scales = st.tuples(entries, scales(decades))
    return with_scales.map(lambda pair: np.multiply(*pair))


def kernels(names: Sequence[str] | None = None) -> st.SearchStrategy["Kernel"]:
    """Draw from the library's kernels.

    Parameters
    ----------
    names : sequence of str, optional
        The kernels to draw from. The default is all of them.

    Returns
    -------
    SearchStrategy
        It draws kernel objects.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import kernels
    >>> find(kernels(["gaussian", "flat-top"]), lambda kernel: kernel.pdf(3.0) < 0).name
    'flat-top'
    """
    from kdecore.kernels import KERNELS, resolve

    if names is None:
        names = list(KERNELS)
    return st.sampled_from([resolve(name) for name in names])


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
    """Draw KDEs on `point_sets`, with a bandwidth from 0.1 to 10.

    Parameters
    ----------
    kernel_names : sequence of str
        The kernels to draw from.
    min_size, max_size : int
        The limits on the number of points.
    max_dim : int
        The greatest dimension.
    decades : float
        Scales run from ``10**-decades`` to ``10**decades``.

    Returns
    -------
    SearchStrategy
        It draws `KDE` objects.

    Examples
    --------
    >>> from hypothesis import find
    >>> from kdecore.testing import kdes
    >>> kde = find(kdes(min_size=2), lambda kde: True)
    >>> kde.n, kde.dim
    (2, 1)
    """
    from kdecore.density.estimator import KDE

    points, weights = draw(
        point_sets(min_size=min_size, max_size=max_size, max_dim=max_dim, decades=decades)
    )
    kernel = draw(kernels(kernel_names))
    note({"points": points, "weights": weights})  # A KDE's repr leaves them out.
    bandwidth = draw(scales(decades=1))
    return KDE(points, weights=weights, bandwidth=bandwidth, kernel=kernel)
