"""Checking a bound on a probability: exactly if outcomes are few, or else by a sequential test."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils.validation import as_count, as_positive, as_weights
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
from kdecore.testing.sequential import check_power, sequential_test
from kdecore.testing.spaces import as_shape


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
        self._values = np.asarray(values)
        self._shape = as_shape(shape)
        if self._values.ndim != 1 or not self._values.size:
            raise ValueError(f"values must be a list of at least one value, not {values!r}")
        self._weights = as_weights(weights, len(self._values))

    def __call__(self, rng: np.random.Generator) -> Any:
        return self._values[self._draw_indices(rng)]

    def _draw_indices(self, rng: np.random.Generator) -> Any:
        """Draw one outcome, as indices into the values."""
        probabilities = self._weights / self._weights.sum()
        size = self._shape if self._shape else None  # None gives a number rather than an array.
        return rng.choice(len(self._values), size, p=probabilities)

    def _log_number_of_outcomes(self) -> float:
        return math.prod(self._shape) * math.log(len(self._values))

    def _outcomes(self) -> Iterator[tuple[Any, int]]:
        """Yield each outcome's indices, with a whole number in proportion to its probability."""
        fractions = [Fraction(weight) for weight in self._weights]
        common_denominator = math.lcm(*(fraction.denominator for fraction in fractions))
        whole_weights = [int(fraction * common_denominator) for fraction in fractions]
        copies = math.prod(self._shape)
        for indices in itertools.product(range(len(self._values)), repeat=copies):
            weight = math.prod(whole_weights[index] for index in indices)
            shaped = np.reshape(indices, self._shape)
            yield shaped[()], weight  # Indexing by () turns an array with no axes into a number.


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
        Whether the bound was shown to hold. It is False only in a result saved by an earlier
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
    are summed exactly. The claim fails if the sum exceeds the bound by a relative margin of 1e-12.
    An event of `Discrete` variables is evaluated in exact or interval arithmetic, so that rounding
    does not move an outcome across a threshold.

    Otherwise draws go on until a sequential test decides. After k events in n draws, it averages
    the likelihood ratio (q/b)^k ((1 − q)/(1 − b))^(n − k) over ten values of q above the bound b,
    and rejects the claim if the average reaches 1/`false_alarm`. For a true claim the average is a
    supermartingale, so by Ville's inequality that has probability at most `false_alarm`. The same
    test, with ten values of q below b, accepts the claim. If the trials run out first, the
    assertion fails as undecided.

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
    discrete = {name: value for name, value in variables.items() if isinstance(value, Discrete)}
    all_are_discrete = len(discrete) == len(variables)
    log_outcomes = sum(variable._log_number_of_outcomes() for variable in discrete.values())
    has_few_outcomes = log_outcomes <= math.log(trials + 0.5)  # The half allows for rounding.

    if all_are_discrete and has_few_outcomes:
        discrete_event = _DiscreteEvent(event, discrete)
        result = discrete_event.enumerated()
        failure = _failure_of_enumeration(result, bound, discrete_event.doubt)
    else:
        check_power(bound, false_alarm, trials)
        generator = np.random.default_rng(rng)
        if all_are_discrete:
            trial = _DiscreteEvent(event, discrete).trial
        else:
            trial = partial(_trial_in_floats, event, variables)
        outcomes = (trial(generator) for _ in range(trials))
        test = sequential_test(outcomes, bound, false_alarm)
        frequency = test.events / test.trials
        result = TailProbability(frequency, exact=False, trials=test.trials, decided=test.decided)
        failure = _failure_of_test(result, bound, false_alarm)

    observe(np.array([result.probability]), np.array([bound]))
    if failure is not None:
        raise failure
    return result


def _exceeds(probability: float, bound: float) -> bool:
    """Return whether the probability is above the bound by more than the relative `MARGIN`."""
    return probability > bound * (1 + MARGIN)


def _failure_of_enumeration(
    result: TailProbability, bound: float, doubt: str
) -> AssertionError | None:
    """Return the error to raise, if any. `doubt` says why the enumeration was not exact."""
    if not _exceeds(result.probability, bound):
        return None
    qualifier = "exactly" if result.exact else "about"
    message = (
        f"the probability is {qualifier} {result.probability:.6g}, "
        f"which exceeds its bound {bound:.6g}"
    )
    if not doubt and _is_within_rounding_of(bound, result.probability):
        doubt = "the bound seems to have lost digits to cancellation"
    if doubt:
        return AssertionError(f"{message}; this is unconfirmed, because {doubt}")
    return Refuted(message)


def _is_within_rounding_of(bound: float, probability: float) -> bool:
    """Return whether the bound's own rounding error, as in 1 − (1 − p)ⁿ, may explain an excess."""
    with on_balls() as lifter:
        bound_as_ball = lifter.given(bound).arb
        return probability <= bound_as_ball.upper()


def _failure_of_test(
    result: TailProbability, bound: float, false_alarm: float
) -> AssertionError | None:
    """Return the error to raise after a sequential test, if any."""
    finding = f"the frequency in {result.trials:,} trials was {result.probability:.6g}"
    bound_and_level = f"{bound:.6g} (false_alarm={false_alarm:g})"
    if not result.decided:
        return Undecided(
            f"{finding}, which neither confirms nor rejects the bound {bound_and_level}; "
            "raise trials or false_alarm"
        )
    if _exceeds(result.probability, bound):
        return Rejected(f"{finding}, which exceeds its bound {bound_and_level}")
    return None


def _trial_in_floats(
    event: Callable[..., Any], variables: Mapping[str, Callable[..., Any]], rng: np.random.Generator
) -> bool:
    draws = {name: draw(rng) for name, draw in variables.items()}
    return _as_bool(event(**draws))


class _DiscreteEvent:
    """An event of `Discrete` variables, which is evaluated in ball (interval) arithmetic.

    If it cannot run in that arithmetic, floats are used instead, and `doubt` says why.
    """

    def __init__(self, event: Callable[..., Any], variables: Mapping[str, Discrete]) -> None:
        self._event = event
        self._variables = variables
        self._values = {name: variable._values for name, variable in variables.items()}
        self._on_balls: Any = None
        """The event and the values, once they have been converted to ball arithmetic."""
        self.doubt = ""

    def trial(self, rng: np.random.Generator) -> bool:
        """Draw one outcome, and return whether the event happens."""
        indices = {name: variable._draw_indices(rng) for name, variable in self._variables.items()}
        return self._happens(indices)

    def enumerated(self) -> TailProbability:
        """Compute the event's probability from every joint outcome."""
        outcomes_of_each = [variable._outcomes() for variable in self._variables.values()]
        favourable_weight = 0
        total_weight = 0
        count = 0
        for joint_outcome in itertools.product(*outcomes_of_each):
            indices, weights = zip(*joint_outcome, strict=True)
            weight = math.prod(weights)
            if self._happens(dict(zip(self._variables, indices, strict=True))):
                favourable_weight += weight
            total_weight += weight
            count += 1
        probability = favourable_weight / total_weight
        return TailProbability(probability, exact=not self.doubt, trials=count, decided=True)

    def _happens(self, indices: Mapping[str, Any]) -> bool:
        """Return whether the event happens when each variable takes the values at its indices."""
        if not self.doubt:
            try:
                return self._happens_on_balls(indices)
            except TooClose as tie:
                raise ValueError(
                    f"the event is a near tie at {_values_at(self._values, indices)}: {tie}; "
                    "state its threshold in whole numbers or fractions"
                ) from None
            except Unconfirmed as doubt:
                self.doubt = str(doubt)
        return _as_bool(self._event(**_values_at(self._values, indices)))

    def _happens_on_balls(self, indices: Mapping[str, Any]) -> bool:
        with on_balls() as lifter:
            from kdecore.testing.balls.numbers import Truth

            if self._on_balls is None:
                self._on_balls = lifter.given((self._event, self._values))
            event, values = self._on_balls
            answer = event(**_values_at(values, indices))
            return bool(answer) if isinstance(answer, Truth) else _as_bool(answer)


def _values_at(values: Mapping[str, Any], indices: Mapping[str, Any]) -> dict[str, Any]:
    """Return each variable's values at its indices."""
    return {name: values[name][index] for name, index in indices.items()}


def _as_bool(answer: Any) -> bool:
    if not isinstance(answer, bool | np.bool_):
        raise TypeError(f"the event must return True or False, not {answer!r}")
    return bool(answer)
