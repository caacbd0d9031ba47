"""The shortcuts of the sums over a tree, against every pair."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from kdecore import kernels
from kdecore._summation.direct import DirectSum
from kdecore._summation.profiles import profile_of

EXPONENTS = {
    "gaussian": lambda a, b: cdist(a, b, "sqeuclidean") / 2,
    "exponential": lambda a, b: np.sqrt(2) * cdist(a, b, "cityblock"),
}


@pytest.mark.parametrize("kernel", EXPONENTS)
@pytest.mark.parametrize("d", [1, 3, 9])
@pytest.mark.parametrize("width", [1e-9, 0.05, 5])
@pytest.mark.parametrize("count", [5, 300])
def test_logarithms_hold_under_any_weights(kernel, d, width, count):
    rng = np.random.default_rng(d)
    sources, targets = rng.normal(size=(3000, d)), rng.standard_cauchy(size=(count, d))
    weights, scale = 10 ** rng.uniform(-300, 0, 3000), width * np.arange(1, d + 1)
    sums = DirectSum(profile_of(kernels.resolve(kernel)), sources, weights, scale)
    exponents = EXPONENTS[kernel](targets / scale, sources / scale)
    expected = logsumexp(np.log(weights) - exponents, axis=1)
    np.testing.assert_allclose(sums.log_at(targets), expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("d", [1, 2])
def test_a_box_that_covers_whole_leaves_counts_their_rows(d):
    rng, box = np.random.default_rng(d), kernels.Box()
    sources, targets = rng.normal(size=(3000, d)), rng.normal(size=(300, d))
    weights = rng.random(3000)
    sums = DirectSum(profile_of(box), sources, weights, np.ones(d)).at(targets, np.inf)
    assert sums == pytest.approx((cdist(targets, sources, "chebyshev") < box.radius) @ weights)
