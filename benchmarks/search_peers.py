"""Other ways to look for a counterexample, each of which stops at one or when its time is up.

They get all of `worst_case` but its search: its score, which is the log of the ratio, its
coordinates or strategies, and its confirmation on balls, so that rounding error does not count.
"""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import hypothesis
import numpy as np
from hypothesis import Phase
from hypothesis import strategies as st
from scipy.optimize import minimize

from benchmarks.false_claims import Case
from kdecore.testing.claims import quiet_settings
from kdecore.testing.ratios import UNDEFINED
from kdecore.testing.search.objective import Objective, Point

ROUND = 200
"""Examples in one run of Hypothesis, about half of which go to `target`."""
SPREADS = 1.0, 3.0
"""Of Nelder–Mead's random starts, in turn. Its settings are the best of those that were tried on
the benchmark's own claims, the unseen ones too, with other seeds."""
SAMPLE = 24
"""A start is the best of this many random points."""
STEP = 1.0
"""The length of its first simplex's edges."""
EVALUATIONS = 80
"""For each variable, before it restarts."""
TOLERANCE = 1e-10
"""It also restarts once the scores on its simplex are this close."""


class _Stop(BaseException):
    """Hypothesis would replay and shrink after an `Exception`."""


class Referee:
    """Scores a peer's points, and stops the peer."""

    def __init__(self, case: Case, seconds: float) -> None:
        self.objective = Objective(case.function, case.spaces, case.where)
        self.refuted = False
        self._deadline = time.process_time() + seconds

    def score(self, point: Point) -> float:
        """Where floats show a violation, balls give the score."""
        if time.process_time() > self._deadline:
            raise _Stop
        sides = self.objective.sides(point)
        if sides and sides.violated:
            confirmed = self.objective.checked(point)
            sides = confirmed.sides if confirmed else None
            self.refuted = bool(sides and sides.refuted)
        if self.refuted:
            raise _Stop
        return sides.score if sides else UNDEFINED


def nelder_mead(referee: Referee, seed: int) -> None:
    """SciPy's, with adaptive steps, from random starts again and again."""
    rng = np.random.default_rng(seed)
    size = referee.objective.size

    def depth(coordinates: Any) -> float:
        return -referee.score(referee.objective.point(coordinates))

    for spread in itertools.cycle(SPREADS):
        start = min(spread * rng.normal(size=(SAMPLE, size)), key=depth)
        options = {
            "initial_simplex": np.vstack([start, start + STEP * np.eye(size)]),
            "adaptive": size > 2,
            "maxfev": EVALUATIONS * size,
            "xatol": np.inf,
            "fatol": TOLERANCE,
        }
        minimize(depth, start, method="Nelder-Mead", options=options)


def targeted_hypothesis(referee: Referee, seed: int) -> None:
    """It draws from our spaces, with the score as its target."""
    spaces = referee.objective.spaces
    points = st.fixed_dictionaries({name: space.strategy() for name, space in spaces.items()})
    for number in itertools.count(1000 * seed):

        @hypothesis.seed(number)
        @quiet_settings(ROUND, Phase.generate, Phase.target)
        @hypothesis.given(points)
        def test(point: Point) -> None:
            hypothesis.target(referee.score(point))

        test()


def refutes(peer: Callable[[Referee, int], None], case: Case, seed: int, seconds: float) -> bool:
    """Whether the peer finds a confirmed counterexample in this much CPU time."""
    referee = Referee(case, seconds)
    with suppress(_Stop), np.errstate(all="ignore"):
        peer(referee, seed)
    return referee.refuted
