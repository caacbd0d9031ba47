"""Data frames of any library: their columns are matched by label, and their rows by position.

Labels are compared as text, so that 2020 and "2020" are one column.
"""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any


def _labels(values: Any) -> list[Any]:
    """A data frame's column labels. Anything else has none."""
    if not hasattr(values, "columns"):
        return []
    if hasattr(values.columns, "tolist"):  # pandas may use a label twice, which Narwhals refuses
        return values.columns.tolist()
    import narwhals

    frame = narwhals.from_native(values, eager_only=True, pass_through=True)
    return [] if frame is values else frame.columns


def column_labels(values: Any) -> tuple[str, ...] | None:
    """A data frame's labels, or a series's name. The default 0, 1, ... counts as no labels."""
    if labels := _labels(values):
        return None if labels == list(range(len(labels))) else tuple(map(str, labels))
    name = getattr(values, "name", None)
    return (name,) if name and isinstance(name, str) else None


def in_column_order(values: Any, labels: Sequence[str] | None, name: str) -> Any:
    """Those columns of a data frame that has them all, in that order. Else it stays as it is."""
    found = [str(label) for label in _labels(values)]
    wanted = list(labels or map(str, range(len(found))))
    if not found or found == wanted:
        return values
    if not labels:
        if set(found) == set(wanted):
            warnings.warn(
                f"{name} has the columns {', '.join(found)}, and they are read in that order; "
                "to match them by label, sort them first",
                stacklevel=4,
            )
        return values
    if len(set(wanted)) == len(wanted) and set(wanted) <= set(found):
        import narwhals

        frame = narwhals.from_native(values, eager_only=True)
        return frame[:, [found.index(label) for label in wanted]].to_native()
    misplaced = (new in wanted and new != old for new, old in zip(found, wanted, strict=False))
    if column_labels(values) and any(misplaced):
        raise ValueError(f"{name} has the columns {found}, not {wanted}; rename them")
    return values


def in_axis_order(values: Any, labels: Sequence[str] | None) -> Any:
    """A pandas series or square frame whose index holds these labels, in their order."""
    if not labels or not hasattr(values, "loc") or len(set(labels)) < len(labels):
        return values
    found = [str(label) for label in values.index]
    if sorted(found) != sorted(labels):
        return values
    return in_column_order(values.iloc[[found.index(label) for label in labels]], labels, "it")


def index_mismatch(**inputs: Any) -> str | None:
    """The text of a warning, if two pandas objects of one length have different indexes."""
    found: dict[str, Any] = {name: getattr(value, "index", None) for name, value in inputs.items()}
    indexes = {name: index for name, index in found.items() if hasattr(index, "equals")}
    for (first, ours), (second, theirs) in combinations(indexes.items(), 2):
        if len(ours) == len(theirs) and not ours.equals(theirs):
            return (
                f"the indexes of {first} and {second} differ, but their rows are paired by "
                f"position; pair them by label with {second}.loc[{first}.index], or confirm the "
                f"order with {second}.to_numpy()"
            )
    return None


def check_indexes(**inputs: Any) -> None:
    if message := index_mismatch(**inputs):
        warnings.warn(message, stacklevel=3)
