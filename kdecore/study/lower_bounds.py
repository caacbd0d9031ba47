"""Lower bounds on the minimax risk at a given sample size, with explicit constants."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kdecore._utils.validation import as_count
from kdecore.study.density.losses import ISE, Lp, Pointwise, Sup
from kdecore.study.design.losses import as_loss
from kdecore.study.minimax.lower import bumps, classes
from kdecore.targets.classes import DensityClass, from_record

__all__ = ["Bound", "assouad", "le_cam", "minimax_risk"]


class Bound(NamedTuple):
    """A lower bound on the minimax risk.

    Parameters
    ----------
    value : float
        The bound on the mean loss.
    cells : int
        How many bumps the hardest densities have along the first axis. It is 0 if they are made
        of sines and cosines instead, or if the bound is 0 or infinite.

    Examples
    --------
    >>> from kdecore.study.lower_bounds import assouad
    >>> value, cells = assouad(10**6, beta=1.0)
    >>> value > 0 and cells > 100
    True
    """

    value: float
    cells: int


def assouad(n: int, *, beta: float, dim: int = 1, p: float = 2.0) -> Bound:
    r"""Bound the minimax risk over `Bumps` under Lp loss from below, by Assouad's lemma.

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
    A member of `Bumps` is a window w times 1 ± a·b, divided by its mass. Here b is a bump in each
    cube, and a is the bumps' height. On cube j, let φ be the part of w·b that is orthogonal to w.
    Its inner product with a member is :math:`±a ‖φ‖_2^2 / \text{mass}`, with the cube's sign.

    By Hölder's inequality with 1/p + 1/q = 1, an estimate that suggests the wrong sign has
    :math:`\int |\text{error}|^p ≥ c_j` on that cube, where
    :math:`c_j = (a ‖φ‖_2^2 / (\text{mass} ‖φ‖_q))^p`.

    Let :math:`ρ_j` be the Hellinger affinity of two members that differ only on that cube. The sign
    is wrong with probability at least :math:`e_j = (1 - \sqrt{1 - ρ_j^{2n}}) / 2`. The bound is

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
    return Bound(*bumps.assouad(n, beta, dim, p))


def le_cam(n: int, *, beta: float, dim: int = 1, x: Any = 0.1) -> Bound:
    r"""Bound the minimax absolute error at a point over `Bumps` from below, by Le Cam's method.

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
    return Bound(*bumps.le_cam(n, beta, dim, x))


def minimax_risk(
    loss: Any, n: int, *, over: DensityClass | None = None, beta: float | None = None, dim: int = 1
) -> Bound:
    """Bound the minimax risk of estimating a density from below.

    Parameters
    ----------
    loss : str or Loss
        An Lp loss, "ise", "sup", or a `Pointwise` loss whose power is at least 1.
    n : int
        The size of the sample.
    over : Holder, Sobolev or Besov
        The class. Every estimator's worst risk over it is at least the bound.
    beta : float, optional
        In place of a class, the smoothness of the family `Bumps`, with 0 < beta ≤ 4. The bound is
        then that of `assouad` or `le_cam`, and for the sup loss it lacks the rate's log n.
    dim : int
        The number of axes of that family.

    Returns
    -------
    Bound
        Its `value` is proved at this n. It is infinite if the class is unbounded in that norm.

    Notes
    -----
    Over a class, the bound is the Bayes risk of bumps with independent signs. Their shape, their
    width and the density under them are optimised. No random numbers are drawn, and the error of
    quadrature is bounded and subtracted. Over a Sobolev class, van Trees's inequality is tried too.

    Examples
    --------
    Pinsker's constant puts the minimax MISE near 2.7e-4 here.

    >>> from kdecore.study.lower_bounds import minimax_risk
    >>> from kdecore.targets import Sobolev
    >>> round(minimax_risk("ise", 10**6, over=Sobolev(beta=1, L=16)).value, 5)
    0.00024
    """
    measure = as_loss(loss)
    if not isinstance(measure, Lp | ISE | Sup | Pointwise) or measure.power < 1:
        raise ValueError(
            f"no lower bound is computed for {measure}; use an Lp, sup or pointwise loss"
        )
    if over is not None and beta is None and dim == 1:  # A class has its own dimension.
        return Bound(*classes.bound(over, measure, as_count(n, "n")))
    if beta is None or over is not None:
        raise ValueError(
            "give either a class, as in over=Holder(beta=1, L=16), or the beta and dim of the Bumps"
        )
    if isinstance(measure, Pointwise):
        bound = le_cam(n, beta=beta, dim=dim, x=measure.x)
    elif isinstance(measure, Sup):
        bound = le_cam(n, beta=beta, dim=dim)
    else:
        bound = assouad(n, beta=beta, dim=dim, p=measure.p)
    # By Jensen's inequality, E error^power ≥ (E error)^power.
    return bound._replace(value=bound.value**measure.power)


def for_setting(setting: Mapping[str, Any], loss: str) -> float | None:
    """Return the lower bound for a setting in a study's manifest, or None if there is none."""
    if not setting["plain"]:  # The bounds are for the density itself, from independent draws.
        return None
    is_on_the_cube = all(ends == [-0.5, 0.5] for ends in setting["support"])
    if not is_on_the_cube:
        return None
    if record := setting.get("class"):
        densities: dict[str, Any] = {"over": from_record(record)}
    else:
        densities = {"beta": setting["beta"], "dim": len(setting["support"])}
    try:
        return minimax_risk(loss, setting["n"], **densities).value
    except ValueError:  # There is none for this loss or smoothness, or n is too large.
        return None
