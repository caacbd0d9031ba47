"""Pictures on each domain, and of regions and bands."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

from kdecore import KDE, Variable, compress, plot
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere
from tests.plot.pdfs import embeds_truetype, inches, smallest_type

X, Y = np.random.default_rng(0).normal(size=(2, 200))
PACIFIC = np.column_stack([180 + 30 * X, 15 * Y])
LINES = {
    "periodic": KDE(40 * X, domain=Periodic(0, 360)),
    "positive": KDE(np.exp(3 * X), domain=Positive()),
    "heavy-tailed": KDE(1000 + X / Y, domain=HeavyTailed()),
    "variable": KDE(X, bandwidth=Variable(0.3)),
}


@pytest.fixture
def ax():
    plt.close("all")
    yield Figure().subplots()
    plt.close("all")


def area_share(ax, shade):
    """Of the area under the curve, as both stand on the page."""

    def area(points):
        x, y = (ax.transData.transform(points) - [0, ax.transData.transform([1, 0])[1]]).T
        return abs(np.trapezoid(y, x))

    return sum(area(path.vertices) for path in shade.get_paths()) / area(ax.lines[0].get_xydata())


@pytest.mark.parametrize("name", LINES)
def test_a_region_covers_its_share_of_the_area_on_the_page(name, ax):
    plot.density(LINES[name], ax, mass=[0.9, 0.5])
    inner, ring = ax.collections
    assert area_share(ax, inner) == pytest.approx(0.5, abs=0.015)
    assert area_share(ax, ring) == pytest.approx(0.4, abs=0.015)
    assert ax.get_legend_handles_labels()[1] == ["50% of the mass", "90% of the mass"]


def test_a_positive_axis_is_logarithmic_and_so_are_its_heights_and_band(ax):
    kde = LINES["positive"]
    plot.density(kde, ax, extent=(0.01, 100), band=0.9)
    x, y = ax.lines[0].get_data()
    assert (ax.get_xscale(), ax.get_ylabel()) == ("log", "density on the log scale")
    assert x == pytest.approx(np.geomspace(0.01, 100, len(x)))
    assert y == pytest.approx(x * kde.pdf(x))
    [outline] = ax.collections[0].get_paths()
    middle = outline.vertices[outline.vertices[:, 0] == x[1000], 1]
    low, high = kde.band(x, level=0.9, rng=0)
    assert sorted(middle) == pytest.approx(x[1000] * np.array([low[1000], high[1000]]))


def test_a_heavy_tailed_axis_has_round_ticks_far_from_zero(ax):
    ticks = plot.density(LINES["heavy-tailed"], ax).get_xticks()
    assert 1000 in ticks
    assert (ticks % 1 == 0).all()
    assert (
        np.diff(
            ax.transAxes.inverted().transform(ax.transData.transform(np.c_[ticks, ticks]))[:, 0]
        ).min()
        > 0.05
    )


@pytest.mark.parametrize(("extent", "ends"), [(None, (0, 360)), ((-180, 180), (-180, 180))])
def test_a_period_is_shown_whole_with_every_point_inside(extent, ends, ax):
    core = compress(LINES["periodic"], size=20, method="random", rng=0)
    x, y = plot.coreset(core, ax, extent=extent).lines[0].get_data()
    places = ax.collections[-1].get_offsets()[:, 0]
    assert ax.get_xlim() == ends
    assert y == pytest.approx(core.kde.pdf(x), abs=1e-9)
    assert ends[0] <= places.min() <= places.max() <= ends[1]
    assert np.asarray(places) % 360 == pytest.approx(core.kde.points[:, 0] % 360)


def test_a_period_goes_once_round_polar_axes():
    kde = KDE([6, 7], bandwidth=1, domain=Periodic(0, 24))
    ax = plot.density(kde, Figure().add_subplot(projection="polar"))
    angle, y = ax.lines[0].get_data()
    assert y == pytest.approx(kde.pdf(angle * 12 / np.pi), abs=1e-9)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["0", "6", "12", "18"]


def test_the_window_and_the_nodes_follow_variable_bandwidths(ax):
    wide = KDE([0, 1], bandwidth=Variable(0.1, factors=[20, 20]))
    x, y = plot.density(wide, ax).lines[0].get_data()
    assert np.trapezoid(y, x) > 0.99
    narrow = KDE([0, 1], bandwidth=Variable(0.1, factors=[1, 1e-3]))
    x, y = plot.density(narrow, ax).lines[1].get_data()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_a_contour_on_a_log_axis_is_the_normals_own_circle(ax):
    kde = KDE([[0, 1]], bandwidth=1, domain=[None, Positive()])
    mesh, contour = plot.density(kde, ax, mass=0.9).collections
    x, y = contour.get_paths()[0].vertices.T
    assert np.hypot(x, np.log(y)) == pytest.approx(np.sqrt(-2 * np.log(0.1)), rel=0.005)
    x, y = mesh.get_coordinates()[100:102, 300:302].mean(axis=(0, 1))
    assert mesh.get_array()[100, 300] == pytest.approx(norm.pdf([x, np.log(y)]).prod(), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("projection", [None, "hammer"])
def test_the_sphere_is_a_map_whose_cells_hold_the_density_at_their_centres(projection, ax):
    core = compress(KDE(PACIFIC, bandwidth=15, domain=Sphere()), size=9, method="random", rng=0)
    ax = plot.coreset(core, plt.axes(projection=projection) if projection else None)
    mesh, dots = ax.collections
    centre = np.degrees(mesh.get_coordinates()[190:192, 20:22].mean(axis=(0, 1)))
    assert ax.name == (projection or "mollweide")
    assert mesh.get_array()[190, 20] == pytest.approx(core.kde.pdf([centre])[0])
    wrapped = (core.kde.points + 180) % 360 - 180
    assert np.degrees(np.asarray(dots.get_offsets())) == pytest.approx(wrapped)


@pytest.mark.slow
def test_a_small_region_across_the_date_line_is_drawn_whole_and_by_degrees(ax):
    kde = KDE([[179, -60], [-179, -60]], bandwidth=0.5, domain=Sphere())
    ax = plot.coreset(compress(kde, size=2, method="random", rng=0))
    (left, right), places = ax.get_xlim(), ax.collections[-1].get_offsets()[:, 0]
    assert (ax.name, ax.get_aspect()) == ("rectilinear", pytest.approx(2, rel=0.01))
    assert left < places.min() < places.max() < right < left + 20


@pytest.mark.slow
@pytest.mark.parametrize(
    "kde",
    [
        LINES["positive"],
        KDE(np.c_[X, X / Y], bandwidth=0.5, domain=[Periodic(0, 5), HeavyTailed()]),
        KDE(PACIFIC[:20], domain=Sphere()),
    ],
    ids=["line", "plane", "sphere"],
)
def test_a_comparison_fits_one_column_of_a_journal(kde, tmp_path, ax):
    with plot.style():
        figure = plot.compare(kde, compress(kde, size=9, method="random", rng=0))[0].figure
    figure.savefig(pdf := tmp_path / "compare.pdf", dpi=50)
    assert (inches(pdf)[0], embeds_truetype(pdf)) == (3.25, True)
    assert smallest_type(pdf) >= 7
    assert pdf.stat().st_size < 500_000


def test_what_cannot_be_drawn_is_refused(ax):
    globe, projected = KDE(PACIFIC, domain=Sphere()), Figure().add_subplot(projection="mollweide")
    plain = compress(KDE(X), size=3, method="quantile")
    for arguments, options, message in [
        ((LINES["positive"], ax), {"extent": (0, 5)}, "above 0"),
        ((globe, projected), {"extent": [(0, 10), (0, 10)]}, "whole globe"),
        ((globe, ax), {"extent": [(0, 10), (0, 100)]}, "latitudes"),
        ((KDE(PACIFIC), projected), {}, r"for domain=Sphere\(\)"),
        ((globe, ax), {"band": 0.95}, "one dimension"),
        ((KDE(X), ax), {"debias": False}, "band=0.95"),
        ((KDE(X), ax), {"mass": 90}, "percentages"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.density(*arguments, **options)
    with pytest.raises(ValueError, match="has the domain Positive"):
        plot.difference(LINES["positive"], plain, ax)
    assert not ax.has_data()


def test_polar_axes_are_no_map():
    with pytest.raises(ValueError, match="lambert"):
        plot.density(KDE(PACIFIC, domain=Sphere()), Figure().add_subplot(projection="polar"))
