import warnings

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import gaussian_kde, iqr, norm

from kdecore import KDE, Minimax, targets
from kdecore.density.bandwidth import cross_validation
from tests.density import naive_bandwidth as naive

RULES = ["auto", "scott", "silverman", "sj", "isj", "cv", "lepski", Minimax(1)]
EIGHT_THREES = [3] * 8 + [4, 9]

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def bandwidth(rule, points, **options):
    return KDE(points, bandwidth=rule, **options).bandwidth


def normal_quantiles(n):
    return norm.ppf((np.arange(n) + 0.5) / n)


def two_humps(n=150, dim=1, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, dim)) * rng.choice([1, 0.3], (n, 1)) + rng.choice([0, 4], (n, 1))


SAMPLES = {
    "humps": two_humps()[:, 0],
    "cauchy": np.random.default_rng(1).standard_cauchy(200),
    "outlier": np.append(normal_quantiles(100), 1e12),
    "rounded": two_humps(200)[:, 0].round(1),
}


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1, 1000, 1e200])
def test_scott_at_any_scale(scale):
    assert bandwidth("scott", scale * np.array([0, 1, 2, 4, 8])) / scale == pytest.approx(
        2.29195454
    )


def test_scott_under_a_large_offset():
    kde = KDE(np.array([0, 1, 2, 4, 8]) + 1.7e15, bandwidth="scott")
    assert kde.bandwidth == pytest.approx(2.29195454)
    assert kde.pdf([1.7e15 + 2]) == pytest.approx(0.11517436)


def test_scott_is_scipys_with_weights():
    points, weights = two_humps(40_000, 3), np.random.default_rng(0).exponential(size=40_000)
    theirs = gaussian_kde(points.T, weights=weights).covariance
    assert bandwidth("scott", points, weights=weights) ** 2 == pytest.approx(np.diag(theirs))
    assert KDE(points, weights=weights, covariance="scott").covariance == pytest.approx(theirs)


def test_a_number_is_not_a_factor():
    assert bandwidth(0.5, [0, 10, 20]) == 0.5


@pytest.mark.parametrize("name", SAMPLES)
def test_silverman_and_sheather_jones_match_their_formulas(name):
    x = SAMPLES[name]
    nrd0 = 0.9 * min(x.std(ddof=1), iqr(x) / 1.34) * len(x) ** -0.2
    assert bandwidth("silverman", x) == pytest.approx(nrd0)
    assert bandwidth("sj", x) == pytest.approx(naive.sheather_jones(x), rel=2e-4)


@pytest.mark.parametrize("name", SAMPLES)
def test_isj_is_a_stable_root_of_botevs_equation(name):
    [h] = bandwidth("isj", SAMPLES[name])
    assert naive.botev_map(SAMPLES[name], 0.999 * h) > 0.999 * h
    assert naive.botev_map(SAMPLES[name], 1.001 * h) < 1.001 * h


@pytest.mark.parametrize("name", SAMPLES)
def test_cross_validation_finds_the_lowest_score(name):
    points = SAMPLES[name][:, None]
    h = bandwidth("cv", points)
    rivals = [naive.cross_validation_score(points, h * t) for t in (0.5, 0.99, 1.01, 2, 4)]
    assert naive.cross_validation_score(points, h) < min(rivals)


@pytest.mark.parametrize("dim", [1, 2, 4])
def test_weighted_cross_validation_matches_a_direct_search(dim):
    points = two_humps(120, dim) * np.logspace(0, 3, dim)
    weights = np.random.default_rng(dim).uniform(0.5, 2, 120)
    h = bandwidth("cv", points, weights=weights)

    def score(logs):
        return naive.cross_validation_score(points, h * np.exp(logs), weights) * h.prod()

    assert minimize(score, np.full(dim, 0.2), tol=1e-7).x == pytest.approx(0, abs=0.01)


@pytest.mark.slow
def test_cross_validating_a_part_of_the_rows_follows_the_rate(monkeypatch):
    monkeypatch.setattr(cross_validation, "most_rows", lambda dim: 600)
    points = np.random.default_rng(0).normal(size=(38_400, 2)) * [1, 50]
    # Scott's rule is the best for normal data; without the rate, the result would be twice it.
    ratios = bandwidth("cv", points) / bandwidth("scott", points)
    assert np.sqrt(ratios.prod()) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("rule", RULES)
def test_rules_do_not_depend_on_units_order_or_zero_weights(rule, dim):
    points, scales = two_humps(dim=dim), np.array([1e-9, -1e150])[:dim]
    h = bandwidth(rule, points)
    assert bandwidth(rule, (points[::-1] + 7) * scales) / abs(scales) == pytest.approx(h, rel=2e-3)
    padded, weights = np.vstack([points, points + 100]), np.repeat([3.0, 0], len(points))
    assert bandwidth(rule, padded, weights=weights) == pytest.approx(h, rel=1e-3)


@pytest.mark.parametrize("rule", RULES)
def test_counts_are_repeated_rows(rule):
    values, counts = np.unique(two_humps(400).round(1), return_counts=True)
    counted = bandwidth(rule, values, weights=counts, counts=True)
    assert counted == pytest.approx(bandwidth(rule, np.repeat(values, counts)), rel=1e-4)


def test_counts_differ_from_importance_weights():
    points, weights = [0, 1, 3], [10, 20, 10]
    assert bandwidth("scott", points, weights=weights, counts=True) == pytest.approx(0.52771872)
    assert bandwidth("scott", points, weights=weights) == pytest.approx(1.13287777)
    with pytest.raises(ValueError, match=r"counts add up to 0\.4"):
        bandwidth("scott", points, weights=[0.1, 0.2, 0.1], counts=True)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_isj_on_normal_quantiles(scale):
    assert 0.27 < bandwidth("isj", scale * normal_quantiles(1000))[0] / scale < 0.30


@pytest.mark.parametrize("rule", ["sj", "isj", "cv"])
def test_fitted_rules_approach_the_best_bandwidth_and_resolve_distant_clusters(rule):
    x = np.random.default_rng(0).normal(size=100_000)
    best = (4 / (3 * len(x))) ** 0.2
    assert bandwidth(rule, x) == pytest.approx(best, rel=0.25 if rule == "cv" else 0.03)
    if rule != "sj":  # whose pilot assumes one normal hump
        assert bandwidth(rule, np.append(x, x + 1e6)) == pytest.approx(bandwidth(rule, x), rel=0.02)


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_needs_some_spread(rule):
    points = np.column_stack([np.arange(7), np.full(7, 0.1)])
    with pytest.raises(ValueError, match=r"column 1 is constant.*give the bandwidth"):
        bandwidth(rule, points)
    with pytest.raises(ValueError, match="column 'depth' is constant"):
        bandwidth(rule, points, columns=["time", "depth"])
    with pytest.raises(ValueError, match="one point has all the weight"):
        bandwidth(rule, [0, 1, 2], weights=[0, 4, 0])


def test_a_given_bandwidth_needs_no_spread():
    assert KDE([0.1] * 7, bandwidth=1).pdf([0.1]) == pytest.approx(0.39894228)
    assert KDE([0, 1, 2], weights=[0, 4, 0], bandwidth=1).pdf([1]) == pytest.approx(0.39894228)


@pytest.mark.parametrize("slope", [0.1, 0.3])
def test_collinear_columns_have_no_covariance(slope):
    with pytest.raises(ValueError, match=r"collinear \(column 0 and column 1"):
        KDE(np.outer(np.arange(5), [1, slope]), covariance="scott")


def test_silverman_with_no_interquartile_range():
    assert bandwidth("silverman", EIGHT_THREES) == pytest.approx(1.0724418939)


def test_a_rule_with_no_answer_says_what_it_used():
    with pytest.warns(UserWarning, match="no root.*'auto'"):
        assert bandwidth("isj", [0, 1]) == bandwidth("auto", [0, 1])


@pytest.mark.parametrize(
    ("rule", "points"),
    [
        ("sj", EIGHT_THREES),
        ("cv", np.repeat(np.arange(5), 10)),
        ("cv", np.repeat([[0, 0], [1, 2], [2, 1]], 10, axis=0)),
    ],
)
def test_a_rule_that_rounding_defeats_gives_the_default(rule, points):
    assert bandwidth(rule, points) == pytest.approx(bandwidth("auto:diagonal", points))


def test_a_column_of_few_values_is_held_at_half_its_step():
    points = np.column_stack([two_humps(200), np.arange(200) % 3])
    assert bandwidth("cv", points)[1] == pytest.approx(0.5)


@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("rule", RULES)
def test_near_ties_are_ties(rule, dim):
    rng = np.random.default_rng(0)
    exact = np.where(rng.random((500, dim)) < 0.8, 0.3, rng.exponential(size=(500, dim)))
    starts = rng.uniform(0, 1000, exact.shape)
    durations = (starts + exact) - starts
    assert len(np.unique(durations[exact == 0.3])) > 3
    assert bandwidth(rule, durations) == pytest.approx(bandwidth(rule, exact), rel=1e-3)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("noise", [1e-16, 1e-13])
def test_a_column_of_nothing_but_floating_point_error_is_refused(rule, noise):
    points = np.random.default_rng(0).normal(size=(50, 2)) * [1, noise] + 0.3
    with pytest.raises(ValueError, match=r"column 1 .* around 0\.3.*floating-point error.*leave"):
        bandwidth(rule, points)


@pytest.mark.parametrize("shape", [(2, 1000), (3, 15), (12, 5000)])
def test_a_transposed_array_is_refused_a_rule(shape):
    points = np.random.default_rng(0).normal(size=shape)
    for options in {}, {"bandwidth": "scott"}, {"covariance": "scott"}:
        with pytest.raises(ValueError, match="transpose"):
            KDE(points, **options)
    assert KDE(points, bandwidth=1).dim == shape[1]


def heaped_populations(rng, n=30_000):
    sizes = 15_000 * (1 + rng.pareto(1.1, n))
    return np.where(rng.random(n) < 0.04, sizes.round(-3), sizes.round())


@pytest.mark.parametrize(
    ("rule", "draw", "step"),
    [
        ("sj", lambda rng: np.repeat(np.arange(5), 1000), 1),
        ("sj", lambda rng: rng.exponential(0.4, 20_000).round(1), 0.1),
        ("scott", lambda rng: rng.poisson(3, 100_000), 1),
        ("scott", lambda rng: rng.binomial(2, 0.5, 100_000), 1),
        ("silverman", lambda rng: rng.poisson(3, 5000), 1),
        ("auto", lambda rng: rng.geometric(0.3, 20_000), 1),
        ("auto", heaped_populations, 1000),
        ("isj", heaped_populations, 1000),
        ("lepski", heaped_populations, 1000),
    ],
)
def test_a_comb_is_widened_to_half_its_step(rule, draw, step):
    assert bandwidth(rule, draw(np.random.default_rng(0))) == pytest.approx(step / 2)


@pytest.mark.parametrize("rule", RULES)
def test_no_rule_draws_a_comb_on_whole_numbers(rule):
    x = np.random.default_rng(0).normal(3, 1.5, 200_000).round()
    found = KDE(x, bandwidth=rule).pdf([3, 3.5])
    assert found == pytest.approx(norm(3, 1.5).pdf([3, 3.5]), rel=0.09)


def test_no_comb_is_drawn_on_counts_or_under_a_covariance():
    counted = bandwidth("scott", [0, 2, 4, 6], weights=[900, 2000, 800, 300], counts=True)
    assert counted == pytest.approx(1)
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[9, 8.6], [8.6, 9]], 50_000)
    x[:, 1] = x[:, 1].round()
    for options in {}, {"covariance": "scott"}, {"covariance": "plug-in"}:
        on_a_tooth, between_two = KDE(x, **options).pdf([[0, 0], [0.5, 0.5]])
        assert between_two == pytest.approx(on_a_tooth, rel=0.1)


@pytest.mark.parametrize("rule", ["auto", "sj", "isj", "cv", "lepski"])
@pytest.mark.parametrize("share", [0.3, 0.8])
def test_a_point_mass_leaves_the_bandwidth_of_the_other_rows(rule, share):
    others = np.random.default_rng(0).normal(5, 1, 3000)
    x = np.append(others, np.zeros(round(3000 * share / (1 - share))))
    assert bandwidth(rule, x) == pytest.approx(bandwidth(rule, others), rel=0.03)


def test_point_masses_at_a_scales_ends_and_middle_are_no_comb():
    others = np.random.default_rng(0).normal(50, 15, 3000).clip(1, 99)
    x = np.append(others, np.repeat([0, 50, 100], 400))
    assert bandwidth("auto", x) == pytest.approx(bandwidth("auto", others), rel=0.05)


@pytest.mark.parametrize("rule", ["scott", "silverman", "sj"])
def test_fine_rounding_and_one_atom_are_no_comb(rule):
    x = np.random.default_rng(0).normal(size=30_000)
    assert bandwidth(rule, x.round(2)) == pytest.approx(bandwidth(rule, x), rel=0.01)
    assert 0 < bandwidth(rule, np.maximum(x, -1)) < 0.2


@pytest.mark.parametrize("dim", [1, 2])
def test_lepskis_rule_matches_sums_over_all_pairs(dim):
    points = two_humps(300, dim)
    assert bandwidth("lepski", points) == pytest.approx(naive.lepski(points))


@pytest.mark.parametrize("number", [1, 4, 10])
def test_lepskis_rule_is_near_the_best_bandwidth_without_being_told(number):
    """Scott's rule does as well only on the normal density, which is the first."""
    target, n = targets.MarronWand(number), 20_000
    x = target.sample(n, rng=0)
    best = targets.exact_mise(target, n, bandwidth=targets.best_bandwidth(target, n))
    lepski, scott = (
        targets.exact_mise(target, n, bandwidth=bandwidth(rule, x)[0]) / best
        for rule in ("lepski", "scott")
    )
    assert lepski < 3
    assert (scott < 3) == (number == 1)


def test_lepskis_rule_refuses_many_rows_in_many_dimensions():
    with pytest.raises(ValueError, match="at most 32,768 rows"):
        bandwidth("lepski", two_humps(40_000, 3))


@pytest.mark.parametrize("rule", RULES)
def test_any_small_awkward_sample_gets_a_usable_bandwidth(rule):
    rng = np.random.default_rng(0)
    for _ in range(25):
        x = np.append(rng.choice([0, 1, 1 + 1e-12, 2, 1e9], rng.integers(0, 9)), [0, 1])
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            [h] = bandwidth(rule, x, weights=rng.lognormal(0, 3, len(x)))
        assert 0 < h < 10 * np.ptp(x)


def test_minimax():
    points = two_humps(dim=3)
    expected = 0.4 * points.std(axis=0, ddof=1) * 150 ** (-1 / 4)
    assert bandwidth(Minimax(0.5, constant=0.4), points) == pytest.approx(expected)
    assert bandwidth("Minimax:0.5:0.4", points) == pytest.approx(expected)
    with pytest.raises(ValueError, match="beta must be"):
        Minimax(0)
    with pytest.raises(ValueError, match="minimax:BETA"):
        bandwidth("minimax", points)
    with pytest.raises(ValueError, match="'scott', 'silverman', 'sj', 'isj', 'cv'"):
        bandwidth("sheather", points)


def test_the_flat_top_kernel_gets_the_gaussians_variance():
    x = SAMPLES["humps"]
    assert bandwidth("sj", x, kernel="biweight") == bandwidth("sj", x)
    grid = np.linspace(-60, 60, 4001)
    energies = [
        np.square(KDE([0], bandwidth=bandwidth("sj", x, kernel=k), kernel=k).pdf(grid)).sum()
        for k in ("gaussian", "flat-top")
    ]
    assert energies[0] == pytest.approx(energies[1], rel=1e-5)
