"""What the figures for papers draw, from each kind of rows."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from scipy import stats

from kdecore import plot
from kdecore.study import Results, Study, estimators, sweep
from kdecore.targets import Lacunary

N = np.array([100, 1000, 10_000])
ROWS = pd.DataFrame(
    {"method": method, "n": n, "risk": 3 * n**slope, "theory": -0.5, "bound": n**-0.5}
    for method, slope in [("fast", -0.5), ("slow", -0.25)]
    for n in N[::-1]
)


@pytest.fixture
def ax():
    yield Figure().subplots()
    plt.close("all")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    Study(
        targets={"rough": Lacunary(0.5), "smooth": Lacunary(1.0)},
        n=[50, 400],
        estimators={"histogram": estimators.Histogram(beta=1.0)},
        bandwidth=0.05,
        methods=["random"],
        sizes=[10, 20],
        factor=None,
        losses=["l2", "sup"],
        replicates=3,
    ).run(out := tmp_path_factory.mktemp("study"))
    return out


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def marks(ax):
    return [line for line in ax.lines if line.get_marker() not in ("None", "", "_")]


def test_rates_have_the_theorys_slope_through_the_marks_and_the_bound(ax):
    assert plot.rates(ROWS, ax, theory={"slow": -0.2}) is ax
    _, exact, slow, guide, bound = (line.get_ydata() for line in ax.lines)
    assert exact == pytest.approx(3 * N**-0.5)
    assert slow == pytest.approx(3 * N**-0.25)
    assert guide == pytest.approx(slow[1] * (N / 1000) ** -0.2)
    assert bound == pytest.approx(N**-0.5)
    assert legend(ax) == [
        "fast: slope −0.50, theory −0.50",
        "slow: slope −0.25, theory −0.20",
        "minimax lower bound",
    ]


def test_a_sweep_is_split_by_its_grid_and_averaged_over_replicates(ax):
    def trial(n, scale, rng):
        return {"gap": scale * rng.uniform(1, 2) / n}

    rows = sweep(trial, {"n": [10, 100], "scale": [1, 5]}, replicates=4)
    plot.rates(rows, ax)
    gaps = [row["gap"] for row in rows if (row["n"], row["scale"]) == (100, 5)]
    assert ax.get_legend_handles_labels()[1] == ["scale = 1", "scale = 5"]
    assert ax.lines[1].get_ydata()[1] == pytest.approx(np.mean(gaps))
    interval = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert ax.collections[1].get_segments()[1][:, 1] == pytest.approx(interval)
    with pytest.raises(ValueError, match="several rows at the same n and replicate"):
        plot.rates(rows, ax, by=[])


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["l2", "sup"])
def test_a_study_and_its_files_give_the_same_curves_with_its_own_slopes(folder, loss, ax):
    results = Results.load(folder)
    plot.rates(results, ax, loss=loss)
    drawn = {line.get_label(): line.get_ydata() for line in marks(ax)}
    assert len(drawn) == 4
    for table in "risks.csv", "losses.csv":
        other = plot.rates(pd.read_csv(folder / table), Figure().subplots(), loss=loss)
        assert drawn == {line.get_label(): pytest.approx(line.get_ydata()) for line in marks(other)}
    against = "n/log n" if loss == "sup" else "n"
    slope = results.slope("risk", target="smooth", loss=loss, against=against).value
    assert f"smooth, full KDE: slope −{-slope:.2f}, theory −0.33" in legend(ax)
    assert ("log" in ax.get_legend().get_title().get_text()) == (loss == "sup")
    plot.exponents(results, other := Figure().subplots(), loss=loss)
    assert legend(other) == ["full KDE", "histogram", "theory"]
    assert other.lines[0].get_xydata()[1] == pytest.approx([1, slope])


def test_the_compensated_plot_is_flat_only_where_the_theory_is_right(ax):
    fast, slow = (line.get_ydata() for line in plot.compensated(ROWS, ax).lines)
    assert fast == pytest.approx([3, 3, 3])
    assert slow == pytest.approx(3 * N**0.25)
    assert "n^{1/2}" in ax.get_ylabel()
    plot.compensated(ROWS, ax, normalise=True)
    assert ax.lines[3].get_ydata() == pytest.approx((N / 1000) ** 0.25)
    assert len({(line.get_color(), line.get_marker()) for line in marks(ax)}) == 4


def test_exponents_that_coincide_stand_side_by_side(ax):
    rows = [
        {"method": method, "dim": dim, "beta": beta, "slope": beta / (2 * beta + dim)}
        for method, dim in [("a", 1), ("b", 1), ("a", 3)]
        for beta in (1, 2)
    ]
    plot.exponents(rows, ax, theory=lambda row: row["beta"] / (2 * row["beta"] + row["dim"]))
    beta, theory = ax.lines[-1].get_data()
    assert theory == pytest.approx(beta / (2 * beta + 3))
    a, b, alone = (line.get_transform().transform([1, 0])[0] for line in marks(ax))
    assert a < alone == ax.transData.transform([1, 0])[0] < b


def test_error_against_time_marks_runs_or_joins_medians(ax):
    rows = {"size": [2, 2, 2, 1], "seconds": [4, 5, 9, 1], "error": [0.3, 0.1, 0.2, 0.7]}
    plot.error_against_time(rows, ax)
    plot.error_against_time(rows, ax, along="size")
    assert list(ax.lines[0].get_xdata()) == rows["seconds"]
    assert ax.lines[1].get_xydata().tolist() == [[1, 0.7], [5, 0.2]]


def test_tightness_calls_refuted_only_what_was_confirmed(ax):
    found = [(0.5, "not refuted"), (1.00002, "refuted"), (np.inf, "unconfirmed"), (np.nan, "")]
    worst = {f"{r}": SimpleNamespace(ratio=r, status=s, witness={}) for r, s in found}
    plot.tightness(worst, ax)
    drawn = {line.get_label(): line.get_xydata().tolist() for line in marks(ax)}
    assert drawn == {
        "not refuted": [[0.5, 0]],
        "refuted": [[1.00002, 1]],
        "unconfirmed": [[1.5, 2]],
    }
    assert [text.get_text() for text in ax.texts] == ["1.00002", "∞"]
    bare = plot.tightness({"statement": ["a"], "ratio": [2]}, Figure().subplots())
    assert legend(bare) == ["unconfirmed"]


@pytest.mark.slow
def test_names_stay_text_and_labels_hold_mathematics(ax):
    names = {"fast": r"$\oops$", "slow": "_from $1 to $2"}
    rows = ROWS.replace(names).assign(beta=ROWS.n, slope=1, seconds=1, error=1, ratio=1)
    rows["statement"] = rows.method
    for draw in (
        plot.rates,
        plot.compensated,
        plot.exponents,
        plot.error_against_time,
        plot.tightness,
    ):
        options = {"by": "method"} if draw in (plot.rates, plot.compensated) else {}
        ax = draw(rows, labels={names["fast"]: r"$\hat f$"}, **options)
        texts = (
            [t.get_text() for t in ax.get_yticklabels()] if draw is plot.tightness else legend(ax)
        )
        assert is_math_text(texts[0])
        assert [is_math_text(text) for text in texts if "from" in text][:1] == [False]
    ax = plot.rates(rows, by="method", labels={"n": r"$\broken{$"})
    ax.figure.legend()
    ax.figure.canvas.draw()  # fails if a name is parsed as a formula


@pytest.mark.slow
def test_our_own_figure_grows_to_keep_a_long_legend_off_the_axes(ax):
    names = [f"estimator number {k}, " + "with a long name " * k for k in range(8)]
    with plot.style():
        ax = plot.rates(pd.concat([ROWS[:3].assign(method=name) for name in names]))
        ax.figure.draw_without_rendering()
    box, page = ax.get_legend().get_window_extent(), ax.figure.bbox
    assert page.contains(*box.min) & page.contains(*box.max)
    assert box.y1 < ax.xaxis.label.get_window_extent().y0
    assert ax.bbox.height / ax.figure.dpi > 1.7


@pytest.mark.parametrize(
    "ends",
    [(1.01, 1.02), (0.11, 0.4), (0.055, 0.149), (0.055, 0.19), (11, 95), (2e5, 9e6), (1e-30, 1e40)],
)
def test_a_log_axis_has_a_few_distinct_labels_over_any_range(ends, ax):
    plot.log_scales(ax)
    ax.set_xlim(ends)
    labels = [
        t.get_text() for t in ax.get_xticklabels() if ends[0] <= t.get_position()[0] <= ends[1]
    ]
    assert 2 <= len(set(labels)) == len(labels) <= 7


@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning")
@pytest.mark.parametrize("risks", [[0, 0, 0], [1, np.nan, 0.1], [1, 1, 1]])
def test_missing_and_zero_risks_are_left_out(risks, ax):
    plot.rates({"n": N, "risk": risks}, ax, theory=-1).figure.draw_without_rendering()
    assert np.nan_to_num(ax.lines[0].get_ydata()) == pytest.approx(np.nan_to_num(risks))


@pytest.mark.parametrize(
    ("draw", "rows", "options", "message"),
    [
        (plot.rates, "out", {}, "Results.load"),
        (plot.rates, [], {}, "no rows"),
        (plot.rates, 3, {}, "not int"),
        (plot.rates, ROWS, {"y": "mse"}, "no column 'mse'; give y="),
        (plot.rates, ROWS, {"y": "method"}, "must hold numbers"),
        (plot.rates, ROWS, {"by": "kernel"}, "give by="),
        (plot.rates, ROWS, {"theory": "minimax"}, "must be a slope"),
        (plot.rates, ROWS, {"ax": Figure()}, "one Matplotlib Axes"),
        (plot.rates, ROWS.assign(loss="l1"), {"loss": "l2"}, "no loss 'l2'"),
        (plot.rates, ROWS.assign(n=0), {}, "above zero"),
        (plot.compensated, ROWS.drop(columns="theory"), {}, "fast has no theory"),
        (plot.exponents, {"beta": [np.nan], "slope": [1]}, {}, "no row has a value of 'beta'"),
        (plot.error_against_time, {"seconds": [0], "error": [1]}, {}, "above zero"),
        (plot.tightness, {"statement": ["a"], "ratio": [np.nan]}, {}, "nothing to draw"),
    ],
)
def test_wrong_rows_are_refused_before_a_figure_is_made(draw, rows, options, message):
    before = plt.get_fignums()
    with pytest.raises(ValueError, match=message):
        draw(rows, **options)
    assert plt.get_fignums() == before
