"""The manual's tables, from simulations/results.

A page asks for one by a link on a line of its own, with the title "table" or "table: NAME". The
site puts the table above the link. If the line `<!-- table -->` comes before the link, then
`make quotes` also writes the table between the two, so that it can be read in the repository.
"""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import pandas as pd

from benchmarks import page
from benchmarks.__main__ import BENCHMARKS
from docs.tools import findings, papers
from docs.tools.examples import DOCS, ROOT
from theory_checks import ledger

RESULTS = ROOT / "simulations" / "results"
LINK = re.compile(r'^\[[^]]+\]\((?P<path>\S+) "table(?:: (?P<name>\w+))?"\)$', re.M)
WRITTEN = re.compile(rf"^<!-- table -->\n(?s:.*?)(?P<link>{LINK.pattern})", re.M)

_DATA_NAMES = {"htru2": "HTRU2", "skin": "Skin", "cod_rna": "cod-rna"}
_ROUNDING = 1e-14
"""A fit's relative error is printed as 0 if it is smaller than this."""


def _plain(path: Path) -> str:
    table = pd.read_csv(path)
    if path.stem.endswith("_checks"):
        table = table[["check", "theory", "measured", "low", "high", "verdict"]]
    return page.markdown(table)


def _wide(table: pd.DataFrame, values: str, rows: list[str], columns: str) -> pd.DataFrame:
    return table.pivot_table(values, rows, columns, aggfunc="first", sort=False).reset_index()


def _stacked(folder: Path, pattern: str) -> pd.DataFrame:
    tables = map(pd.read_csv, sorted(folder.glob(pattern)))
    return pd.concat(tables).replace({"dataset": _DATA_NAMES})


def _default_losses(path: Path) -> str:
    headings = {
        "columns": "scaling",
        "shift": "default shift",
        "largest_shift": "largest default shift",
        "far_error": "default far error",
    }
    return page.markdown(pd.read_csv(path).rename(columns=headings))


def _matched(path: Path) -> str:
    table = pd.read_csv(path).replace({"dataset": _DATA_NAMES})
    cases = table.drop(columns="replicate").groupby(["dataset", "loss", "queries"])
    return page.markdown(cases.median().assign(matched_at_worst=cases.matched.max()).reset_index())


def _gains(folder: Path) -> str:
    table = _stacked(folder, "losses_*_gains.csv")
    uniform = (table.error * table.measured).groupby([table.dataset, table.loss]).first()
    table = table.assign(heading=table.method + ", gain over uniform")
    wide = _wide(table, "measured", ["dataset", "loss", "size", "trials"], "heading")
    return page.markdown(wide.join(uniform.rename("uniform's error"), on=["dataset", "loss"]))


def _times(folder: Path) -> str:
    table = _stacked(folder, "losses_*_times.csv").dropna()
    table = table.assign(error=table.error.mask(table.error.abs() < _ROUNDING, 0.0))
    cells = [f"{row.seconds:.2g} ({row.error:.1g})" for row in table.itertuples()]
    table = table.assign(cell=cells, case=table.dataset + ", " + table.loss)
    return page.markdown(_wide(table, "cell", ["route"], "case"))


def _others(folder: Path) -> str:
    """Each benchmark that has tables and no section of its own, under its module's summary."""
    linked, parts = (DOCS / "performance.md").read_text(encoding="utf-8"), []
    for name in BENCHMARKS:
        paths = [path for path in folder.glob(f"bench_{name}*.csv") if "targets" not in path.name]
        if paths and f"bench_{name}" not in linked:
            summary = str(import_module(f"benchmarks.{name}").__doc__).splitlines()[0]
            parts += [f"### `{name}`", summary, *map(_plain, sorted(paths))]
    return "\n\n".join(parts)


def _in_its_folder(section: Callable[[Path], str]) -> Callable[[Path], str]:
    return lambda path: section(path if path.is_dir() else path.parent)


NAMED: dict[str | None, Callable[[Path], str]] = {
    None: _plain,
    **findings.TABLES,
    "default_losses": _default_losses,
    "matched": _matched,
    "gains": _gains,
    "times": _times,
    "others": _others,
    "ledger": lambda path: ledger.as_markdown(ledger.read(path)),
    "papers": lambda path: papers.as_markdown(),
    **{name: _in_its_folder(section) for name, section in page.SECTIONS.items()},
}


def _table_of(link: re.Match[str]) -> str:
    return NAMED[link["name"]](DOCS / link["path"])


def written(text: str) -> str:
    """A page of docs/, with the tables that it shows in the repository brought up to date."""
    return WRITTEN.sub(lambda old: f"<!-- table -->\n\n{_table_of(old)}\n\n{old['link']}", text)


def unwritten(text: str) -> str:
    """A page of docs/, with a bare link in place of each table that was written into it."""
    return WRITTEN.sub(r"\g<link>", text)


def filled(text: str) -> str:
    """A page of docs/, with its tables. A file stays linked, for the reader to download."""

    def table(link: re.Match[str]) -> str:
        path = DOCS / link["path"]
        source = f"\n\n[{path.name}]({link['path']})" if path.suffix == ".csv" else ""
        return _table_of(link) + source

    return LINK.sub(table, unwritten(text))
