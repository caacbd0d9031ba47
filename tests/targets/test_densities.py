import numpy as np
import pytest
from scipy import stats

from kdecore import targets as t

MIXTURES = [t.MarronWand(number) for number in range(1, 16)]
ON_THE_LINE = [
    *(t.Lacunary(beta) for beta in (0.5, 1.0, 4.0)),
    t.Torus(1.0),
    t.Oscillating(1.0, frequency=6),
    t.Plateau(1.0, level=0.3),
    t.Bumps(1.0, cells=5),
    t.Cusp(0.5),
    t.Cusp(2.0),
    *MIXTURES,
]
IN_THE_PLANE = [
    t.Lacunary(4.0, 2),
    t.Plateau(4.0, 2, level=0.3),
    t.Bumps(1.0, 2, cells=4),
    t.Cusp(2.0, 2),
]


def midpoint_rule(target):
    # A count that is one of the target's frequencies, such as a power of two, would alias it.
    count = 600 if target.dim == 2 else 2**19 + 16 if getattr(target, "beta", 1) < 1 else 2**17
    (low, high), dim = target.support[0], target.dim
    axis = low + (high - low) * (np.arange(count) + 0.5) / count
    nodes = np.stack(np.meshgrid(*[axis] * dim), axis=-1).reshape(-1, dim)
    return nodes, target.pdf(nodes), ((high - low) / count) ** dim


@pytest.mark.parametrize(
    "target",
    ON_THE_LINE + [pytest.param(target, marks=pytest.mark.slow) for target in IN_THE_PLANE],
    ids=repr,
)
def test_mass_energy_transform_and_sampler_match_quadrature(target):
    nodes, values, volume = midpoint_rule(target)
    masses = values * volume
    assert values.min() >= 0
    assert masses.sum() == pytest.approx(1, abs=1e-7)
    assert masses @ values == pytest.approx(target.energy, rel=1e-6)
    omega = np.array([[0, 0], [2 * np.pi, -3.3], [-16 * np.pi, 9], [27.1, 14.2]])[:, : target.dim]
    expected = np.exp(1j * omega @ nodes.T) @ masses
    np.testing.assert_allclose(target.characteristic(omega), expected, atol=2e-7)

    direction = np.array([1, 0.618])[: target.dim]
    order = np.argsort(nodes @ direction)
    knots, cdf = (nodes @ direction)[order], np.cumsum(masses[order])
    draws = target.sample(40_000, rng=1) @ direction
    assert stats.kstest(draws, lambda x: np.interp(x, knots, cdf)).pvalue > 1e-3
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("target", [t.Lacunary(0.5), t.Bumps(0.5, 2, cells=4)], ids=repr)
def test_small_samples_have_the_fine_structure_too(target):
    rng = np.random.default_rng(0)
    draws = np.concatenate([target.sample(200, rng=rng) for _ in range(200)])
    omega = 2 * np.pi * np.outer([3, 4, 8, 91, 1024], np.ones(target.dim))
    gap = np.exp(1j * omega @ draws.T).mean(axis=1) - target.characteristic(omega)
    assert np.abs(gap).max() < 3 / np.sqrt(len(draws))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: t.Lacunary(4.5), "at most 4"),
        (lambda: t.Lacunary(1.0, 0), "dim"),
        (lambda: t.Lacunary(1.0, 2).pdf(np.zeros((4, 3))), "shape"),
        (lambda: t.Lacunary().pdf([np.nan]), "NaN"),
        (lambda: t.Lacunary().sample(10**12), "GiB"),
        (lambda: t.Bumps(cells=4, signs=[1, 0, 1, 1]), "signs"),
        (lambda: t.Plateau(level=2), "at most 1"),
        (lambda: t.MarronWand(16), "1 to 15"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
