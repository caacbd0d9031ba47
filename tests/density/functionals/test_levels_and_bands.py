import pickle

import numpy as np
import pytest
from scipy import stats

import kdecore
from kdecore import KDE, Variable
from kdecore.density.functionals.bands.bootstrap import Process
from kdecore.density.functionals.bands.smoothers import OwnKernel, debiased
from kdecore.domains import Positive
from kdecore.targets import MarronWand
from tests.density.functionals import naive

MASSES = np.array([0.1, 0.5, 0.9, 0.99])
FIXED = [name for name in naive.CASES if "variable" not in name and name != "pole"]
SAMPLE = np.random.default_rng(0).normal(size=500)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in naive.CASES if "kinked" not in name])
def test_a_level_set_holds_its_mass(name):
    kde, box = naive.case(name)
    assert naive.mass(kde, box, kde.level(MASSES)) == pytest.approx(MASSES, abs=0.002)


@pytest.mark.parametrize("d", [1, 2, *(pytest.param(d, marks=pytest.mark.slow) for d in (3, 5))])
@pytest.mark.parametrize("far", [0, pytest.param(1e7, marks=pytest.mark.slow)])
def test_the_levels_of_normal_densities(d, far):
    kde = KDE([[0] * d, [far] * d], bandwidth=2)
    squares = -2 * np.log(kde.level(MASSES) / kde.pdf([0] * d))
    assert stats.chi2.cdf(squares, d) == pytest.approx(MASSES, abs=0.002)


def test_a_level_has_the_shape_of_its_mass():
    kde = KDE(SAMPLE)
    assert isinstance(kde.level(0.5), float)
    assert kde.level([[0.5], [0.9]]).shape == (2, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "debias"),
    [(name, False) for name in FIXED]
    + [(name, True) for name in FIXED if "bounds" not in naive.CASES[name][1]],
)
def test_a_band_is_the_bootstrap_point_by_point(name, debias):
    """The quantile of 2,000 draws has a standard error of about 2%."""
    kde, _ = naive.case(name)
    queries = kde.sample(60, rng=0)
    process = Process(debiased(kde, 1) if debias else OwnKernel(kde), kde._align(queries))
    units = np.sqrt(process.heights)
    centre, half = naive.half_widths(kde, queries, 0.9, debias, units)
    widths = units * np.quantile(process.suprema(units, 2000, np.random.default_rng(0)), 0.9)
    found = kde._domain.in_data_units(np.array([process.values, widths]) * kde._height, queries)
    assert (np.abs(found[0] - centre) < 0.06 * half).all()
    assert found[1] == pytest.approx(half, rel=0.06)


@pytest.mark.parametrize("bandwidth", [0.1, 5])
def test_the_debiased_kernel_reproduces_a_quadratic_up_to_the_bounds(bandwidth):
    x = (np.arange(20_000) + 0.5) / 20_000
    kde = KDE(x, weights=(1 + x) ** 2, bandwidth=bandwidth, bounds=(0, 1))
    queries = np.array([0, 0.03, 0.5, 0.9, 1])
    values = Process(debiased(kde, 1), queries[:, None]).values * kde._height
    assert values == pytest.approx((1 + queries) ** 2 * 3 / 7, rel=1e-3)


LINE = np.linspace(-3, 3, 41)
TILTED = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
COVERED = {
    "claw, far too smooth": lambda rng: (
        KDE(MarronWand(10).sample(4000, rng=rng), bandwidth=0.5),
        LINE / 2,
        MarronWand(10).pdf(LINE / 2),
    ),
    "sparse tail": lambda rng: (
        KDE(rng.normal(size=1000), bandwidth=0.25),
        [2.8, 3.2],
        stats.norm.pdf([2.8, 3.2]),
    ),
    "bound": lambda rng: (
        KDE(rng.exponential(size=5000), bandwidth=0.2, bounds=(0, None), kernel="epanechnikov"),
        [0, 0.1, 1],
        stats.expon.pdf([0, 0.1, 1]),
    ),
    "rounded": lambda rng: (
        KDE(rng.normal(0, 1.5, 20_000).round(), bandwidth=0.6),
        LINE,
        stats.norm.pdf(LINE, 0, 1.5),
    ),
    "conditional": lambda rng: (
        KDE(TILTED.rvs(20_000, random_state=rng), bandwidth=[0.5, 0.1]).conditional({0: 1}),
        LINE,
        stats.norm.pdf(LINE, 0.8, 0.6),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", COVERED)
def test_a_band_covers_the_true_density(name):
    """At 95%, five or more misses in 30 have a chance of under 2%."""
    misses = 0
    for seed in range(30):
        kde, queries, truth = COVERED[name](np.random.default_rng(seed))
        low, high = kde.band(queries)
        misses += not ((low <= truth) & (truth <= high)).all()
        assert (high - low).max() < max(2 * truth.max(), 0.05)
    assert misses < 5


@pytest.mark.parametrize("debias", [False, True])
def test_a_band_holds_the_density_where_there_are_no_rows(debias):
    kde = KDE(np.random.default_rng(0).normal(size=1000), bandwidth=0.25)
    low, high = kde.band([4.5, 5], debias=debias)
    assert low.tolist() == [0, 0]
    assert ((high > 2.8e-5) & (high < 0.02)).all()


def test_a_band_is_wide_when_one_row_has_nearly_all_the_weight():
    kde = KDE(SAMPLE, weights=np.exp(40 * SAMPLE), bandwidth=0.3)
    low, high = kde.band(SAMPLE.max())
    assert low == 0
    assert high > kde.pdf(SAMPLE.max())


def test_a_band_is_refused_on_a_point_mass_but_not_beside_it():
    kde = KDE(np.append(SAMPLE, np.zeros(200)), bandwidth=0.3)
    low, high = kde.band([0.2])
    assert low < stats.norm.pdf(0.2) * 5 / 7 < high
    with pytest.raises(ValueError, match="point mass"):
        kde.band([0, 1])


def test_a_conditional_far_from_the_rows_has_no_band_however_it_travels():
    far = KDE(SAMPLE.reshape(-1, 2), bandwidth=0.3).conditional({0: 6})
    for kde in far, pickle.loads(pickle.dumps(far)):
        with pytest.raises(ValueError, match="too few rows"):
            kde.band([0])


def test_at_one_query_a_band_is_the_normal_interval():
    terms = stats.norm.pdf(0.3, SAMPLE, 0.25)
    low, _ = KDE(SAMPLE, bandwidth=0.25).band(0.3, level=0.999, debias=False)
    assert terms.mean() - low == pytest.approx(3.29 * terms.std() / 500**0.5, rel=0.06)


def test_counts_give_the_band_of_the_repeated_rows():
    rows, counts = np.column_stack([SAMPLE, SAMPLE**2]), np.arange(500) % 7 + 20
    repeated = KDE(rows.repeat(counts, axis=0), bandwidth=0.3).marginal(0)
    counted, weighted = (
        KDE(rows, weights=counts, counts=flag, bandwidth=0.3).marginal(0) for flag in (True, False)
    )
    x = [-1, 0, 1]
    widths = [kde.pdf(x) - kde.band(x, debias=False)[0] for kde in (repeated, counted, weighted)]
    assert widths[1] == pytest.approx(widths[0], rel=0.08)
    assert widths[2] == pytest.approx(widths[0] * 23**0.5, rel=0.08)


def test_a_band_is_zero_outside_the_domain_and_repeats_with_its_seed():
    kde = KDE(np.exp(SAMPLE), domain=Positive())
    low, high = kde.band([-1, 0, 1], rng=3)
    assert high[:2].tolist() == [0, 0]
    assert 0 < low[2] < kde.pdf(1) < high[2] == kde.band([1], rng=3)[1] != kde.band([1], rng=4)[1]
    assert np.shape(kde.band([])) == (2, 0)


def test_a_coreset_has_no_band_however_it_travels(tmp_path):
    rows = np.column_stack([SAMPLE, SAMPLE[::-1]])
    core = kdecore.compress(KDE(rows, bandwidth=0.4), size=50, rng=0)
    core.save(tmp_path / "core.npz")
    counted = KDE(rows, weights=np.full(500, 3), counts=True)
    for kde in (
        core.kde,
        core.kde.marginal(0),
        core.kde.conditional({0: 0}),
        pickle.loads(pickle.dumps(core.kde)),
        kdecore.load(tmp_path / "core.npz").kde,
        counted.conditional({0: 0}),
    ):
        with pytest.raises(ValueError, match="rows that are observations"):
            kde.band(kde.points)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KDE(SAMPLE).level(90), "percentages"),
        (lambda: KDE(SAMPLE).level([0.5, np.nan]), "above 0"),
        (lambda: KDE(SAMPLE, kernel="flat-top").level(0.5), "negative values"),
        (lambda: KDE(SAMPLE).band(0, level=95), "percentages"),
        (lambda: KDE(SAMPLE).band(np.nan), "NaN"),
        (lambda: KDE(SAMPLE, bandwidth=Variable(0.3)).band(0), "not Variable"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call()
