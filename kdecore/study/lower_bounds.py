"""Numbers below which no estimator's worst risk can lie, with all their constants.

The worst case is over `kdecore.targets.Bumps`, for any number of cells and any signs. That family
lies in one Hölder ball, so each bound holds for that ball too.
"""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array, TooLargeError, as_count
from kdecore.study.density.losses import Lp, Pointwise, Sup
from kdecore.study.design.losses import as_loss
from kdecore.targets import Bumps
from kdecore.targets.bumps import cell_integrals, height_for

__all__ = ["Bound", "assouad", "le_cam", "minimax_risk"]

_MOST_CUBES = 2**17


class Bound(NamedTuple):
    """A lower bound on the minimax risk.

    Parameters
    ----------
    value : float
        The bound on the mean loss.
    cells : int
        It holds for the worst `Bumps` with this many cells along an axis.

    Examples
    --------
    >>> from kdecore.study.lower_bounds import assouad
    >>> value, cells = assouad(10**6, beta=1.0)
    >>> value > 0 and cells > 100
    True
    """

    value: float
    cells: int


class _Family:
    """Integrals over each cube of the window w and the bump b, and what the proofs make of them."""

    def __init__(self, beta: float, dim: int, cells: int) -> None:
        self.dim, self.cells, self.height = dim, cells, height_for(beta, cells)
        # Every member's normaliser is within this of 1.
        self.slack = self.height * np.abs(self.integrals(1, 1)).sum()

    def integrals(self, window: int, shape: int) -> Array:
        axis = cell_integrals(self.cells, window, shape)
        return reduce(np.multiply.outer, [axis] * self.dim)

    def test_errors(self, n: int) -> Array:
        """No test of one cube's sign errs less often on average, whatever the other signs."""
        # Two neighbours' affinity is at least 1 - ∫ w (1 - √(1 - a²b²)) / mass, over that cube.
        a = self.height
        gap = a**2 * self.integrals(1, 2) / (1 + math.sqrt(1 - a**2)) / (1 - self.slack)
        return (1 - np.sqrt(-np.expm1(2 * n * np.log1p(-gap)))) / 2


def _best(n: int, beta: float, dim: int, bound: Callable[[_Family], float]) -> Bound:
    Bumps(beta, dim, cells=4)  # for its checks
    n = as_count(n, "n")
    # Near this many cells, a cube's sign is just too faint for n points to reveal.
    balanced = (n * height_for(beta, 1) ** 2) ** (1 / (2 * beta + dim))
    choices = {max(4, round(balanced * 2 ** (step / 8))) for step in range(-8, 12)}
    choices = {cells for cells in choices if cells**dim <= _MOST_CUBES}
    if not choices or balanced**dim > _MOST_CUBES / 2:
        raise TooLargeError(f"a bound at this n needs over {_MOST_CUBES:,} cubes; lower n")
    return max(Bound(float(bound(_Family(beta, dim, cells))), cells) for cells in choices)


def assouad(n: int, *, beta: float, dim: int = 1, p: float = 2.0) -> Bound:
    r"""Bound the minimax risk under Lp loss from below, by Assouad's lemma.

    Parameters
    ----------
    n : int
        The size of the sample.
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.
    p : float
        The loss's exponent, at least 1.

    Returns
    -------
    Bound
        The best bound over the number of cells. It is of order n^(-β/(2β+dim)).

    Notes
    -----
    On cube j let φ be the part of w·b that is orthogonal to the window w. Its inner product with a
    member is :math:`±a ‖φ‖_2^2 / \text{mass}`, by the cube's sign. So by Hölder's inequality an
    estimate that suggests the wrong sign has :math:`\int |\text{error}|^p ≥ c_j = (a ‖φ‖_2^2 /
    (\text{mass} ‖φ‖_q))^p` there. It does so with probability at least :math:`e_j = (1 - \sqrt{1 -
    ρ_j^{2n}}) / 2`, where :math:`ρ_j` is the Hellinger affinity of two members that differ only on
    that cube. The bound is

    .. math:: \sum_j c_j e_j \Big/ \left(\sum_j c_j\right)^{1 - 1/p}.

    References
    ----------
    Tsybakov (2009), "Introduction to Nonparametric Estimation", section 2.7.2.

    Examples
    --------
    >>> from kdecore.study.lower_bounds import assouad
    >>> round(assouad(10**9, beta=1.0).value / assouad(10**6, beta=1.0).value, 2)
    0.1
    """
    Lp(p)  # for its checks

    def bound(family: _Family) -> float:
        overlap = family.integrals(2, 1)
        share = overlap / family.integrals(2, 0)
        square = family.integrals(2, 2) - share * overlap
        dual = _dual_norm(family, share, square, p)
        gaps = family.height * square / dual / (1 + family.slack)
        costs = (gaps / gaps.max()) ** p
        return gaps.max() * np.sum(costs * family.test_errors(n)) / costs.sum() ** (1 - 1 / p)

    return _best(n, beta, dim, bound)


def _dual_norm(family: _Family, share: Array, square: Array, p: float) -> Array:
    """An upper bound on the Lq norm of w (b - share) on each cube, where 1/p + 1/q = 1."""
    edges = np.linspace(-0.5, 0.5, family.cells + 1)
    peaks = 8 / 3 * np.cos(np.pi * np.clip(0, edges[:-1], edges[1:])) ** 4
    largest = reduce(np.multiply.outer, [peaks] * family.dim) * (1 + np.abs(share))
    # Between L2 and L∞ the norms interpolate, and below L2 the cube's volume bounds them.
    if p < 2:
        return square ** (1 - 1 / p) * largest ** (2 / p - 1)
    return np.sqrt(square) * family.cells ** (-family.dim * (1 / 2 - 1 / p))


def le_cam(n: int, *, beta: float, dim: int = 1, x: Any = 0.1) -> Bound:
    r"""Bound the minimax risk of the absolute error at one point from below, by Le Cam's method.

    Parameters
    ----------
    n : int
        The size of the sample.
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.
    x : float or sequence of float
        The point. No coordinate may be 0 or ±1/2, where every bump vanishes.

    Returns
    -------
    Bound
        The best bound over the number of cells. It holds for the sup loss too.

    Notes
    -----
    Take two members that differ only on the cube that holds x, by Δ at x. If their Hellinger
    affinity is ρ, the risk under one of them is at least
    :math:`\Delta (1 - \sqrt{1 - ρ^{2n}}) / 2`.

    References
    ----------
    Tsybakov (2009), "Introduction to Nonparametric Estimation", sections 2.3 to 2.5.

    Examples
    --------
    >>> from kdecore.study.lower_bounds import assouad, le_cam
    >>> le_cam(10**6, beta=1.0, x=0.1).value > assouad(10**6, beta=1.0).value
    True
    """
    member = Bumps(beta, dim, cells=4)
    Pointwise(x).check(member, member)
    point = np.full((1, dim), np.ravel(x), dtype=float)
    if np.isin(point, [-0.5, 0, 0.5]).any():
        raise ValueError(f"every bump vanishes at {x}, so they give no bound there; move the point")

    def bound(family: _Family) -> float:
        cube = tuple(np.minimum((point[0] + 0.5) * family.cells, family.cells - 1).astype(int))
        signs = np.ones((2, *[family.cells] * dim))
        signs[(1, *cube)] = -1
        first, second = (Bumps(beta, dim, cells=family.cells, signs=s).pdf(point)[0] for s in signs)
        return abs(first - second) * family.test_errors(n)[cube]

    return _best(n, beta, dim, bound)


def minimax_risk(loss: Any, n: int, *, beta: float, dim: int = 1) -> Bound:
    """Bound the minimax risk from below, by whichever of the two methods suits the loss.

    Parameters
    ----------
    loss : str or Pointwise
        An Lp loss, "ise", "sup" or a pointwise loss, as a `Study` takes them.
    n : int
        The size of the sample.
    beta : float
        The smoothness, with 0 < beta ≤ 4.
    dim : int
        The number of axes.

    Returns
    -------
    Bound
        For the sup loss it lacks the factor of log n that the true rate has.

    Examples
    --------
    >>> from kdecore.study.lower_bounds import assouad, minimax_risk
    >>> minimax_risk("l1", 1000, beta=2.0) == assouad(1000, beta=2.0, p=1)
    True
    """
    measure = as_loss(loss)
    if isinstance(measure, Lp):
        bound = assouad(n, beta=beta, dim=dim, p=measure.p)
    elif measure.kind == "ise":
        bound = assouad(n, beta=beta, dim=dim)
    elif isinstance(measure, Sup):
        bound = le_cam(n, beta=beta, dim=dim)
    elif isinstance(measure, Pointwise) and measure.power >= 1:
        bound = le_cam(n, beta=beta, dim=dim, x=measure.x)
    else:
        raise ValueError(
            f"no lower bound is computed for {measure}; use an Lp, sup or pointwise loss"
        )
    # By Jensen's inequality, a power's mean is at least that power of the mean.
    return bound._replace(value=bound.value**measure.power)


def for_setting(setting: Mapping[str, Any], loss: str) -> float | None:
    """The bound at one of a manifest's settings, if it is the plain problem on the cube."""
    if not setting["plain"] or any(ends != [-0.5, 0.5] for ends in setting["support"]):
        return None
    try:
        return minimax_risk(
            loss, setting["n"], beta=setting["beta"], dim=len(setting["support"])
        ).value
    except ValueError:  # There is none for this loss or smoothness, or n is too large.
        return None
