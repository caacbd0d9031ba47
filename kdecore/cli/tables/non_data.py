"""Rows at the top of a table that are not data: units, a header of numbers, Stan's warm-up."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from kdecore._utils.validation import Array, Mask
from kdecore.cli.tables.cells import MISSING, USUAL_SPELLING, is_number
from kdecore.cli.tables.text import is_comment

_is_unit = re.compile(
    r"\[.*\]|\((?![\d.,]+\)).*\)|[%‰$€£]|°\w?|(?i:units?|deg\w{0,4}|[a-zµμ]{1,4}\d?/[a-z]{1,3}\d?)"
    r"|[kcmnµμu]?[mg][23²³]?|[mnµμu]?s|[kMGm]?(Hz|W|V|J)|[hkM]?Pa|[kMG]?(eV|pc)|m[lLA]|K|m?bar"
    r"|sec|min|hr?|yr|mo|dy|mn|ft|n?mi|lbs?|kn?ts?|mph|rad|mag|pp[mb]|psi|dB|USD|EUR|GBP"
).fullmatch
_LEAST_ROWS = 10
"""Fewer rows than this say little about a column's range."""
_LONGEST_STEP_IN_YEARS = 10
_LONGEST_CHANCE_NUMBERING = 3
"""A row of data may well be 0, 1, 2, but a longer count from 0 is taken for column numbers."""


def are_units(cells: Sequence[str]) -> bool:
    """Whether at least half of the filled cells name a unit. A dash means that there is no unit."""
    words = [cell for cell in cells if cell.strip("-").lower() not in MISSING]
    if not words:
        return any(set(cell) == {"-"} for cell in cells)
    return 2 * sum(bool(_is_unit(word)) for word in words) >= len(words)


def may_be_names(rows: Sequence[Sequence[str]], *, below_header: bool) -> bool:
    """Whether the first of these rows of numbers may name the columns.

    Below a header of words, only evenly spaced years are suspected.
    """
    numbers = np.array([[*map(_as_float, row)] for row in rows])
    numbers[np.isinf(numbers)] = np.nan
    filled = np.isfinite(numbers[0]) & np.isfinite(numbers[1:]).any(axis=0)
    if not filled.any():
        return False
    top = numbers[0, filled]
    below = numbers[1:, filled]
    steps = np.diff(top)
    is_even = len(set(steps)) == 1 and 0 < abs(steps[0]) <= _LONGEST_STEP_IN_YEARS
    is_years = _are_years(top).all() and _are_years(below).mean() < 0.5
    if is_years and is_even:
        return True
    if below_header:
        return False
    # pandas numbers the columns of an array, and leaves a gap above its index.
    is_numbering = [cell for cell in rows[0] if cell] == [*map(str, range(len(top)))]
    has_gap = not rows[0][0]
    has_fractions_below = (below[:, 0] % 1 > 0).any()
    if is_numbering and (has_gap or len(top) > _LONGEST_CHANCE_NUMBERING or has_fractions_below):
        return True
    is_rising = len(top) > 1 and (steps > 0).all()
    return bool((is_years or is_numbering or is_rising) and _lies_apart(top, below))


def _as_float(cell: str) -> float:
    return float(cell.translate(str.maketrans(USUAL_SPELLING))) if is_number(cell) else np.nan


def _are_years(numbers: Array) -> Mask:
    return np.isin(numbers, np.arange(1800, 2101))


def _lies_apart(top: Array, below: Array) -> bool:
    """Whether each top number lies outside its column's range by a quarter of that range."""
    low = np.nanmin(below, axis=0)
    high = np.nanmax(below, axis=0)
    gap = np.maximum(low - top, top - high)
    return len(below) >= _LEAST_ROWS and bool((gap > (high - low) / 4).all())


def stan_warm_up(path: Path, settings: str, lines: Iterable[str]) -> int:
    """The number of warm-up rows in the lines below a header, given the comments above it."""
    if not re.search(r"save_warmup *= *(1|true)", settings, re.IGNORECASE):
        return 0
    if re.search(r"warmup *= *0\b|algorithm *= *fixed_param", settings, re.IGNORECASE):
        return 0
    rows = 0
    for line in lines:
        if "Adaptation terminated" in line:
            return rows
        if line.strip() and not is_comment(line):
            rows += 1
    raise ValueError(
        f"{path} holds Stan's warm-up, but not the line '# Adaptation terminated' that ends it; "
        "let the run finish, or remove the warm-up and the line with save_warmup"
    )
