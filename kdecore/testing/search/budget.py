"""Dividing the evaluations of a search among functions between its levels (numbers of pieces)."""

from kdecore.testing.search.objective import Objective

_DEFAULT_EVALUATIONS = 6000
_EXPECTED_LEVELS = 8
"""A level's share of the evaluations is reckoned as if there will be this many levels."""
_FEWEST_LEVELS = 3
"""The evaluations are meant to last for at least this many levels."""
_LEAST_PER_LEVEL = 300
_PIECES_FOR_FULL_EFFORT = 256
"""Below this many pieces the score has few peaks, so a long search saves its effort for later."""
_MOST_WORK_PER_LEVEL = 300_000
"""By default, evaluations times pieces stay below this, as later levels cost more and gain less."""


class Budget:
    """The evaluations that a search may use. Giving None for `evaluations` takes the default."""

    def __init__(self, objective: Objective, evaluations: int | None) -> None:
        self._objective = objective
        self.is_default = evaluations is None
        self.total = _DEFAULT_EVALUATIONS if evaluations is None else evaluations

    @property
    def left(self) -> int:
        return self.total - self._objective.evaluations

    def for_first_level(self) -> int:
        return self.for_level(pieces=0)

    def for_level(self, pieces: int) -> int:
        """Return the evaluations for the level that has this many pieces."""
        equal_share = self.total // _EXPECTED_LEVELS
        default_share = _DEFAULT_EVALUATIONS // _EXPECTED_LEVELS
        if self.total <= _DEFAULT_EVALUATIONS:
            # A short search has fewer levels, so that each is long enough to be useful.
            useful_share = min(_LEAST_PER_LEVEL, self.total // _FEWEST_LEVELS)
            share = max(equal_share, useful_share)
        elif pieces < _PIECES_FOR_FULL_EFFORT:
            share = max(equal_share * pieces // _PIECES_FOR_FULL_EFFORT, default_share)
        else:
            share = max(self.left // _FEWEST_LEVELS, default_share)

        if self.is_default and pieces > 0:
            share = min(share, _MOST_WORK_PER_LEVEL // pieces)
        most = max(self.left // 2, _LEAST_PER_LEVEL)  # Half is kept for the later levels.
        return min(share, most)
