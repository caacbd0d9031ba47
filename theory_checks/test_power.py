"""The checks can fail: the search breaks a bound that is cut by 10%, and finds the paper's slips.

Hill climbing can stall on a lesser peak, so each test allows many fresh starts. A single start
succeeds more often than not, which leaves a wide margin for other versions of Hypothesis.
"""

import numpy as np
import pytest

from kdecore import nearconvex as nc
from kdecore.testing import assert_at_most, between, record, seeds
from theory_checks.checking import Check
from theory_checks.density import test_certificate
from theory_checks.near_convex import printed, test_elementary, test_our_bounds, test_sandwiches
from theory_checks.near_convex.cases import ROWS, assert_bounds_hold

pytestmark = pytest.mark.slow

STARTS, EXAMPLES = 40, 400


def search_until_broken(check):
    for seed in range(STARTS):
        check.run(seed, examples=EXAMPLES, shrink=False)


@pytest.mark.parametrize(
    "test",
    [
        test_elementary.test_norms_fall_with_the_exponent,
        test_elementary.test_norms_are_equivalent,
        test_elementary.test_one_norm_against_a_pair,
        test_sandwiches.test_hinge_from_above,
        test_our_bounds.test_leverages,
        test_our_bounds.test_squared_distance,
        test_certificate.test_l2_certificate,
    ],
    ids=lambda test: test.check.statement,
)
def test_a_bound_cut_by_a_tenth_is_broken(test):
    with record(bound_factor=0.9), pytest.raises(AssertionError, match="exceeds its bound"):
        search_until_broken(test.check)


def printed_lemma_28(**case):
    loss, model = test_sandwiches.hinge_sides(**case)
    assert_at_most(loss, 2 * model)


def printed_lemma_34(data, z, seed):
    X, weights = data
    factors = nc.fsvd(X, loss=nc.Lz(1), weights=weights)
    if len(factors.D) == X.shape[1]:  # Otherwise there is no f-SVD in the paper's sense.
        spread = X.shape[1] ** abs(1 / 2 - 1 / z)
        bounds, _ = printed.lemma_34(weights, np.linalg.norm(factors.U, axis=1), factors.D, spread)
        assert_bounds_hold(bounds, nc.Resistant(z), X, None, weights, seed)


@pytest.mark.parametrize(
    ("statement", "body", "strategies"),
    [
        ("Lemma 28(i)", printed_lemma_28, test_sandwiches.HINGE),
        ("Lemma 34(i)", printed_lemma_34, {"data": ROWS, "z": between(1, 6), "seed": seeds()}),
    ],
    ids=["Lemma 28(i)", "Lemma 34(i)"],
)
def test_the_search_refutes_a_printed_lemma_unaided(statement, body, strategies):
    with pytest.raises(AssertionError, match="exceeds its bound"):
        search_until_broken(Check(statement, "inequality", body, strategies))
