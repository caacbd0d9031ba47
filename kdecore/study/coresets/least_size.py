"""The search for m*, the least size whose risk is within a factor of the full KDE's.

Sizes lie on a ladder that is geometric in the odds m / (n - m), and a size is judged by its
excess, (risk / full risk)² - 1. Log excess is linear in log odds for random sampling, and nearly so
for the other methods. A rung is an index on the ladder, and an octave is a doubling of the odds. A
size is good if its risk is within the factor, and the threshold is where sizes become good.
"""

import math
from collections.abc import Generator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from kdecore._utils.validation import Array

_FIRST_STRIDE_RUNGS = 8
_LONGEST_STRIDE_OCTAVES = 2
_EXCESS_FALL_PER_OCTAVE = 8
"""To choose its next stride, a search assumes that the excess falls as the cube of the size."""
_SURE_SIGMAS = 2.5
"""The outermost sizes must be this many standard errors from the threshold."""
_EXCESS_LIMITS = (0.05, 1e100)
"""These keep the logarithm finite for a size as good as the full KDE, or infinitely bad."""
_NEGLIGIBLE = 2**-53
"""A number this small is lost when it is added to 1."""

Search: TypeAlias = Generator[tuple[int, int], Array, list[int]]


def _log_excess(ratio: Array, factor: float) -> Array:
    """The log of the excess over its value at the threshold. It is at most 0 for a good size."""
    relative_excess = (ratio**2 - 1) / (factor**2 - 1)
    return np.log(np.clip(relative_excess, *_EXCESS_LIMITS))


class Ladder(NamedTuple):
    """The sizes that a search may try, with `rungs` of them to each doubling of the odds."""

    n: int
    rungs: int = 4

    def size(self, rung: int) -> int:
        """The size m, from 1 to n, for which n m / (n - m) is 2^(rung / rungs)."""
        n = self.n
        dropped_per_kept = n * 2 ** (-rung / self.rungs)
        if dropped_per_kept <= _NEGLIGIBLE:
            return n
        size = round(n / (1 + dropped_per_kept))
        return max(1, min(n, size))


def search(ladder: Ladder, guess: float, factor: float, replicates: int) -> Search:
    """Search for m*, as a generator that asks for measurements.

    It yields a size and a count of replicates, and must be sent their losses divided by the full
    KDE's risk. One replicate first looks for the threshold, starting at the size `guess`. All the
    replicates then bracket the threshold, and widen the bracket until a bootstrap would seldom
    leave it. The generator returns the sizes that all the replicates measured.
    """
    start = round(ladder.rungs * math.log2(guess))
    rough = yield from _bracket(ladder, factor, start, count=1, ratios={})
    if rough is not None:
        start = rough
    ratios: dict[int, Array] = {}
    found = yield from _bracket(ladder, factor, start, replicates, ratios)
    if found is None:
        return []
    yield from _widen(ladder, factor, replicates, ratios, direction=-1)
    yield from _widen(ladder, factor, replicates, ratios, direction=1)
    return sorted({ladder.size(rung) for rung in ratios})


def _bracket(
    ladder: Ladder, factor: float, start: int, count: int, ratios: dict[int, Array]
) -> Generator[tuple[int, int], Array, int | None]:
    """Find adjacent rungs on either side of the threshold, and return the upper one, or None.

    Each measurement is also added to `ratios`, under its rung.
    """
    rung = start
    log_excess = {}
    while True:
        ratios[rung] = yield ladder.size(rung), count
        if np.isnan(ratios[rung]).any():
            return None
        log_excess[rung] = float(_log_excess(ratios[rung].mean(), factor))

        good = min((k for k in log_excess if log_excess[k] <= 0), default=None)
        if good is None:  # Every size so far is too small.
            if ladder.size(rung) == ladder.n:
                return None
            rung += _stride(ladder, log_excess[rung], tries=len(log_excess))
            continue
        bad = max((k for k in log_excess if k < good), default=None)
        if bad is None:  # The smallest size so far is still good.
            if ladder.size(rung) == 1:
                return good
            rung -= _stride(ladder, log_excess[rung], tries=len(log_excess))
            continue
        if good - bad == 1:
            return good
        fall = log_excess[bad] - log_excess[good]
        interpolated = round(bad + (good - bad) * log_excess[bad] / fall)
        rung = min(max(interpolated, bad + 1), good - 1)


def _stride(ladder: Ladder, log_excess: float, tries: int) -> int:
    """How many rungs to move towards the threshold. The least and most grow with the tries."""
    predicted = ladder.rungs * abs(log_excess) / math.log(_EXCESS_FALL_PER_OCTAVE)
    doublings = (tries - 1) // 2  # The longest stride doubles on every second try.
    longest = min(_FIRST_STRIDE_RUNGS * 2**doublings, _LONGEST_STRIDE_OCTAVES * ladder.rungs)
    return min(max(round(predicted), tries), longest)


def _widen(
    ladder: Ladder, factor: float, count: int, ratios: dict[int, Array], direction: int
) -> Generator[tuple[int, int], Array, None]:
    """Measure ever smaller (-1) or larger (1) sizes, until one is surely past the threshold."""
    rung = max(ratios) if direction > 0 else min(ratios)
    last_size = ladder.n if direction > 0 else 1
    stride = 1
    while ladder.size(rung) != last_size and _is_unsure(ratios[rung], factor, direction):
        rung += direction * stride
        ratios[rung] = yield ladder.size(rung), count
        stride += 1


def _is_unsure(ratios: Array, factor: float, direction: int) -> bool:
    """Whether noise leaves doubt that the size is too small (direction -1) or large enough (1)."""
    if len(ratios) < 2 or not np.isfinite(ratios).all():
        return False
    clearance = direction * (factor - ratios.mean())
    return clearance < _SURE_SIGMAS * ratios.std(ddof=1) / math.sqrt(len(ratios))


def crossing(ratios: Mapping[int, Array], n: int, factor: float, *, last: bool = True) -> Array:
    """The size at which each curve of risk over full risk falls to `factor`, by interpolation.

    `ratios` maps each size, in rising order, to an array with one value for each curve. A risk
    need not fall steadily, so each curve's last crossing counts, unless `last` is false. The result
    is NaN for a curve with a missing risk.
    """
    sizes = np.array(list(ratios), dtype=float)
    dropped = np.maximum(n - sizes, 0.5)  # Half a point keeps the odds finite at the size n.
    log_odds = np.log(sizes / dropped)
    log_excess = _log_excess(np.array(list(ratios.values())), factor)  # Shape (sizes, curves).
    is_good = log_excess <= 0
    if last:  # A size then counts as good only if all larger ones are too.
        is_good = np.logical_and.accumulate(is_good[::-1])[::-1]
    # Each curve crosses just before its first good size. With none, the largest size is used.
    upper = np.where(is_good.any(axis=0), is_good.argmax(axis=0), len(sizes) - 1)
    lower = np.maximum(upper - 1, 0)

    curves = np.arange(log_excess.shape[1])
    at_lower = log_excess[lower, curves]
    at_upper = log_excess[upper, curves]
    crosses = (at_lower > 0) & (at_upper <= 0)
    share = np.divide(at_lower, at_lower - at_upper, out=np.ones_like(at_lower), where=crosses)
    crossing_log_odds = log_odds[lower] + share * (log_odds[upper] - log_odds[lower])
    crossing_sizes = n / (1 + np.exp(-crossing_log_odds))
    return np.where(np.isnan(log_excess).any(axis=0), np.nan, crossing_sizes)
