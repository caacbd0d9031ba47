"""Results in a folder, in LaTeX and on a web page."""

import shutil
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

from kdecore import plot
from kdecore.study import Results, Study, estimators
from kdecore.study.report import columns
from kdecore.targets import Lacunary

OLD = Path(__file__).parents[1] / "fixtures" / "1d9b932" / "study"
OLD_STUDY = Study(
    targets=[Lacunary()],
    n=[200, 800],
    bandwidth=lambda n: 0.09 * n ** (-1 / 3),
    methods=["random", "quantile"],
    sizes=[50],
    replicates=3,
)
NAME = r"=<script>50% of $\x_1$ & more"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def results(folder):
    return Study(
        targets=[Lacunary()],
        n=[100, 400],
        estimators={NAME: estimators.Histogram(1.0)},
        losses=["l2", "sup"],
        bandwidth=0.02,
        methods=["random"],
        tolerance=0.01,
        replicates=4,
    ).run(folder)


def test_a_loaded_study_has_the_same_tables(results, folder):
    loaded = Results.load(folder)
    for table in "losses", *columns.TABLES:
        assert getattr(loaded, table) == getattr(results, table) != []


def assert_saved(results, tables, leave_out=(), folder=OLD):
    for table in tables:
        saved = pd.read_csv(folder / f"{table}.csv").drop(
            columns=["error", *leave_out], errors="ignore"
        )
        found = pd.DataFrame(getattr(results, table))[saved.columns]
        pd.testing.assert_frame_equal(found, saved, check_dtype=False, rtol=1e-5)


def test_an_earlier_releases_folder_gives_the_tables_that_it_holds():
    assert_saved(Results.load(OLD), ["losses", "risks"])
    # That folder does not say which sizes a search tried, so an interval may rest on one more.
    assert_saved(Results.load(OLD), ["least_sizes", "slopes"], leave_out=["low", "high"])


def test_the_last_releases_folder_gives_every_table_that_it_holds_and_again_when_saved(tmp_path):
    last = OLD.parents[1] / "4b52dbb" / "study"
    tables = [path.stem for path in last.glob("*.csv")]
    Results.load(last).save(tmp_path)
    for results in Results.load(last), Results.load(tmp_path):
        assert_saved(results, tables, leave_out=["verdict"], folder=last)


def test_an_earlier_releases_study_draws_the_same_samples():
    assert_saved(OLD_STUDY.run(), ["losses", "risks"], leave_out=["low", "high"])


def test_an_earlier_releases_folder_can_be_shown():
    old = Results.load(OLD)
    assert "least size" in old.to_latex()
    assert len(plot.panels(old).axes) == 2
    assert old.table().to_frame().loc[800, "full"] == pytest.approx(0.239, abs=5e-4)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("kept", [0.0, 0.5, 0.97])
def test_a_table_that_is_cut_short_is_refused(kept, old, results, folder, tmp_path):
    copy = shutil.copytree(OLD if old else folder, tmp_path / "copy")
    lines = (copy / "losses.csv").read_text().splitlines(keepends=True)
    (copy / "losses.csv").write_text("".join(lines[: int(kept * len(lines))]))
    with pytest.raises(ValueError, match="run it again"):
        Results.load(copy)
    with pytest.raises(FileNotFoundError, match="has finished"):
        Results.load(tmp_path)


def test_latex_has_the_theory_beside_each_slope_and_keeps_a_name_as_text(results):
    start, top, head, middle, *rows, bottom, end = results.to_latex("slopes").splitlines()
    assert [top, middle, bottom, end] == [
        r"\toprule",
        r"\midrule",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert start == r"\begin{tabular}{lllllrrrrl}"
    first, second, *_ = (
        dict(zip(head.split(" & "), row.split(" & "), strict=True)) for row in rows
    )
    assert (
        first["Method"]
        == r"=\textless{}script\textgreater{}50\% of \$\textbackslash{}x\_1\$ \& more"
    )
    assert first["Theory"] == "$-$0.333"
    assert first["Slope"] == f"$-${-results.slopes[0]['slope']:.3f}"
    assert second["Slope"] == f"$-${-results.slopes[1]['log_slope']:.3f}"
    with pytest.raises(ValueError, match="least_sizes"):
        results.to_latex("sizes")


def test_the_page_needs_no_other_file_and_keeps_a_name_as_text(results, tmp_path):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    results.report(tmp_path / "new" / "report.html", title=NAME)
    parser.feed((tmp_path / "new" / "report.html").read_text(encoding="utf-8"))
    links = [found[key] for _, found in tags for key in ("src", "href") if key in found]
    assert [link[:22] for link in links] == ["data:image/png;base64,"]
    assert [tag for tag, _ in tags].count("table") == 7
    assert "script" not in dict(tags)
    assert {NAME, "Manifest", results.slopes[0]["verdict"]} <= set(texts)
