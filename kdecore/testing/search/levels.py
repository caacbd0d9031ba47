"""The results of a search among functions at each level (number of pieces), and what they show."""

import math

import numpy as np

from kdecore.testing.ratios import UNDEFINED
from kdecore.testing.search.ascent import Ascent, Position, score_of
from kdecore.testing.search.objective import Candidate
from kdecore.testing.search.supremum import UNBOUNDED_RATIO
from kdecore.testing.spaces import EDGE

SETTLED = 1e-4
"""A smaller gain in the score is not worth another level."""
_CLEAR_GAIN = 10 * SETTLED
"""A gain in the score that is well above the level at which it counts as settled."""
_FEWEST_PIECES_TO_SETTLE = 64
"""With fewer, a ratio may only seem to have settled."""
_DIGITS_OF_A_TIE = 7
"""Scores that agree to this many decimals tie, and the position with fewer pieces is preferred."""
_GAIN_WORTH_CHECKING = 1e-6
"""A leader gets a slow check only if it beats the best checked score by this much."""

# A score is taken to be unbounded if its gains stay above `_LARGE_GAIN` and are steady, which means
# that each is at least the given fraction of an earlier gain.
_LARGE_GAIN = 0.05
_STEADY_OVER_LEVELS = 0.9
_STEADY_OVER_COORDINATES = 0.8
_EXTREME = 0.6
"""A coordinate is extreme if it is beyond this fraction of its largest allowed size."""


class Levels:
    """The best position at each level, which is called that level's leader."""

    def __init__(self, ascent: Ascent) -> None:
        self._ascent = ascent
        self._leaders: list[Position] = []
        """The best position at each level."""
        self._best_score_with_even_knots = UNDEFINED
        self.history: dict[int, float] = {}
        """For each number of pieces, the best ratio with at most that many."""

    @property
    def _best(self) -> Position:
        return max(self._leaders, key=score_of)

    def add(self, population: list[Position]) -> None:
        """Record the next level's population, which is sorted with the best first."""
        leader = population[0]
        self._leaders.append(leader)
        even_scores = [position.score for position in population if position.is_even]
        self._best_score_with_even_knots = max([self._best_score_with_even_knots, *even_scores])
        sides = self._ascent.sides(self._best)
        self.history[leader.pieces] = sides.ratio if sides else math.nan

    def _gains(self) -> list[float]:
        """Return how much each level after the first added to the best score."""
        scores = [leader.score for leader in self._leaders]
        best_so_far = np.maximum.accumulate(scores)
        return np.diff(best_so_far).tolist()

    def has_settled(self) -> bool:
        """Return whether the last two levels added almost nothing."""
        gains = self._gains()
        if len(gains) < 2 or self._leaders[-1].pieces < _FEWEST_PIECES_TO_SETTLE:
            return False
        return gains[-1] < SETTLED and gains[-2] < _CLEAR_GAIN

    def witness(self) -> Candidate | None:
        """Check the leaders for rounding error, highest score first, and return the best."""
        best: Candidate | None = None
        leaders = sorted(self._leaders, key=lambda leader: -round(leader.score, _DIGITS_OF_A_TIE))
        for leader in leaders:
            if best and leader.score < best.sides.score + _GAIN_WORTH_CHECKING:
                break
            try:
                checked = self._checked(leader)
            except FloatingPointError:
                continue
            if checked is None:
                continue
            if best is None or checked.rank > best.rank:
                best = checked
        return best

    def _checked(self, position: Position) -> Candidate | None:
        """Move each number to the nearest member of its space, and check the claim there."""
        objective = self._ascent.objective
        point = self._ascent.point(position)
        for name in objective.reals + objective.integers:
            point[name] = objective.spaces[name]._nearest_member(np.ravel(point[name]))
            if point[name] is None:
                return None
        return objective.check(point)

    def kind_of_supremum(self) -> str:
        """Guess whether the supremum is "attained", a "limit" or "unbounded"."""
        best = self._best
        if best.score > math.log(UNBOUNDED_RATIO):
            return "unbounded"
        if self._grows_with_extreme_coordinates(best) or self._grows_with_the_levels():
            return "unbounded"

        gains = self._gains()
        if gains and gains[-1] > SETTLED:
            return "limit"
        is_degenerate = any(
            chart.is_degenerate(best.coordinates[name]) for name, chart in best.charts.items()
        )
        # If a claim ignores scale, a function can drift into a spike for no gain. So a degenerate
        # function shows a limit only if it clearly beats every function with even knots.
        beats_even_knots = best.score > self._best_score_with_even_knots + _CLEAR_GAIN
        if is_degenerate and beats_even_knots:
            return "limit"
        return "attained"

    def _grows_with_the_levels(self) -> bool:
        """Return whether the last three gains are large, and about as large as the one before."""
        gains = self._gains()
        if len(gains) < 4:
            return False
        earlier_gain, *recent_gains = gains[-4:]
        return min(recent_gains) > max(_LARGE_GAIN, _STEADY_OVER_LEVELS * earlier_gain)

    def _grows_with_extreme_coordinates(self, best: Position) -> bool:
        """Return whether each doubling of the extreme coordinates adds a large, steady gain."""
        at_half = self._score_with_extremes_scaled(best, 1 / 2)
        at_quarter = self._score_with_extremes_scaled(best, 1 / 4)
        last_gain = best.score - at_half
        previous_gain = at_half - at_quarter
        least_steady_gain = _STEADY_OVER_COORDINATES * previous_gain
        is_steady_and_large = last_gain >= least_steady_gain > _LARGE_GAIN
        return at_quarter > UNDEFINED and is_steady_and_large

    def _score_with_extremes_scaled(self, position: Position, factor: float) -> float:
        """Score a position after each of its extreme coordinates is multiplied by `factor`."""
        changed = {}
        for name, coordinates in position.coordinates.items():
            if name in position.charts:
                fractions_of_limit = np.abs(position.charts[name].extremes(coordinates))
            else:
                fractions_of_limit = np.abs(coordinates / EDGE)
            # A coordinate beyond its limit acts as if it were at the limit, so scale from there.
            scaled = factor * coordinates / np.maximum(fractions_of_limit, 1)
            changed[name] = np.where(fractions_of_limit > _EXTREME, scaled, coordinates)
        return self._ascent.scored(position.moved(changed)).score
