import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path

from kdecore import KDE, compress, plot

POINTS = np.random.default_rng(0).gamma(2, size=(300, 2)) * [1, 10]


def test_a_curve_goes_on_the_given_axes_in_the_given_style():
    kde, ax = KDE(POINTS[:, 0]), Figure().subplots()
    assert plot.density(kde, ax, extent=(0, 5), label="mine") is ax
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1], ax.lines[0].get_label()) == (0, 5, "mine")
    assert y == pytest.approx(kde.pdf(x))


def test_each_pixel_of_an_image_is_the_density_at_its_centre():
    kde = KDE(POINTS)
    [image] = plot.density(kde, Figure().subplots(), vmax=1).images
    values, (left, right, bottom, top) = image.get_array(), image.get_extent()
    centre = [left + (right - left) * 100.5 / 512, bottom + (top - bottom) * 200.5 / 512]
    assert image.origin == "lower"
    assert values[200, 100] == pytest.approx(kde.pdf([centre])[0])


@pytest.mark.parametrize("dim", [1, 2])
def test_the_comparison_shows_the_points_and_a_difference_within_the_bound(dim):
    kde = KDE(POINTS[:, :dim], columns=[r"$\cost$", "b"][:dim])
    core = compress(kde, size=12, method="random", rng=0)
    _, small, gap = plot.compare(kde, core)
    gap.figure.canvas.draw()  # fails if a column's name is parsed as a formula
    plt.close(gap.figure)
    dots = small.collections[-1]
    assert np.array_equal(dots.get_offsets()[:, :dim], core.kde.points)
    assert dots.get_sizes() / dots.get_sizes().sum() == pytest.approx(core.weights)
    shown = gap.lines[0].get_ydata() if dim == 1 else gap.images[0].get_array()
    assert core.error.sup / 2.1 < np.abs(shown).max() < core.error.sup * 1.01
    assert gap.get_xlabel() == r"$\cost$"


def test_the_single_panels_agree_with_each_other():
    kde = KDE(POINTS[:, 0])
    core, ax = compress(kde, size=5, method="random", rng=0), Figure().subplots()
    plot.density(kde, ax, extent=(0, 8))
    plot.coreset(core, ax, extent=(0, 8))
    plot.difference(kde, core, ax, extent=(0, 8))
    full, small, gap = (line.get_ydata() for line in ax.lines)
    assert gap == pytest.approx((small - full) / full.max())


def test_the_window_leaves_out_far_outliers_and_stops_at_bounds():
    kde = KDE(np.append(POINTS[:, 0], 1e5), bandwidth=0.3, bounds=[(0, np.inf)])
    x = plot.density(kde, Figure().subplots()).lines[0].get_xdata()
    assert x[0] == 0
    assert np.quantile(POINTS[:, 0], 0.99) < x[-1] < 20


def test_negative_density_is_not_drawn_as_zero():
    [image] = plot.density(KDE(POINTS, kernel="flat-top"), Figure().subplots()).images
    lowest, zero = image.to_rgba(np.array([image.get_array().min(), 0]))
    assert not np.allclose(lowest, zero, atol=0.05)


def test_three_dimensions_are_refused():
    with pytest.raises(ValueError, match="marginal"):
        plot.density(KDE(np.eye(3)), Figure().subplots())


def test_wrong_arguments_are_named():
    kde, ax = KDE(POINTS[:, 0]), Figure().subplots()
    core = compress(kde, size=5, method="quantile")
    for draw, arguments, message in [
        (plot.density, (POINTS, ax), r"KDE\(points\)"),
        (plot.compare, (core, kde), "must be a KDE"),
        (plot.coreset, (kde, ax), "result of kdecore.compress"),
        (plot.difference, (KDE(POINTS), core, ax), "2 dimension.* coreset 1"),
        (plot.density, (kde, Figure().subplots(2)), "one Matplotlib Axes"),
        (plot.compare, (kde, core, ax), "three axes"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(*arguments)


def test_short_style_names_replace_the_defaults():
    kde = KDE(POINTS[:, 0])
    core = compress(kde, size=5, method="quantile")
    [line] = plot.difference(kde, core, Figure().subplots(), c="k", lw=3).lines
    assert (line.get_color(), line.get_linewidth()) == ("k", 3)


@pytest.mark.parametrize(
    ("draw", "bandwidth", "least"),
    [
        (lambda rng: rng.normal(size=2000) + 1e7 * (np.arange(2000) < 300), 0.3, 0.99),
        (lambda rng: rng.lognormal(0, 2, 20_000), 0.005, 0.95),
        (lambda rng: rng.standard_cauchy(5000), 0.1, 0.95),
    ],
    ids=["far cluster", "lognormal", "cauchy"],
)
def test_a_curve_finds_the_mass_and_says_what_is_out_of_view(draw, bandwidth, least):
    kde = KDE(draw(np.random.default_rng(0)), bandwidth=bandwidth)
    ax = plot.density(kde, Figure().subplots())
    x, y = ax.lines[0].get_data()
    shown = np.ptp(kde.cdf(x[[0, -1]]))
    assert shown > least
    assert np.trapezoid(y, x) == pytest.approx(shown, abs=0.002)
    assert y.max() == pytest.approx(kde.pdf(kde.points).max(), rel=0.02)
    notes = [f"{1 - shown:.0%} of the mass is out of view"] * (least < 0.99)
    assert [text.get_text() for text in ax.texts] == notes


def thin_cloud(rng):
    x = rng.normal(size=2000)
    return KDE(np.column_stack([x, 0.8 * x + 0.003 * rng.normal(size=2000)]), covariance="scott")


def far_clusters(rng):
    centres = rng.uniform(0, 3000, (8, 2)).repeat(100, axis=0)
    return KDE(centres + rng.normal(size=(800, 2)), bandwidth=0.5)


@pytest.mark.parametrize("make", [thin_cloud, far_clusters])
def test_an_image_and_an_outline_hold_their_mass_when_kernels_are_below_a_pixel(make):
    kde = make(np.random.default_rng(0))
    ax = plot.density(kde, Figure().subplots(), mass=0.68)
    left, right, bottom, top = ax.images[0].get_extent()
    area = (right - left) * (top - bottom)
    assert ax.images[0].get_array().mean() * area == pytest.approx(1, abs=0.01)
    [outline], draws = ax.collections[0].get_paths(), kde.sample(10_000, rng=1)
    rings = np.split(outline.vertices, np.flatnonzero(outline.codes == Path.MOVETO)[1:])
    inside = sum(Path(ring).contains_points(draws) for ring in rings) % 2 == 1
    assert inside.mean() == pytest.approx(0.68, abs=0.02)
    assert np.mean(inside == (kde.pdf(draws) > kde.level(0.68))) > 0.97
