"""Searches, proofs and assertions."""

from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, stats

from benchmarks.calls.case import Case, Race
from benchmarks.calls.inputs import SEED, skewed
from benchmarks.workloads import Array
from kdecore import testing

_VARIABLES = 5


def _hardy(x: Array) -> tuple[float, float]:
    """Hardy's inequality for the running means of a sequence."""
    means = np.cumsum(x) / np.arange(1, len(x) + 1)
    return float(means @ means), 4 * float(x @ x)


def _search(evaluations: int) -> Race:
    rng = np.random.default_rng(SEED)
    space = testing.Reals(_VARIABLES)

    def ours() -> float:
        return testing.worst_case(_hardy, x=space, evaluations=evaluations, rng=SEED).ratio

    def negated_ratio(x: Array) -> float:
        lhs, rhs = _hardy(x)
        return -lhs / rhs

    def by_restarts() -> float:
        best = 0.0
        left = evaluations
        while left > 0:
            start = rng.normal(size=_VARIABLES)
            options = {"maxfev": left}
            found = optimize.minimize(negated_ratio, start, method="Nelder-Mead", options=options)
            left -= found.nfev
            best = max(best, -found.fun)
        return best

    averaging = np.tri(_VARIABLES) / np.arange(1, _VARIABLES + 1)[:, None]
    sharp = np.linalg.norm(averaging, 2) ** 2 / 4
    return Race(ours, by_restarts, lambda ratio: abs(1 - ratio / sharp))


def _growth(evaluations: int) -> Race:
    search = partial(testing.growth, x=testing.Reals, evaluations=evaluations, rng=SEED)
    return Race(partial(search, _hardy, [2, 4, 8]))


def _wirtinger(f: Any) -> tuple[float, float]:
    return f.norm(4), f.derivative().norm(2)


def _function_search(evaluations: int) -> Race:
    space = testing.Functions(0, 1)
    return Race(partial(testing.worst_case, _wirtinger, f=space, evaluations=evaluations, rng=SEED))


def _function(pieces: int) -> Race:
    knots = np.linspace(0, 1, pieces + 1)
    f = testing.Function(knots, skewed(pieces, 3))

    def ours() -> list[float]:
        narrow = f.rescale(0.5)
        return [narrow.integral(), f.moment(2), f.norm(3), (f * f + f).norm(np.inf)]

    return Race(ours)


def _convolution(pieces: int) -> Race:
    f = testing.Function(np.linspace(0, 1, pieces + 1), skewed(pieces, 2))
    return Race(lambda: f.convolve(f).derivative().norm(2))


def _proof(terms: int) -> Race:
    """The exponential is above each of its Taylor polynomials."""

    def claim(x: Any) -> tuple[Any, Any]:
        polynomial = 1
        for k in range(terms, 0, -1):
            polynomial = 1 + x * polynomial / k
        return polynomial, np.exp(x)

    def ours() -> str:
        proof = testing.prove(claim, x=testing.Positive())
        assert proof.status == "proved"
        return proof.to_latex()

    return Race(ours)


def _assertions(n: int) -> Race:
    x = skewed(n)[:, 0]
    above = x + 1

    def ours() -> None:
        with testing.record():
            testing.assert_at_most(x, above)
        testing.assert_usually_at_most(x, 3.0, failure_rate=0.5)

    def by_numpy() -> float:
        np.testing.assert_array_less(x, above)
        return stats.binom.sf((x > 3).sum() - 1, n, 0.5)

    return Race(ours, by_numpy)


def _probability(trials: int) -> Race:
    rng = np.random.default_rng(SEED)

    def draw(rng: np.random.Generator) -> float:
        return rng.normal()

    def event(z: float) -> bool:
        return z > 1

    # So near a bound takes most of the trials to decide.
    bound = stats.norm.sf(1) + 4.5 / np.sqrt(trials)
    check = testing.assert_probability_at_most
    return Race(
        partial(check, event, bound, z=draw, trials=trials, rng=SEED),
        lambda: sum(event(draw(rng)) for _ in range(trials)),
    )


_FUNCTION_METHODS = ("rescale", "integral", "moment", "norm")
CASES = [
    Case(
        "worst_case, n evaluations",
        _search,
        ("testing.worst_case",),
        300,
        2000,
        "SciPy's Nelder–Mead",
    ),
    Case("growth, n evaluations", _growth, ("testing.growth",), 100, 500),
    Case("worst_case over functions, n evaluations", _function_search, (), 50, 150),
    Case(
        "A function of n pieces",
        _function,
        tuple(f"testing.Function.{method}" for method in _FUNCTION_METHODS),
        8,
        5000,
    ),
    Case(
        "Function.convolve, n pieces",
        _convolution,
        ("testing.Function.convolve", "testing.Function.derivative"),
        4,
        100,
        order=2,
    ),
    # Each of n derivatives has up to n terms.
    Case("prove, degree n", _proof, ("testing.prove", "testing.Proof.to_latex"), 1, 1, order=2),
    Case(
        "Assertions on n values",
        _assertions,
        ("testing.assert_at_most", "testing.assert_usually_at_most", "testing.record"),
        100,
        10**5,
        "NumPy and SciPy",
    ),
    Case(
        "assert_probability_at_most, n trials",
        _probability,
        ("testing.assert_probability_at_most",),
        1000,
        20_000,
        "a loop",
    ),
]
