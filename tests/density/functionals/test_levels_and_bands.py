import pickle
import warnings

import numpy as np
import pytest
from scipy import stats

import kdecore
from kdecore import KDE, Variable
from kdecore.domains import Positive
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
@pytest.mark.filterwarnings("ignore:no query has", "ignore:within two bandwidths")
@pytest.mark.parametrize("debias", [False, True])
@pytest.mark.parametrize("name", FIXED)
def test_a_band_is_the_bootstrap_point_by_point(name, debias):
    """The quantile of 2,000 draws has a standard error of about 2%."""
    kde, _ = naive.case(name)
    queries = kde.sample(60, rng=0)
    centre, half = naive.half_widths(kde, queries, 0.9, debias)
    low, high = kde.band(queries, 0.9, debias)
    assert high - centre == pytest.approx(half, rel=0.06)
    assert low == pytest.approx(np.maximum(2 * centre - high, 0), abs=1e-8)


def test_at_one_query_a_band_is_the_normal_interval():
    terms = stats.norm.pdf(0.3, SAMPLE, 0.25)
    low, high = KDE(SAMPLE, bandwidth=0.25).band(0.3, level=0.999)
    assert (high - low) / 2 == pytest.approx(3.29 * terms.std() / 500**0.5, rel=0.06)


def test_counts_give_the_band_of_the_repeated_rows():
    rows, counts = np.column_stack([SAMPLE, SAMPLE**2]), np.arange(500) % 7 + 20
    repeated = KDE(rows.repeat(counts, axis=0), bandwidth=0.3).marginal(0)
    counted, weighted = (
        KDE(rows, weights=counts, counts=flag, bandwidth=0.3).marginal(0) for flag in (True, False)
    )
    widths = [np.ptp(kde.band([-1, 0, 1]), axis=0) for kde in (repeated, counted, weighted)]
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
    core = kdecore.compress(KDE(rows), size=50, method="random", rng=0)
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


def test_a_band_warns_where_it_cannot_be_trusted():
    bounded = KDE(np.abs(SAMPLE), bounds=(0, None))
    with pytest.warns(UserWarning, match="far too narrow"):
        KDE(SAMPLE).band([6, 7])
    with pytest.warns(UserWarning, match="far too narrow"):
        KDE(SAMPLE, weights=np.exp(20 * SAMPLE), bandwidth=0.3).band(SAMPLE)
    with pytest.warns(UserWarning, match="bias of reflection"):
        bounded.band([0, 1], debias=True)
    with warnings.catch_warnings(action="error"):
        bounded.band([0, 1])
        bounded.band([1, 2], debias=True)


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
