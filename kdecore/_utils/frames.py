"""Data frames of any library: their columns are matched by label, and their rows by position.

Labels are compared as text, so that 2020 and "2020" are one column. Where labels contradict the
positions, the input is refused.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Self


def _labels(values: Any) -> list[Any]:
    """A data frame's column labels. Anything else has none."""
    if not hasattr(values, "columns"):
        return []
    if hasattr(values.columns, "tolist"):  # pandas may use a label twice, which Narwhals refuses
        return values.columns.tolist()
    import narwhals

    frame = narwhals.from_native(values, eager_only=True, pass_through=True)
    was_not_recognised = frame is values
    return [] if was_not_recognised else frame.columns


def _are_default(labels: Sequence[Any]) -> bool:
    """Whether the labels are 0, 1, 2, ..., which pandas gives when there are none."""
    return all(isinstance(label, int) and label == i for i, label in enumerate(labels))


def _casefolded(labels: Sequence[Any]) -> list[str]:
    return [str(label).strip().casefold() for label in labels]


def column_labels(values: Any) -> tuple[str, ...] | None:
    """A data frame's labels, or a series's name. The default 0, 1, ... counts as no labels."""
    if labels := _labels(values):
        return None if _are_default(labels) else tuple(map(str, labels))
    name = getattr(values, "name", None)
    return (name,) if name and isinstance(name, str) else None


def positions_of(wanted: Sequence[str], found: Sequence[Any]) -> list[int] | None:
    """Where each wanted label is, or None unless all are there once.

    Case and padding count only where they tell labels apart.
    """
    exact = [str(label) for label in found]
    folded = _casefolded(found)
    positions = []
    for label, key in zip(wanted, _casefolded(wanted), strict=True):
        if exact.count(label) == 1:
            positions.append(exact.index(label))
        elif folded.count(key) == 1:
            positions.append(folded.index(key))
    return positions if len(set(positions)) == len(wanted) else None


def _is_like_any(label: str, others: Sequence[str]) -> bool:
    """Whether a label contains one of the others or lies in one, as with "lat" and "latitude"."""
    return any(label in other or other in label for other in others)


def _refuse_misplaced(wanted: Sequence[str], found: Sequence[Any], name: str) -> None:
    """Refuse labels that look like the wanted ones in another order."""
    if _are_default(found):
        return
    wanted_keys = _casefolded(wanted)
    found_keys = _casefolded(found)
    pairs = list(zip(wanted_keys, found_keys, strict=False))
    one_has_moved = any(new in wanted_keys and new != old for old, new in pairs)
    each_has_a_similar_label = all(_is_like_any(old, found_keys) for old in wanted_keys)
    each_is_in_place = all(_is_like_any(old, [new]) for old, new in pairs)
    similar_labels_have_moved = (
        len(wanted_keys) == len(found_keys) and each_has_a_similar_label and not each_is_in_place
    )
    if one_has_moved or similar_labels_have_moved:
        raise ValueError(
            f"{name} has the labels {list(found)}, not {list(wanted)}; rename them, or pass an "
            "array if they are in the right order"
        )


def in_column_order(values: Any, labels: Sequence[str] | None, name: str) -> Any:
    """A data frame's columns with these labels, in that order, if it has them all.

    Any other input is returned as it is, unless its labels contradict that order.
    """
    found = _labels(values)
    text = [str(label) for label in found]
    wanted = list(labels) if labels else [str(position) for position in range(len(found))]
    if not found or text == wanted:
        return values
    positions = positions_of(wanted, found)
    if not labels:
        # A frame with the labels 0, 1, ... in another order is ambiguous. The points may have been
        # a frame in the default order, or an array made from a frame in this order.
        if positions is not None:
            raise ValueError(
                f"{name} has the columns {', '.join(text)}, but the points' were in order or "
                "unnamed; match them with .sort_index(axis=1), or keep this order with .to_numpy()"
            )
        return values
    if positions is None:
        _refuse_misplaced(wanted, found, name)
        return values
    if hasattr(values, "iloc"):
        return values.iloc[:, positions]
    import narwhals

    return narwhals.from_native(values, eager_only=True)[:, positions].to_native()


def in_axis_order(values: Any, labels: Sequence[str] | None) -> Any:
    """A pandas series or square frame reordered by these labels, if its index holds them."""
    if not labels or not hasattr(values, "loc") or len(values) != len(labels):
        return values
    found = values.index.tolist()
    if (rows := positions_of(labels, found)) is None:
        _refuse_misplaced(labels, found, "the index")
        return values
    columns = positions_of(labels, _labels(values))
    return values.iloc[rows] if columns is None else values.iloc[rows, columns]


def _unequal_indexes(inputs: dict[str, Any]) -> Iterator[tuple[tuple[str, str], Any, Any]]:
    """Each two pandas objects of one length whose indexes differ: their names, and the indexes."""
    found: dict[str, Any] = {name: getattr(value, "index", None) for name, value in inputs.items()}
    indexes = {name: index for name, index in found.items() if hasattr(index, "equals")}
    for (first, first_index), (second, second_index) in combinations(indexes.items(), 2):
        if len(first_index) == len(second_index) and not first_index.equals(second_index):
            yield (first, second), first_index.to_flat_index(), second_index.to_flat_index()


def _reordered(first: str, second: str) -> ValueError:
    return ValueError(
        f"the indexes of {first} and {second} hold the same labels in another order; pair the rows "
        f"by label with {second}.loc[{first}.index], or by position with {second}.to_numpy()"
    )


def check_indexes(**inputs: Any) -> None:
    """Refuse pandas objects whose indexes contradict pairing their rows by position.

    Indexes with no label in common are accepted. So is a default index, 0, 1, ..., that shares
    only some labels with the other.
    """
    for (first, second), first_index, second_index in _unequal_indexes(inputs):
        shared = first_index.isin(second_index)
        if shared.all() and second_index.isin(first_index).all():
            raise _reordered(first, second)
        if shared.any() and not (_are_default(first_index) or _are_default(second_index)):
            raise ValueError(
                f"the indexes of {first} and {second} share only some of their labels; take both "
                f"from the same rows, or pair them by position with {second}.to_numpy()"
            )


@dataclass
class IndexBalance:
    """`check_indexes` for a stream, whose rows may have been reordered between its chunks.

    For each pair of parts, such as X and y, it adds the hashes of the first's labels and subtracts
    the second's, in the chunks where their indexes differ. A total of zero at the end means that
    they hold the same labels in another order.
    """

    sums: dict[tuple[str, str], int] = field(default_factory=dict)

    def add(self, **inputs: Any) -> None:
        """Take the parts of one chunk."""
        check_indexes(**inputs)
        for names, first_index, second_index in _unequal_indexes(inputs):
            difference = _checksum(first_index) - _checksum(second_index)
            self.sums[names] = self.sums.get(names, 0) + difference

    def merge(self, other: Self) -> None:
        for names, total in other.sums.items():
            self.sums[names] = self.sums.get(names, 0) + total

    def check(self) -> None:
        """Call this after the last chunk."""
        for names, total in self.sums.items():
            if total % 2**64 == 0:  # Each checksum wraps around at 64 bits.
                raise _reordered(*names)


def _checksum(index: Any) -> int:
    from pandas.util import hash_pandas_object

    return int(hash_pandas_object(index).to_numpy().sum())
