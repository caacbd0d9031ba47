"""The bounds that the library samples from by default, in place of the paper's."""

import numpy as np
from hypothesis import strategies as st

from kdecore import nearconvex as nc
from kdecore.nearconvex.sensitivity.margins import Classes, lipschitz_bound, quadratic_bound
from kdecore.testing import assert_at_most, point_sets, scales, seeds
from theory_checks.checking import our_bound
from theory_checks.near_convex.cases import (
    EXPONENTS,
    LABELLED,
    ROWS,
    SLACK,
    assert_bounds_hold,
    assert_library_bounds_hold,
)

# `sensitivities` adds leverages to the classifiers' bounds, which would hide a fault in them.
CLASSIFIED = {"data": LABELLED, "C": scales(4), "seed": seeds(), "examples": 60}


def in_other_units(data, C, seed):
    """Every share stays as it was, so a bound with a wrong power of r or C fails in some unit."""
    unit = 1000.0 ** (seed % 3 - 1)
    return (unit * data[0], *data[1:]), C / unit**2


def check_lipschitz_bound(kind, data, C, seed, height, slope):
    data, C = in_other_units(data, C, seed)
    classes = Classes(*data)
    least = classes.least_loss(C, height=height, slope=slope)
    bounds = data[2] * lipschitz_bound(classes, C, least)
    assert_bounds_hold(bounds, kind(C), *data, seed)


@our_bound("Our bound, hinge", cut=0.1, **CLASSIFIED)
def test_hinge(data, C, seed):
    """s(p) ≤ w(p)(1/W + 1/W_c + Cr√(2/F₀)), where r is the row's distance from its class's mean
    and F₀ is a lower bound on the least loss."""
    check_lipschitz_bound(nc.Hinge, data, C, seed, height=1, slope=1)


@our_bound("Our bound, logistic (A)", cut=0.1, **CLASSIFIED)
def test_logistic_by_its_slope(data, C, seed):
    """The hinge bound holds for logistic loss too."""
    check_lipschitz_bound(nc.Logistic, data, C, seed, height=np.log(2), slope=1 / 2)


@our_bound("Our bound, logistic (B)", cut=0.5, **CLASSIFIED)
def test_logistic_by_its_curvature(data, C, seed):
    """s(p) ≤ w(p)(1/W + max(2/W_c, Cr²/(2 ln 2)))."""
    data, C = in_other_units(data, C, seed)
    bounds = data[2] * quadratic_bound(Classes(*data), C)
    assert_bounds_hold(bounds, nc.Logistic(C), *data, seed)


@our_bound(
    "Our bound, classifiers as sampled",
    cut=0.5,
    kind=st.sampled_from([nc.Logistic, nc.Hinge]),
    **CLASSIFIED,
)
def test_mixed_bounds(kind, data, C, seed):
    """What `sensitivities` returns for a classifier, with leverages added, is still a bound."""
    assert_library_bounds_hold(kind(C), data, seed)


@our_bound("Our bound, ℓ_z", cut=0.1, data=ROWS, z=EXPONENTS, seed=seeds(), examples=60)
def test_lewis_weights(data, z, seed):
    """Lewis weights bound the sensitivities of |p·x|^z for every z > 0."""
    assert_library_bounds_hold(nc.Lz(z), data, seed)


@our_bound("Our bound, ℓ_z total", cut=0.1, data=ROWS, z=EXPONENTS, examples=60)
def test_lewis_total(data, z):
    """They sum to at most 1.01 d^max(1, z/2)."""
    total = nc.sensitivities(data[0], loss=nc.Lz(z), weights=data[1]).sum()
    assert_at_most(total, 1.01 * data[0].shape[1] ** max(1, z / 2), rtol=SLACK)


@our_bound("Our bound, ℓ_2", cut=0.1, data=ROWS, seed=seeds(), examples=40)
def test_leverages(data, seed):
    """For z = 2 the bounds are the leverages, which are exact."""
    assert_library_bounds_hold(nc.Lz(2), data, seed)


@our_bound("Our bound, squared distance", cut=0.1, data=ROWS, seed=seeds(), examples=40)
def test_squared_distance(data, seed):
    """s(p) = w(p)/W + w(p)‖p − μ‖²/Σ w(q)‖q − μ‖², exactly."""
    assert_library_bounds_hold(nc.SquaredDistance(), data, seed)


@our_bound(
    "Our bound, resistant",
    cut=0.1,
    data=point_sets(min_size=8, max_size=12, max_dim=2).filter(lambda data: data[0].any()),
    size=scales(3),
    z=EXPONENTS,
    seed=seeds(),
    examples=50,
)
def test_peeling(data, size, z, seed):
    """Peeling off bases bounds the sensitivities of min(|p·x|, ‖x‖_z), however long the rows."""
    assert_library_bounds_hold(nc.Resistant(z), (100 * size * data[0], data[1]), seed)
