"""The exponents of n in Turner, Liu and Rigollet (2021), up to logarithms."""

from kdecore._utils.validation import as_count, as_positive
from kdecore.study.trials import FULL


def minimax_slopes(beta: float, dim: int) -> dict[str, float]:
    """The slope of the minimax risk, as "full", and that of each method's least size.

    Equal weights need n^((β+d)/(2β+d)) points (Theorems 5 to 7), free weights n^(d/(2β+d))
    (Theorems 2 and 4), and a random subset n. They are worst cases over the Hölder class. The paper
    proves that halving and Carathéodory reach them; for the others they are the class's floor.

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
