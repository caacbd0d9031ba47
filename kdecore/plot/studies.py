"""A study's results as the tidy rows that the figures draw."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kdecore.plot import rows as tidy

if TYPE_CHECKING:
    from pandas import DataFrame


def is_study(source: Any) -> bool:
    """Recognise `Results` by an attribute, since `kdecore.study` imports this package."""
    return hasattr(type(source), "local_slopes")


def are_worst_cases(results: Any, targets: Iterable[str]) -> bool:
    """Return whether each of these targets is a class or a list, searched for its worst case."""
    searched = {case["target"] for case in results.manifest.get("worst_cases", [])}
    return searched.issuperset(targets)


def other_parameters(results: Any, x: str) -> list[str]:
    """Return the parameters other than x, which are constant along each curve against x."""
    return [name for name in ("n", *results.manifest["grid"]) if name != x]


def slopes_of(results: Any, x: str = "n") -> "DataFrame":
    """Return the slopes against x, with each target's smoothness and dimension.

    Where the theory is a power of n/log n, the slope is the fit against that.
    """
    abscissae = (x, "n/log n") if x == "n" else (x,)
    rows = [row for row in results.slopes if row["against"] in abscissae]
    if not rows:
        raise ValueError(f"there is no slope to draw; give the study two or more {x}")
    table = tidy.as_table(rows)
    is_against_x = table.against == x
    for name in ("slope", "low", "high"):
        table[name] = table[name].where(is_against_x, table[f"log_{name}"]).astype(float)

    settings = {setting["target"]: setting for setting in results.manifest["settings"]}
    if "beta" not in table:
        table["beta"] = [settings[target].get("beta") for target in table.target]
    if "dim" not in table:
        table["dim"] = [_dimension(settings[target]) for target in table.target]
    return table


def _dimension(setting: dict[str, Any]) -> int | None:
    support = setting.get("support")
    return len(support) if support else None


def curves_of(results: Any, quantity: str, x: str) -> "DataFrame":
    """Return the risks or sizes against x, with their theory and any lower bound that applies."""
    slopes = tidy.choose(slopes_of(results, x), "quantity", quantity)
    table = tidy.as_table(results.least_sizes if quantity == "least_size" else results.risks)
    if quantity == "kept":
        table = table.assign(low=table.kept_low, high=table.kept_high)
    curve_columns = ["target", "method", "loss", *other_parameters(results, x)]
    theories = slopes[[*curve_columns, "quantity", "theory", "against"]]
    table = theories.merge(table, on=curve_columns)

    if quantity == "risk":
        table = _with_lower_bounds(table, results)
    table = table[tidy.numbers(table, x) > 0]
    return _in_study_order(table, results)


def _with_lower_bounds(table: "DataFrame", results: Any) -> "DataFrame":
    bounds = [row for row in results.lower_bounds if row["applies"]]
    if not bounds:
        return table
    shared_columns = ["target", "n", *results.manifest["grid"], "loss"]
    return table.merge(tidy.as_table(bounds), how="left", on=shared_columns)


def _in_study_order(table: "DataFrame", results: Any) -> "DataFrame":
    """Sort the targets and the methods as the study was given them. Its tables sort by name."""

    def positions(column: Any) -> Any:
        study_order = results.levels(column.name)
        return column.map(study_order.index)

    return table.sort_values(["target", "method"], key=positions, kind="stable")
