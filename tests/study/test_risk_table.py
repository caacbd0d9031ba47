"""Tables of risks for a paper, and the test behind their bold entries."""

import math
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from kdecore import plot
from kdecore.study import Pointwise, Results, Study
from kdecore.study.report.ties import tied_with_best
from kdecore.targets import Cusp, Holder

NAME = r"50% of $\x_1$ & a|b, as Hodges–Lehmann had it"


def mean(x):
    return x.mean()


def shifted(x, shift):
    return x.mean() + shift


MEANS = Study(
    targets={"normal": stats.norm(), "laplace": stats.laplace()},
    n=[100, 10_000],
    grid={"shift": [0.0, 1.0]},
    estimand=lambda target: 0.0,
    estimators={"mean": mean, NAME: shifted},
    losses=["squared", "absolute"],
    replicates=6,
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    MEANS.run(folder := tmp_path_factory.mktemp("study"))
    return Results.load(folder)


def bold(losses, numerical_error=0.0):
    return tied_with_best(np.array(losses, dtype=float), [numerical_error] * len(losses))


def test_any_layout_holds_the_studys_own_risks_in_its_order(results):
    table = results.table(rows=["target", "n"], cols=["shift", "method"], loss="absolute")
    risks, errors = table.to_frame(), table.to_frame("se")
    assert list(risks.index) == list(product(["normal", "laplace"], [100, 10_000]))
    assert list(risks.columns) == list(product([0.0, 1.0], ["mean", NAME]))
    for row in results.risks:
        if row["loss"] == "absolute":
            place = (row["target"], row["n"]), (row["shift"], row["method"])
            assert (risks.loc[place], errors.loc[place]) == (row["risk"], row["se"])
    assert table.to_frame("bold").to_numpy().tolist() == [[True, True, True, False]] * 4
    assert results.table().to_frame().index.names == ["loss", "target", "shift", "n"]


def test_bold_follows_the_compared_factor_wherever_it_stands(results):
    chosen = {"target": "normal", "n": 100, "loss": "squared"}
    by_method = results.table("method", "shift", **chosen).to_frame("bold")
    assert by_method.to_numpy().tolist() == [[True, True], [True, False]]
    by_shift = results.table("shift", [], bold="shift", method=NAME, **chosen).to_frame("bold")
    assert by_shift[0].tolist() == [True, False]
    assert "textbf" not in results.table("method", "shift", bold=None, **chosen).to_latex()


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_printed_entries_are_the_risks_in_the_stated_units(results, loss):
    table = results.table(loss=loss, shift=0.0)
    source = table.to_latex()
    [power] = re.findall(r"units of \$10\^\{(-\d)\}\$", source)
    printed = np.array(re.findall(r"([\d.]+) \(([\d.]+)\)", source), dtype=float) * 10 ** int(power)
    np.testing.assert_allclose(printed[:, 0], table.to_frame().to_numpy().ravel(), rtol=0.005)
    np.testing.assert_allclose(printed[:, 1], table.to_frame("se").to_numpy().ravel(), rtol=0.05)
    in_markdown = re.findall(r"[\d.]+ \([\d.]+\)", table.to_markdown())
    assert in_markdown == re.findall(r"[\d.]+ \([\d.]+\)", source)


def test_each_loss_has_its_own_power_of_ten(results):
    source = results.table("loss", target="normal", n=10_000, shift=0.0).to_markdown()
    assert re.search(r"squared \(units of 10⁻[⁴⁵]\)", source)
    assert re.search(r"absolute \(units of 10⁻[²³]\)", source)


def test_names_stay_text_and_labels_hold_mathematics(results):
    labels = {"mean": r"$\bar X$, 100%", "shift": r"$\delta$"}
    table = results.table("method", "shift", target="normal", n=100, loss="squared", labels=labels)
    assert r"50\% of \$\textbackslash{}x\_1\$ \& a\textbar{}b" in table.to_latex()
    assert r"$\bar X$, 100\% &" in table.to_latex()
    assert r"$\delta$ = 1" in table.to_latex()
    assert r"50% of \$\\x\_1\$ & a\|b" in table.to_markdown()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_every_layout_compiles(results, tmp_path):
    tables = [
        results.table(),
        results.table(cols=["loss", "shift", "method"]),
        results.table([], ["n", "method"], target="normal", shift=1.0, loss="squared"),
        results.table(cols=[]),
    ]
    body = "\n\n".join(table.to_latex() + table.caption for table in tables)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text(start + body + r"\end{document}", encoding="ascii")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": ["target", "n", "shift"]}, "add 'loss' to rows or cols, .* loss='squared'"),
        ({"rows": "n", "loss": "squared", "target": "normal"}, "as in shift=0.0"),
        ({"rows": ["n", "method"]}, "named twice"),
        ({"cols": "estimator"}, "cols takes one or more of"),
        ({"loss": "ise"}, r"choose from \['squared', 'absolute'\]"),
        ({"n": 50}, r"no n 50; choose from \[100, 10000\]"),
        ({"n": []}, "no n was chosen"),
        ({"alpha": 1}, "no factor 'alpha'"),
        ({"bold": "loss"}, "cannot be compared"),
    ],
)
def test_an_ambiguous_or_wrong_request_is_refused(results, options, message):
    with pytest.raises(ValueError, match=message):
        results.table(**options)


def test_failed_and_infinite_risks_are_shown_and_are_not_bold():
    def fails(x):
        raise RuntimeError

    def loss(truth, estimate):
        return math.inf if estimate > 5 else abs(estimate)

    estimators = {"fails": fails, "far": lambda x: 9.0, "mean": mean}
    study = replace(MEANS, n=[10], grid=None, estimators=estimators, losses=[loss])
    with pytest.warns(UserWarning, match="failed"):
        table = study.run().table([], target="normal")
    assert re.search(r"\| failed +\| ∞ +\| \*\*", table.to_markdown())


def test_coresets_are_compared_at_each_size_and_a_searchs_sizes_are_left_out():
    point = Pointwise(0.1)
    study = Study(targets=[Cusp()], n=[200], bandwidth=0.05, methods=["random", "quantile"])
    results = replace(study, sizes=[5, 20], losses=["l2", point], replicates=2).run()
    table = results.table("size", loss=point)
    assert table.to_frame().notna().to_numpy().tolist() == [[0, 1, 1], [0, 1, 1], [1, 0, 0]]
    assert re.search(r"\| all +\| [\d.]+ \([\d.]+\) +\| – ", table.to_markdown())
    with pytest.raises(ValueError, match="as in size=5"):
        results.table("n", loss="l2")


@pytest.mark.parametrize("replicates", [6, 16])
def test_bold_agrees_with_holm_on_plain_p_values(replicates):
    rng = np.random.default_rng(0)
    every_sign = np.array(list(product([-1, 1], repeat=replicates)))

    def p_value(first, second):
        if replicates < 16:
            return stats.ttest_rel(first, second).pvalue
        return np.mean(abs(every_sign @ (first - second)) >= abs(sum(first - second)) - 1e-9)

    seen = set()
    for _ in range(30):
        losses = rng.normal(size=(4, replicates)) + rng.uniform(0, 8 / replicates**0.5, (4, 1))
        pairs = list(combinations(range(4), 2))
        adjusted = holm([p_value(losses[a], losses[b]) for a, b in pairs])
        best = losses.mean(axis=1).argmin()
        for (a, b), p in zip(pairs, adjusted, strict=True):
            is_within_monte_carlo_error = replicates >= 16 and 0.025 < p < 0.1
            if best in (a, b) and not is_within_monte_carlo_error:
                assert bold(losses)[a + b - best] == (p > 0.05)
                seen.add(p > 0.05)
    assert seen == {True, False}


def holm(p_values):
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted


@pytest.mark.slow
@pytest.mark.parametrize("replicates", [8, 20])
def test_six_equal_methods_are_all_bold_in_95_percent_of_tables(replicates):
    rng = np.random.default_rng(1)
    losses = rng.normal(size=(500, 1, replicates)) + rng.normal(size=(500, 6, replicates))
    false_alarms = sum(not all(bold(table)) for table in losses)
    assert 0 < false_alarms <= stats.binom.ppf(0.99, 500, 0.05)


@pytest.mark.slow
def test_the_level_is_exceeded_as_the_manual_says_if_equal_risks_differ_much_in_skew():
    losses = np.random.default_rng(2).chisquare(1, size=(300, 6, 32))
    losses[:, 0] = 1
    assert 0.05 < np.mean([not all(bold(table)) for table in losses]) < 0.18


def test_pairing_finds_a_gap_far_below_the_standard_errors():
    shared = np.random.default_rng(0).normal(size=8)
    assert bold([shared, shared + 0.01]) == [True, False]
    assert bold([shared, shared + 0.01], numerical_error=0.01) == [True, True]
    assert bold([shared, shared * (1 + 1e-15)]) == [True, True]


def test_a_few_huge_losses_do_not_hide_that_a_method_is_worse():
    good = np.random.default_rng(0).uniform(size=20)
    assert bold([good, good + np.r_[1e4, np.ones(19)]]) == [True, False]


def test_nothing_is_bold_without_a_comparison():
    assert bold([[1], [2]]) == [False, False]
    assert bold([[1, 2]]) == [False]
    assert bold([[1, 2], [1, math.nan]]) == [False, False]


def test_tables_and_figures_say_which_risks_are_worst_cases():
    def flat(sample):
        return lambda x: 1.0 * (abs(x) <= 0.5)

    targets = {"class": Holder(beta=1, L=4, periodic=True), "one": Cusp()}
    results = Study(targets=targets, n=[4, 8], estimators=[flat], losses=["l1"], replicates=2).run()
    over_class = results.table(target="class")
    assert "worst risk found over the class Holder(beta=1, L=4," in over_class.caption
    assert "$L_1$ worst risk" in over_class.to_latex()
    assert "worst" not in results.table(target="one").to_markdown()
    assert "For a class or a list" in results.table().caption
    assert " & $L_1$ & " in results.to_latex("slopes")

    figure = plot.panels(results, row="target", col="method", figure=Figure())
    assert [ax.get_ylabel() for ax in figure.axes] == ["$L_1$ worst risk", "$L_1$ risk"]
    assert figure.legends[0].get_texts()[0].get_text() == "measured, with its interval"


def test_a_column_has_one_precision(results):
    table = results.table(rows="n", method="mean", loss="absolute", target="normal", shift=0.0)
    rows = table.to_markdown().splitlines()[2:4]
    decimals = [len(digits) for digits in re.findall(r"\.(\d+)", "".join(rows))]
    assert len(decimals) == 4
    assert len(set(decimals)) == 1
