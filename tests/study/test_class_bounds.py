"""The lower bounds over a class: their hypotheses by `contains`, and their risks by simulation."""

import math
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from kdecore import plot
from kdecore._splines.cardinal import centres
from kdecore.study import Pointwise, Results, Study, estimators
from kdecore.study.lower_bounds import minimax_risk
from kdecore.study.minimax.lower import search
from kdecore.study.minimax.lower.classes import radii_of
from kdecore.study.minimax.lower.cube import Cube
from kdecore.study.minimax.lower.outlines import odd, perfect
from kdecore.study.minimax.lower.signs import bayes_risk, levels_of
from kdecore.study.minimax.lower.waves import Waves, hardest_waves
from kdecore.targets import Besov, Holder, Sobolev, Spline

LIPSCHITZ = Holder(1, 16, periodic=True)
X = (np.arange(1024) + 0.5) / 1024 - 0.5


def hardest(over, n, p=2, x=None, power=2):
    """The cube, and its bound. Any cube must do, so the search is cut short."""
    if x is not None:
        bound = partial(Cube.at_the_point, power=power)
    else:
        bound = Cube.root_mise if power == 2 else partial(Cube.mean_norm, p=p)
    point = None if x is None else (x,) * over.dim
    with patch.object(search, "_ROUNDS", [(1, 0.4)]):
        cube = search.hardest_cube(radii_of(over), n, bound, p if x is None else math.inf, point)
    return cube, bound(cube) ** power


def at(outline, u):
    return outline(u[:, None]) * (abs(u) < 0.5)


def hypothesis(over, cube, signs, x, place=0.0):
    """Its values, unscaled, on the grid whose every axis is x. `place` is not negative."""
    x = (x - place + 0.5) % 1 - 0.5 if over.periodic else x - place
    bumps, hills = np.asarray(signs, float), []
    for row, hill, offset in zip(cube.block, cube.base.hill, cube.base.offsets, strict=True):
        middles = np.arange(row.count) - (row.count - 1) / 2
        cells = [at(row.outline, x / row.width - middle) for middle in middles]
        bumps = np.tensordot(bumps, cells, (0, 0))
        if cube.base.height:
            hills.append(
                at(hill.outline, np.maximum(abs(x + offset) - hill.top / 2, 0) / hill.width)
            )
    is_pyramid = isinstance(over, Holder) and np.ndim(over.beta) == 0 and over.beta <= 1
    hill = reduce((np.minimum if is_pyramid else np.multiply).outer, hills or [0])
    return cube.base.floor + cube.base.height * hill + cube.height * bumps


@pytest.mark.parametrize(
    ("over", "x", "used"),
    [
        (LIPSCHITZ, None, 0.99),
        (Holder(1, 16), 0.45, 0.99),
        (Holder(0.5, 4), None, 0.9),
        (Holder(0.5, 4), 0.1, 0.85),
        (Holder(1.5, 64), None, 0.9),
        (Holder(2.5, 300, periodic=True), 0.5, 0.8),
        (Holder(3, 5000), None, 0.9),
        (Holder(2, 100, dim=2, periodic=True), 0.0, 0.6),
        (Holder((0.7, 2), 12, periodic=True), None, 0.9),
        (Sobolev(1, 16), 0.0, 0.95),
        (Sobolev(0.4, 3), None, 0.8),
        (Sobolev(1.5, 30, dim=2), None, 0.8),
        (Besov(1.5, 1, 1, 4), None, 0.15),
        (Besov(3, np.inf, 2, 40), 0.0, 0.2),
    ],
    ids=str,
)
def test_the_hypotheses_are_in_the_class_and_near_its_boundary(over, x, used):
    """A spline on a function's values is no rougher than it, but its mass is a little off."""
    cube, _ = hardest(over, 2000, x=x)
    shape = [row.count for row in cube.block]
    # Values near an edge must be zero, so the grid is stretched by two steps.
    count = 2**14 if over.dim == 1 else 2**9
    grid = centres(count) * (1 + 4 / count * (not over.periodic and over._degree > 1))
    patterns = [np.ones(shape), -np.ones(shape), (-1) ** np.indices(shape).sum(axis=0)]
    radii = []
    for signs in [*patterns, np.random.default_rng(0).choice([-1, 1], shape)]:
        values = hypothesis(over, cube, signs, grid, x or 0.0)
        assert values.min() > -1e-12
        lean = np.sum(signs) * cube.height * math.prod(row.mass for row in cube.block)
        assert values.mean() == pytest.approx(1 + lean, abs=1e-3)
        member = Spline(values * (values > 1e-12), over._degree, over.periodic)
        assert replace(over, L=1.002 * over.L).contains(member)
        radii.append(over._radius(member.cardinal))
    assert max(radii) > used * over.L


@pytest.mark.parametrize("over", [Holder(1, 8, dim=2), Holder(0.5, 4, dim=2)], ids=str)
def test_bumps_on_a_pyramid_are_in_the_class(over):
    """A spline through a ridge is steeper than it, so this takes every pair of points."""
    cube, _ = hardest(over, 500)
    signs = (-1) ** np.indices([row.count for row in cube.block]).sum(axis=0)
    mass = hypothesis(over, cube, signs, X).mean()
    assert hypothesis(over, cube, 0 * signs, X).mean() == pytest.approx(1, abs=1e-3)
    x = np.linspace(-0.5, 0.5, 61)
    values = hypothesis(over, cube, signs, x).reshape(-1, 1) / mass
    quotients = pdist(values) / pdist(list(product(x, x))) ** over.beta
    assert 0.75 * over.L < quotients.max() < 1.001 * over.L


@pytest.mark.parametrize(
    ("signal", "power", "risk"), [(1, 2, 0.44960), (0.5, 2, 0.19899 / 0.25), (1, 1, 0.31731)]
)
def test_many_points_give_the_bayes_risk_of_a_normal_mean(signal, power, risk):
    tent = perfect(1)
    depth = signal / math.sqrt(1e12 * tent.energy)
    found = bayes_risk(levels_of([tent.coefficients]), 1e12, depth, power)
    assert 0.985 * risk < found < risk


@pytest.mark.parametrize(("outline", "points", "depth"), [(perfect(1), 3, 0.99), (odd(2), 20, 0.4)])
@pytest.mark.parametrize("power", [1, 2, 3.5])
def test_a_signs_bayes_risk_is_just_under_a_simulated_one(outline, points, depth, power):
    heights = depth * at(outline, X[4::8])
    intensities = points * (1 + np.outer([1, -1] * 10_000, heights))
    counts = np.random.default_rng(0).poisson(intensities / 128)
    log_odds = counts @ (2 * np.arctanh(heights)) - 2 * points * heights.mean()
    chance = 1 / (1 + np.exp(-log_odds[:, None]))
    guess = np.linspace(-1, 1, 81)
    risks = (chance * (1 - guess) ** power + (1 - chance) * (1 + guess) ** power).min(axis=1)
    error = 3 * risks.std() / math.sqrt(len(risks))
    found = bayes_risk(levels_of([outline.coefficients]), points, depth, power)
    assert 0.97 * risks.mean() - error < found < risks.mean() + error


def posteriors(members, n, draws):
    """From n points of a member drawn at random, binned finely."""
    rng = np.random.default_rng(0)
    members /= members.mean(axis=1, keepdims=True)
    truths = members[rng.integers(len(members), size=draws)]
    logs = rng.multinomial(n, truths / len(X)) @ np.log(np.maximum(members, 1e-300)).T
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True), truths


@pytest.mark.parametrize(("n", "share"), [(1, 0.3), (10, 0.5), (2000, 0.85)])
@pytest.mark.parametrize("power", [1, 2])
def test_the_bound_at_a_point_is_under_its_pairs_bayes_risk(n, share, power):
    cube, bound = hardest(LIPSCHITZ, n, x=0.0, power=power)
    pair = np.array([hypothesis(LIPSCHITZ, cube, [sign], X - X[512]) for sign in (1, -1)])
    weights, _ = posteriors(pair, n, 4000)
    risks = weights.min(axis=1) if power == 1 else weights.prod(axis=1)
    risk = risks.mean() * np.ptp(pair[:, 512]) ** power
    assert share * risk < bound < risk


@pytest.mark.parametrize(("p", "power"), [(2, 2), (2, 1), (1, 1), (4, 1), (math.inf, 1)])
@pytest.mark.parametrize(("over", "n"), [(LIPSCHITZ, 3), (Holder(1, 8), 300)], ids=str)
def test_a_cubes_bound_is_under_the_risks_of_its_bayes_rules(over, n, p, power):
    """The posterior mean is best for the square, and a sharpened one is near it for a norm."""
    cube, bound = hardest(over, n, p, power=power)
    patterns = product([-1, 1], repeat=cube.block[0].count)
    members = np.array([hypothesis(over, cube, signs, X) for signs in patterns])
    weights, truths = posteriors(members, n, 1000)
    risks = []
    for sharpness in 0.3, 1, 2, 20:
        sharp = weights**sharpness
        errors = sharp @ members / sharp.sum(axis=1, keepdims=True) - truths
        risks.append(np.mean((np.linalg.norm(errors, p, axis=1) / len(X) ** (1 / p)) ** power))
    assert 0.3 * min(risks) < bound < min(risks)


@pytest.mark.parametrize(
    ("over", "n"),
    [(Sobolev(1, 4), 5), (Sobolev(2, 16), 300), (Holder(2.5, 99, 1, True), 100)],
    ids=str,
)
def test_the_waves_are_in_the_class_and_their_bounds_under_their_bayes_risks(over, n):
    waves = hardest_waves(radii_of(over), n, Waves.root_mise)
    rng = np.random.default_rng(0)
    z = rng.normal(size=(4000, int(waves.size)))
    lengths = np.sqrt(rng.beta(waves.size / 2, waves.exponent + 1, (len(z), 1)))
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    angles = 2 * np.pi * np.outer(waves.lengths, X)
    basis = np.sqrt(2 * np.tile(waves.squared_scales, 2))[:, None] * np.vstack(
        [np.cos(angles), np.sin(angles)]
    )
    assert all(over.contains(Spline(values, 3, True)) for values in 1 + z[:50] @ basis)
    members = 1 + lengths * z @ basis
    weights, truths = posteriors(members, n, 500)
    errors = weights @ members - truths
    squares = np.square(errors).mean(axis=1)
    assert 0.4 * squares.mean() < waves.root_mise() ** 2 < squares.mean()
    assert 0.6 * np.sqrt(squares).mean() < waves.mean_norm(2) < np.sqrt(squares).mean()
    assert 0 < waves.mean_norm(1) < np.abs(errors).mean()


@pytest.mark.parametrize(
    ("loss", "over", "limit", "ratio"),
    [
        ("ise", Sobolev(1, 16), 0.423565 * 16 ** (2 / 3) * 1e-4, 1.1),
        ("ise", Sobolev(2, 16), 0.399210 * 16 ** (2 / 5) * 10**-4.8, 1.2),
        ("ise", LIPSCHITZ, 0.423565 * 16 ** (2 / 3) * 1e-4, 1.5),
        (Pointwise(0.0, power=2), Holder(1, 16), 3 ** (-1 / 3) * 64 ** (2 / 3) * 1e-4, 1.15),
    ],
    ids=str,
)
def test_a_bound_is_near_the_risk_of_the_best_linear_estimator(loss, over, limit, ratio):
    assert 1 < math.sqrt(limit / minimax_risk(loss, 10**6, over=over).value) < ratio


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "over", "slope"),
    [
        ("l1", Holder(0.5, 4), 1 / 4),
        ("l1", Holder(1, 16, dim=4), 1 / 6),
        ("l2", Holder((1, 2), 16, periodic=True), 2 / 7),
        ("l2", Sobolev(0.4, 3), 2 / 9),
        (Pointwise(0.2, power=3), Sobolev(1, 16), 3 / 4),
        ("l2", Besov(1.5, 1, 1, 4), 3 / 8),
    ],
    ids=str,
)
def test_a_bound_has_the_minimax_rate(loss, over, slope, monkeypatch):
    monkeypatch.setattr(search, "_ROUNDS", [(2, 0.4)])
    first, last = (minimax_risk(loss, n, over=over).value for n in (10**12, 10**16))
    assert math.log10(first / last) / 4 == pytest.approx(slope, abs=0.007)


def test_the_sup_bound_has_its_logarithm():
    """Korostelev and Nussbaum's limit is (L M log n / n)^(1/3), and the height M is at most 4."""
    limit = (16 * 4 * math.log(1e15) / 1e15) ** (1 / 3)
    assert 0.7 * limit < minimax_risk("sup", 10**15, over=LIPSCHITZ).value < limit


def test_the_risk_is_infinite_over_unbounded_densities_and_zero_where_all_vanish():
    assert minimax_risk("sup", 100, over=Sobolev(1, 16, dim=2)).value == math.inf
    assert minimax_risk("l8", 100, over=Besov(0.5, 1, 1, 4)).value == math.inf
    assert minimax_risk(Pointwise(0.5), 100, over=Holder(1, 16)).value == 0


@pytest.mark.parametrize(
    ("loss", "options", "message"),
    [
        ("l2", {}, "give either"),
        ("l2", {"over": LIPSCHITZ, "beta": 1}, "give either"),
        ("l2", {"over": Spline([0, 1])}, "must be a Holder"),
        ("l2", {"over": [LIPSCHITZ]}, "must be a Holder"),
        ("l2", {"over": Holder(1, 3.9)}, "may be empty"),
        (Pointwise(0.6), {"over": LIPSCHITZ}, "in the support"),
        (Pointwise(0.0, power=0.5), {"over": LIPSCHITZ}, "no lower bound"),
    ],
)
def test_what_has_no_bound_is_refused(loss, options, message):
    with pytest.raises(ValueError, match=message):
        minimax_risk(loss, 100, **options)


@pytest.mark.slow
def test_a_study_of_a_class_tabulates_and_draws_its_bound(tmp_path):
    fits = {"histogram": estimators.Histogram(1, support=(-0.5, 0.5))}
    study = Study(targets=[LIPSCHITZ], n=[16, 64], estimators=fits, losses=["ise"], replicates=8)
    study.run(tmp_path, jobs=1)
    results = Results.load(tmp_path)
    bounds = [minimax_risk("ise", n, over=LIPSCHITZ).value for n in (16, 64)]
    assert [row["bound"] for row in results.lower_bounds] == bounds
    assert all(row["risk"] > bound for row, bound in zip(results.risks, bounds, strict=True))
    assert list(plot.rates(results).lines[-1].get_ydata()) == bounds


@pytest.mark.parametrize(("q", "is_finite"), [(2, True), (3, False)])
def test_on_the_border_of_besovs_embedding_the_risk_is_finite_only_for_a_small_q(q, is_finite):
    with patch.object(search, "_ROUNDS", [(1, 0.4)]):
        bound = minimax_risk("l2", 100, over=Besov(0.5, 1, q, 3))
    assert math.isfinite(bound.value) == is_finite


@pytest.mark.parametrize("n", [10**4, 10**7])
def test_the_mean_l2_norm_of_many_bumps_is_nearly_the_root_mean_square(n):
    """The squared norm is a sum of independent cells, so it concentrates at the rate 1 / cells."""
    cube, _ = hardest(LIPSCHITZ, n)
    assert 1 - 5 / cube.cells < cube.mean_norm(2) / cube.root_mise() < 1
