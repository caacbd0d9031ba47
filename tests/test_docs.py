"""The manual's examples run, its links lead somewhere, and its figures are those of the tables."""

import re
import shutil

import pandas as pd
import pytest

from benchmarks import page as benchmark_tables
from docs.tools import examples, pages, papers, quotes, reference, tables
from docs.tools.examples import BLOCK, DOCS, ROOT
from theory_checks.statements import NUMBERED

TEXT = {page: page.read_text(encoding="utf-8") for page in examples.pages()}
README = TEXT[ROOT / "README.md"]


def over(chosen):
    return pytest.mark.parametrize("page", list(chosen), ids=lambda page: page.name)


@pytest.mark.slow
@over(
    page
    for page, text in TEXT.items()
    if examples.blocks(text) and page.parent.name not in examples.RUN_BY_THE_SITE
)
def test_examples_run(page, tmp_path):
    examples.run(TEXT[page], tmp_path)


def test_no_block_escapes_by_its_language():
    languages = {block["language"] for text in TEXT.values() for block in BLOCK.finditer(text)}
    assert languages <= {"python", "sh", "text", "{toctree}"}


def test_the_site_shows_what_an_example_prints_and_draws(tmp_path):
    text = "```python\nx = 6\n```\n\n```python\nprint(7 * x)\nopen('a.png', 'w').close()\n```\n"
    shown = pages.with_output(text, tmp_path, "here")
    assert shown == f"{text}\n```output\n42\n```\n\n![a.png](here/a.png)\n"


@pytest.mark.parametrize("block", ["python\nraise RuntimeError", "sh\nfalse"])
def test_an_example_that_fails_stops_the_site(block, tmp_path):
    with pytest.raises(RuntimeError):
        pages.with_output(f"```{block}\n```\n", tmp_path, "here")


def test_bars_are_escaped_in_text_and_kept_in_formulas_and_code():
    kept = ["", ":math:`a +", "|b|` or ``c | d``", "", ".. math:: |e|", "", ">>> 1 | 2", "3 * 4"]
    lines = ["Both |x| and m*", *kept]
    reference.escape(None, "function", "name", None, None, lines)
    assert lines == [r"Both \|x\| and m\*", *kept]


def prose(page):
    return BLOCK.sub("", TEXT[page.resolve()])


@over(TEXT)
def test_links_lead_somewhere(page):
    text = re.sub(r"\$[^$]+\$", "", prose(page))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)$", prose(target), re.MULTILINE)
            assert anchor in map(papers.anchor, headings), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    topics = {page.name for page in DOCS.glob("*.md")} - {
        "index.md",
        "contributing.md",
        "changelog.md",
    }
    assert [name for name in topics if f"docs/{name}" not in README] == []


@over(TEXT)
def test_quoted_figures_are_those_of_the_tables(page):
    assert quotes.faults(TEXT[page]) == [], "run `make quotes`, and reread the sentences"


@over(TEXT)
def test_written_tables_are_those_of_the_files(page):
    assert tables.written(TEXT[page]) == TEXT[page], "run `make quotes`, and reread the sentences"


def test_a_table_is_written_once_and_only_where_it_is_asked_for():
    link = '[file](../simulations/results/bench_noise.csv "table")'
    page = tables.written(f"{link}\n\n<!-- table -->\n| stale |\n\n{link}\n\nAfter.\n")
    assert "stale" not in page
    assert tables.unwritten(page) == f"{link}\n\n{link}\n\nAfter.\n"
    assert tables.filled(page).count("\n|") == 2 * page.count("\n|") - 1


@pytest.mark.slow
def test_a_wrong_figure_is_rejected_and_mended():
    first = quotes.QUOTE.search(README)
    wrong = README.replace(first[0], "9" + first[0], 1)
    assert [fault.split()[0] for fault in quotes.faults(wrong)] == [first["name"]]
    assert quotes.refreshed(wrong) == README


@pytest.mark.slow
def test_a_figure_is_rejected_once_its_table_changes(tmp_path):
    shutil.copytree(tables.RESULTS, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["runs"])
    table = pd.read_csv(tmp_path / "bench_streaming.csv")
    table.assign(seconds=2 * table.seconds).to_csv(tmp_path / "bench_streaming.csv", index=False)
    assert [fault.split()[0] for fault in quotes.faults(README, tmp_path)] == ["stream.seconds"]


@pytest.mark.parametrize("text", ["It takes 2.5 s.", "in 3 GB", "| error 0.005 |", "error 2e-14."])
def test_a_measurement_that_names_no_table_is_rejected(text):
    assert len(quotes.faults(text)) == 1


def test_every_summary_of_the_benchmarks_is_shown():
    pages = DOCS / "performance.md", DOCS / "function-inequalities.md"
    shown = {link["name"] for page in pages for link in tables.LINK.finditer(TEXT[page])}
    assert shown >= set(benchmark_tables.SECTIONS)


def test_the_map_has_every_numbered_statement():
    named = re.findall(r"^\| (\w+)&nbsp;(\d+) \|[^|]*\| \S", papers.as_markdown(), re.MULTILINE)
    assert list(map(" ".join, named)) == NUMBERED["density"] + NUMBERED["near-convex"]


@pytest.mark.parametrize(
    ("listed", "statement", "name"),
    [
        (papers.CODE, "Theorem 7", "methods.Doubling"),
        (papers.FIGURES, "Theorem 7", "doubling"),
        (papers.CODE, "Theorem 8", "methods.Halving"),
    ],
)
def test_the_map_cannot_name_what_does_not_exist(listed, statement, name, monkeypatch):
    monkeypatch.setitem(listed["density"], statement, name)
    with pytest.raises(LookupError, match="has no"):
        papers.as_markdown()
