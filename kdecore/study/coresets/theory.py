"""The paper's exponents of n, for the full KDE's risk and for each method's least size."""

from typing import Any

from kdecore._utils.validation import as_count, as_positive
from kdecore.methods import METHODS
from kdecore.study.core.loss import Loss
from kdecore.study.core.problem import Problem
from kdecore.study.core.rate import PowerRate
from kdecore.study.density.theory import Smoothing

FULL = "full"
"""The name under which the KDE on the whole sample is recorded."""


def minimax_slopes(beta: float, dim: int) -> dict[str, float]:
    """The slope of the minimax risk, as "full", and that of each method's least size.

    Equal weights need :math:`n^{(β+d)/(2β+d)}` points (Theorems 5 to 7), free weights
    :math:`n^{d/(2β+d)}` (Theorems 2 and 4), and a random subset n. They are worst cases over the
    Hölder class. The paper proves that halving and Carathéodory reach them. For the other methods
    they are only lower bounds.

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
    denominator = 2 * as_positive(beta, "beta") + as_count(dim, "dim")
    with_equal_weights = (beta + dim) / denominator
    with_free_weights = dim / denominator
    return {
        FULL: -beta / denominator,
        "random": 1.0,
        "herding": with_equal_weights,
        "halving": with_equal_weights,
        "quantile": with_equal_weights,
        "caratheodory": with_free_weights,
        "adaptive": with_free_weights,
    }


def size_rate(method: Any, smoothing: Smoothing, problem: Problem, loss: Loss) -> PowerRate | None:
    """The paper's rate for a method's least size, or None where the paper gives none.

    It needs a built-in method, the L2 loss, and a bandwidth that is tuned for the density.
    """
    names_by_type = {type(instance): name for name, instance in METHODS.items()}
    name = names_by_type.get(type(method))
    smoothness = smoothing.of(problem)
    if smoothness is None or name is None or loss.kind not in ("l2", "ise"):
        return None
    if smoothness.tuned_for != smoothness.used or not problem.has_usual_rate(loss):
        return None
    slopes = minimax_slopes(smoothness.used, smoothness.dim)
    return PowerRate(slopes[name])
