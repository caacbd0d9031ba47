"""The saved tables as Markdown, for the terminal and for the site."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.baselines import beaten, medians
from kdecore._utils.tables import Table
from kdecore._utils.tables.markdown import table as markdown_table

_ROUNDING = 1e-12
_SLOWEST_SHOWN = 10
_HEADINGS = {
    "ours": "kdecore",
    "name": "measurement",
    "time_ratio": "our time over theirs",
    "coreset": "coreset's seconds",
    "parent": "parent's seconds",
    "method_theirs": "baseline",
    "error_theirs": "its error",
    "seconds_theirs": "its seconds",
}


def read(folder: Path, pattern: str) -> pd.DataFrame:
    """The benchmark tables whose names match, one below another."""
    paths = sorted(folder.glob(f"bench_{pattern}.csv"))
    return pd.concat(map(pd.read_csv, paths), ignore_index=True) if paths else pd.DataFrame()


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | str):
        return str(value)
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if 0 < abs(value) < 1e-3:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    return f"{value:.3g}"


def markdown(table: pd.DataFrame, *, aligned: bool = False) -> str:
    """Three digits of each number. `aligned` pads the cells, for a terminal."""
    if table.empty:
        return "No rows."
    table = table.dropna(axis="columns", how="all")
    header = [_HEADINGS.get(name, str(name).replace("_", " ")) for name in table]
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
    rows = [[*map(_cell, row)] for row in table.itertuples(index=False)]
    return markdown_table(Table(header, rows, numeric), aligned=aligned).rstrip("\n")


def peer_wins(duels: pd.DataFrame) -> pd.DataFrame:
    """The comparisons in which the peer is faster, or more accurate by more than rounding."""
    if duels.empty:
        return duels
    faster = duels.time_ratio > 1
    closer = duels.peer_error + _ROUNDING < duels.error
    on = np.select([faster & closer, faster], ["both", "time"], "error")
    return duels.assign(peer_wins_on=on)[faster | closer]


def _machines(folder: Path) -> str:
    parts: dict[str, list[str]] = {}
    for path in sorted(folder.glob("bench_*_manifest.json")):
        manifest = json.loads(path.read_text(encoding="utf-8"))
        versions = manifest["versions"] | manifest["peers"]
        listed = ", ".join(f"{name} {text}" for name, text in versions.items() if "_" not in name)
        name = path.name.removeprefix("bench_").removesuffix("_manifest.json")
        parts.setdefault(f"{manifest['hardware']}, with {listed}", []).append(f"`{name}`")
    if len(parts) == 1:
        return f"Measured on {next(iter(parts))}."
    return "\n\n".join(f"{', '.join(names)}: measured on {on}." for on, names in parts.items())


def _compression(folder: Path) -> str:
    columns = ["workload", "method", "kept", "error", "reported_error", "seconds"]
    return markdown(read(folder, "compression").filter(columns))


def _with_cells(table: pd.DataFrame) -> pd.DataFrame:
    pairs = zip(table.error, table.seconds, strict=True)
    return table.assign(cell=[f"{_cell(error)} in {seconds:.2g} s" for error, seconds in pairs])


def _curves(folder: Path) -> str:
    """Error and time at √n rows, with a column for each workload."""
    table = read(folder, "curves")
    if table.empty:
        return markdown(table)
    cells = _with_cells(table[table["size"] ** 2 == table.n])
    wide = cells.pivot_table("cell", "method", "workload", aggfunc="first", sort=False)
    return markdown(
        wide.sort_values(by="method", key=lambda names: names.str.lower()).reset_index()
    )


def _baselines(folder: Path) -> str:
    """For each kind of weights, the median error and time, with a column for each method."""
    table = read(folder, "baselines")
    if table.empty:
        return markdown(table)
    cells = _with_cells(medians(table))
    return "\n\n".join(
        markdown(
            part.pivot_table("cell", "workload", "method", aggfunc="first", sort=False)
            .reset_index()
            .rename(columns={"workload": f"{weights} weights"})
        )
        for weights, part in cells.groupby("weights", sort=False)
    )


def _beaten(folder: Path) -> str:
    table = read(folder, "baselines")
    return markdown(table if table.empty else beaten(table))


def _open_problems(folder: Path) -> str:
    """The bounds differ in their fourth digit."""
    table = read(folder, "open_problems")
    names = {"matolcsi_vinuesa": "Matolcsi and Vinuesa", "alphaevolve": "AlphaEvolve"}
    bounds = table.filter(["ours", *names, "record"]).map("{:.4f}".format)
    return markdown(table.assign(**bounds).rename(columns=names))


def _calls(folder: Path) -> str:
    """A row for each call, with our time at the largest size, and the ratio at each size."""
    table = read(folder, "calls")
    if table.empty:
        return markdown(table)
    largest = table[table["size"] == "tenfold"].set_index("call")
    ratios = table.pivot(index="call", columns="size", values="time_ratio")
    ratios = ratios[["small", "large", "tenfold"]].add_prefix("ratio, ")
    summary = largest[["n", "seconds", "peak_MB", "peer"]].join(ratios)
    return markdown(summary.rename(columns={"n": "largest n"}).reset_index())


def _slowest_calls(folder: Path) -> str:
    """The calls that compare worst with their peers, each at the largest size that both run."""
    table = read(folder, "calls")
    if table.empty:
        return markdown(table)
    largest = table.dropna(subset="time_ratio").drop_duplicates("call", keep="last")
    columns = ["call", "n", "seconds", "peer", "peer_seconds", "time_ratio"]
    return markdown(largest.nlargest(_SLOWEST_SHOWN, "time_ratio")[columns])


def _misses(folder: Path) -> str:
    targets = read(folder, "*_targets")
    return markdown(targets if targets.empty else targets[targets.verdict == "MISSED"])


SECTIONS: dict[str, Callable[[Path], str]] = {
    "machine": _machines,
    "compression": _compression,
    "calls": _calls,
    "slowest_calls": _slowest_calls,
    "misses": _misses,
    "curves": _curves,
    "baselines": _baselines,
    "beaten": _beaten,
    "open_problems": _open_problems,
    "wins": lambda folder: markdown(peer_wins(read(folder, "*_peers"))),
    "targets": lambda folder: markdown(read(folder, "*_targets")),
}
"""The tables that are more than one file as it stands. The manual places them."""
