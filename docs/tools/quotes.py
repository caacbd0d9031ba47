"""The measured figures that the pages quote. `make quotes` brings them up to date.

A page follows each figure with a comment that names it, as in ``0.005<!-- quakes.error -->``.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from docs.tools.examples import BLOCK, pages
from docs.tools.tables import RESULTS, unwritten, written
from kdecore.study import atomic_path

QUOTE = re.compile(r"(?P<figure>-?\d[\d,.e-]*)?<!-- (?!table )(?P<name>[\w.]+) -->")
MEASURED = re.compile(r"\d (?:s|GB)\b|\berror \d[\d.e-]*+(?!<)")
"""A time, a memory or an error with no comment after its figure."""

_NAMES = {
    "published": ("published_checks", {"check": "Problems that agree, of 12"}),
    "theorem3": ("exponents_checks", {"quantity": "the same with the Gaussian"}),
    "million": ("bench_baselines", {"workload": "mix(2, 4^10)", "method": "adaptive"}),
    "million.fast": ("bench_baselines", {"workload": "mix(2, 4^10)", "method": "adaptive, fast"}),
    "million.grid": ("bench_baselines", {"workload": "mix(2, 4^10)", "method": "grid cells, NNLS"}),
    "quakes": ("bench_baselines", {"workload": "quakes, 4^7", "method": "adaptive"}),
    "quakes.kmeans": ("bench_baselines", {"workload": "quakes, 4^7", "method": "k-means, NNLS"}),
    "quakes.recomb": ("bench_baselines", {"workload": "quakes, 4^7", "method": "recomb_thin"}),
    "quakes.halving": ("bench_baselines", {"workload": "quakes, 4^7", "method": "halving"}),
    "quakes.g2": (
        "bench_baselines",
        {"workload": "quakes, 4^7", "method": "Compress++ g=2, refined"},
    ),
    "quakes.g4": (
        "bench_baselines",
        {"workload": "quakes, 4^7", "method": "Compress++ g=4, refined"},
    ),
    "grid": (
        "bench_evaluation_peers",
        {"case": "mix(2, 1,000,000) to 256 × 256 nodes, gaussian", "ours": "grid, tol=1e-06"},
    ),
    "default": ("bench_default_risk", {"n": 2000, "over the 15 densities": "geometric mean"}),
    "default.worst": ("bench_default_risk", {"n": 2000, "over the 15 densities": "worst"}),
    "sums.8": ("bench_exact_sums", {"dim": 8}),
    "sums.128": ("bench_exact_sums", {"dim": 128}),
    "stream": ("bench_streaming", {"n": 10**8}),
    "claims.first": ("bench_inequalities", {"claim": "The first set"}),
    "claims.harder": ("bench_inequalities", {"claim": "The harder set"}),
    "claims.unseen": ("bench_inequalities", {"claim": "The unseen set"}),
}
"""The rows of a table. "NAME.COLUMN" quotes the median of a column over them."""


def _rows(folder: Path, table: str, wanted: dict[str, Any]) -> pd.DataFrame:
    rows = pd.read_csv(folder / f"{table}.csv")
    rows = rows[(rows[list(wanted)] == pd.Series(wanted)).all(axis="columns")]
    if rows.empty:
        raise LookupError(f"{table}.csv has no row with {wanted}; was it made without --data?")
    return rows


def _count(table: str, query: str) -> Callable[[Path], float]:
    """Quote the number of a table's rows that match a query."""
    return lambda folder: len(pd.read_csv(folder / f"{table}.csv").query(query))


def _lemmas(query: str) -> Callable[[Path], float]:
    return _count("bench_proofs", query)


def _exponents(query: str) -> Callable[[Path], float]:
    return _count("exponents_checks", f"quantity == 'least size slope' and {query}")


def _lipschitz_constant(column: str) -> Callable[[Path], float]:
    """Quote a bound on the Lipschitz class's minimax MISE, in units of its rate."""

    def constant(folder: Path) -> float:
        row = _rows(folder, "lower_bounds", {"case": "Lipschitz", "n": 10**6}).iloc[0]
        return float(row[column] / row.unit)

    return constant


_DERIVED: dict[str, Callable[[Path], float]] = {
    "exponents.cells": _exponents("theory > 0"),
    "exponents.agree": _exponents("verdict == 'agrees'"),
    "exponents.undecided": _exponents("verdict == 'undecided'"),
    "exponents.disagree": _exponents("verdict == 'disagrees'"),
    "exponents.rejected": _count("exponents_checks", "verdict == 'control disagrees'"),
    "published.rejected": _count("published_checks", "verdict == 'control disagrees'"),
    "lipschitz.lower": _lipschitz_constant("bound"),
    "lipschitz.upper": _lipschitz_constant("upper"),
    "flawed.exposed": _count("bench_worst_case", "kind == 'flawed' and verdict == 'disagrees'"),
    "flawed.hidden": _count("bench_worst_case", "kind == 'flawed' and on_one == 'agrees'"),
    "sound.agree": _count("bench_worst_case", "kind == 'sound' and verdict == 'agrees'"),
    "functions.reached": _count("bench_functions", "gap <= tolerance"),
    "ledger.refuted": _count("ledger", "paper == 'near-convex' and verdict == 'refuted'"),
    "proofs.proved": _lemmas("set == 'development' and status == 'proved'"),
    "proofs.quick": _lemmas("set == 'development' and status == 'proved' and seconds <= 2"),
    "proofs.held_out": _lemmas("set == 'held out' and status == 'proved'"),
    "proofs.algebraic": _lemmas("triples.notna()"),
    "proofs.algebraic.ours": _lemmas("triples.notna() and status == 'proved'"),
    "proofs.algebraic.triples": _lemmas("triples == 'proved'"),
}


def figure(name: str, folder: Path = RESULTS) -> str:
    """A count in full, and anything else to two digits."""
    rows, _, column = name.rpartition(".")
    if name in _DERIVED:
        value = _DERIVED[name](folder)
    elif rows in _NAMES:
        value = _rows(folder, *_NAMES[rows])[column].median()
    else:
        raise LookupError(f"no figure is called {name}; define it in {__file__}")
    if value == int(value):
        return f"{value:,.0f}"
    if abs(value) < 1e-4:
        return np.format_float_scientific(float(f"{value:.0e}"), trim="-", exp_digits=1)
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def refreshed(text: str, folder: Path = RESULTS) -> str:
    return QUOTE.sub(lambda quote: f"{figure(quote['name'], folder)}<!-- {quote['name']} -->", text)


def faults(text: str, folder: Path = RESULTS) -> list[str]:
    """Each figure that differs from its table, and each measurement that names no table."""
    text = BLOCK.sub("", unwritten(text))
    stale = [
        f"{name} is quoted as {quoted}, and its table has {figure(name, folder)}"
        for quoted, name in QUOTE.findall(text)
        if quoted != figure(name, folder)
    ]
    return stale + [f"{found!r} names no table" for found in MEASURED.findall(text)]


if __name__ == "__main__":
    for page in pages():
        old = page.read_text(encoding="utf-8")
        for fault in faults(old):
            print(f"{page.name}: {fault}")
        if (new := written(refreshed(old))) != old:
            with atomic_path(page) as scratch:
                scratch.write_text(new, encoding="utf-8")
