"""The search for m*, the least size whose risk is within a factor of the full KDE's.

Sizes lie on a ladder that is geometric in the odds m / (n - m), and a size is judged by its
excess, (risk / full risk)² - 1. On log scales, the one against the other is a straight line for
random sampling, and nearly so for the other methods.
"""

import math
from collections.abc import Generator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from kdecore._utils.validation import Array

_FIRST_STRIDE, _LONGEST_STRIDE = 8, 2  # In rungs, and in octaves.
_SURE = 2.5  # Standard errors by which the outermost sizes must clear the threshold.

Search: TypeAlias = Generator[tuple[int, int], Array, list[int]]


def _log_excess(ratio: Array, factor: float) -> Array:
    """Zero at the threshold. The limits are for sizes as good as the sample, or infinitely bad."""
    return np.log(np.clip((ratio**2 - 1) / (factor**2 - 1), 0.05, 1e100))


class Ladder(NamedTuple):
    """The sizes that a search may try, with `rungs` of them to an octave."""

    n: int
    rungs: int = 4

    def size(self, rung: int) -> int:
        n, odds = self.n, 2 ** (-rung / self.rungs)
        return max(1, min(n, round(n / (1 + n * odds)))) if n * odds > 2**-53 else n


def _bracket(
    ladder: Ladder, factor: float, start: int, count: int, seen: dict[int, Array]
) -> Generator[tuple[int, int], Array, int | None]:
    """Find adjacent rungs on either side of the threshold, and return the upper one."""
    rung, levels = start, {}
    while True:
        seen[rung] = yield ladder.size(rung), count
        if np.isnan(seen[rung]).any():
            return None
        levels[rung] = float(_log_excess(seen[rung].mean(), factor))
        high = min((k for k in levels if levels[k] <= 0), default=None)
        low = max((k for k in levels if high is None or k < high), default=None)
        if low is not None and high is not None:
            if high - low == 1:
                return high
            guess = low + (high - low) * levels[low] / (levels[low] - levels[high])
            rung = min(max(round(guess), low + 1), high - 1)
        elif ladder.size(rung) == (ladder.n if high is None else 1):
            return high
        else:
            # As if the excess fell with the cube of the size, and with strides that grow.
            needed = ladder.rungs * abs(levels[rung]) / math.log(8)
            longest = min(_FIRST_STRIDE << (len(levels) - 1) // 2, _LONGEST_STRIDE * ladder.rungs)
            stride = min(max(round(needed), len(levels)), longest)
            rung += stride if high is None else -stride


def search(ladder: Ladder, guess: float, factor: float, replicates: int) -> Search:
    """Yield a size and a count of replicates, and receive their losses over the full KDE's risk.

    One replicate scouts ahead from the size `guess`. All of them then bracket the threshold, and
    widen the bracket until a bootstrap would seldom leave it. The result lists the sizes that all
    have measured.
    """
    start = round(ladder.rungs * math.log2(guess))
    scouted = yield from _bracket(ladder, factor, start, 1, {})
    seen: dict[int, Array] = {}
    found = yield from _bracket(
        ladder, factor, start if scouted is None else scouted, replicates, seen
    )
    if found is None:
        return []
    for side, outermost, end in (-1, min, 1), (1, max, ladder.n):
        stride = 1
        while ladder.size(rung := outermost(seen)) != end and _unsure(seen[rung], factor, side):
            seen[rung + side * stride] = yield ladder.size(rung + side * stride), replicates
            stride += 1
    return sorted({ladder.size(rung) for rung in seen})


def _unsure(ratios: Array, factor: float, side: int) -> bool:
    if len(ratios) < 2 or not np.isfinite(ratios).all():
        return False
    return side * (factor - ratios.mean()) < _SURE * ratios.std(ddof=1) / math.sqrt(len(ratios))


def crossing(ratios: Mapping[int, Array], n: int, factor: float, *, last: bool = True) -> Array:
    """Where curves of risk over full risk come down to `factor`, between the measured sizes.

    `ratios` maps each size, in rising order, to the mean curve's value and then to those of its
    resamples. A risk need not fall steadily, so each curve's `last` crossing is what counts.
    It is NaN if a risk is missing.
    """
    sizes = np.array(list(ratios), dtype=float)
    odds = np.log(sizes / np.maximum(n - sizes, 0.5))
    levels = _log_excess(np.array(list(ratios.values())), factor)
    met = levels <= 0
    if last:
        met = np.logical_and.accumulate(met[::-1])[::-1]
    high = np.where(met.any(axis=0), met.argmax(axis=0), len(sizes) - 1)
    low, curves = np.maximum(high - 1, 0), np.arange(levels.shape[1])
    above, below = levels[low, curves], levels[high, curves]
    inside = (above > 0) & (below <= 0)
    share = np.divide(above, above - below, out=np.ones_like(above), where=inside)
    found = n / (1 + np.exp(-odds[low] - share * (odds[high] - odds[low])))
    return np.where(np.isnan(levels).any(axis=0), np.nan, found)
