"""Splines and the classes that hold them, against slow and obvious twins."""

import json
import pickle
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import BSpline

from kdecore._splines.cardinal import Cardinal, centres
from kdecore._splines.quotients import largest_quotient
from kdecore.study.minimax.families import Shapes
from kdecore.targets import Besov, Bumps, Holder, Lacunary, Sobolev, Spline, Torus
from kdecore.targets.classes import from_record, members, to_record
from kdecore.targets.classes.besov import wavelet_levels
from kdecore.targets.classes.shapes import Shape
from kdecore.targets.quadrature import mesh, midpoints


def random_spline(shape, degree, periodic=True, seed=0):
    values = np.random.default_rng(seed).random(shape)
    for axis, count in enumerate(shape if not periodic else ()):
        np.moveaxis(values, axis, 0)[np.arange(-(degree // 2), degree // 2 + 1) % count] = 0
    return Spline(values, degree, periodic)


def by_scipy(spline):
    """The same function on a line, as one of SciPy's splines over three periods."""
    count, degree = len(spline.coefficients), spline.degree
    knots = (np.arange(3 * count + degree + 1) - (degree + 1) / 2) / count - 1.5
    return BSpline(knots, np.tile(spline.coefficients, 3), degree)


def all_pairs(x, values, alpha, periodic):
    gaps = np.abs(x[:, None] - x[None])
    distances = np.linalg.norm(np.minimum(gaps, 1 - gaps) if periodic else gaps, axis=2)
    rises = np.abs(values[:, None] - values[None])
    return np.max(rises[distances > 1e-12] / distances[distances > 1e-12] ** alpha)


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 5])
def test_values_and_derivatives_are_scipys(degree):
    spline = random_spline((13,), degree)
    x = np.random.default_rng(1).uniform(-0.5, 0.5, 200)
    np.testing.assert_allclose(spline.pdf(x), by_scipy(spline)(x), atol=1e-12)
    for order in range(1, degree + 1):
        found = spline.cardinal.derivative(order, x[:, None])
        np.testing.assert_allclose(found, by_scipy(spline)(x, order), atol=1e-11 * 13**order)
    assert spline.pdf([-0.6, 0.7]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("shape", "degree", "periodic"),
    [((9,), 1, True), ((9,), 2, False), ((12,), 3, False), ((6, 5), 2, True), ((7, 8), 1, False)],
)
def test_transform_energy_and_draws_match_quadrature(shape, degree, periodic):
    spline = random_spline(shape, degree, periodic)
    dim = len(shape)
    x = mesh([midpoints(-0.5, 0.5, 20160 if dim == 1 else 336)] * dim)
    values = spline.pdf(x)
    assert values.mean() == pytest.approx(1, abs=1e-6)
    assert spline.energy == pytest.approx(np.mean(values**2), rel=1e-3)
    cycles = np.random.default_rng(2).uniform(-14, 14, (6, dim))
    for omega in [2 * np.pi * cycles.round()] + [2 * np.pi * cycles] * (not periodic):
        exact = np.exp(1j * omega @ x.T) @ values / len(x)
        np.testing.assert_allclose(spline.characteristic(omega), exact, atol=1e-4)

    moved = Spline(spline.coefficients, degree, periodic, origin=0.3)
    counts = np.histogramdd(moved.sample(10**5, rng=0), 12, range=[(-0.5, 0.5)] * dim)[0].ravel()
    chances = np.histogramdd(x, 12, range=[(-0.5, 0.5)] * dim, weights=values)[0].ravel()
    assert stats.chisquare(counts, 10**5 * chances / chances.sum()).pvalue > 1e-3


@pytest.mark.parametrize(("alpha", "periodic"), list(product([0.2, 0.7, 1], [False, True])))
def test_the_search_over_pairs_finds_the_largest_quotient(alpha, periodic):
    rng = np.random.default_rng(0)
    for count in [2, 3, 7, 16, 45, 100] * 4:
        values = rng.normal(size=count).cumsum()
        exact = all_pairs(centres(count)[:, None], values, alpha, periodic)
        assert largest_quotient(values, alpha, 0, periodic=periodic) == pytest.approx(exact)


@pytest.mark.parametrize(("beta", "periodic"), list(product([0.3, 1, 1.5, 2, 2.2], [False, True])))
def test_holders_radius_is_exact_on_a_line(beta, periodic):
    degree = int(np.ceil(beta))
    for seed in range(4):
        spline = random_spline((11,), degree, periodic, seed)
        x = np.linspace(-0.5, 0.5, 11 * 12 + 1)
        exact = all_pairs(x[:, None], by_scipy(spline)(x, degree - 1), beta - degree + 1, periodic)
        assert Holder(beta, exact * 1.000001, periodic=periodic).contains(spline)
        assert not Holder(beta, exact * 0.999999, periodic=periodic).contains(spline)


@pytest.mark.parametrize(("beta", "periodic"), list(product([0.5, 1], [False, True])))
def test_holders_radius_bounds_every_pair_in_the_plane(beta, periodic):
    spline = random_spline((4, 4), 1, periodic)
    x = mesh([np.linspace(-0.5, 0.5, 33)] * 2)
    seen = all_pairs(x, spline.pdf(x), beta, periodic)
    over = Holder(beta, 1, dim=2, periodic=periodic)
    assert over._radius_at_least(spline) <= seen * (1 + 1e-9)
    assert seen <= over._radius(spline.cardinal) <= seen * (1.12 if beta == 1 else 1.7)


@pytest.mark.parametrize(("degree", "periodic"), list(product([2, 3], [False, True])))
def test_a_smoother_spline_is_decided_on_finer_knots(degree, periodic):
    spline = random_spline((9,), degree, periodic)
    x = np.linspace(-0.5, 0.5, 901)
    radii = {0.5: all_pairs(x[:, None], spline.pdf(x), 0.5, periodic)}
    radii[1] = np.abs(by_scipy(spline)(x, 1)).max()
    for beta, radius in radii.items():
        assert Holder(beta, radius * 1.002, periodic=periodic).contains(spline)
        assert not Holder(beta, radius * 0.998, periodic=periodic).contains(spline)


def test_the_least_radius_leaves_one_member():
    tent = members.member(Holder(1, 4), Shape((0.2,), peak=1.0, frequency=8.0))
    np.testing.assert_allclose(tent.pdf([0.0, 0.25]), [2, 1], rtol=1e-6)


def test_each_axis_has_its_own_smoothness():
    ridges = Spline(np.outer([0, 2, 0, 2], np.ones(4)), periodic=True)
    assert Holder((1, 2), 8, periodic=True).contains(ridges)
    assert not Holder((1, 2), 7.9, periodic=True).contains(ridges)
    assert not Holder((2, 1), 1e9, periodic=True).contains(ridges)


@pytest.mark.parametrize(("beta", "shape"), [(0.7, (9,)), (2, (8,)), (1, (4, 5)), (1.5, (4, 5))])
def test_sobolevs_radius_is_the_sum_over_waves(beta, shape):
    spline = random_spline(shape, 3)
    dim = len(shape)
    omega = 2 * np.pi * mesh([np.arange(-120.0, 121)] * dim)
    terms = np.linalg.norm(omega, axis=1) ** beta * spline.characteristic(omega)
    over = Sobolev(beta, 1, dim)
    ratio = over._radius(spline.cardinal) / np.linalg.norm(terms)
    assert 1 - 1e-12 <= ratio <= (1.0002 if over._is_exact_for(spline.cardinal) else 1.05)


def test_the_wavelets_are_orthonormal_and_nested():
    spline = random_spline((16,), 3)
    levels = list(wavelet_levels(spline.coefficients))
    assert [len(level) for level in levels] == [8, 4, 2, 1]
    assert sum(level @ level for level in levels) == pytest.approx(spline.energy - 1)

    # The same function on twice as many knots has the same coefficients, and no finer ones.
    spaced = np.kron(spline.coefficients, [1, 0])
    finer = sum(w * np.roll(spaced, k) for k, w in zip(range(-2, 3), [1, 4, 6, 4, 1], strict=True))
    finest, *others = wavelet_levels(finer / 8)
    np.testing.assert_allclose(finest, 0, atol=1e-13)
    np.testing.assert_allclose(np.concatenate(others), np.concatenate(levels), atol=1e-13)

    sizes = [2 ** (j * (1.5 + 0.5 - 1)) * np.abs(levels[3 - j]).sum() for j in range(4)]
    assert Besov(1.5, 1, np.inf, max(sizes) * 1.001).contains(spline)
    assert not Besov(1.5, 1, np.inf, max(sizes) * 0.999).contains(spline)


def test_besovs_radius_survives_extreme_powers():
    wave = Spline(1 + np.cos(np.pi * np.arange(1024) / 8) / 2, 3, periodic=True)
    assert not Besov(1, 400, 2, L=20).contains(wave)
    assert Besov(1, 2, 1000, L=24).contains(wave)


def test_a_cubic_spline_that_besov_cannot_decide_is_told_why():
    spline = Spline([1, 2, 1], degree=3, periodic=True)
    with pytest.raises(ValueError, match="number of coefficients is a power of two"):
        Besov(1, 2, 2, L=20).contains(spline)


def test_one_odd_value_at_an_edge_decides_nothing():
    uniform = SimpleNamespace(
        support=[(-0.5, 0.5)], sample=None, pdf=lambda x: 1.0 * (abs(x) < 0.5)
    )
    assert not Holder(1, 100).contains(uniform)
    with pytest.raises(ValueError, match="cannot be proved"):
        Holder(1, 100, periodic=True).contains(uniform)


def test_a_loose_support_is_no_proof_of_leaving_the_cube():
    tent = Spline([0, 1])
    loose = SimpleNamespace(support=[(-1, 1)], sample=tent.sample, pdf=tent.pdf)
    with pytest.raises(ValueError, match="cannot be proved"):
        Holder(1, 16).contains(loose)


def test_other_targets_are_decided_only_by_proof():
    bumps = Bumps(beta=1.0, cells=8)
    assert Holder(1, bumps.holder_constant).contains(bumps)
    assert not Holder(1, 16).contains(bumps)
    assert not Holder(1, 1e4).contains(Torus(1.0))
    assert not Holder(1, 1e6).contains(stats.norm(scale=0.1))
    assert not Holder(1, 1e6, dim=2).contains(bumps)
    assert not Sobolev(1, 16).contains(Lacunary(0.5))
    assert Sobolev(1, 1e3).contains(Lacunary(2))
    assert Holder(1, 1e4, periodic=True).contains(Lacunary(2.0))
    tent = stats.triang(0.5, -0.5)
    assert not Holder(1, 3.9).contains(tent)
    with pytest.raises(ValueError, match=r"between 4 and inf.*cannot be proved"):
        Holder(1, 5).contains(tent)


CLASSES = [
    Holder(0.5, 4),
    Holder(1, 16, periodic=True),
    Holder(1.5, 64),
    Holder(4, 16, periodic=True),
    Holder((1, 2), 200),
    Holder(2, 100, dim=2, periodic=True),
    Sobolev(2.5, 300),
    Sobolev(1, 16, dim=3),
    Besov(1.5, 1, np.inf, 4),
]


@pytest.mark.parametrize("over", CLASSES, ids=str)
def test_every_shape_gives_a_member(over):
    family = Shapes(over, finest=24, focus=(0.4,) * over.dim)
    rng = np.random.default_rng(0)
    seeds = family.seeds()
    for index in rng.choice(len(seeds), 12 // over.dim**2 + 1):
        shape = seeds[index]
        shapes = [shape, *family.variants(shape)]
        shape = shapes[rng.integers(len(shapes))]
        for direction in family.directions(shape):
            shape = family.moved(shape, direction, rng.choice([-1, -0.25, 0.5]))
        assert family.read(json.loads(json.dumps(shape))) == shape
        assert over.contains(family.member(shape))
    assert from_record(json.loads(json.dumps(to_record(over), allow_nan=False))) == over


@pytest.mark.parametrize(
    ("over", "profile", "height"),
    [(Holder(1, 16), 0, 4), (Holder(2, 256), 0, 4), (Holder(0.5, 6), 1, 54 ** (1 / 3))],
)
def test_the_tallest_peak_is_the_known_one(over, profile, height):
    peak = members.member(over, Shape((0.0,), peak=1.0, profile=profile))
    assert peak.pdf(0.0) == pytest.approx(height, rel=3e-3)


def test_few_bumps_leave_gaps_rather_than_radius():
    three = members.member(Holder(1, 16, periodic=True), Shape((0.0,), frequency=3.0))
    assert three.pdf(0.0) == pytest.approx((16 / 3) ** 0.5, rel=3e-3)


def test_a_spline_survives_a_pickle():
    spline = random_spline((5, 4), 2)
    draws = spline.sample(5, rng=0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(spline)).sample(5, rng=0), draws)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Spline([1, 1]), "periodic=True"),
        (lambda: Spline([0, -1, 3]), "not be negative"),
        (lambda: Spline([0, np.nan]), "NaN"),
        (lambda: Spline([0, 1], degree=6), "at most 5"),
        (lambda: Spline([1], periodic=True).characteristic([1.0]), "multiples of 2π"),
        (lambda: Holder(1, -1), "L must be"),
        (lambda: Holder((1, 2), 16, dim=3), "each of 3 axes"),
        (lambda: Sobolev(9, 1), "at most 4"),
        (lambda: Besov(1, 0.5, 1, 1), "p must be"),
        (lambda: members.member(Holder(1, 3.9), Shape((0.0,))), r"empty.*above 4\.02"),
        (lambda: members.member(Holder(1, 99, dim=4), Shape((0.0,) * 4)), "up to 3 dimensions"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_kink_is_not_smooth():
    assert Holder(2, 1, periodic=True)._radius(Cardinal(np.array([0.0, 2.0]), 1)) == np.inf
    assert not Holder(2, 1e9).contains(Spline([0, 1]))
    assert not Sobolev(1.5, 1e9).contains(Spline([0, 1]))


@pytest.mark.parametrize(
    ("over", "p", "is_bounded"),
    [
        (Holder(0.1, 9, periodic=True), np.inf, True),
        (Sobolev(0.6, 9), np.inf, True),
        (Sobolev(1, 9, dim=2), np.inf, False),
        (Sobolev(0.25, 9), 4, True),
        (Sobolev(0.25, 9), 5, False),
        (Besov(1, 1, 1, 9), np.inf, True),
        (Besov(1, 1, 2, 9), np.inf, False),
        (Besov(0.5, 1, 2, 9), 2, True),
        (Besov(0.5, 1, 3, 9), 2, False),
    ],
)
def test_a_class_is_bounded_in_lp_as_the_embedding_theorem_says(over, p, is_bounded):
    assert over._is_bounded_in(p) == is_bounded
