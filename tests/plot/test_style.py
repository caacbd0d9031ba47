"""The journal style, judged by the files that it writes."""

import pickle
import shutil
import subprocess
import sys
from itertools import combinations

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from kdecore import plot
from kdecore.study import Study, estimators
from kdecore.targets import Lacunary
from tests.plot.pdfs import embeds_truetype, inches, smallest_type

ROWS = [{"n": 10**k, "risk": 10 ** (-k / 2)} for k in range(2, 9)]

# Machado, Oliveira and Fernandes (2009) at full severity. They act on linear RGB.
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    "greyscale": [[0.2126, 0.7152, 0.0722]] * 3,
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def least_distance(colours, vision):
    """In CIELAB, where about 2 can just be seen."""
    rgb = to_rgba_array(colours)[:, :3]
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = np.clip(linear @ np.transpose(VISIONS[vision]), 0, 1) @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    return min(np.linalg.norm(a - b) for a, b in combinations(lab, 2))


@pytest.mark.parametrize("vision", VISIONS)
def test_the_colours_differ_from_each_other_and_from_the_paper(vision):
    with plot.style():
        colours = mpl.rcParams["axes.prop_cycle"].by_key()["color"]
    assert least_distance([*colours, "white"], vision) > (10 if vision == "greyscale" else 20)


@pytest.mark.parametrize("vision", ["protanopia", "deuteranopia", "greyscale"])
def test_matplotlibs_own_colours_would_fail(vision):
    assert least_distance([f"C{place}" for place in range(6)], vision) < 10


def test_the_style_ignores_and_restores_the_users_settings():
    with mpl.rc_context({"text.color": "red", "savefig.bbox": "tight"}):
        before = dict(mpl.rcParams)
        with plot.style(width=4, height=3):
            assert (mpl.rcParams["text.color"], mpl.rcParams["figure.figsize"]) == ("black", [4, 3])
        assert dict(mpl.rcParams) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [({"name": "poster"}, "journal"), ({"width": "half"}, "column"), ({"height": 0}, "height")],
)
def test_a_wrong_style_is_refused(options, message):
    with pytest.raises(ValueError, match=message), plot.style(**options):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("axes", [lambda: None, plt.axes, lambda: Figure().subplots()])
def test_saving_after_the_block_gives_the_same_file(axes, tmp_path):
    figures = []
    for _ in range(2):
        with plot.style():
            figures.append(plot.rates(ROWS, axes(), labels={"risk": r"$\|f\|_\beta$"}).figure)
    with plot.style():
        figures[0].savefig(tmp_path / "in.pdf", metadata={"CreationDate": None})
    with mpl.rc_context({"savefig.bbox": "tight", "font.size": 5}):
        figures[1].savefig(tmp_path / "after.pdf", metadata={"CreationDate": None})
    assert (tmp_path / "in.pdf").read_bytes() == (tmp_path / "after.pdf").read_bytes()
    assert embeds_truetype(tmp_path / "after.pdf")
    assert smallest_type(tmp_path / "after.pdf") == 7


@pytest.mark.slow
def test_the_checks_reject_matplotlibs_defaults(tmp_path):
    figure = Figure()
    figure.text(0.5, 0.5, "$10^3$", size=8)
    figure.savefig(tmp_path / "plain.pdf")
    assert not embeds_truetype(tmp_path / "plain.pdf")
    assert smallest_type(tmp_path / "plain.pdf") < 7


@pytest.mark.slow
def test_any_figure_of_pyplots_keeps_the_style_even_when_pickled(tmp_path):
    with plot.style():
        plt.loglog([1, 1e6])
    pickle.loads(pickle.dumps(plt.gcf())).savefig(tmp_path / "own.pdf")
    assert embeds_truetype(tmp_path / "own.pdf")
    assert smallest_type(tmp_path / "own.pdf") == 7


@pytest.mark.slow
@pytest.mark.parametrize("is_saved_in_style", [False, True])
def test_pages_opened_outside_the_style_embed_truetype(is_saved_in_style, tmp_path):
    with PdfPages(tmp_path / "pages.pdf") as pages:
        with plot.style():
            figure = plot.rates(ROWS).figure
            if is_saved_in_style:
                pages.savefig(figure)
        pages.savefig(figure)
    assert embeds_truetype(tmp_path / "pages.pdf")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_pages_that_are_not_ours_keep_their_text(tmp_path):
    ours, theirs = Figure(), Figure()
    plot.styles.keep(ours)
    ours.text(0.1, 0.5, "Ours β")
    theirs.text(0.1, 0.5, "Theirs")
    with PdfPages(tmp_path / "pages.pdf") as pages:
        for figure in theirs, ours, theirs:
            pages.savefig(figure)
    text = subprocess.check_output(["pdftotext", tmp_path / "pages.pdf", "-"], encoding="utf-8")
    assert text.split() == ["Theirs", "Ours", "β", "Theirs"]


@pytest.mark.slow
def test_ten_lines_turn_saved_rows_into_a_one_column_pdf(tmp_path):
    histogram = {r"costs $\oops$": estimators.Histogram(beta=1.0)}
    study = Study(
        targets=[Lacunary(1.0)], n=[100, 1000, 100_000], estimators=histogram, replicates=3
    )
    results = study.run(tmp_path / "out")
    script = """
import kdecore
results = kdecore.study.Results.load("out")
with kdecore.plot.style("journal"):
    kdecore.plot.rates(results, ax=None).figure.savefig("rates.pdf")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert inches(tmp_path / "rates.pdf")[0] == 3.25
    assert embeds_truetype(tmp_path / "rates.pdf")
    assert smallest_type(tmp_path / "rates.pdf") >= 7
    figure = plot.panels(results, title=r"$\beta = 1$")
    figure.savefig(tmp_path / "panels.pdf")
    assert embeds_truetype(tmp_path / "panels.pdf")
    assert figure.get_suptitle() == r"$\beta = 1$"
