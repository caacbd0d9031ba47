"""The normal and binomial distributions of scipy.stats, on balls."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb
from scipy import special

from kdecore.testing.balls.numbers import Ball, Inexact, as_balls, ball, broadcast_over

_MOST_EXACT_TRIALS = 200
"""With more trials, fractions are too slow, so a binomial tail is summed on balls."""
_MOST_TERMS = 10**5


class _Distribution:
    """A distribution of scipy.stats, with its parameters."""

    cdf: Callable[..., Any]
    sf: Callable[..., Any]

    def logcdf(self, x: Any) -> Any:
        return np.log(self.cdf(x))

    def logsf(self, x: Any) -> Any:
        return np.log(self.sf(x))


class _Normal(_Distribution):
    def __init__(self, loc: Any = 0, scale: Any = 1) -> None:
        self.loc = as_balls(loc)
        self.scale = as_balls(scale)
        if not np.all(self.scale > 0):
            raise Inexact("a normal law has a scale that is not positive")

    def logpdf(self, x: Any) -> Any:
        z = (as_balls(x) - self.loc) / self.scale
        pi = Ball(arb.pi())
        return -(z**2) / 2 - np.log(self.scale * np.sqrt(2 * pi))

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    def cdf(self, x: Any) -> Any:
        return special.ndtr((as_balls(x) - self.loc) / self.scale)

    def sf(self, x: Any) -> Any:
        return special.ndtr((self.loc - as_balls(x)) / self.scale)

    def ppf(self, q: Any) -> Any:
        return self.loc + self.scale * special.ndtri(as_balls(q))

    def isf(self, q: Any) -> Any:
        return self.loc - self.scale * special.ndtri(as_balls(q))


class _Binomial(_Distribution):
    def __init__(self, n: Any, p: Any) -> None:
        self.n = as_balls(n)
        self.p = as_balls(p)
        if not np.all((self.p >= 0) & (self.p <= 1)):
            raise Inexact("a binomial law has a probability outside [0, 1]")

    def pmf(self, k: Any) -> Any:
        return broadcast_over(_chance_of_exactly, k, self.n, self.p)

    def logpmf(self, k: Any) -> Any:
        return np.log(self.pmf(k))

    def cdf(self, k: Any) -> Any:
        return broadcast_over(_chance_of_at_most, k, self.n, self.p)

    def sf(self, k: Any) -> Any:
        return broadcast_over(_chance_of_more_than, k, self.n, self.p)


def _chance_of_exactly(k: Ball, n: Ball, p: Ball) -> Any:
    return _chance_between(math.ceil(k), math.floor(k), n, p)  # It is 0 unless k is whole.


def _chance_of_at_most(k: Ball, n: Ball, p: Ball) -> Any:
    return _chance_between(0, math.floor(k), n, p)


def _chance_of_more_than(k: Ball, n: Ball, p: Ball) -> Any:
    return _chance_between(math.floor(k) + 1, n, n, p)


def _chance_between(first: int, last: Any, trials: Any, p: Ball) -> Any:
    """The binomial probability that first ≤ successes ≤ last."""
    n = operator.index(trials)
    fewest = max(first, 0)
    most = min(operator.index(last), n)
    counts = range(fewest, most + 1)
    if n <= _MOST_EXACT_TRIALS:
        return sum((math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in counts), ball(0))
    if len(counts) > _MOST_TERMS:
        raise Inexact("a binomial tail has too many terms to sum")
    chance = p.arb
    terms = (arb.bin_uiui(n, k) * chance**k * (1 - chance) ** (n - k) for k in counts)
    return Ball(sum(terms, arb(0)))


class _Family:
    """Like `scipy.stats.norm`: call it to fix the parameters, or give them to a method."""

    def __init__(self, law: Any) -> None:
        self._law = law

    def __call__(self, *parameters: Any, **keywords: Any) -> Any:
        return self._law(*parameters, **keywords)

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self._law, name):
            raise Inexact(f"ball arithmetic has no {name} of this distribution")

        def method(x: Any, *parameters: Any, **keywords: Any) -> Any:
            distribution = self(*parameters, **keywords)
            return getattr(distribution, name)(x)

        return method


FAMILIES = {"norm": _Family(_Normal), "binom": _Family(_Binomial)}
"""The version on balls of each of these members of scipy.stats."""


def is_distribution(value: Any) -> bool:
    """Whether the value is one of this module's families or distributions."""
    return isinstance(value, _Distribution | _Family)
