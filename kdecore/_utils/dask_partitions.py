"""The partitions of a Dask collection, each kept together with its labels and weights.

Dask optimises each collection on its own. Two columns of one frame then get separate shuffles,
which order their rows differently, or separate Parquet reads, which group the files differently.
So frames are joined into one collection before Dask sees them, and taken apart inside a task.

The "parts" are the inputs that go together row by row: the data, the labels and the weights.
"""

import sys
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

_UNORDERED_SHUFFLES = ("diskshuffle-", "p2pshuffle-", "hashjoinp2p-")
"""The prefixes of the tasks that may order their rows differently on each run."""


def is_lazy(value: Any) -> bool:
    """Whether this is a Dask collection of any kind."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(value)


def is_frame(value: Any) -> bool:
    """Whether this is a Dask data frame, series or index."""
    return is_lazy(value) and hasattr(type(value), "divisions")


def slice_of(part: Any, rows: slice) -> Any:
    """Some rows of an array, a list or a data frame in memory, by position."""
    return part.iloc[rows] if hasattr(part, "iloc") else part[rows]


def partitions(parts: Sequence[Any]) -> list[Any]:
    """For each partition of `parts[0]`, a delayed tuple of the same rows of every part.

    The other parts may be None. If the first is an array with known chunks, they may be in memory.
    """
    from dask import delayed

    block_lengths = None if is_frame(parts[0]) else parts[0].chunks[0]
    frame_positions, joined, others = _with_frames_joined(parts)
    pieces_by_part = [joined if joined else None]
    pieces_by_part += [_blocks(part, block_lengths) for part in others]
    counts = {len(pieces) for pieces in pieces_by_part if pieces is not None}
    if len(counts) > 1:
        raise ValueError(
            "labels and weights must have the same rows and partitions as the Dask collection; "
            "take them from the same data frame or array"
        )
    absent = [None] * counts.pop()
    filled = [absent if pieces is None else pieces for pieces in pieces_by_part]
    by_partition = zip(*filled, strict=True)
    return [delayed(_put_back)(frames, frame_positions, blocks) for frames, *blocks in by_partition]


def computed(parts: Sequence[Any]) -> tuple[Any, ...]:
    """Rows, labels and weights, with those that are Dask collections computed together."""
    if not any(map(is_lazy, parts)):
        return tuple(parts)
    import dask

    frame_positions, joined, others = _with_frames_joined(parts)
    others = [part.compute() if is_frame(part) else part for part in others]
    values = dask.compute(*others, *joined, traverse=False)
    other_values = values[: len(others)]
    frames_by_partition = values[len(others) :]
    frames = map(_concatenated, zip(*frames_by_partition, strict=True))
    return _put_back(frames, frame_positions, other_values)


def refuse_if_shuffled_apart(parts: Sequence[Any]) -> None:
    """Refuse parts that come from different shuffles."""
    # Arrays and delayed values come with their tasks fixed, so it is too late to join them.
    if len({_shuffles(part) for part in parts if part is not None}) > 1:
        raise ValueError(
            "the rows and their labels or weights do not come from the same Dask shuffle (a sort, "
            "merge or set_index), so they may be paired wrongly; pass the frame's columns as they "
            "are, or convert the whole frame once and take its columns afterwards"
        )


def _shuffles(part: Any) -> frozenset[str]:
    keys = part.__dask_graph__() if is_lazy(part) else ()
    names = {str(key[0]) for key in keys if isinstance(key, tuple)}
    return frozenset(name for name in names if name.startswith(_UNORDERED_SHUFFLES))


def _with_frames_joined(parts: Sequence[Any]) -> tuple[list[int], list[Any], list[Any]]:
    """The frames' positions in `parts`, their joined partitions, and `parts` with None for them.

    A frame whose number of partitions differs from the first frame's is left among the others.
    """
    counts = {position: part.npartitions for position, part in enumerate(parts) if is_frame(part)}
    first_count = next(iter(counts.values()), None)
    frame_positions = [position for position, count in counts.items() if count == first_count]
    joined = _joined(*(parts[position] for position in frame_positions)) if frame_positions else []
    others = [None if position in frame_positions else part for position, part in enumerate(parts)]
    refuse_if_shuffled_apart(others + joined[:1])  # One joined partition stands for all of them.
    return frame_positions, joined, others


def _put_back(
    frames: Any, frame_positions: Sequence[int], others: Sequence[Any]
) -> tuple[Any, ...]:
    """`others`, with the frames put at their positions. `frames` is None if there are none."""
    found = dict(zip(frame_positions, frames, strict=True)) if frame_positions else {}
    return tuple(found.get(position, part) for position, part in enumerate(others))


def _joined(first: Any, *rest: Any) -> list[Any]:
    """For each partition, a delayed tuple that holds it from every frame."""
    import dask

    options = {"meta": (None, object), "enforce_metadata": False, "clear_divisions": True}
    # Dask's tuning merges small partitions, and would do so differently for each frame's files.
    settings = {"optimization.tune.active": False} if rest else {}
    with dask.config.set(settings):
        return list(first.map_partitions(_tuple, *rest, **options).to_delayed())


def _tuple(*blocks: Any) -> tuple[Any, ...]:
    return blocks


def _concatenated(blocks: Sequence[Any]) -> Any:
    import pandas as pd

    first, *rest = blocks
    return first.append(rest) if isinstance(first, pd.Index) else pd.concat(blocks)


def _blocks(part: Any, block_lengths: Sequence[Any] | None) -> list[Any] | None:
    """An array as delayed blocks of whole rows, of these lengths if they add up to its own.

    The result is empty if the part cannot be cut in that way, and is None if the part is None.
    """
    import dask.array

    if part is None:
        return None
    is_dask_array = isinstance(part, dask.array.Array)
    if is_lazy(part) and not is_dask_array:
        return []
    shape = (len(part),) if isinstance(part, list | tuple) else getattr(part, "shape", ())
    if block_lengths is not None and shape[:1] != (sum(block_lengths),):
        block_lengths = None
    if is_dask_array:
        chunks: dict[int, Any] = {} if block_lengths is None else {0: block_lengths}
        if part.ndim == 2:
            chunks[1] = -1  # One block across all the columns.
        return list(part.rechunk(chunks).to_delayed().ravel())
    if block_lengths is None:
        return []
    edges = accumulate(block_lengths, initial=0)
    slices = [slice(start, stop) for start, stop in pairwise(edges)]
    return [dask.delayed(slice_of(part, rows), traverse=False) for rows in slices]
