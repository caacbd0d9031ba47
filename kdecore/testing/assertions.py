"""Assertions of lhs ≤ rhs that steer Hypothesis toward the largest lhs/rhs, and record it."""

import inspect
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from hypothesis import target
from hypothesis.errors import InvalidArgument
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, Mask, as_floats, as_positive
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
        How many assertions were made.
    ratio : float or None
        The largest lhs/rhs, among those with a positive rhs.
    witness : dict or None
        The arguments of the Hypothesis test that came nearest to failing, whatever the signs.
        Outside such a test, they are those of the function that made the assertion.
    sides : tuple or None
        The `lhs`, `rhs` and `ratio` at the witness. If both sides are negative, the ratio is
        rhs/lhs.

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


class _Recording(NamedTuple):
    """The state of the innermost `record` block."""

    seen: Tightness
    bound_factor: float


_RECORDING: ContextVar[_Recording | None] = ContextVar("recording", default=None)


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
    factor = as_positive(bound_factor, "bound_factor")
    token = _RECORDING.set(_Recording(seen, factor))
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
        ball (interval) arithmetic, which then decides. If the call cannot run in that arithmetic,
        the assertion fails and says why.

    Notes
    -----
    Inside a Hypothesis test, the search is steered toward the largest ``lhs / (rhs + atol)``.
    Where both sides are negative it uses the inverse ratio, and where their signs differ it uses
    their difference. A side that is NaN or infinite fails, so that an overflow cannot pass.

    Examples
    --------
    >>> from functools import partial
    >>> import numpy as np
    >>> from kdecore.testing import assert_at_most
    >>> assert_at_most(0.1 + 0.2, 0.3)
    >>> assert_at_most([1, 3], 2)
    Traceback (most recent call last):
    AssertionError: 3.0 exceeds its bound 2.0 (entry 1; rtol=1e-09, atol=0)

    In floating point, x ≤ eˣ − 1 fails at a tiny x. Ball arithmetic shows that it holds.

    >>> def convexity(x):
    ...     return x, np.exp(x) - 1
    >>> assert_at_most(*convexity(1e-20), confirm=partial(convexity, 1e-20))
    """
    __tracebackhide__ = True
    if not (0 <= rtol < np.inf and 0 <= atol < np.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, not {rtol} and {atol}")
    if confirm is not None and not isinstance(confirm, partial):
        raise TypeError("confirm must hold the arguments too, as in functools.partial(f, x=x)")
    on_balls = None if confirm is None else partial(enclose, confirm)
    check_sides(lhs, rhs, rtol=rtol, atol=atol, on_balls=on_balls)


def check_sides(
    lhs: ArrayLike,
    rhs: ArrayLike,
    *,
    rtol: float = ROUNDING,
    atol: float = 0.0,
    on_balls: Callable[[], Sides | None] | None,
) -> None:
    """Record the two sides, and raise an `AssertionError` if lhs exceeds rhs.

    If floats show a violation, `on_balls` is called to decide. It returns the same sides from ball
    (interval) arithmetic, or None if a side condition fails.
    """
    __tracebackhide__ = True
    left, right = _comparable_sides(as_floats(lhs, "lhs"), as_floats(rhs, "rhs"))
    complaint = _complaint(left, right, rtol, atol)
    error_type = AssertionError
    if complaint and on_balls:
        try:
            sides = on_balls()
        except Unconfirmed as doubt:
            complaint += f"; this is unconfirmed, because {doubt}"
        else:
            if sides is None:
                return
            left, right = _comparable_sides(*_as_float_arrays(sides))
            complaint = _complaint(left, right, max(rtol, MARGIN), atol)
            error_type = Refuted
    if atol > 0:  # The ratio that is recorded is lhs / (rhs + atol).
        right = right + atol
    is_finite = np.isfinite(left) & np.isfinite(right)
    observe(*_entries_where(is_finite, left, right))
    if complaint:
        raise error_type(complaint)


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
    left, right = _paired_trials(as_floats(lhs, "lhs"), as_floats(rhs, "rhs"))
    left, right = _comparable_sides(left, right)
    if complaint := _complaint_if_not_finite(left, right):
        raise AssertionError(complaint)
    trials = len(left)
    chance_that_all_fail = failure_rate**trials
    if chance_that_all_fail > false_alarm:
        needed = math.ceil(np.log(false_alarm) / np.log(failure_rate))
        raise ValueError(f"{trials} trials could never reject the claim; run at least {needed}")

    rank_of_quantile = int((1 - failure_rate) * (trials - 1))
    partly_sorted = np.argpartition(ratios(left, right), rank_of_quantile)
    trial_at_quantile = partly_sorted[rank_of_quantile]
    only_that_trial = [trial_at_quantile]  # Indexing by a list keeps the sides as arrays.
    observe(left[only_that_trial], right[only_that_trial])

    failures = int(np.count_nonzero(left > right))
    p_value = binom.sf(failures - 1, trials, failure_rate)  # P(at least this many failures).
    if p_value <= false_alarm:
        raise Rejected(
            f"the bound failed in {failures} of {trials} trials; at a failure rate of "
            f"{failure_rate:g}, so many have probability {p_value:.2g}"
        )


def check_probability(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")


def bound_factor() -> float:
    """Return the `bound_factor` of the enclosing `record` block, or 1 outside any."""
    recording = _RECORDING.get()
    return recording.bound_factor if recording else 1.0


def observe(left: Array, right: Array) -> None:
    """Record an assertion's sides, and give their score to Hypothesis as a target to maximise."""
    if left.size == 0:
        return
    sides = worst_entry(left, right)
    # Frame 1 is the assertion that called this function, and frame 2 is the code that made it.
    caller = sys._getframe(2)
    if caller.f_code is assert_at_most.__code__:  # It has an extra frame, for `check_sides`.
        caller = sys._getframe(3)

    if recording := _RECORDING.get():
        seen = recording.seen
        seen.assertions += 1
        is_positive = right > 0
        if is_positive.any():
            ratio = float(ratios(*_entries_where(is_positive, left, right)).max())
            seen.ratio = ratio if seen.ratio is None else max(seen.ratio, ratio)
        if seen.sides is None or sides.score > seen.sides.score:
            seen.sides = sides
            seen.witness = _arguments_in(_frame_of_the_test(caller))

    label = f"log(lhs/rhs) in {caller.f_code.co_name}, line {caller.f_lineno}"
    # Hypothesis refuses a target outside a test, and a second target with the same label.
    with suppress(InvalidArgument):
        target(sides.score, label=label)


def _frame_of_the_test(caller: FrameType) -> FrameType:
    """Return the frame of the function that Hypothesis called, or `caller` outside Hypothesis."""
    frame = caller
    while frame.f_back is not None:
        if frame.f_back.f_globals.get("__name__") == "hypothesis.core":
            return frame
        frame = frame.f_back
    return caller


def _arguments_in(frame: FrameType) -> dict[str, Any]:
    """Return a frame's arguments by name, including those in its `**kwargs`."""
    info = inspect.getargvalues(frame)
    arguments = {name: info.locals[name] for name in info.args if name in info.locals}
    if info.keywords is not None:
        arguments |= info.locals.get(info.keywords, {})
    return arguments


def _entries_where(is_kept: Mask, left: Array, right: Array) -> tuple[Array, Array]:
    """Select entries of both sides, without copying them if all are kept."""
    if is_kept.all():
        return left, right
    return left[is_kept], right[is_kept]


def _comparable_sides(lhs: Array, rhs: Array) -> tuple[Array, Array]:
    """Return the sides as flat arrays of one length, with the `bound_factor` applied to rhs."""
    left, right = paired(lhs, rhs)
    return left, tightened(right, bound_factor())


def _as_float_arrays(sides: Sides) -> tuple[Array, Array]:
    """Return the sides as arrays. If they overflowed or underflowed, return their ratio and 1."""
    has_overflowed = not np.isfinite([sides.lhs, sides.rhs]).all()
    has_underflowed = max(abs(sides.lhs), abs(sides.rhs)) < sys.float_info.min
    if has_overflowed or has_underflowed:
        ratio = min(max(0.0, sides.ratio), sys.float_info.max)
        return np.array([ratio]), np.array([1.0])
    return np.array([sides.lhs]), np.array([sides.rhs])


def _paired_trials(left: Array, right: Array) -> tuple[Array, Array]:
    """Pair up the trials. Broadcasting both sides is refused, as it would count trials twice."""
    if left.squeeze().shape == right.squeeze().shape:
        return left.ravel(), right.ravel()
    broadcast_left, _ = paired(left, right)
    if len(broadcast_left) > max(left.size, right.size):
        raise ValueError(
            f"lhs has shape {left.shape} and rhs {right.shape}; give one entry for each trial"
        )
    return left, right


def _complaint_if_not_finite(left: Array, right: Array) -> str:
    if np.isfinite(left).all() and np.isfinite(right).all():
        return ""
    return f"both sides must be finite, but they are {left} and {right}"


def _complaint(left: Array, right: Array, rtol: float, atol: float) -> str:
    """Return a message that says how left ≤ right fails, or an empty string if it holds."""
    if complaint := _complaint_if_not_finite(left, right):
        return complaint
    if (left <= right).all():
        return ""
    excess = left - right - rtol * np.abs(right) - atol
    worst = int(excess.argmax())
    if excess[worst] <= 0:
        return ""
    entry = f"entry {worst}; " if len(left) > 1 else ""
    return f"{left[worst]} exceeds its bound {right[worst]} ({entry}rtol={rtol:g}, atol={atol:g})"
