"""The exponents of n that the theory gives for a target, a loss and a method together."""

from numbers import Real
from typing import Any

from kdecore._utils.validation import as_count, as_positive
from kdecore.methods import METHODS
from kdecore.study.estimators.base import Reference, smoothness_assumed
from kdecore.study.estimators.gaussian import order_of
from kdecore.study.losses import Lp, Own
from kdecore.study.trials import FULL, Setting
from kdecore.targets.protocol import support_of


def minimax_slopes(beta: float, dim: int) -> dict[str, float]:
    """The slope of the minimax risk, as "full", and that of each method's least size.

    Equal weights need :math:`n^{(β+d)/(2β+d)}` points (Theorems 5 to 7), free weights
    :math:`n^{d/(2β+d)}` (Theorems 2 and 4), and a random subset n. They are worst cases over the
    Hölder class. The paper proves that halving and Carathéodory reach them; for the others they are
    the class's floor.

    Parameters
    ----------
    beta : float
        The smoothness β.
    dim : int
        The dimension d.

    Returns
    -------
    dict
        The exponent of n, by the method's name.

    References
    ----------
    Turner, Liu and Rigollet, "A Statistical Perspective on Coreset Density Estimation", 2021.

    Examples
    --------
    >>> from kdecore.study import minimax_slopes
    >>> minimax_slopes(2, 1)["caratheodory"]
    0.2
    """
    total = 2 * as_positive(beta, "beta") + as_count(dim, "dim")
    equal = dict.fromkeys(("herding", "halving", "quantile"), (beta + dim) / total)
    free = dict.fromkeys(("caratheodory", "adaptive"), dim / total)
    return {FULL: -beta / total, "random": 1.0, **equal, **free}


def smoothness_of(target: Any) -> float | None:
    """The Hölder smoothness that a target states, as its `beta`."""
    beta = getattr(target, "beta", None)
    return float(beta) if isinstance(beta, Real) and float(beta) > 0 else None


def expected_slope(setting: Setting, quantity: str, method: str, loss: str) -> float | None:
    """The slope of a risk or a size, or None where the theory is silent.

    A risk has the best rate that the estimator's order allows, or that of the smoothness for which
    it was tuned. An estimator that the library does not know is held to the minimax rate.
    """
    beta, dim = smoothness_of(setting.target), len(support_of(setting.target))
    if beta is None or isinstance(setting.losses[loss], Own):
        return None
    estimator = setting.estimators.get(method)
    if estimator is None:
        used, tuned = min(beta, order_of(setting.kernel)), smoothness_assumed(setting.bandwidth)
    elif isinstance(estimator, Reference):
        used, tuned = min(beta, estimator._order), estimator._tuned_for
    else:
        used, tuned = beta, None
    tuned = tuned or used
    if quantity == "risk":
        return -min(used, tuned) / (2 * tuned + dim)
    # The paper's sizes are for the L2 loss, at a bandwidth that suits the density.
    names = {type(instance): name for name, instance in METHODS.items()}
    name = names.get(type(setting.methods[method]))
    known = name and tuned == used and setting.losses[loss] == Lp(2)
    return minimax_slopes(used, dim).get(str(name)) if known else None
