"""The least risk over bandwidths of the greatest over a class, at each of a run of sizes.

Nothing here knows a rate. A search starts from a scan of all scales, or from what the last sizes
found, and it stops only where no step helps or the grid ends.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from kdecore.targets import Holder
from kdecore.targets.classes import facts
from kdecore.targets.classes.members import highest_frequency, member
from kdecore.targets.classes.shapes import EVERY_AXIS, Shape
from simulations.report import Row
from simulations.schemes import Loss, Scheme

T = TypeVar("T")

_WIDEST = 0.25
_BANDWIDTH_STEPS = (1 / 8, 1 / 16, 1 / 32, 1 / 64)  # In octaves.
_SHAPE_STEPS = (1 / 4, 1 / 8)
_ROUNDS = 4
_GAIN = 1.002
"""A step must change the risk by this factor. Without it a search would wander on a plateau."""
_SURPRISE = 1.03
"""If the class holds a density this much worse than the pool's, the bandwidth is sought again."""
_HARMLESS = 0.5
"""A density leaves the pool once its risk is below this share of the worst."""


@dataclass(frozen=True)
class Curve:
    """A scheme, the class that it faces, and its sizes."""

    scheme: Scheme
    over: Holder
    sizes: tuple[int, ...]
    searching: int = 1
    """The replicates of each risk in the search."""
    measuring: int = 1
    """The fresh replicates of the risk that it ends on."""
    always_races: bool = False
    """Whether every size races the whole class, or else only the first."""
    only: Shape | None = None
    """One member, to stand in for the class."""


class Saddle(NamedTuple):
    """A bandwidth, and a pool that holds the hardest density of each family."""

    bandwidth: float
    pool: list[Shape]


def descend(
    start: T, moved: Callable[[T, float], T], beats: Callable[[T, T], bool], steps: Iterable[float]
) -> T:
    """Compass search along one line, with each of the steps in turn."""
    best = start
    for step in steps:
        origin = best
        for signed in -step, step:
            while beats(trial := moved(best, signed), best):
                best = trial
            if best != origin:
                break
    return best


class Game:
    """One size. Each risk is the root of the mean squared loss, on the same seeds."""

    def __init__(self, curve: Curve, size: int, seeds: Sequence[int]) -> None:
        self._curve = curve
        self._size = size
        self._seeds = seeds
        self._losses = cache(self._new_losses)
        self.cells = curve.scheme.cells(size, curve.over.dim)
        self._most_bumps = min(highest_frequency(curve.over), self.cells / 2)

    def risk(self, shape: Shape, bandwidth: float) -> float:
        return math.sqrt(np.mean([loss(bandwidth) for loss in self._losses(self.whole(shape))]))

    def whole(self, shape: Shape) -> Shape:
        """With a whole number of bumps, and no more than the grid resolves."""
        if not shape.frequency:
            return shape
        return shape._replace(frequency=max(round(min(shape.frequency, self._most_bumps)), 1))

    def opening(self) -> Saddle:
        """With no smaller size to learn from, try every octave of bandwidths down to a cell."""
        centre = (0.0,) * self._curve.over.dim
        pool = [Shape(centre, frequency=0.5 / _WIDEST), Shape(centre, peak=0.9)]
        widest = Saddle(_WIDEST, [self._curve.only] if self._curve.only else pool)
        octaves = range(round(math.log2(self.cells * _WIDEST)))
        return min((self.rescaled(widest, 2**-octave) for octave in octaves), key=self._value)

    def solved(self, saddle: Saddle, *, race: bool) -> Saddle:
        """Choose the bandwidth against the pool, and search the class again at that bandwidth."""
        # At a poor bandwidth the method's noise would decide a race, so that waits for a good one.
        if not race:
            saddle = self._worst_densities(saddle, _SHAPE_STEPS[:1], race=False)
        for _ in range(_ROUNDS):
            chosen = self._best_bandwidth(saddle)
            saddle = self._worst_densities(chosen, _SHAPE_STEPS, race=race)
            if self._value(saddle) < _SURPRISE * self._value(chosen):
                break
        return self._pruned(saddle)

    def rescaled(self, saddle: Saddle, factor: float) -> Saddle:
        """Bumps keep their width in bandwidths, or a narrower kernel would simply resolve them."""
        bandwidth = min(max(saddle.bandwidth * factor, 1 / self.cells), _WIDEST)
        ratio = 1 if self._curve.only else saddle.bandwidth / bandwidth
        return Saddle(bandwidth, [s._replace(frequency=s.frequency * ratio) for s in saddle.pool])

    def hardest(self, shapes: Iterable[Shape], bandwidth: float) -> Shape:
        return self.whole(max(shapes, key=partial(self.risk, bandwidth=bandwidth)))

    def _new_losses(self, shape: Shape) -> list[Loss]:
        density = member(self._curve.over, shape)
        return [self._curve.scheme.loss(density, self._size, seed) for seed in self._seeds]

    def _value(self, saddle: Saddle) -> float:
        return max(self.risk(shape, saddle.bandwidth) for shape in saddle.pool)

    def _pruned(self, saddle: Saddle) -> Saddle:
        """Random signs can lead by luck where bumps are few, so they stay only while they lead."""
        bandwidth, pool = saddle

        def is_needed(shape: Shape) -> bool:
            share = 1 if shape.signs == "random" else _HARMLESS
            return self.risk(shape, bandwidth) >= share * self._value(saddle)

        return Saddle(bandwidth, list(filter(is_needed, pool)))

    def _best_bandwidth(self, saddle: Saddle) -> Saddle:
        def beats(trial: Saddle, best: Saddle) -> bool:
            # One density that is too hard settles it, and saves the fits on the others.
            limit = self._value(best) / _GAIN
            shapes = trial.pool + best.pool
            return all(self.risk(shape, trial.bandwidth) < limit for shape in shapes)

        return descend(saddle, lambda at, step: self.rescaled(at, 2**step), beats, _BANDWIDTH_STEPS)

    def _worst_densities(self, saddle: Saddle, steps: Sequence[float], *, race: bool) -> Saddle:
        if self._curve.only:
            return saddle
        bandwidth, pool = saddle

        def moved(shape: Shape, step: float) -> Shape:
            return self.whole(shape.moved("peak" if shape.peak else "frequency", step))

        def beats(trial: Shape, best: Shape) -> bool:
            return self.risk(trial, bandwidth) > _GAIN * self.risk(best, bandwidth)

        def climbed(shape: Shape) -> Shape:
            return descend(self.whole(shape), moved, beats, steps)

        if race:
            families = [self._all_bumps(signs, pool) for signs in ("up", "random")]
            pool = [self.hardest(family, bandwidth) for family in (*families, self._all_floors())]
        return Saddle(bandwidth, [climbed(shape) for shape in pool])

    def _all_bumps(self, signs: str, pool: list[Shape]) -> Iterator[Shape]:
        """Of each outline, at every octave that the grid resolves, and then the pool's own."""
        over = self._curve.over
        profiles = facts.profile_indices(over)
        axes = [0] if over.dim == 1 else [0, EVERY_AXIS]
        counts = np.geomspace(2, self._most_bumps, round(math.log2(self._most_bumps))).tolist()
        for profile, axis, count in product(profiles, axes, counts):
            yield Shape((0.0,) * over.dim, profile=profile, frequency=count, signs=signs, axis=axis)
        yield from (shape for shape in pool if shape.frequency and shape.signs == signs)

    def _all_floors(self) -> Iterator[Shape]:
        """A peak, on a floor of each height down to where a cell or two hold the floor's mass."""
        for level in np.geomspace(1 / 2, 2 / self.cells, round(math.log(self.cells, 4))).tolist():
            yield Shape((0.0,) * self._curve.over.dim, peak=1 - level)


def trace(curve: Curve, rng: np.random.Generator) -> Iterator[Row]:
    """At each size, the bandwidth and the density that were found, and their risk on new seeds."""
    found: list[Saddle] = []
    for size in curve.sizes:
        game = Game(curve, size, rng.integers(2**63, size=curve.searching).tolist())
        if found:
            last_change = found[-1].bandwidth / found[-2:][0].bandwidth
            start = game.rescaled(found[-1], last_change)
        else:
            start = game.opening()
        found.append(game.solved(start, race=curve.always_races or not found))
        bandwidth, pool = found[-1]
        worst = game.hardest(pool, bandwidth)
        fresh = Game(curve, size, rng.integers(2**63, size=curve.measuring).tolist())
        yield {
            "size": size,
            "risk": fresh.risk(worst, bandwidth),
            "bandwidth": bandwidth,
            "cells_per_bandwidth": bandwidth * game.cells,
            "density": f"a peak on a floor of {1 - worst.peak:.2g}" if worst.peak else str(worst),
        }
