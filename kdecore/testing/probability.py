"""Bounds on a probability: exact where the outcomes are few, and tested in sequence otherwise."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, logit

from kdecore._utils.validation import Array, as_count, as_positive, as_weights
from kdecore.testing.assertions import (
    Refuted,
    Rejected,
    Undecided,
    bound_factor,
    check_probability,
    observe,
)
from kdecore.testing.confirmation import TooClose, Unconfirmed, on_balls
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
        return self._values[self._pick(rng)]

    def _pick(self, rng: np.random.Generator) -> Any:
        """The indices of the values in one draw."""
        chances = self._weights / self._weights.sum()
        return rng.choice(len(self._values), self._shape or None, p=chances)

    def _log_count(self) -> float:
        return math.prod(self._shape) * math.log(len(self._values))

    def _outcomes(self) -> Iterator[tuple[Any, int]]:
        """The indices of each, with a whole number in proportion to its probability."""
        fractions = [Fraction(weight) for weight in self._weights]
        unit = math.lcm(*(fraction.denominator for fraction in fractions))
        counts = [int(fraction * unit) for fraction in fractions]
        for picks in itertools.product(range(len(counts)), repeat=math.prod(self._shape)):
            yield np.reshape(picks, self._shape)[()], math.prod(counts[pick] for pick in picks)


@dataclass(frozen=True)
class TailProbability:
    """What `assert_probability_at_most` learnt of a claim that it did not reject.

    Parameters
    ----------
    probability : float
        The event's probability if `exact`, and otherwise its frequency in the trials.
    exact : bool
        Whether every outcome was enumerated, and judged in exact arithmetic.
    trials : int
        How many outcomes were enumerated or drawn.
    decided : bool
        Whether the bound was shown to hold. It is False only in a result from an earlier
        release, which let a claim pass when its trials ran out.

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
    An event of `Discrete` variables runs on fractions and balls, so that rounding does not move
    an outcome across a threshold.

    Otherwise draws go on until a sequential test decides. After k events in n draws, it averages
    the likelihood ratio (q/b)^k ((1 − q)/(1 − b))^(n − k) over ten values of q above the bound b.
    If the claim is true, that average is a supermartingale, so by Ville's inequality it ever
    reaches 1/`false_alarm` with probability at most `false_alarm`. Ten values below b end the
    test in the claim's favour in the same way. If the trials run out first, the assertion fails
    as undecided.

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
    is_finite = len(finite) == len(variables)
    judge = _Judge(event, finite)
    if is_finite and log_count <= math.log(trials + 0.5):
        result = _enumerated(judge, finite)
        doubt = judge.doubt or _doubt_of(bound, result.probability)
        failure = AssertionError if doubt else Refuted
        finding = f"the probability is {'about' if judge.doubt else 'exactly'}"
        level = ""
    else:
        _check_power(bound, false_alarm, trials)
        generator = np.random.default_rng(rng)

        def trial() -> bool:
            if is_finite:
                return judge({name: it._pick(generator) for name, it in finite.items()})
            return _answer(event(**{name: it(generator) for name, it in variables.items()}))

        result = _tested((trial() for _ in range(trials)), bound, false_alarm)
        doubt = ""
        failure = Rejected
        finding = f"the frequency in {result.trials:,} trials was"
        level = f" (false_alarm={false_alarm:g})"
    observe(np.array([result.probability]), np.array([bound]))
    finding += f" {result.probability:.6g}"
    if not result.decided:
        raise Undecided(
            f"{finding}, which neither confirms nor rejects the bound {bound:.6g}{level}; "
            "raise trials or false_alarm"
        )
    if result.probability > bound * (1 + MARGIN):
        doubt = f"; this is unconfirmed, because {doubt}" if doubt else ""
        raise failure(f"{finding}, which exceeds its bound {bound:.6g}{level}{doubt}")
    return result


def _doubt_of(bound: float, probability: float) -> str:
    """Why an exact probability above the bound may not refute it, as with 1 − (1 − p)ⁿ."""
    with on_balls() as lifter:
        is_within = probability <= lifter.given(bound).arb.upper()
    return "the bound seems to have lost digits to cancellation" if is_within else ""


class _Judge:
    """Says whether an event of `Discrete` variables happens, given the indices of their values.

    If the event cannot run on balls, floats decide, and `doubt` says why.
    """

    def __init__(self, event: Callable[..., Any], variables: Mapping[str, Discrete]) -> None:
        self._event = event
        self._values = {name: variable._values for name, variable in variables.items()}
        self._lifted: Any = None
        self.doubt = ""

    def __call__(self, picks: Mapping[str, Any]) -> bool:
        if not self.doubt:
            try:
                return self._exactly(picks)
            except TooClose as tie:
                raise ValueError(
                    f"the event is a near tie at {_picked(self._values, picks)}: {tie}; "
                    "state its threshold in whole numbers or fractions"
                ) from None
            except Unconfirmed as doubt:
                self.doubt = str(doubt)
        return _answer(self._event(**_picked(self._values, picks)))

    def _exactly(self, picks: Mapping[str, Any]) -> bool:
        with on_balls() as lifter:
            from kdecore.testing.balls.numbers import Truth

            self._lifted = self._lifted or lifter.given((self._event, self._values))
            event, values = self._lifted
            answer = event(**_picked(values, picks))
            return bool(answer) if isinstance(answer, Truth) else _answer(answer)


def _picked(values: Mapping[str, Any], picks: Mapping[str, Any]) -> dict[str, Any]:
    return {name: values[name][pick] for name, pick in picks.items()}


def _answer(answer: Any) -> bool:
    if not isinstance(answer, bool | np.bool_):
        raise TypeError(f"the event must return True or False, not {answer!r}")
    return bool(answer)


def _enumerated(judge: _Judge, variables: Mapping[str, Discrete]) -> TailProbability:
    favourable = total = count = 0
    for outcome in itertools.product(*(variable._outcomes() for variable in variables.values())):
        picks, weights = zip(*outcome, strict=True)
        weight = math.prod(weights)
        favourable += weight * judge(dict(zip(variables, picks, strict=True)))
        total, count = total + weight, count + 1
    return TailProbability(favourable / total, exact=not judge.doubt, trials=count, decided=True)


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
