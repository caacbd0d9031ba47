"""The figures, drawn from whichever tables are committed."""

import ast
import importlib
import re
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from benchmarks.contest import CAREFUL_PEER, COREAX, OURS, QUICK_PEER
from kdecore import plot
from paper_figs import slopes, style
from paper_figs.__main__ import FIGURES, RESULTS, main
from paper_figs.tables import Tables
from simulations.__main__ import STUDIES
from tests import public_api
from tests.plot.pdfs import embeds_truetype, inches, smallest_type

ROOT = RESULTS.parents[1]
WIDTH = 6.75


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_fills_the_page_uncut_with_no_type_under_seven_points(name, tmp_path):
    with plot.style(width="page"):
        try:
            figure = importlib.import_module(f"paper_figs.{name}").draw(Tables(RESULTS))
        except FileNotFoundError as error:
            pytest.skip(str(error))
        renderer = FigureCanvasAgg(figure).get_renderer()
        figure.get_layout_engine().execute(figure)
        ink = figure.get_tightbbox(renderer)
        figure.set_layout_engine("none")  # It takes most of the time, so it is done once.
        figure.savefig(pdf := tmp_path / "figure.pdf")
    assert len(figure.legends) <= 1
    assert inches(pdf)[0] == WIDTH
    assert ink.width > 0.95 * WIDTH
    assert (ink.min > -0.03).all()
    assert (ink.max < figure.get_size_inches() + 0.03).all()
    assert embeds_truetype(pdf)
    assert smallest_type(pdf) >= 7


@pytest.mark.slow
def test_two_runs_write_the_same_bytes(tmp_path):
    for out in tmp_path / "a", tmp_path / "b":
        assert run("fsvd", "--out", out, "--previews", out / "small").exit_code == 0
    for file in "fsvd.pdf", "fsvd.png", "small/fsvd.png":
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()
    pdf = (out / "fsvd.pdf").read_bytes()
    assert b"/CreationDate" not in pdf
    with Image.open(out / "fsvd.png") as image:
        assert image.width == 300 * WIDTH


def test_each_missing_table_names_the_command_that_makes_it(tmp_path):
    result = run("--results", tmp_path, "--out", tmp_path / "out")
    assert result.exit_code == 1
    commands = dict(re.findall(r"(\w+): there is no table .*`(.*)`", result.output))
    assert list(commands) == [*FIGURES, "slopes"]
    assert commands["risk_by_size"] == f"python -m simulations exponents --out {tmp_path}"
    assert commands["peers"] == f"python -m benchmarks curves --out {tmp_path}"
    assert commands["tightness"] == f"pytest theory_checks --claims-ledger {tmp_path}/ledger.csv"
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "cannot read"),
        ("method,n\nrandom,1\n", "no column 'x'"),
        ("method,n,x,weight,error\n", "no rows"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, text, cause):
    shutil.copy(RESULTS / "illustrations_curves.csv", tmp_path)
    (tmp_path / "illustrations_points.csv").write_text(text)
    result = run("coresets", "--results", tmp_path, "--out", tmp_path)
    assert result.exit_code == 1
    assert cause in result.output
    assert "python -m simulations illustrations" in result.output


def test_every_method_of_the_benchmark_has_a_look_of_its_own():
    looks = [style.LOOKS[name][1:] for name in (*OURS, QUICK_PEER, CAREFUL_PEER, COREAX)]
    assert len(set(looks)) == len(looks)
    with pytest.raises(ValueError, match="'mine' has no colour"):
        style.in_order(["random", "mine"])


def test_the_table_of_slopes(tmp_path):
    numbers = {"theory": -1 / 3, "measured": -0.25, "low": -0.3, "high": -0.2, "verdict": "MISSED"}
    slope = {"quantity": "risk slope", "method": "caratheodory", "beta": 0.5, **numbers}
    for study in STUDIES:
        rows = [{"quantity": "failures", **numbers}, *[slope] * (study == "exponents")]
        pd.DataFrame(rows).to_csv(tmp_path / f"{study}_checks.csv")
    assert len(slopes.rows(Tables(tmp_path))) == 1
    assert run("slopes", "--results", tmp_path, "--out", tmp_path).exit_code == 0
    markdown = (tmp_path / "slopes.md").read_text(encoding="utf-8")
    assert "| Carathéodory | 0.5 | −0.333 | −0.250 | −0.300 | −0.200 | MISSED |" in markdown
    latex = (tmp_path / "slopes.tex").read_text(encoding="ascii")
    assert r"Method & \ensuremath{\beta} & Theory & Measured & Low & High & Verdict \\" in latex
    assert r"Carath\'eodory & 0.5 & $-$0.333 & $-$0.250" in latex


def dotted_names(source):
    """What a module imports from kdecore, and the attributes that it reads from those names."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.Import):
            imported |= {a.asname or a.name: a.name for a in node.names}
    ours = {name: path for name, path in imported.items() if path.startswith("kdecore")}
    yield from ours.values()
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if ours.get(first) in public_api.MODULES:
                yield f"{ours[first]}.{rest.partition('(')[0]}"


def private_names(source):
    public = {line.partition("(")[0] for line in public_api.PIN.read_text("utf-8").splitlines()}
    return set(dotted_names(source)) - public - set(public_api.MODULES)


def test_the_figures_use_only_public_names():
    for path in (ROOT / "paper_figs").glob("*.py"):
        assert not private_names(path.read_text(encoding="utf-8")), path
    source = (
        "from kdecore import plot; from kdecore.plot.text import power; plot.styles, plot.rates"
    )
    assert private_names(source) == {"kdecore.plot.text.power", "kdecore.plot.styles"}


def test_the_gallery_shows_every_figure():
    page = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\(images/(\w+)\.png\)", page)) >= set(FIGURES)


def test_make_paper_names_every_study():
    line = re.search(r"^STUDIES := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    assert set(re.findall(r"\b[a-z_]+\b", line)) - {"if"} == set(STUDIES)
