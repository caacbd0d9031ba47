"""Tables that bring their own weights, which must not be read as a coordinate."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdecore.cli.output import note
from kdecore.cli.tables.cells import as_numbers
from kdecore.cli.tables.source import Source

_may_be_weights = re.compile(r"(?i:((sample|importance)[ _.]?)?weights?_*)").fullmatch


def is_coreset(source: Source) -> bool:
    """Whether this is a table that `compress` or `thin` wrote."""
    if not _has_our_columns(source):
        return False
    # Ordinary data may have those names too, but their weights will not add up to 1.
    file = source.files[0]
    blocks = file.blocks([file.width - 1], None, 2**20)
    total = sum(np.nansum(as_numbers(cells, source.reading.decimal)) for [cells] in blocks)
    return abs(total - 1) < 1e-3


def _has_our_columns(source: Source) -> bool:
    """Whether the first column is `index` and the last is `weight`, as in a saved coreset."""
    names = [name.rstrip("_") for name in source.files[0].names()]
    return len(names) > 2 and (names[0], names[-1]) == ("index", "weight")


def choose_sample(
    source: Source,
    columns: Sequence[str] | None,
    weights: str | None,
    label: str | None = None,
) -> Source:
    """`Source.choose` for a table of data. A column that may hold weights must be given a role."""
    file = source.files[0]
    names = file.names()
    source.choose(columns, weights, label)
    known_weights = None
    if names[:2] == ["weight", "minuslogpost"]:  # Cobaya's chains
        known_weights = "weight"
    elif is_coreset(source):
        known_weights = names[-1]
        source.reading = replace(source.reading, totals=False)
    named_by_user = [source.label_name, *source.names] if columns else [source.label_name]
    if known_weights and weights is None and known_weights not in named_by_user:
        note(f"The weights of {file.path} are in {known_weights!r}.")
        source.choose(columns, known_weights, label)
    if columns:
        return source
    if _has_our_columns(source) and (known_weights or source.weights_name == names[-1]):
        points = [name for name in source.names if name not in (names[0], names[-1])]
        return source.choose(points, source.weights_name, label)
    doubtful = [name for name in source.names if _may_be_weights(name)]
    if doubtful and source.weights_name is None and len(source.names) > 1:
        raise ValueError(
            f"the column {doubtful[-1]!r} of {file.path} may hold the rows' weights; if so, give "
            "it as --weights, and if not, name the points' columns with --columns"
        )
    return source
