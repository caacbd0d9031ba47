"""A search among functions, which halves their pieces until the ratio settles."""

import itertools
import math
from contextlib import suppress

import numpy as np

from kdecore._splines.charts import Chart
from kdecore.testing.ratios import UNDEFINED
from kdecore.testing.search.ascent import Ascent, Position
from kdecore.testing.search.objective import Candidate, Objective
from kdecore.testing.spaces import EDGE, FunctionSpace

_EVALUATIONS = 6000
_LEVELS = 8
"""Each resolution has this part of the evaluations."""
_LEAST_SHARE = 300
_RICH = 256
_MOST_WORK = 300_000
"""By default, the most evaluations times pieces at one resolution."""
_SETTLED = 1e-4
"""A gain in the score that is not worth another doubling."""
_FEWEST_PIECES = 64
"""With fewer, a ratio may only seem to have settled."""
_SHARPNESSES = 16.0, 128.0, 1024.0, 16384.0
_KICKS = 0.03, 0.1, 0.3
_LONGEST_CLIMB = 2400
_FIRST_CLIMB = 80
_FRESH_CLIMB = 500
"""The evaluations for a random start at the lowest resolution, and at a later one."""
_MOST_STARTED = 512
"""With more pieces, a random start is too far behind to catch up."""
_PER_NEWCOMER = 20_000
"""The evaluations that pay for carrying one more start to the next resolution."""
_GROWN = 2
"""The age at which a start is no longer new."""
_MOST_KINDS = 3
_MOST_WITHOUT_A_TAPE = 128


class Refinement:
    def __init__(
        self, objective: Objective, evaluations: int | None, rng: np.random.Generator
    ) -> None:
        self.objective = objective
        self.budget = evaluations or _EVALUATIONS
        self.may_stop_early = evaluations is None
        self.rng = rng
        self.ascent = Ascent(objective)
        self.leaders: list[Position] = []
        """The best at each resolution."""
        self.history: dict[int, float] = {}
        self._best_even = UNDEFINED
        spaces = objective.spaces.items()
        self._charts = {name: it._charts() for name, it in spaces if isinstance(it, FunctionSpace)}

    @property
    def _left(self) -> int:
        return self.budget - self.objective.evaluations

    def run(self) -> None:
        population = self._from_many_starts(self._share(0))
        while population:
            self._note(population)
            if self._left <= 0 or (self.may_stop_early and self._has_settled()):
                return
            finer = [it for it in map(self._finer, self._survivors(population)) if it]
            population = self._improved(finer, self._share(2 * population[0].pieces))

    def _share(self, pieces: int) -> int:
        """The evaluations for one resolution."""
        share = max(self.budget // _LEVELS, min(_LEAST_SHARE, self.budget // 3))
        if self.budget > _EVALUATIONS:
            # Few pieces have few peaks, so a long search saves its effort for more.
            share = share * pieces // _RICH if pieces < _RICH else self._left // 3
            share = max(share, _EVALUATIONS // _LEVELS)
        if self.may_stop_early and pieces:  # There is little left to find, at a growing cost.
            share = min(share, _MOST_WORK // pieces)
        return min(share, max(self._left // 2, _LEAST_SHARE))

    def _survivors(self, population: list[Position]) -> list[Position]:
        """The best, the best with even knots, and the best that have just started.

        A fresh start has had a shorter climb than the rest, and may yet pass them.
        """
        best = population[0]
        # Other kinds are carried along while they are cheap.
        rivals = [position for position in population if position.is_even]
        if best.pieces >= 32:
            rivals = rivals[:1]
        if best.pieces < 16:
            rivals += population
        kept = {best.kind: best}
        for position in rivals:
            if len(kept) < _MOST_KINDS:
                kept.setdefault(position.kind, position)
        places = min(self.budget // _PER_NEWCOMER, 3) + (best.pieces < 16)
        others = [it for it in population if all(it is not each for each in kept.values())]
        return [*kept.values(), *[it for it in others if it.age < _GROWN][:places]]

    def _from_many_starts(self, evaluations: int) -> list[Position]:
        population: list[Position] = []
        for number in itertools.count():
            if self._left <= 0 or (population and self.objective.evaluations >= evaluations):
                break
            samples = [self._random(self._some_charts(number)) for _ in range(1 + number % 3 * 2)]
            start = max(samples, key=_score)
            # A barrier can lead a start into a side condition.
            if start.score > UNDEFINED or self.objective.where:
                start = self._climb(start, _FIRST_CLIMB, softest=0)
            if start.score > UNDEFINED:
                population.append(start)
        return _ranked(population)

    def _some_charts(self, number: int) -> dict[str, Chart]:
        """Half the time they are all of their first kind."""
        return {
            name: kinds[-1 if number % 2 and self.rng.random() < 0.8 else 0]
            for name, kinds in self._charts.items()
        }

    def _random(self, charts: dict[str, Chart]) -> Position:
        coordinates = {name: chart.start(self.rng) for name, chart in charts.items()}
        for name, space in self.objective.spaces.items():
            if name not in charts:
                coordinates[name] = 1.7 * self.rng.normal(size=space.size)
        return self.ascent.scored(Position(charts, coordinates))

    def _finer(self, position: Position) -> Position | None:
        if not self.ascent.is_taped and position.pieces >= _MOST_WITHOUT_A_TAPE:
            return None
        charts = dict(position.charts)
        coordinates = dict(position.coordinates)
        for name, chart in position.charts.items():
            if finer := chart.finer(coordinates[name]):
                charts[name], coordinates[name] = finer
        refined = Position(charts, coordinates, age=position.age + 1)
        return self.ascent.scored(refined) if refined.pieces > position.pieces else None

    def _improved(self, population: list[Position], evaluations: int) -> list[Position]:
        """Climb from each. Then start beside the best, or afresh, for as long as that helps.

        Some peaks are too narrow to show at a lower resolution, and only a fresh start finds them.
        """
        limit = self.objective.evaluations + evaluations
        population = [it for it in population if it.score > UNDEFINED]
        effort = min(evaluations // (len(population) + 2), _LONGEST_CLIMB)
        population = _ranked([self._climb(it, effort, softest=1) for it in population])
        patience = 1 + evaluations // _FRESH_CLIMB
        failures = 0
        while population and failures < patience:
            if (left := limit - self.objective.evaluations) <= 0:
                break
            if failures % 8 == 0 or population[0].pieces > _MOST_STARTED:
                found = self._climb(self._kicked(population[0]), min(effort, left), softest=1)
                found = found._replace(age=_GROWN)
            else:
                charts = max(population, key=lambda it: it.is_even).charts
                found = self._climb(self._random(charts), min(effort, _FRESH_CLIMB), softest=0)
            failures = 0 if found.score > population[0].score + _SETTLED else failures + 1
            population = _ranked([*population, found])
        return population

    def _kicked(self, position: Position) -> Position:
        size = self.rng.choice(_KICKS)
        coordinates = {}
        for name, here in position.coordinates.items():
            noise = size * self.rng.normal(size=len(here))
            if chart := position.charts.get(name):
                order = int(self.rng.integers(chart.smoothness + 1))
                noise = chart.metric(here, order)(noise) / math.sqrt(len(here)) ** (order == 0)
            # It takes more to leave a function's peak, or to reach another integer.
            strength = 1 if self.objective.spaces[name]._continuous else 10
            coordinates[name] = here + noise * strength
        return self.ascent.scored(position._replace(coordinates=coordinates))

    def _climb(self, start: Position, evaluations: int, softest: int) -> Position:
        """At each sharpness in turn, with smooth steps and then with rough ones."""
        smoothness = max(chart.smoothness for chart in start.charts.values())
        orders = [smoothness, 0] if smoothness else [0]
        sharpnesses = _SHARPNESSES[softest:] if self.ascent.has_corners else (math.inf,)
        stages = list(itertools.product(sharpnesses, orders))
        if not self.ascent.is_taped:
            evaluations *= 4
        best = here = start
        for sharpness, order in stages:
            here = self.ascent.climb(here, sharpness, order, max(evaluations // len(stages), 8))
            best = max(best, here, key=_score)
        return self.ascent.walk(best)

    def _note(self, population: list[Position]) -> None:
        leader = population[0]
        self.leaders.append(leader)
        self._best_even = max([self._best_even, *(it.score for it in population if it.is_even)])
        sides = self.ascent.sides(max(self.leaders, key=_score))
        self.history[leader.pieces] = sides.ratio if sides else math.nan

    def _gains(self) -> list[float]:
        """What each doubling added to the best score."""
        return np.diff(np.maximum.accumulate([leader.score for leader in self.leaders])).tolist()

    def _has_settled(self) -> bool:
        if len(self.leaders) < 3 or self.leaders[-1].pieces < _FEWEST_PIECES:
            return False
        earlier, last = self._gains()[-2:]
        return last < _SETTLED and earlier < 10 * _SETTLED

    def confirmed(self) -> Candidate | None:
        """The coarsest leader that is as good as the best, checked on balls."""
        best: Candidate | None = None
        for leader in sorted(self.leaders, key=lambda it: -round(it.score, 7)):
            if best and leader.score < best.sides.score + 1e-6:
                break
            with suppress(FloatingPointError):
                if (found := self._checked(leader)) and (not best or found.rank > best.rank):
                    best = found
        return best

    def _checked(self, position: Position) -> Candidate | None:
        point = self.ascent.point(position)
        for name in point.keys() - position.charts.keys():
            point[name] = self.objective.spaces[name]._nearest_member(np.ravel(point[name]))
        return None if any(it is None for it in point.values()) else self.objective.check(point)

    def kind_of_supremum(self) -> str:
        """A guess, from how the ratio moves with the resolution and with extreme coordinates."""
        best = max(self.leaders, key=_score)
        if best.score > math.log(1e12):
            return "unbounded"
        near, nearer = (self._drawn_in(best, share).score for share in (1 / 2, 1 / 4))
        if nearer > UNDEFINED and best.score - near >= 0.8 * (near - nearer) > 0.05:
            return "unbounded"
        gains = self._gains()
        if len(gains) > 3 and min(gains[-3:]) > max(0.05, 0.9 * gains[-4]):
            return "unbounded"
        is_degenerate = any(it.is_degenerate(best.coordinates[k]) for k, it in best.charts.items())
        # A claim with no scale of its own lets a function drift to any width, at no gain.
        needs_it = best.score > self._best_even + 10 * _SETTLED
        still_rises = bool(gains) and gains[-1] > _SETTLED
        return "limit" if still_rises or (is_degenerate and needs_it) else "attained"

    def _drawn_in(self, position: Position, share: float) -> Position:
        """With only this share of each coordinate that is near the edge of its range."""
        coordinates = {}
        for name, here in position.coordinates.items():
            chart = position.charts.get(name)
            extremes = np.abs(chart.extremes(here) if chart else here / EDGE)
            drawn_in = share * here / np.maximum(extremes, 1)
            coordinates[name] = np.where(extremes > 0.6, drawn_in, here)
        return self.ascent.scored(position._replace(coordinates=coordinates))


def _score(position: Position) -> float:
    return position.score


def _ranked(population: list[Position]) -> list[Position]:
    return sorted(population, key=_score, reverse=True)
