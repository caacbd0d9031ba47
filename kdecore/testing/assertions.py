"""Assertions of lhs ≤ rhs that steer Hypothesis toward the largest lhs/rhs, and record it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
from hypothesis import target
from hypothesis.errors import InvalidArgument
from numpy.typing import ArrayLike

from kdecore._utils.validation import Array, as_floats, as_positive


@dataclass
class Tightness:
    """What the assertions inside a `record` block have seen.

    Parameters
    ----------
    assertions : int
        How many were made.
    ratio : float or None
        The largest lhs/rhs, among those with a positive rhs.

    Examples
    --------
    >>> from kdecore.testing import assert_at_most, record
    >>> with record() as seen:
    ...     assert_at_most(1, 2)
    ...     assert_at_most(1, 4)
    >>> seen.assertions, seen.ratio
    (2, 0.5)
    """

    assertions: int = 0
    ratio: float | None = None


_RECORDING: ContextVar[tuple[Tightness, float] | None] = ContextVar("recording", default=None)


@contextmanager
def record(*, bound_factor: float = 1.0) -> Iterator[Tightness]:
    """Record how near the assertions inside the block come to failing.

    Parameters
    ----------
    bound_factor : float
        Multiplies every right-hand side in the block. A check that still passes at 0.9 has a
        loose bound or a weak search.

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
    lhs: ArrayLike, rhs: ArrayLike, *, rtol: float = 1e-9, atol: float = 0.0
) -> None:
    """Assert that ``lhs <= rhs + rtol * |rhs| + atol``, entry by entry.

    Parameters
    ----------
    lhs, rhs : array_like
        The two sides.
    rtol, atol : float
        The relative and absolute slack that is allowed for rounding.

    Notes
    -----
    Inside a Hypothesis test, the search is steered toward the largest ``lhs / (rhs + atol)``.
    A side that is NaN or infinite fails, since an overflow would otherwise pass for a proof.

    Examples
    --------
    >>> from kdecore.testing import assert_at_most
    >>> assert_at_most(0.1 + 0.2, 0.3)
    >>> assert_at_most([1, 3], 2)
    Traceback (most recent call last):
    AssertionError: 3.0 exceeds its bound 2.0 (entry 1; rtol=1e-09, atol=0)
    """
    __tracebackhide__ = True
    if not (0 <= rtol < np.inf and 0 <= atol < np.inf):
        raise ValueError(f"rtol and atol must be finite and not negative, not {rtol} and {atol}")
    left, right = _sides(lhs, rhs)
    _observe(_ratios(left, right + atol).max(initial=-np.inf))
    excess = left - right - rtol * np.abs(right) - atol
    worst = int(excess.argmax())
    if excess[worst] > 0:
        where = f"entry {worst}; " if len(left) > 1 else ""
        raise AssertionError(
            f"{left[worst]} exceeds its bound {right[worst]} ({where}rtol={rtol:g}, atol={atol:g})"
        )


def assert_usually_at_most(
    lhs: ArrayLike, rhs: ArrayLike, *, failure_rate: float, false_alarm: float = 1e-9
) -> None:
    """Test the claim P(lhs > rhs) ≤ `failure_rate` on independent trials.

    Parameters
    ----------
    lhs, rhs : array_like
        The two sides, with one entry for each trial.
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
    for name, probability in ("failure_rate", failure_rate), ("false_alarm", false_alarm):
        if not 0 < probability < 1:
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {probability!r}")
    left, right = _sides(lhs, rhs)
    trials, failures = len(left), int(np.sum(left > right))
    if failure_rate**trials > false_alarm:
        needed = int(np.ceil(np.log(false_alarm) / np.log(failure_rate)))
        raise ValueError(f"{trials} trials could never reject the claim; run at least {needed}")
    ratios = _ratios(left, right)
    _observe(np.quantile(ratios, 1 - failure_rate, method="lower") if ratios.size else -np.inf)
    chance = binom.sf(failures - 1, trials, failure_rate)
    if chance <= false_alarm:
        raise AssertionError(
            f"the bound failed in {failures} of {trials} trials; at a failure rate of "
            f"{failure_rate:g}, so many have probability {chance:.2g}"
        )


def _sides(lhs: ArrayLike, rhs: ArrayLike) -> tuple[Array, Array]:
    """Both sides as flat arrays of one length, with the recorded block's factor applied."""
    __tracebackhide__ = True
    left, right = np.broadcast_arrays(as_floats(lhs, "lhs"), as_floats(rhs, "rhs"))
    if left.size == 0:
        raise ValueError("lhs and rhs are empty, so the assertion could not fail; give a value")
    if not (np.isfinite(left).all() and np.isfinite(right).all()):
        raise AssertionError(f"both sides must be finite, but they are {left} and {right}")
    recording = _RECORDING.get()
    return left.ravel(), right.ravel() * (recording[1] if recording else 1.0)


def _ratios(left: Array, right: Array) -> Array:
    with np.errstate(over="ignore"):
        return left[right > 0] / right[right > 0]


def _observe(ratio: float) -> None:
    """Record a ratio (-inf for none), and offer it to Hypothesis as a score."""
    if recording := _RECORDING.get():
        seen = recording[0]
        seen.assertions += 1
        if ratio > (-np.inf if seen.ratio is None else seen.ratio):
            seen.ratio = float(ratio)
    caller = sys._getframe(2)
    # Hypothesis refuses a score outside a test, an infinite one, and a second from the same line.
    with suppress(InvalidArgument):
        target(float(ratio), label=f"lhs/rhs in {caller.f_code.co_name}, line {caller.f_lineno}")
