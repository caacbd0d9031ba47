"""With no hint, the search finds what the errata show by a given counterexample."""

import numpy as np
import pytest

from kdecore.testing import Interval, Positive, Reals, worst_case
from theory_checks.near_convex import formulas

pytestmark = pytest.mark.slow


def lemma_26(p, weights, lam, x, b):
    """Two rows on a line, with opposite labels."""
    y = np.array([1, -1])
    losses = x**2 / (2 * weights.sum()) + np.logaddexp(0, p * x + y * b) / lam
    leverage = formulas.shares(weights, p**2)
    return formulas.shares(weights, losses), formulas.lemma_26(y, weights, leverage, lam)


LOGISTIC = {
    "evaluations": 3000,
    "p": Interval(-1, 1, 2),
    "weights": Positive(2),
    "lam": Interval(1, 1e6),
    "x": Reals(),
    "b": Reals(),
}


def test_lemma_26_fails_as_printed():
    assert worst_case(lemma_26, rng=0, **LOGISTIC).refuted


def test_lemma_26_needs_lambda_below_the_weight_of_each_class():
    """The total weight, which is the N of Lemma 25, is not enough."""
    by_total = worst_case(
        lemma_26, where=lambda lam, weights, **_: lam <= weights.sum(), rng=0, **LOGISTIC
    )
    by_class = worst_case(
        lemma_26, where=lambda lam, weights, **_: lam <= weights, rng=0, **LOGISTIC
    )
    assert (by_total.status, by_class.status) == ("refuted", "not refuted")


def test_lemma_34_fails_as_printed():
    def lemma_34(p, weights, x):
        """On a line the Löwner ellipsoid is the level set itself, so D = Σ w|p|."""
        D = weights @ abs(p)
        bounds, _ = formulas.lemma_34(weights, abs(p) / D, [D], spread=1)
        return formulas.shares(weights, np.minimum(abs(p * x), abs(x))), bounds

    worst = worst_case(lemma_34, p=Reals(2), weights=Positive(2), x=Reals(), rng=0)
    assert (worst.refuted, worst.supremum) == (True, "unbounded")
