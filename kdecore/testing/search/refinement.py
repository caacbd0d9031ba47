"""The search among functions, which halves the splines' pieces until the ratio settles.

A level is one number of pieces. The search keeps a population of positions, sorted with the best
first. It climbs from each, and carries a few of them on to the next level.
"""

import itertools
import math

import numpy as np

from kdecore._splines.charts import Chart
from kdecore._utils.validation import Array
from kdecore.testing.ratios import UNDEFINED
from kdecore.testing.search.ascent import Ascent, Position, score_of
from kdecore.testing.search.budget import Budget
from kdecore.testing.search.levels import SETTLED, Levels
from kdecore.testing.search.objective import Objective
from kdecore.testing.search.optimisation import EVEN_SPREAD

_SHARPNESSES_FROM_RANDOM = 16.0, 128.0, 1024.0, 16384.0
"""A climb from a random start softens each maximum to p-norms with these p in turn."""
_SHARPNESSES_FROM_GOOD = _SHARPNESSES_FROM_RANDOM[1:]
"""A start that is already good skips the softest stage."""

# The evaluations for one climb.
_FIRST_LEVEL_CLIMB = 80
_RANDOM_RESTART_CLIMB = 500
_LONGEST_CLIMB = 2400
_SHORTEST_STAGE = 8
"""The fewest evaluations for a stage of a climb, which has one sharpness and one preconditioner."""
_FACTOR_WITHOUT_A_TAPE = 4
"""A gradient by differences takes many evaluations, so such a climb gets this many times more."""

_FIRST_SAMPLE_SIZES = 1, 3, 5
"""At the first level, a start is the best of a random sample, with these sizes in turn."""
_CHANCE_OF_LAST_CHART = 0.8
"""In every other start, a function takes its space's last chart with this probability."""

# A kick is a restart from a random perturbation of the best position.
_KICK_SIZES = 0.03, 0.1, 0.3
_STRONG_KICK = 10
"""Functions and integers need kicks this much larger than real variables do."""
_RESTARTS_PER_KICK = 8
"""One restart in this many is a kick, and the others start at random."""
_MOST_PIECES_FOR_RANDOM_RESTARTS = 512
"""With more pieces, a random start is too far behind to catch up."""
_MOST_PIECES_WITHOUT_A_TAPE = 128

# These limit the positions that go on to the next level. A position's "kind" is that of its charts.
# Fewer kinds are kept from `_FEW_PIECES` on, and fewer again from `_MANY_PIECES` on.
_MOST_KINDS = 3
_FEW_PIECES = 16
_MANY_PIECES = 32
_MOST_NEWCOMERS = 3
_BUDGET_PER_NEWCOMER = 20_000
"""One newcomer is kept for every multiple of this number in the whole budget of evaluations."""
_MATURE_AGE = 2
"""A position is a newcomer until its pieces have been halved this many times."""


class Refinement:
    """A search that climbs at one level after another, within a budget of evaluations."""

    def __init__(
        self, objective: Objective, evaluations: int | None, rng: np.random.Generator
    ) -> None:
        self.objective = objective
        self.budget = Budget(objective, evaluations)
        self.rng = rng
        self.ascent = Ascent(objective)
        spaces = objective.spaces
        self._first_charts = {name: spaces[name]._charts() for name in objective.functions}

    def run(self) -> Levels:
        levels = Levels(self.ascent)
        population = self._first_population()
        while population:
            levels.add(population)
            if self.budget.left <= 0:
                break
            if self.budget.is_default and levels.has_settled():
                break
            finer = [self._finer(position) for position in self._survivors(population)]
            starts = [position for position in finer if position is not None]
            evaluations = self.budget.for_level(pieces=2 * population[0].pieces)
            population = self._improved(starts, evaluations)
        return levels

    def _first_population(self) -> list[Position]:
        """Climb briefly from many random starts, with the fewest pieces."""
        evaluations = self.budget.for_first_level()
        population: list[Position] = []
        for number, sample_size in enumerate(itertools.cycle(_FIRST_SAMPLE_SIZES)):
            if self.budget.left <= 0:
                break
            if population and self.objective.evaluations >= evaluations:
                break
            varies_charts = number % 2 == 1
            sample = [self._random(self._chosen_charts(varies_charts)) for _ in range(sample_size)]
            start = max(sample, key=score_of)
            # Even if a start fails the side condition, the barrier can lead it to where that holds.
            if start.score > UNDEFINED or self.objective.where:
                start = self._climb(start, _FIRST_LEVEL_CLIMB, _SHARPNESSES_FROM_RANDOM)
            if start.score > UNDEFINED:
                population.append(start)
        return _ranked(population)

    def _chosen_charts(self, varies: bool) -> dict[str, Chart]:
        """Give each function its space's first chart or, if `varies`, usually its last."""
        chosen = {}
        for name, charts in self._first_charts.items():
            takes_last = varies and self.rng.random() < _CHANCE_OF_LAST_CHART
            chosen[name] = charts[-1] if takes_last else charts[0]
        return chosen

    def _random(self, charts: dict[str, Chart]) -> Position:
        coordinates = {name: chart.start(self.rng) for name, chart in charts.items()}
        for name, space in self.objective.spaces.items():
            if name not in charts:
                coordinates[name] = EVEN_SPREAD * self.rng.normal(size=space.size)
        return self.ascent.scored(Position(charts, coordinates))

    def _survivors(self, population: list[Position]) -> list[Position]:
        """Choose the positions for the next level: the best of a few kinds, and some newcomers."""
        best = population[0]
        has_few_pieces = best.pieces < _FEW_PIECES
        # Another kind of chart may lead at a later level. Fewer are kept as the pieces multiply.
        with_even_knots = [position for position in population if position.is_even]
        if has_few_pieces:
            rivals = with_even_knots + population
        elif best.pieces < _MANY_PIECES:
            rivals = with_even_knots
        else:
            rivals = with_even_knots[:1]
        best_by_kind = {best.kind: best}
        for position in rivals:
            if len(best_by_kind) < _MOST_KINDS:
                best_by_kind.setdefault(position.kind, position)

        # A newcomer has had a shorter climb than the others, and may yet overtake them.
        newcomers = []
        for position in population:
            is_kept_already = best_by_kind.get(position.kind) is position
            if position.age < _MATURE_AGE and not is_kept_already:
                newcomers.append(position)
        places = min(self.budget.total // _BUDGET_PER_NEWCOMER, _MOST_NEWCOMERS)
        if has_few_pieces:
            places += 1
        return [*best_by_kind.values(), *newcomers[:places]]

    def _finer(self, position: Position) -> Position | None:
        """Return the position with its pieces halved, or None if it may have no more pieces."""
        if not self.ascent.can_use_tape and position.pieces >= _MOST_PIECES_WITHOUT_A_TAPE:
            return None
        charts = dict(position.charts)
        coordinates = dict(position.coordinates)
        for name, chart in position.charts.items():
            finer = chart.finer(coordinates[name])
            if finer is not None:
                charts[name], coordinates[name] = finer
        refined = Position(charts, coordinates, age=position.age + 1)
        if refined.pieces == position.pieces:
            return None
        return self.ascent.scored(refined)

    def _improved(self, starts: list[Position], evaluations: int) -> list[Position]:
        """Climb from each start, and then restart until the restarts stop improving on the best."""
        limit = self.objective.evaluations + evaluations
        starts = [start for start in starts if start.score > UNDEFINED]
        if not starts:
            return []
        planned_climbs = len(starts) + 2  # This leaves room for two restarts.
        effort = min(evaluations // planned_climbs, _LONGEST_CLIMB)
        population = _ranked(
            [self._climb(start, effort, _SHARPNESSES_FROM_GOOD) for start in starts]
        )

        # The level ends after this many restarts in a row that fail to improve on the best.
        patience = 1 + evaluations // _RANDOM_RESTART_CLIMB
        failures = 0
        while failures < patience and self.objective.evaluations < limit:
            best = population[0]
            is_turn_to_kick = failures % _RESTARTS_PER_KICK == 0
            if is_turn_to_kick or best.pieces > _MOST_PIECES_FOR_RANDOM_RESTARTS:
                evaluations_left = limit - self.objective.evaluations
                found = self._restart_near(best, min(effort, evaluations_left))
            else:
                found = self._restart_at_random(population, min(effort, _RANDOM_RESTART_CLIMB))
            has_improved = found.score > best.score + SETTLED
            failures = 0 if has_improved else failures + 1
            population = _ranked([*population, found])
        return population

    def _restart_near(self, best: Position, evaluations: int) -> Position:
        found = self._climb(self._kicked(best), evaluations, _SHARPNESSES_FROM_GOOD)
        return found._replace(age=_MATURE_AGE)  # It derives from the best, so it is no newcomer.

    def _restart_at_random(self, population: list[Position], evaluations: int) -> Position:
        """Climb from a random start, which can find a peak too narrow for the earlier levels."""
        with_even_knots = [position for position in population if position.is_even]
        template = with_even_knots[0] if with_even_knots else population[0]
        return self._climb(self._random(template.charts), evaluations, _SHARPNESSES_FROM_RANDOM)

    def _kicked(self, position: Position) -> Position:
        """Perturb every variable at random."""
        kick_size = self.rng.choice(_KICK_SIZES)
        kicked = {}
        for name, coordinates in position.coordinates.items():
            noise = kick_size * self.rng.normal(size=len(coordinates))
            if name in position.charts:
                noise = self._smoothed(noise, position.charts[name], coordinates)
            if name not in self.objective.reals:
                noise = noise * _STRONG_KICK
            kicked[name] = coordinates + noise
        return self.ascent.scored(position.moved(kicked))

    def _smoothed(self, noise: Array, chart: Chart, coordinates: Array) -> Array:
        """Turn white noise into a change of a function, with a random order of smoothness."""
        order = int(self.rng.integers(chart.smoothness + 1))
        change = chart.metric(coordinates, order)(noise)
        if order == 0:  # No frequency was damped, so the norm would grow with the pieces.
            return change / math.sqrt(len(coordinates))
        return change

    def _climb(self, start: Position, evaluations: int, sharpnesses: tuple[float, ...]) -> Position:
        """Climb in stages: at each sharpness, with smooth steps and then with rough ones."""
        smoothness = max(chart.smoothness for chart in start.charts.values())
        orders = [smoothness, 0] if smoothness > 0 else [0]
        if not self.ascent.needs_softening:
            sharpnesses = (math.inf,)
        if not self.ascent.can_use_tape:
            evaluations *= _FACTOR_WITHOUT_A_TAPE
        stages = list(itertools.product(sharpnesses, orders))
        evaluations_per_stage = max(evaluations // len(stages), _SHORTEST_STAGE)

        best = start
        current = start
        for sharpness, order in stages:
            current = self.ascent.climb(current, sharpness, order, evaluations_per_stage)
            best = max(best, current, key=score_of)
        return self.ascent.walk(best)


def _ranked(population: list[Position]) -> list[Position]:
    return sorted(population, key=score_of, reverse=True)
