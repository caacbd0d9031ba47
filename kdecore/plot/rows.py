"""Tidy rows of any kind as one table, split into series, with replicates averaged."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore._utils.words import METHOD_NAMES
from kdecore.plot.text import Labels, as_text, named

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = str | Sequence[str]

_USUAL_SERIES_COLUMNS = ("target", "method", "estimator", "kernel", "beta", "dim")
_SYMBOLS = {"beta": r"$\beta$", "dim": "$d$"}


class Series(NamedTuple):
    """The rows of one curve, the values that they share by column, and their name in a legend."""

    rows: "DataFrame"
    key: dict[str, Any]
    label: str


class Summary(NamedTuple):
    """A series at each of its x, in increasing order: the height, and its 95% interval."""

    x: Array
    y: Array
    low: Array
    high: Array


def as_table(rows: Any) -> "DataFrame":
    import narwhals
    import pandas as pd

    if isinstance(rows, str | os.PathLike):
        raise ValueError(
            "rows must be a table, not a path; open a study's folder with "
            "kdecore.study.Results.load, or a CSV file with pandas.read_csv"
        )
    if hasattr(rows, "columns") and not isinstance(rows, pd.DataFrame):
        rows = narwhals.from_native(rows, eager_only=True).to_dict(as_series=False)
    try:
        table = pd.DataFrame(rows).reset_index(drop=True)
    except (TypeError, ValueError):
        raise ValueError(
            f"rows must be a data frame or a list of dicts, not {type(rows).__name__}"
        ) from None
    if table.empty:
        raise ValueError("there are no rows to draw")
    return table


def as_list(value: Any) -> list[Any]:
    """Return the items of a list or a tuple, no items for None, or else the one value."""
    if value is None:
        return []
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(value)
    return [value]


def check_column(table: "DataFrame", name: str, argument: str) -> None:
    """Refuse a name that is no column, and say which argument gave it."""
    if name not in table:
        raise ValueError(
            f"the rows have no column {name!r}; give {argument}= one of {list(table.columns)}"
        )


def first_numeric(table: "DataFrame", names: Sequence[str]) -> str:
    """Return the first name whose column holds numbers, or `names[0]` if none does."""
    numeric = table.select_dtypes("number").dropna(axis=1, how="all")
    return next((name for name in names if name in numeric), names[0])


def numbers(table: "DataFrame", name: str) -> Array:
    """Return a column as floats, or all NaN if the table lacks it."""
    if name not in table:
        return np.full(len(table), np.nan)
    try:
        return table[name].to_numpy(dtype=float, na_value=np.nan, copy=True)
    except (TypeError, ValueError):
        raise ValueError(f"the column {name!r} must hold numbers; choose another") from None


def choose(table: "DataFrame", name: str, wanted: Any) -> "DataFrame":
    """Return the rows whose column holds the wanted value. For a list, they come in its order."""
    import pandas as pd

    present = table[name].drop_duplicates().tolist() if name in table else []
    parts = []
    for value in as_list(wanted):
        if value not in present:
            raise ValueError(f"the rows have no {name} {value!r}; they have {present}")
        parts.append(table[table[name] == value])
    if not parts:
        raise ValueError(f"no {name} was chosen; the rows have {present}")
    return pd.concat(parts)


def choose_or_first(table: "DataFrame", name: str, wanted: Any) -> "DataFrame":
    """Return the rows with the wanted value or, if that is None, with the first row's value."""
    if wanted is not None:
        return choose(table, name, wanted)
    if name in table and table[name].nunique() > 1:
        return choose(table, name, table[name].iloc[0])
    return table


def sweep_columns(table: "DataFrame") -> tuple[list[str], list[str]]:
    """Return a sweep's parameters and its results, which stand before and after "replicate"."""
    names = list(table.columns)
    if "replicate" not in names:
        return [], []
    position = names.index("replicate")
    return names[:position], names[position + 1 :]


def series_columns(
    table: "DataFrame", by: Columns | None, *, parameters: Sequence[str], excluded: Sequence[str]
) -> list[str]:
    """Return the columns that tell series apart.

    Unless the caller gave them in `by`, they are the usual ones, a study's `parameters` and a
    sweep's parameters, without those in `excluded`.
    """
    if by is not None:
        return as_list(by)
    sweep_parameters, _ = sweep_columns(table)
    candidates = dict.fromkeys([*_USUAL_SERIES_COLUMNS, *parameters, *sweep_parameters])
    return [name for name in candidates if name in table and name not in excluded]


def series(table: "DataFrame", by: list[str], labels: Labels | None) -> Iterator[Series]:
    """Split the rows by these columns. A label has the method, and each value that varies."""
    if not by:
        yield Series(table, {}, "")
        return
    for name in by:
        check_column(table, name, "by")
    shown = [name for name in by if name == "method" or table[name].nunique(dropna=False) > 1]
    for values, rows in table.groupby(by, sort=False, dropna=False, observed=True):
        key = dict(zip(by, values, strict=True))
        yield Series(rows, key, label_of({name: key[name] for name in shown}, labels))


def label_of(key: dict[str, Any], labels: Labels | None) -> str:
    """Describe some columns' values, as in "random, d = 2". Missing values are left out."""
    import pandas as pd

    parts = []
    for column, value in key.items():
        if isinstance(value, str):
            usual_name = METHOD_NAMES.get(value) if column == "method" else None
            parts.append(named(value, labels, usual_name))
        elif pd.isna(value) is not True:  # For a list, `isna` gives an array.
            symbol = named(column, labels, _SYMBOLS.get(column))
            shown = f"{value:g}" if isinstance(value, float) else as_text(value)
            parts.append(f"{symbol} = {shown}")
    return ", ".join(parts)


def summary(rows: "DataFrame", x: str, y: str) -> Summary:
    """Return the rows' own heights and intervals, or else their means with Student's intervals."""
    if "replicate" in rows:
        _check_distinct(rows, [x, "replicate"])
    elif "low" in rows and "high" in rows:
        _check_distinct(rows, [x])
        order = np.argsort(numbers(rows, x))
        columns = [numbers(rows, name)[order] for name in (x, y, "low", "high")]
        return Summary(*columns)
    return _means(numbers(rows, x), numbers(rows, y))


def _check_distinct(rows: "DataFrame", columns: list[str]) -> None:
    if rows.duplicated(columns).any():
        raise ValueError(
            f"one curve has several rows at the same {' and '.join(columns)}; name the column that "
            f"tells them apart in by=, or draw fewer rows. The columns are {list(rows.columns)}"
        )


def _means(x: Array, y: Array) -> Summary:
    import pandas as pd
    from scipy.special import stdtrit

    groups = pd.Series(y).groupby(x)
    # Where a replicate is missing, the mean of the others could be biased, so there is none.
    is_complete = groups.count() == groups.size()
    means = groups.mean().where(is_complete)
    t_quantiles = stdtrit(groups.count() - 1, 0.975)
    margins = (groups.sem() * t_quantiles).to_numpy()
    heights = means.to_numpy()
    return Summary(means.index.to_numpy(), heights, heights - margins, heights + margins)
