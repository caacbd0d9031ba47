"""Tidy rows of any kind as one table, split into series, with replicates averaged."""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.plot.axes import Labels, as_text, named

if TYPE_CHECKING:
    from pandas import DataFrame

_SERIES = ("target", "method", "estimator", "kernel", "beta", "dim")
_SYMBOLS = {"beta": r"$\beta$", "dim": "$d$"}
_NAMES = {"full": "full KDE"}


class Series(NamedTuple):
    """The rows of one curve, the values that they share, and their name in a legend."""

    rows: "DataFrame"
    key: dict[str, Any]
    label: str


def is_study(rows: Any) -> bool:
    return hasattr(type(rows), "local_slopes")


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


def slopes_of(results: Any, x: str = "n") -> "DataFrame":
    """A study's slopes against x, each the fit that its theory is about, with its β and d."""
    abscissae = (x, "n/log n") if x == "n" else (x,)
    rows = [row for row in results.slopes if row["against"] in abscissae]
    if not rows:
        raise ValueError(f"there is no slope to draw; give the study two or more {x}")
    table = as_table(rows)
    for name in ("slope", "low", "high"):
        table[name] = table[name].where(table.against == x, table[f"log_{name}"]).astype(float)
    settings = {setting["target"]: setting for setting in results.manifest["settings"]}
    stated = {
        "beta": [settings[target].get("beta") for target in table.target],
        "dim": [len(settings[target].get("support", ())) or None for target in table.target],
    }
    return table.assign(**{name: stated[name] for name in stated if name not in table})


def parameters_of(results: Any, x: str) -> list[str]:
    """A study's parameters other than x, which are fixed along each of its curves."""
    return [name for name in ("n", *results.manifest["grid"]) if name != x]


def curves_of(results: Any, quantity: str, x: str) -> "DataFrame":
    """A study's risks or least sizes against x, with the theory and a lower bound that applies."""
    if x not in results.manifest["grid"]:
        x = "n"
    slopes = choose(slopes_of(results, x), "quantity", quantity)
    table = as_table(results.least_sizes if quantity == "least_size" else results.risks)
    if quantity == "kept":
        table = table.assign(low=table.kept_low, high=table.kept_high)
    keys = ["target", "method", "loss", *parameters_of(results, x)]
    table = slopes[[*keys, "theory", "against"]].merge(table, on=keys)
    if quantity == "risk" and (bounds := [row for row in results.lower_bounds if row["applies"]]):
        place = ["target", "n", *results.manifest["grid"], "loss"]
        table = table.merge(as_table(bounds), "left", place)
    return table[numbers(table, x) > 0]


def column(table: "DataFrame", name: str | None, usual: Sequence[str], argument: str) -> str:
    """The column that the caller named, or else the first of the usual ones that holds numbers."""
    if name is None:
        numeric = table.select_dtypes("number").dropna(axis=1, how="all")
        name = next((name for name in usual if name in numeric), usual[0])
    if name not in table:
        raise ValueError(
            f"the rows have no column {name!r}; give {argument}= one of {list(table.columns)}"
        )
    return name


def numbers(table: "DataFrame", name: str) -> Array:
    """A column as floats. One that is absent is all NaN."""
    if name not in table:
        return np.full(len(table), np.nan)
    try:
        return table[name].to_numpy(dtype=float, na_value=np.nan, copy=True)
    except (TypeError, ValueError):
        raise ValueError(f"the column {name!r} must hold numbers; choose another") from None


def choose(table: "DataFrame", name: str, value: Any) -> "DataFrame":
    """The rows with this value in a column, which by default is the first row's."""
    found = list(table[name].unique()) if name in table else []
    if value is None:
        return table[table[name] == found[0]] if len(found) > 1 else table
    if value not in found:
        raise ValueError(f"the rows have no {name} {value!r}; they have {found}")
    return table[table[name] == value]


def series(
    table: "DataFrame",
    by: str | Sequence[str] | None,
    axes: Sequence[str],
    labels: Labels | None,
    parameters: Sequence[str] = (),
) -> Iterator[Series]:
    """By default the rows are split by the usual names, `parameters` and a sweep's grid."""
    if by is None:
        grid = takewhile(lambda name: name != "replicate", table) if "replicate" in table else ()
        by = [name for name in dict.fromkeys([*_SERIES, *parameters, *grid]) if name in table]
        by = [name for name in by if name not in axes]
    by = [by] if isinstance(by, str) else list(by)
    for name in by:
        column(table, name, (), "by")
    # What all rows share goes unsaid, but for the method's name.
    shown = [name for name in by if name == "method" or table[name].nunique(dropna=False) > 1]
    groups = table.groupby(by, sort=False, dropna=False, observed=True) if by else [((), table)]
    for values, rows in groups:
        key = dict(zip(by, values, strict=True))
        yield Series(rows, key, label_of({name: key[name] for name in shown}, labels))


def label_of(key: dict[str, Any], labels: Labels | None) -> str:
    def part(name: str, value: Any) -> str:
        if isinstance(value, str):
            return named(value, labels, _NAMES.get(value) if name == "method" else None)
        shown = f"{value:g}" if isinstance(value, float) else as_text(value)
        return f"{named(name, labels, _SYMBOLS.get(name))} = {shown}"

    return ", ".join(part(name, value) for name, value in key.items() if value == value)


def summary(rows: "DataFrame", x: str, y: str) -> tuple[Array, Array, Array, Array]:
    """Each x in order, with its y and the ends of an interval: the rows' own, or Student's."""
    import pandas as pd
    from scipy.special import stdtrit

    summarised = "low" in rows and "high" in rows and "replicate" not in rows
    place = [x] if summarised else [x, "replicate"] if "replicate" in rows else []
    if place and rows.duplicated(place).any():
        raise ValueError(
            f"one curve has several rows at the same {' and '.join(place)}; name the column that "
            f"tells them apart in by=, or draw fewer rows. The columns are {list(rows.columns)}"
        )
    at = numbers(rows, x)
    if summarised:
        order = np.argsort(at)
        value, low, high = (numbers(rows, name)[order] for name in (y, "low", "high"))
        return at[order], value, low, high
    groups = pd.Series(numbers(rows, y)).groupby(at)
    # The replicates that succeeded are no fair sample of them all.
    mean = groups.mean().where(groups.count() == groups.size())
    half = (groups.sem() * stdtrit(groups.count() - 1, 0.975)).to_numpy()
    return mean.index.to_numpy(), mean.to_numpy(), mean.to_numpy() - half, mean.to_numpy() + half
