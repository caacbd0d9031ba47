"""Bounds on a probability: exact where the outcomes are few, and tested in sequence otherwise."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, logit

from kdecore._utils.validation import Array, as_count, as_positive, as_weights
from kdecore.testing.assertions import Refuted, Rejected, bound_factor, check_probability, observe
from kdecore.testing.ratios import MARGIN
from kdecore.testing.spaces import as_shape

_LOG_ODDS = 2.0 ** np.arange(-5, 5)
"""How far the alternatives lie from the bound, on either side."""


class Discrete:
    """A random variable with finitely many values, or an array of independent copies.

    Parameters
    ----------
    values : array_like
        The values that it takes.
    weights : array_like, optional
        Their probabilities, up to a common factor. By default they are equal.
    shape : int or tuple of int
        The shape of the array. The default is one number.

    Examples
    --------
    >>> from kdecore.testing import Discrete, assert_probability_at_most
    >>> dice = Discrete([1, 2, 3, 4, 5, 6], shape=2)
    >>> assert_probability_at_most(lambda x: x.sum() >= 11, 1 / 12, x=dice).exact
    True
    """

    def __init__(
        self, values: ArrayLike, weights: ArrayLike | None = None, shape: Any = ()
    ) -> None:
        self._values, self._shape = np.asarray(values), as_shape(shape)
        if self._values.ndim != 1 or not self._values.size:
            raise ValueError(f"values must be a list of at least one value, not {values!r}")
        self._weights = as_weights(weights, len(self._values))

    def __call__(self, rng: np.random.Generator) -> Any:
        return rng.choice(self._values, self._shape or None, p=self._weights / self._weights.sum())

    def _log_count(self) -> float:
        return math.prod(self._shape) * math.log(len(self._values))

    def _outcomes(self) -> Iterator[tuple[Any, int]]:
        """Each with a whole number in proportion to its probability."""
        fractions = [Fraction(weight) for weight in self._weights]
        unit = math.lcm(*(fraction.denominator for fraction in fractions))
        counts = [int(fraction * unit) for fraction in fractions]
        for picks in itertools.product(range(len(counts)), repeat=math.prod(self._shape)):
            value = self._values[np.reshape(picks, self._shape)]
            yield value, math.prod(counts[pick] for pick in picks)


@dataclass(frozen=True)
class TailProbability:
    """What `assert_probability_at_most` learnt of a claim that it did not reject.

    Parameters
    ----------
    probability : float
        The event's probability if `exact`, and otherwise its frequency in the trials.
    exact : bool
        Whether every outcome was enumerated.
    trials : int
        How many outcomes were enumerated or drawn.
    decided : bool
        Whether the bound was shown to hold: exactly, or at the level `false_alarm`. If not, the
        trials ran out, and the probability may be a little over the bound.

    Examples
    --------
    >>> from kdecore.testing import Discrete, assert_probability_at_most
    >>> assert_probability_at_most(lambda x: x.all(), 0.2, x=Discrete([0, 1], shape=3))
    TailProbability(probability=0.125, exact=True, trials=8, decided=True)
    """

    probability: float
    exact: bool
    trials: int
    decided: bool


def assert_probability_at_most(
    event: Callable[..., Any],
    bound: float,
    /,
    *,
    false_alarm: float = 1e-9,
    trials: int = 100_000,
    rng: Any = None,
    **variables: Callable[[np.random.Generator], Any],
) -> TailProbability:
    """Assert that an event has probability at most `bound`.

    Parameters
    ----------
    event : callable
        It takes the variables by name, and returns True or False.
    bound : float
        The claimed bound, above 0.
    false_alarm : float
        A true claim is rejected with at most this probability.
    trials : int
        The most outcomes to enumerate or draw.
    rng : int or numpy.random.Generator, optional
        The source of the draws.
    **variables
        Independent random variables. Each is a `Discrete`, or a function that takes a NumPy
        generator and returns one draw.

    Returns
    -------
    TailProbability
        The probability, and how it was found.

    Notes
    -----
    If every variable is `Discrete` and there are at most `trials` outcomes, their probabilities
    are summed in exact fractions, and the claim fails if the sum is over the bound by 1e-12 of it.

    Otherwise draws go on until a sequential test decides. After k events in n draws, it averages
    the likelihood ratio (q/b)^k ((1 − q)/(1 − b))^(n − k) over ten values of q above the bound b.
    If the claim is true, that average is a supermartingale, so by Ville's inequality it ever
    reaches 1/`false_alarm` with probability at most `false_alarm`. Ten values below b end the
    test in the claim's favour in the same way.

    Examples
    --------
    Hoeffding's inequality for 10 random signs, and Chernoff's bound on a normal tail:

    >>> import numpy as np
    >>> from kdecore.testing import Discrete, assert_probability_at_most
    >>> signs = Discrete([-1, 1], shape=10)
    >>> assert_probability_at_most(lambda s: s.sum() >= 6, np.exp(-1.8), s=signs).probability
    0.0546875
    >>> normal = lambda rng: rng.normal()
    >>> assert_probability_at_most(lambda z: z > 2, np.exp(-2), z=normal, rng=0).decided
    True
    """
    __tracebackhide__ = True
    bound = as_positive(bound, "bound") * bound_factor()
    check_probability(false_alarm, "false_alarm")
    as_count(trials, "trials")
    if not variables or not all(map(callable, variables.values())):
        raise TypeError("give each variable as a Discrete, or as a function of a NumPy generator")
    finite = {name: it for name, it in variables.items() if isinstance(it, Discrete)}
    log_count = sum(variable._log_count() for variable in finite.values())
    if len(finite) == len(variables) and log_count <= math.log(trials + 0.5):
        result = _enumerated(event, finite)
    else:
        generator = np.random.default_rng(rng)
        draws = ({name: it(generator) for name, it in variables.items()} for _ in range(trials))
        _check_power(bound, false_alarm, trials)
        result = _tested((_happens(event, draw) for draw in draws), bound, false_alarm)
    observe(np.array([result.probability]), np.array([bound]))
    if result.decided and result.probability > bound * (1 + MARGIN):
        excess = f"{result.probability:.6g}, which exceeds its bound {bound:.6g}"
        if result.exact:
            raise Refuted(f"the probability is exactly {excess}")
        raise Rejected(
            f"the frequency in {result.trials:,} trials was {excess} (false_alarm={false_alarm:g})"
        )
    return result


def _happens(event: Callable[..., Any], values: Mapping[str, Any]) -> bool:
    answer = event(**values)
    if not isinstance(answer, bool | np.bool_):
        raise TypeError(f"the event must return True or False, not {answer!r}")
    return bool(answer)


def _enumerated(event: Callable[..., Any], variables: Mapping[str, Discrete]) -> TailProbability:
    favourable = total = count = 0
    for outcome in itertools.product(*(variable._outcomes() for variable in variables.values())):
        values, weights = zip(*outcome, strict=True)
        weight = math.prod(weights)
        favourable += weight * _happens(event, dict(zip(variables, map(copy, values), strict=True)))
        total, count = total + weight, count + 1
    return TailProbability(favourable / total, exact=True, trials=count, decided=True)


def _log_likelihood_ratios(bound: float) -> tuple[Array, Array]:
    """Of a draw without the event, and of one with it. Row 0 is for alternatives above `bound`."""
    odds = logit(bound) + np.outer([1, -1], _LOG_ODDS)
    return log_expit(-odds) - math.log1p(-bound), log_expit(odds) - math.log(bound)


def _check_power(bound: float, false_alarm: float, trials: int) -> None:
    if bound >= 1:
        raise ValueError(f"no trials could reject the bound {bound:g}, which is at least 1")
    needed = math.log(len(_LOG_ODDS) / false_alarm) / _log_likelihood_ratios(bound)[1].max()
    if trials < needed:
        raise ValueError(
            f"{trials} trials are too few to reject the claim; run at least {math.ceil(needed)}"
        )


def _tested(happenings: Iterator[bool], bound: float, false_alarm: float) -> TailProbability:
    steps = _log_likelihood_ratios(bound)
    logs, events = np.zeros_like(steps[0]), 0
    for count, happened in enumerate(happenings, 1):  # noqa: B007
        logs += steps[happened]
        events += happened
        if decided := bool(np.exp(logs).mean(axis=1).max() * false_alarm >= 1):
            break
    return TailProbability(events / count, exact=False, trials=count, decided=decided)
