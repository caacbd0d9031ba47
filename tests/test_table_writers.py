import csv as plain_csv
import html
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt

from kdecore._utils.tables import Marked, Table, csv, latex, markdown
from kdecore._utils.tables.phrases import with_formulas
from kdecore.study import sweep
from kdecore.testing import ledger

PIECES = [
    *"=+-@'\"\\|*_<>`$~[](){}&#%^!:,;a1 \t\r\n",
    "~~",
    "&lt;",
    "--",
    "α",
    "≤",
    "ℓ₂",
    "ᵀ",
    "中",
]


def texts(count):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(PIECES, rng.integers(1, 7))) for _ in range(count)]


def test_csv_holds_no_formula_and_reads_back():
    cells = texts(3000)
    file = io.StringIO(newline="")
    csv.write(file, ["=a", "number"], ([cell, -1e-5] for cell in cells))
    file.seek(0)
    assert csv.read(file) == [{"=a": cell, "number": "-1e-05"} for cell in cells]
    file.seek(0)
    for cell, _ in plain_csv.reader(file):
        assert not re.match(r"\s*[-+=@]", cell) or float(cell)


def test_a_markdown_reader_shows_each_cell_as_it_was_given():
    cells = [cell for cell in texts(3000) if not re.search(r"`[\w.]+`", cell)]
    written = markdown.table(Table(["~~s~~"], [[cell] for cell in cells], [False]))
    page = MarkdownIt().enable(["table", "strikethrough"]).render(written)
    shown = re.findall(r"<t[hd]>(.*)</t[hd]>", page)
    assert not any("<" in cell for cell in shown)
    assert list(map(html.unescape, shown)) == ["~~s~~", *(" ".join(c.split()) for c in cells)]


@pytest.mark.parametrize(
    ("cell", "in_latex", "in_markdown"),
    [
        (
            "α ≤ ℓ₂",
            r"\ensuremath{\alpha} \ensuremath{\leq} \ensuremath{\ell}\textsubscript{2}",
            "α ≤ ℓ₂",
        ),
        ("--a_b", r"-{}-a\_b", r"--a\_b"),
        ("a–b", r"a\textendash{}b", "a–b"),
        (with_formulas("5% of $|x|$ & y"), r"5\% of $|x|$ \& y", r"5% of $\vert{}x\vert{}$ & y"),
        ("中", r"\texttt{U+4E2D}", "中"),
        (Marked("n", latex="$n$"), "$n$", "n"),
        (Marked.bold("5%*"), r"\textbf{\boldmath 5\%{*}}", r"**5%\***"),
    ],
)
def test_a_cell_in_each_format(cell, in_latex, in_markdown):
    assert (latex.text(cell), markdown.text(cell)) == (in_latex, in_markdown)


def test_only_a_number_is_set_with_a_power_of_ten():
    table = Table(["a", "b"], [["1e-05", "1e-05"], ["", "2e+12"]], [False, True])
    rows = latex.tabular(table).splitlines()[4:6]
    assert rows == [r"1e-05 & 1$\times10^{-5}$ \\", r" & 2$\times10^{12}$ \\"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_whatever_the_text(tmp_path):
    blocks = [(0xA0, 0x250), (0x370, 0x460), (0x2000, 0x2B00), (0x1D400, 0x1D500)]
    signs = [chr(code) for start, stop in blocks for code in range(start, stop)]
    cells = texts(400) + ["a".join(signs[start : start + 8]) for start in range(0, len(signs), 8)]
    table = Table(["[a]"], [[cell] for cell in ["(b)", *cells]], [False])
    body = latex.longtable(table, [1], caption="50%") + latex.tabular(table._replace(rows=[["*"]]))
    start = r"\documentclass{article}\usepackage{amssymb,array,booktabs,longtable}\begin{document}"
    (tmp_path / "a.tex").write_text(start + body + r"\end{document}", encoding="ascii")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


def test_a_sweep_and_a_ledger_use_the_writers(tmp_path):
    sweep(lambda rng: {"=a": "@b"}, {}, out=tmp_path)
    assert (tmp_path / "rows.csv").read_text() == "replicate,'=a\n0,'@b\n"
    rows = [{"paper": "", "statement": "~~s~~", "verdict": "refuted"}]
    assert r"| \~\~s\~\~ |" in ledger.as_markdown(rows)
