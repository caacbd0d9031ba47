"""Assertions of lhs ≤ rhs that steer Hypothesis toward the largest lhs/rhs, and record it."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
from hypothesis import target
from hypothesis.errors import InvalidArgument
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats, as_positive
from kdecore.testing.confirmation import Unconfirmed, enclose
from kdecore.testing.ratios import MARGIN, ROUNDING, Sides, paired, ratios, tightened, worst_entry


class Refuted(AssertionError):
    """A violation that exact or ball arithmetic confirms."""


class Rejected(AssertionError):
    """A statistical test has rejected a claim about a probability."""


class Undecided(AssertionError):
    """The evidence neither supports a claim nor contradicts it. That is not a pass."""


@dataclass
class Tightness:
    """What the assertions inside a `record` block have seen.

    Parameters
    ----------
    assertions : int
        How many were made.
    ratio : float or None
        The largest lhs/rhs, among those with a positive rhs.
    witness : dict or None
        The arguments of the Hypothesis test that came nearest to failing, whatever the signs.
        Outside such a test, they are those of the function that made the assertion.
    sides : tuple or None
        Its `lhs` and `rhs` are the two sides there, and its `ratio` is rhs/lhs if both are
        negative.

    Examples
    --------
    >>> from kdecore.testing import assert_at_most, record
    >>> def check(n):
    ...     assert_at_most(n**2, 2 ** (n + 1))
    >>> with record() as seen:
    ...     for n in range(10):
    ...         check(n)
    >>> seen.assertions, seen.ratio, seen.witness
    (10, 0.5625, {'n': 3})
    """

    assertions: int = 0
    ratio: float | None = None
    witness: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    sides: Sides | None = field(default=None, repr=False, compare=False)


_RECORDING: ContextVar[tuple[Tightness, float] | None] = ContextVar("recording", default=None)


@contextmanager
def record(*, bound_factor: float = 1.0) -> Iterator[Tightness]:
    """Record how near the assertions inside the block come to failing.

    Parameters
    ----------
    bound_factor : float
        Multiplies every positive right-hand side in the block, and divides every negative one.
        A check that still passes at 0.9 has a loose bound or a weak search.

    Yields
    ------
    Tightness
        It is brought up to date by each assertion.

    Examples
    --------
    >>> from kdecore.testing import assert_at_most, record
    >>> with record() as seen:
    ...     assert_at_most([1, 3], [2, 4])
    >>> seen
    Tightness(assertions=1, ratio=0.75)
    """
    seen = Tightness()
    token = _RECORDING.set((seen, as_positive(bound_factor, "bound_factor")))
    try:
        yield seen
    finally:
        _RECORDING.reset(token)


def assert_at_most(
    lhs: ArrayLike,
    rhs: ArrayLike,
    *,
    rtol: float = 1e-9,
    atol: float = 0.0,
    confirm: Callable[[], Any] | None = None,
) -> None:
    """Assert that ``lhs <= rhs + rtol * |rhs| + atol``, entry by entry.

    Parameters
    ----------
    lhs, rhs : array_like
        The two sides.
    rtol, atol : float
        The relative and absolute slack that is allowed for rounding.
    confirm : functools.partial, optional
        The call that gave the two sides. If they seem to violate the claim, it is repeated in
        ball arithmetic, which then decides. If it cannot run on balls, the assertion fails and
        says why.

    Notes
    -----
    Inside a Hypothesis test, the search is steered toward the largest ``lhs / (rhs + atol)``,
    or its inverse where both are negative, or the largest difference where the signs differ.
    A side that is NaN or infinite fails, since an overflow would otherwise pass for a proof.

    Examples
    --------
    >>> from functools import partial
    >>> import numpy as np
    >>> from kdecore.testing import assert_at_most
    >>> assert_at_most(0.1 + 0.2, 0.3)
    >>> assert_at_most([1, 3], 2)
    Traceback (most recent call last):
    AssertionError: 3.0 exceeds its bound 2.0 (entry 1; rtol=1e-09, atol=0)

    Rounding alone breaks x ≤ eˣ − 1 at a tiny x, and balls see through that.

    >>> def convexity(x):
    ...     return x, np.exp(x) - 1
    >>> assert_at_most(*convexity(1e-20), confirm=partial(convexity, 1e-20))
    """
    __tracebackhide__ = True
    if not (0 <= rtol < np.inf and 0 <= atol < np.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, not {rtol} and {atol}")
    if confirm is not None and not isinstance(confirm, partial):
        raise TypeError("confirm must hold the arguments too, as in functools.partial(f, x=x)")
    check_sides(lhs, rhs, rtol=rtol, atol=atol, on_balls=confirm and partial(enclose, confirm))


def check_sides(
    lhs: ArrayLike,
    rhs: ArrayLike,
    *,
    rtol: float = ROUNDING,
    atol: float = 0.0,
    on_balls: Callable[[], Sides | None] | None,
) -> None:
    """`on_balls` encloses the same sides, or returns None if a side condition fails."""
    __tracebackhide__ = True
    left, right = _sides(as_floats(lhs, "lhs"), as_floats(rhs, "rhs"))
    complaint, failure = _complaint(left, right, rtol, atol), AssertionError
    if complaint and on_balls:
        try:
            if (sides := on_balls()) is None:
                return
            left, right = _within_floats(sides)
            complaint, failure = _complaint(left, right, max(rtol, MARGIN), atol), Refuted
        except Unconfirmed as doubt:
            complaint += f"; this is unconfirmed, because {doubt}"
    usable = np.isfinite(left) & np.isfinite(right)
    observe(left[usable], right[usable] + atol)
    if complaint:
        raise failure(complaint)


def assert_usually_at_most(
    lhs: ArrayLike, rhs: ArrayLike, *, failure_rate: float, false_alarm: float = 1e-9
) -> None:
    """Test the claim P(lhs > rhs) ≤ `failure_rate` on independent trials.

    Parameters
    ----------
    lhs, rhs : array_like
        The two sides, with one entry for each trial. A column and a row of the same length are
        paired entry by entry.
    failure_rate : float
        The probability with which the claim allows the bound to fail.
    false_alarm : float
        A true claim is rejected with at most this probability.

    Notes
    -----
    This is the one-sided binomial test: k failures in n trials reject the claim if
    P(Binomial(n, `failure_rate`) ≥ k) ≤ `false_alarm`. Too few trials to reject any claim are
    refused. The ratio recorded is the ``1 - failure_rate`` quantile of lhs/rhs.

    Examples
    --------
    >>> import numpy as np
    >>> from kdecore.testing import assert_usually_at_most
    >>> draws = np.random.default_rng(0).normal(size=1000)
    >>> assert_usually_at_most(draws, 2.0, failure_rate=np.exp(-2))
    """
    from scipy.stats import binom

    __tracebackhide__ = True
    check_probability(failure_rate, "failure_rate")
    check_probability(false_alarm, "false_alarm")
    left, right = _sides(*_one_entry_a_trial(as_floats(lhs, "lhs"), as_floats(rhs, "rhs")))
    if complaint := _not_finite(left, right):
        raise AssertionError(complaint)
    trials, failures = len(left), int(np.sum(left > right))
    if failure_rate**trials > false_alarm:
        needed = int(np.ceil(np.log(false_alarm) / np.log(failure_rate)))
        raise ValueError(f"{trials} trials could never reject the claim; run at least {needed}")
    order = np.argsort(ratios(left, right))
    quantile = order[[int((1 - failure_rate) * (trials - 1))]]
    observe(left[quantile], right[quantile])
    chance = binom.sf(failures - 1, trials, failure_rate)
    if chance <= false_alarm:
        raise Rejected(
            f"the bound failed in {failures} of {trials} trials; at a failure rate of "
            f"{failure_rate:g}, so many have probability {chance:.2g}"
        )


def check_probability(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")


def bound_factor() -> float:
    """That of the `record` block, if there is one."""
    recording = _RECORDING.get()
    return recording[1] if recording else 1.0


def observe(left: Array, right: Array) -> None:
    """Record an assertion's sides, and offer Hypothesis their score."""
    if not left.size:
        return
    sides, caller = worst_entry(left, right), sys._getframe(2)
    if caller.f_code is assert_at_most.__code__:
        caller = sys._getframe(3)
    if recording := _RECORDING.get():
        seen = recording[0]
        seen.assertions += 1
        if (positive := right > 0).any():
            ratio = float(ratios(left[positive], right[positive]).max())
            seen.ratio = ratio if seen.ratio is None else max(seen.ratio, ratio)
        if seen.sides is None or sides.score > seen.sides.score:
            seen.sides, seen.witness = sides, _arguments_of_the_test(caller)
    # Hypothesis refuses a score outside a test, and a second from the same line.
    with suppress(InvalidArgument):
        target(
            sides.score, label=f"log(lhs/rhs) in {caller.f_code.co_name}, line {caller.f_lineno}"
        )


def _arguments_of_the_test(caller: FrameType) -> dict[str, Any]:
    frame = caller
    while frame.f_back and frame.f_back.f_globals.get("__name__") != "hypothesis.core":
        frame = frame.f_back
    names, _, keywords, values = inspect.getargvalues(frame if frame.f_back else caller)
    return {name: values[name] for name in names if name in values} | values.get(keywords or "", {})


def _sides(lhs: Array, rhs: Array) -> tuple[Array, Array]:
    left, right = paired(lhs, rhs)
    return left, tightened(right, bound_factor())


def _within_floats(sides: Sides) -> tuple[Array, Array]:
    """The bounds that balls gave, scaled if floats cannot hold them."""
    lhs, rhs = sides.lhs, sides.rhs
    if not (np.isfinite([lhs, rhs]).all() and max(abs(lhs), abs(rhs)) >= sys.float_info.min):
        lhs = min(max(0.0, sides.ratio), sys.float_info.max)
        rhs = 1.0
    return _sides(np.array([lhs]), np.array([rhs]))


def _one_entry_a_trial(left: Array, right: Array) -> tuple[Array, Array]:
    """Broadcasting both sides would count every trial many times."""
    if left.squeeze().shape == right.squeeze().shape:
        return left.ravel(), right.ravel()
    if len(paired(left, right)[0]) > max(left.size, right.size):
        raise ValueError(
            f"lhs has shape {left.shape} and rhs {right.shape}; give one entry for each trial"
        )
    return left, right


def _not_finite(left: Array, right: Array) -> str:
    finite = np.isfinite(left).all() and np.isfinite(right).all()
    return "" if finite else f"both sides must be finite, but they are {left} and {right}"


def _complaint(left: Array, right: Array, rtol: float, atol: float) -> str:
    """What is wrong with left ≤ right, if anything."""
    if complaint := _not_finite(left, right):
        return complaint
    excess = left - right - rtol * np.abs(right) - atol
    worst = int(excess.argmax())
    if excess[worst] <= 0:
        return ""
    where = f"entry {worst}; " if len(left) > 1 else ""
    return f"{left[worst]} exceeds its bound {right[worst]} ({where}rtol={rtol:g}, atol={atol:g})"
