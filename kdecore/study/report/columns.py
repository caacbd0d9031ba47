"""The tidy tables as text, in the same words for LaTeX and for the web page."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from kdecore._utils.tables import Marked, Table
from kdecore._utils.words import LOSS_NAMES, QUANTITY_NAMES
from kdecore.study.tables import Row

Cells = dict[str, str]
"""The text of one row, by each column's heading."""

_FORMULAS: dict[str, str] = {
    "n": Marked("n", latex="$n$"),
    "n/log n": Marked("n/log n", latex=r"$n/\log n$"),
}
_TEXT_HEADINGS = ("Target", "Method", "Less", "Loss", "Quantity", "Against", "Verdict", "Over")
"""A column holds words if its heading starts with one of these, and otherwise numbers."""
_SLOPE_FORMAT = ".3f"
_ERROR_FORMAT = ".2g"
_LONG_COUNT = 10**7
"""A count from this size on is printed in scientific notation."""


def as_text(table: str, rows: Sequence[Row], grid: Iterable[str]) -> Table:
    """Format the rows of the table of that name, and leave out the columns that are empty."""
    formatted = [_cells(table, row, grid) for row in rows]
    all_headings = dict.fromkeys(chain.from_iterable(formatted))
    headings = []
    for heading in all_headings:
        if any(cells.get(heading) for cells in formatted):
            headings.append(heading)

    body = []
    for cells in formatted:
        body.append([cells.get(heading, "") for heading in headings])
    header = [_FORMULAS.get(heading, heading) for heading in headings]
    numeric = [not heading.startswith(_TEXT_HEADINGS) for heading in headings]
    return Table(header, body, numeric)


def grid_label(value: Any) -> str:
    """Write a value of a parameter of the grid as text."""
    if value is None or isinstance(value, float):
        return _number(value, "g")
    return str(value)


def judged(row: Row) -> Row:
    """Return the row with its slope against n/log n as the main one, if the theory uses that."""
    prefix = "log_" if row["against"] == "n/log n" else ""
    return row | {name: row[prefix + name] for name in ("slope", "low", "high", "se")}


def _cells(table: str, row: Row, grid: Iterable[str]) -> Cells:
    cells = {"Target": row["target"]}
    for parameter in grid:
        cells[parameter] = grid_label(row[parameter])
    cells |= TABLES[table](row)
    for trouble in ("failed", "infinite"):
        trials = row.get(trouble, 0)
        cells[trouble.capitalize()] = _count(trials) if trials else ""
    return cells


def _number(value: Any, form: str = ".4g") -> str:
    if value is None or math.isnan(value):
        return ""
    return format(value, form).replace("-", "−").replace("inf", "∞")


def _interval(row: Row, form: str = ".4g") -> str:
    low = _number(row["low"], form)
    high = _number(row["high"], form)
    return f"{low} to {high}" if low else ""


def _count(value: int | None) -> str:
    if value is None:
        return ""
    return f"{value:,}" if value < _LONG_COUNT else f"{value:.3g}"


def _coreset_size(size: int | None, n: int) -> str:
    """Write a coreset's size. The full KDE's size is n, and is left blank."""
    return "" if size == n else _count(size)


def _with_error(row: Row, column: str) -> str:
    value = _number(row[column], ".3g")
    error = _number(row[f"{column}_se"], _ERROR_FORMAT)
    return f"{value} ± {error}" if error else value


def _names(row: Row) -> Cells:
    return {"Target": row["target"], "Method": row["method"], "Loss": _loss(row["loss"])}


def _loss(name: str) -> str:
    """Return our usual name for a loss. Where a formula cannot be set, "$L_1$" reads "L1"."""
    if name not in LOSS_NAMES:
        return name
    usual = LOSS_NAMES[name]
    return Marked(usual.replace("$", "").replace("_", ""), latex=usual)


def _fitted_slope(row: Row) -> Cells:
    return {
        "Slope": _number(row["slope"], _SLOPE_FORMAT),
        "s.e.": _number(row["se"], _SLOPE_FORMAT),
        "95% interval": _interval(row, _SLOPE_FORMAT),
    }


def _uncertainty(row: Row) -> Cells:
    return {"s.e.": _number(row["se"], _ERROR_FORMAT), "95% interval": _interval(row)}


def _slopes(row: Row) -> Cells:
    against: str = row["against"]
    return {
        **_names(row),
        "Quantity": QUANTITY_NAMES[row["quantity"]],
        "Against": _FORMULAS.get(against, against),
        "n": _count(row.get("n")),
        "Theory": _number(row["theory"], _SLOPE_FORMAT),
        **_fitted_slope(judged(row)),
        f"Verdict on {row['scope']}": "" if row["verdict"] is None else row["verdict"],
    }


def _local_slopes(row: Row) -> Cells:
    return {
        **_names(row),
        "Quantity": QUANTITY_NAMES[row["quantity"]],
        "From n": _count(row["n_from"]),
        "To n": _count(row["n_to"]),
        **_fitted_slope(row),
    }


def _risks(row: Row) -> Cells:
    return {
        **_names(row),
        "n": _count(row["n"]),
        "Size": _coreset_size(row["size"], row["n"]),
        "Replicates": _count(row["replicates"]),
        "Risk": _number(row["risk"]),
        **_uncertainty(row),
    }


def _comparisons(row: Row) -> Cells:
    return {
        **_names(row),
        "n": _count(row["n"]),
        "Size": _coreset_size(row["size"], row["n"]),
        "Less": row["other"],
        "Its size": _coreset_size(row["other_size"], row["n"]),
        "Difference": _number(row["difference"]),
        **_uncertainty(row),
    }


def _least_sizes(row: Row) -> Cells:
    return {
        **_names(row),
        "n": _count(row["n"]),
        "Least size": _number(row["least_size"]),
        **_uncertainty(row),
    }


def _bias_variance(row: Row) -> Cells:
    return {
        **_names(row),
        "n": _count(row["n"]),
        "Mean square": _with_error(row, "mse"),
        "Squared bias": _with_error(row, "squared_bias"),
        "Variance": _with_error(row, "variance"),
    }


def _lower_bounds(row: Row) -> Cells:
    return {
        "Target": row["target"],
        "Loss": _loss(row["loss"]),
        "n": _count(row["n"]),
        "Lower bound": _number(row["bound"]),
        "Over": "the target's family" if row["applies"] else "Bumps",
    }


TABLES: dict[str, Callable[[Row], Cells]] = {
    "slopes": _slopes,
    "local_slopes": _local_slopes,
    "risks": _risks,
    "comparisons": _comparisons,
    "least_sizes": _least_sizes,
    "bias_variance": _bias_variance,
    "lower_bounds": _lower_bounds,
}
"""The function that formats a row of each table, by the table's name in `Results`."""
