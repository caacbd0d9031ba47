"""Grids of panels, small axes, and the venues' styles."""

from itertools import combinations, product

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from scipy import stats

from kdecore import plot
from kdecore.study import Study
from tests.plot.pdfs import embeds_truetype, inches

LAPLACE = stats.laplace()
LONG_NAMES = [f"estimator {k}, " + "with a long name " * (k % 4) for k in range(6)]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def results():
    return Study(
        targets={"normal": stats.norm(), "laplace": LAPLACE},
        n=[10, 1000],
        estimand=lambda target: 0.0,
        estimators={"median": lambda x: np.median(x), "mean": lambda x: x.mean()},
        losses=["squared", "absolute"],
        theory={"squared": -1, "absolute": -0.5},
        replicates=3,
    ).run()


def rows_of(methods, targets=("a",), sigmas=(1,)):
    places = product(targets, sigmas, enumerate(methods, 1), [100, 1000, 10_000])
    return pd.DataFrame(
        {"target": target, "sigma": sigma, "method": method, "n": n, "theory": -0.5}
        | {"risk": rank * sigma / n**0.5}
        for target, sigma, (rank, method), n in places
    )


def marks(ax):
    return {line.get_label(): line for line in ax.lines if line.get_marker() != "None"}


def legend_labels(figure):
    [legend] = figure.legends
    return [text.get_text() for text in legend.get_texts()]


def assert_nothing_overlaps(figure, least_inches):
    figure.draw_without_rendering()
    boxes = [artist.get_tightbbox() for artist in figure.axes + figure.legends]
    assert not any(a.padded(-1).overlaps(b) for a, b in combinations(boxes, 2))
    page = figure.bbox.padded(1)
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert min(min(ax.bbox.size) for ax in figure.axes) / figure.dpi > least_inches
    for ax in figure.axes:
        numbers = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert not any(a.overlaps(b) for a, b in combinations(numbers, 2))


def test_each_panel_has_its_own_risks_and_shares_only_like_axes(results):
    figure = plot.panels(results, row="target", col="loss")
    places = product(["normal", "laplace"], ["squared", "absolute"])
    for ax, (target, loss) in zip(figure.axes, places, strict=True):
        risks = results.table("n", target=target, loss=loss).to_frame()
        assert {name: list(line.get_ydata()) for name, line in marks(ax).items()} == risks.to_dict(
            "list"
        )
    first, right, below, last = figure.axes
    assert [ax.get_title("center") for ax in figure.axes] == [
        "squared loss",
        "absolute loss",
        "",
        "",
    ]
    assert [ax.texts[0].get_text() for ax in (right, last)] == ["normal", "laplace"]
    assert first.get_shared_x_axes().joined(first, last)
    assert first.get_shared_y_axes().joined(first, below)
    assert not first.get_shared_y_axes().joined(first, right)
    assert legend_labels(figure) == ["median", "mean", "theory's slope"]
    assert not any(ax.get_legend() for ax in figure.axes)


def test_a_target_is_chosen_by_its_name_or_itself(results):
    by_name = plot.rates(results, target="laplace", loss="absolute")
    [by_object] = plot.panels(results, target=LAPLACE, loss="absolute").axes
    risks = results.table("n", target="laplace", loss="absolute").to_frame()["mean"].tolist()
    for ax in by_name, by_object:
        assert list(marks(ax)) == ["median", "mean"]
        assert list(marks(ax)["mean"].get_ydata()) == risks
    assert legend_labels(by_object.figure)[0].endswith("theory −0.50")


def test_a_method_keeps_its_look_where_another_is_absent():
    rows = rows_of(["x", "y"], targets="ab").query("not (target == 'b' and method == 'x')")
    left, right = (marks(ax) for ax in plot.panels(rows, col="target").axes)
    assert right["y"].get_color() == left["y"].get_color() != left["x"].get_color()


def test_many_panels_continue_on_further_rows():
    figure = plot.panels(rows_of(["x"], targets="abcde"), col="target")
    assert figure.axes[0].get_gridspec().get_geometry() == (2, 3)
    assert [bool(ax.get_xlabel()) for ax in figure.axes] == [False, False, True, True, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"row": "kernel"}, "row takes one or more of"),
        ({"row": "loss", "col": "loss"}, "named twice"),
        ({"col": "n"}, "on the x axis"),
        ({"target": "cauchy"}, r"choose from \['normal', 'laplace'\]"),
        ({"sigma": 1}, "no factor 'sigma'"),
        ({"figure": 3}, "empty Matplotlib Figure"),
    ],
)
def test_a_wrong_request_is_refused_before_a_figure_is_made(results, options, message):
    with pytest.raises(ValueError, match=message):
        plot.panels(results, **options)
    assert plt.get_fignums() == []


def test_panels_that_cannot_fit_are_refused():
    with plot.style("icml", width="column"), pytest.raises(ValueError, match="larger width"):
        plot.panels(rows_of(["x"], "ab", sigmas=range(1, 7)), row="target", col="sigma")
    assert plt.get_fignums() == []


@pytest.mark.slow
@pytest.mark.parametrize("venue", ["neurips", "aistats"])
def test_twelve_panels_with_long_names_do_not_overlap(venue):
    targets = ["a", "b", "a target whose name is far longer than its panel"]
    with plot.style(venue):
        figure = plot.panels(rows_of(LONG_NAMES, targets, [1, 2, 3, 4]), row="target", col="sigma")
        assert_nothing_overlaps(figure, least_inches=0.8)


@pytest.mark.slow
@pytest.mark.parametrize("methods", [["kernel", "histogram", "projection"], LONG_NAMES])
def test_small_axes_have_a_legend_that_covers_nothing(methods):
    with plot.style("neurips", height=3.6):
        figure = Figure()
        for ax in figure.subplots(2, 3).flat:
            plot.rates(rows_of(methods), ax)
        assert_nothing_overlaps(figure, least_inches=0.8)
        assert len(figure.legends) == (methods == LONG_NAMES)
        for ax in [] if figure.legends else figure.axes:
            box = ax.get_legend().get_window_extent()
            assert ax.bbox.count_contains(box.get_points()) == 2
            for line in ax.lines:
                assert box.count_contains(ax.transData.transform(line.get_xydata())) == 0


@pytest.mark.parametrize(
    ("venue", "column", "page", "points", "font"),
    [
        ("neurips", 5.5, 5.5, 10, "STIXGeneral"),
        ("icml", 3.25, 6.75, 10, "STIXGeneral"),
        ("aistats", 3.25, 6.75, 10, "cmr10"),
        ("jmlr", 6, 6, 10.95, "cmr10"),
    ],
)
def test_a_venue_has_its_widths_and_its_type(venue, column, page, points, font):
    rows = rows_of(["x"], targets="ab")
    with plot.style(venue):
        assert not mpl.rcParams["text.usetex"]
        assert plot.panels(rows, row="target").get_figwidth() == column
        figure = plot.panels(rows, col="target")
        assert get_font(findfont(FontProperties())).family_name == font
    assert figure.get_figwidth() == page
    assert figure.axes[0].xaxis.label.get_fontsize() == pytest.approx(points)


def test_computer_modern_prints_the_signs_that_tex_encodes_otherwise():
    with plot.style("jmlr"):
        font = get_font(findfont(FontProperties()))
    names = [font.get_glyph_name(font.get_char_index(ord(sign))) for sign in "a<_ö"]
    assert names == ["a", "stix.less", "stix.underscore", "stix.odieresis"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_venues_pdf_is_written_quietly_after_the_block(tmp_path, caplog):
    with plot.style("jmlr"):
        figure = plot.panels(rows_of(["Carathéodory", "a_b <c> $1"]), title=r"Hölder, $\beta = 1$")
    figure.savefig(tmp_path / "risks.pdf")
    assert inches(tmp_path / "risks.pdf")[0] == 6
    assert embeds_truetype(tmp_path / "risks.pdf")
    assert not caplog.records
