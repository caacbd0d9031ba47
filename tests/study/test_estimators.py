import math

import numpy as np
import pytest
from scipy import integrate, stats

import kdecore
from kdecore import kernels
from kdecore.study import Lp
from kdecore.study.density.estimators import lepski
from kdecore.study.estimators import (
    HigherOrderGaussian,
    Histogram,
    Kernel,
    Lepski,
    Projection,
    Statsmodels,
)
from kdecore.targets import Counts, Lacunary, best_bandwidth, exact_mise

RNG = np.random.default_rng(0)
BOX = [(-0.5, 0.5)]


@pytest.mark.parametrize("order", [2, 4, 10])
def test_a_kernels_first_moment_that_does_not_vanish_is_its_order(order):
    kernel, u = HigherOrderGaussian(order), np.linspace(-16, 16, 4001)
    moments = [np.trapezoid(u**power * kernel.pdf(u), u) for power in range(order + 1)]
    np.testing.assert_allclose(moments[:-1], np.eye(order)[0], atol=1e-9)
    assert abs(moments[-1]) >= 1 - 1e-9
    omega = np.array([0.3, 2.0, 5.0])
    expected = np.trapezoid(np.cos(np.outer(omega, u)) * kernel.pdf(u), u)
    np.testing.assert_allclose(kernels.transform(kernel, omega), expected, atol=1e-12)


@pytest.mark.parametrize("dim", [1, 2])
def test_each_estimate_is_its_formula(dim):
    x, queries = RNG.uniform(-0.5, 0.5, (60, dim)), RNG.uniform(-0.5, 0.5, (9, dim))
    gaps = queries[:, None] - x
    same_bin = np.floor(4 * queries[:, None]) == np.floor(4 * x)
    waves = np.cos(2 * np.pi * gaps[..., None] * np.arange(-2, 3)).sum(axis=-1)
    fourth = (3 - (gaps / 0.2) ** 2) / 2 * stats.norm.pdf(gaps, scale=0.2)
    for estimator, terms in [
        (Histogram(bandwidth=0.25, support=BOX * dim), 4 * same_bin),
        (Projection(bandwidth=lambda n: 6 / n, support=BOX * dim), waves),
        (Kernel(bandwidth=0.2, order=4), fourth),
    ]:
        expected = terms.prod(axis=2).mean(axis=1)
        np.testing.assert_allclose(estimator(x).pdf(queries), expected, atol=1e-6)


def test_statsmodels_gives_this_librarys_estimate():
    x, queries = RNG.normal(size=300), np.linspace(-4, 4, 50)
    expected = kdecore.KDE(x, bandwidth=0.3).pdf(queries)
    np.testing.assert_allclose(Statsmodels(0.3)(x).pdf(queries), expected, atol=1e-4)


@pytest.mark.parametrize(
    "estimator",
    [Histogram(1.0, support=BOX), Projection(1.0, support=BOX), Kernel(1.0), Lepski(order=2)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_counts_give_the_estimate_of_the_points_that_they_count(estimator):
    x, queries = Lacunary().sample(2000, rng=1), np.linspace(-0.49, 0.49, 500)
    counts = Counts(np.array(BOX), np.histogram(x, 4096, BOX[0])[0])
    exact = estimator(x).pdf(queries)
    assert np.linalg.norm(estimator(counts).pdf(queries) - exact) < 0.01 * np.linalg.norm(exact)


def test_lepskis_rule_is_the_one_that_a_direct_computation_gives():
    x = Lacunary(2.0).sample(100, rng=0)[:, 0]
    widths = x.std() * 2 ** -np.arange(0, math.log2(100), 0.25)
    grid = np.linspace(-1.5, 1.5, 3001)
    fits = [stats.norm.pdf(grid[:, None], x, h).mean(axis=1) for h in widths]
    penalties = 1.2 / (2 * math.sqrt(math.pi) * widths * len(x))
    excess = [
        max(
            0,
            *(
                integrate.trapezoid((f - g) ** 2, grid) - p
                for g, p in zip(fits[i:], penalties[i:], strict=True)
            ),
        )
        for i, f in enumerate(fits)
    ]
    assert Lepski(order=2)(x).bandwidth == pytest.approx(widths[np.argmin(excess + penalties)])


@pytest.mark.slow
@pytest.mark.parametrize("beta", [0.5, 2.0])
def test_lepskis_rule_is_near_the_best_bandwidth_without_being_told(beta):
    target, n, kernel = Lacunary(beta), 2**18, HigherOrderGaussian(4)
    least = exact_mise(target, n, bandwidth=best_bandwidth(target, n, kernel=kernel), kernel=kernel)
    sample = Counts.draw(target, n, cells=8191, rng=0)
    assert Lp(2)(target, Lepski()(sample)) < 1.5 * math.sqrt(least)
    assert Lp(2)(target, Kernel(3.0, order=4)(sample)) > 2.5 * math.sqrt(least)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Histogram(), "either beta or a bandwidth"),
        (lambda: Histogram(1.0, bandwidth=0.1), "either beta or a bandwidth"),
        (lambda: Histogram(bandwidth="scott"), "bandwidth"),
        (lambda: Kernel(1.0, order=3), "even"),
        (lambda: Kernel(1.0, order=4, kernel="flat-top"), "not both"),
        (lambda: Histogram(1.0, support=(0, 1))([0.5, 2.0]), "beyond the support"),
        (lambda: Histogram(bandwidth=1e-15)([0.0, 1.0]), "wider bins"),
        (lambda: Projection(1.0)(np.eye(4)), "1 to 3"),
        (lambda: Statsmodels()(np.eye(2)), "one dimension"),
        (lambda: Kernel(1.0)(Counts.draw(Lacunary(), 2**40, cells=99)), "more cells"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("support", [[(-1, 2)], [(-1, 2), (0, 0.5)]])
def test_a_projection_has_mass_one_on_a_box_of_any_volume(support):
    low, high = np.transpose(support)
    sample = np.random.default_rng(0).uniform(low, high, (50, len(support)))
    estimate = Projection(bandwidth=0.05, support=support)(sample)
    # The midpoint rule is exact for a trigonometric polynomial of lower degree.
    shares = (np.arange(64) + 0.5) / 64
    axes = [start + shares * (end - start) for start, end in support]
    nodes = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(support))
    assert estimate.pdf(nodes).mean() * np.prod(high - low) == pytest.approx(1)


@pytest.mark.parametrize("shape", [(20_001,), (201, 75), (21, 15, 17)])
def test_lepskis_sums_in_blocks_are_those_over_the_whole_lattice(shape):
    noise = np.random.default_rng(0).random(shape)
    amplitudes = noise + np.flip(noise)
    periods = np.linspace(1, 2, len(shape))
    widths = np.outer(2.0 ** -np.arange(14), periods)
    axes = [2 * np.pi / p * (np.arange(m) - m // 2) for p, m in zip(periods, shape, strict=True)]
    omega = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(shape))
    gains = HigherOrderGaussian(4).transform(widths[:, None] * omega).prod(axis=2)
    removed = (1 - gains) * amplitudes.ravel()
    gram, energies = lepski._sums_over_lattice(4, widths, periods, amplitudes)
    assert gram == pytest.approx(removed @ removed.T / periods.prod(), rel=1e-10)
    assert energies == pytest.approx(np.square(gains).sum(axis=1) / periods.prod(), rel=1e-10)


@pytest.mark.parametrize("order", [2, 10, 30])
def test_lepskis_sums_skip_only_frequencies_that_a_kernel_of_any_order_removes(order, monkeypatch):
    monkeypatch.setattr(lepski, "_FREQUENCIES_AT_ONCE", 4)
    omega = 2 * np.pi * np.arange(-100, 101)
    widths = 2 ** -np.arange(0, 6, 0.25)[:, None]
    gains = HigherOrderGaussian(order).transform(widths * omega)
    gram, energies = lepski._sums_over_lattice(order, widths, np.ones(1), np.ones(len(omega)))
    assert gram == pytest.approx((1 - gains) @ (1 - gains).T, rel=1e-12)
    assert energies == pytest.approx(np.square(gains).sum(axis=1), rel=1e-12)
