"""The search for the candidate with the greatest mean loss.

Candidates are compared on common random numbers, so that their differences are far less noisy than
their losses. They first race: the number of replicates doubles in each round, and those that cannot
win drop out. The best so far is the leader, and the others are its rivals. The winner is then moved
in one direction at a time, which is called climbing. Its own mean is biased upward by having won,
so a caller measures it again on fresh samples.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kdecore._utils.validation import Array
from kdecore.study.minimax.families import Family

Trial: TypeAlias = Callable[[Any, int], float]
"""The loss of one candidate on one replicate. It is -∞ if the candidate's estimand is undefined."""

# A race starts with at least this many replicates of each candidate, and this many trials in all.
_FIRST_REPLICATES = 2
_FIRST_TRIALS = 48
_FEWEST_FINAL_REPLICATES = 16
_FRONT_RUNNERS = 8
"""The noise is measured on the best quarter of the candidates, and on at least this many."""
_ERRORS_TO_DROP = 2.0
"""A rival drops out once its gain is this many standard errors below half of `rtol`."""
_REPLICATES_TO_JUDGE = 24
"""No rival drops out before this many replicates, times the squared coefficient of variation."""
_VARIANCE_ALLOWANCE = 4
"""A few skewed losses can look alike by chance, so their variance gets a term in 1/count²."""

# A challenge compares a few rivals with the leader, who stays unless one is clearly better.
_FIRST_CHALLENGE_REPLICATES = 4
_CHALLENGE_TRIALS_PER_RIVAL = 8
_CHALLENGE_ROUNDS_PER_MEASUREMENT = 12
"""A challenge's round may cost the trials that measure a risk to `rtol`, divided by this."""
_ERRORS_TO_WIN_EARLY = 3.0
_ERRORS_TO_WIN_AT_THE_END = 1.5
"""A rival wins a challenge by a gain of this many standard errors."""

_RTOL_FOR_DETAILS = 0.02
"""A family's `details` gain only a percent or two, so they are tried only below this tolerance."""
_FEWEST_CLIMBING_TRIALS = 600
_SMALLEST_STEP = 2**-10


class _Allowance(NamedTuple):
    """A share of a number of replicates. Beyond a cap, it grows again at a slower rate."""

    usual_divisor: int
    cap: int
    """The most that the usual share may be."""
    divisor_beyond_cap: int

    def of(self, replicates: int) -> int:
        usual = min(replicates // self.usual_divisor, self.cap)
        return max(usual, replicates // self.divisor_beyond_cap)


_TRIALS_PER_ROUND = _Allowance(usual_divisor=1, cap=2000, divisor_beyond_cap=4)
_FINAL_REPLICATES = _Allowance(usual_divisor=2, cap=256, divisor_beyond_cap=8)


class _Gain(NamedTuple):
    """A rival's risk minus the leader's, and its standard error, relative to the leader's risk."""

    mean: float
    error: float


class Search:
    """A search that ignores gains below the fraction `rtol` of the risk.

    Its effort is in proportion to the number of replicates that would measure a risk that well,
    which is capped at `most`.
    """

    def __init__(self, family: Family, trial: Trial, *, rtol: float, most: int) -> None:
        self._family = family
        self._trial = trial
        self._rtol = rtol
        self._most = most
        self._losses: dict[Any, list[float]] = {}
        self._variation = 0.0
        """The coefficient of variation of the best candidates' losses."""

    @property
    def spent(self) -> int:
        """The number of trials so far."""
        return sum(len(losses) for losses in self._losses.values())

    @property
    def replicates(self) -> int:
        """How many replicates it takes to measure the leader's risk to within `rtol`."""
        needed = (self._variation / self._rtol) ** 2
        return math.ceil(min(needed, self._most))

    def best(self, seeds: Sequence[Any] | None = None) -> Any:
        """Return the worst case found, starting from `seeds` or from the family's own seeds."""
        if seeds is None:
            seeds = self._family.seeds()
        leader = self.race(seeds)
        if math.isinf(self.mean(leader)):
            return leader
        leader = self._challenge(leader, self._family.variants(leader))
        if self._rtol < _RTOL_FOR_DETAILS:
            leader = self.race([leader, *self._family.details(leader)])
        climbing_trials = max(self.replicates // 2, _FEWEST_CLIMBING_TRIALS)
        return self._climb(leader, limit=self.spent + climbing_trials)

    def mean(self, candidate: Any) -> float:
        return float(np.mean(self._losses[candidate]))

    def race(self, candidates: Sequence[Any]) -> Any:
        """Return the best candidate, by doubling the replicates of those that may still win."""
        runners = list(dict.fromkeys(candidates))
        least_trials_per_round = _FIRST_REPLICATES * len(runners)
        count = max(_FIRST_REPLICATES, _FIRST_TRIALS // len(runners))
        while True:
            runners.sort(key=lambda runner: -self._first_losses(runner, count).mean())
            leader, *rivals = runners
            if math.isinf(self.mean(leader)):
                return leader
            front_size = max(len(runners) // 4, _FRONT_RUNNERS)
            self._variation = self._variation_of(runners[:front_size])
            rivals = [rival for rival in rivals if self._may_win(rival, leader, count)]
            if not rivals or count >= self._final_replicates:
                return leader

            # Doubling costs `count` more trials for each runner, so only the best go on.
            trials = max(least_trials_per_round, _TRIALS_PER_ROUND.of(self.replicates))
            survivors = max(trials // count, 2)
            runners = [leader, *rivals][:survivors]
            count *= 2

    @property
    def _final_replicates(self) -> int:
        """The number of replicates at which a race ends."""
        return max(_FINAL_REPLICATES.of(self.replicates), _FEWEST_FINAL_REPLICATES)

    def _first_losses(self, candidate: Any, count: int) -> Array:
        """Return the losses on the first `count` replicates, running any that are missing.

        If a loss is infinite, no more replicates are run, and all the losses count as infinite.
        """
        losses = self._losses.setdefault(candidate, [])
        while True:
            if losses and math.isinf(losses[-1]):
                return np.full(count, losses[-1])
            if len(losses) >= count:
                return np.array(losses[:count])
            next_replicate = len(losses)
            losses.append(self._trial(candidate, next_replicate))

    def _variation_of(self, candidates: Sequence[Any]) -> float:
        """Return the root mean square of the candidates' coefficients of variation."""
        relative_variances = []
        for candidate in candidates:
            losses = np.array(self._losses[candidate])
            if np.isfinite(losses).all() and losses.any():
                mean_size = np.abs(losses).mean()
                relative_variances.append(losses.var(ddof=1) / mean_size**2)
        if not relative_variances:
            return 0.0
        return math.sqrt(np.mean(relative_variances))

    def _gain(self, rival: Any, leader: Any, count: int) -> _Gain:
        """Compare two candidates on the first `count` replicates."""
        leaders_losses = self._first_losses(leader, count)
        differences = self._first_losses(rival, count) - leaders_losses
        if not np.isfinite(differences).all():
            return _Gain(float(differences[0]), error=0.0)
        scale = float(np.abs(leaders_losses).mean())
        if scale == 0:
            scale = 1.0
        observed_variance = differences.var(ddof=1) / scale**2
        allowance = _VARIANCE_ALLOWANCE * self._variation**2 / count**2
        error = math.sqrt((observed_variance + allowance) / count)
        return _Gain(float(differences.mean()) / scale, error)

    def _may_win(self, rival: Any, leader: Any, count: int) -> bool:
        """Return whether the rival may still beat the leader by half of `rtol`."""
        gain = self._gain(rival, leader, count)
        is_too_early = count < _REPLICATES_TO_JUDGE * self._variation**2
        if is_too_early and math.isfinite(gain.mean):
            return True
        return gain.mean + _ERRORS_TO_DROP * gain.error > self._rtol / 2

    def _challenge(self, leader: Any, candidates: Sequence[Any]) -> Any:
        """Return the best candidate if it clearly beats the leader, and otherwise the leader."""
        rivals = [rival for rival in dict.fromkeys(candidates) if rival != leader]
        trials_per_round = max(
            _CHALLENGE_TRIALS_PER_RIVAL * len(rivals),
            self.replicates // _CHALLENGE_ROUNDS_PER_MEASUREMENT,
        )
        least_gain = self._rtol / 10
        count = _FIRST_CHALLENGE_REPLICATES
        while rivals:
            rivals.sort(key=lambda rival: -self._gain(rival, leader, count).mean)
            gain = self._gain(rivals[0], leader, count)
            is_last_round = count >= max(self._final_replicates / 2, _FEWEST_FINAL_REPLICATES)
            errors_to_win = _ERRORS_TO_WIN_AT_THE_END if is_last_round else _ERRORS_TO_WIN_EARLY
            if gain.mean > errors_to_win * gain.error + least_gain:
                return rivals[0]
            if is_last_round:
                break
            rivals = [rival for rival in rivals if self._may_win(rival, leader, count)]
            survivors = max(trials_per_round // count, 1)
            rivals = rivals[:survivors]
            count *= 2
        return leader

    def _climb(self, leader: Any, limit: int) -> Any:
        """Move the leader in each direction in turn, until `limit` trials have been spent in all.

        A step that finds nothing better is halved. A direction is dropped once its step is too
        small to change the risk.
        """
        steps = dict.fromkeys(self._family.directions(leader), 1.0)
        while steps:
            for direction, step in list(steps.items()):
                if self.spent > limit or math.isinf(self.mean(leader)):
                    return leader
                moves = [self._family.moved(leader, direction, size) for size in (step, -step)]
                rivals = [move for move in moves if move != leader]
                winner = self._challenge(leader, rivals)
                if winner != leader:
                    leader = winner
                elif step > _SMALLEST_STEP and self._any_differs(rivals, leader):
                    steps[direction] = step / 2
                else:
                    del steps[direction]
        return leader

    def _any_differs(self, rivals: Sequence[Any], leader: Any) -> bool:
        """Return whether a rival's risk differs from the leader's, beyond noise and `rtol`."""
        for rival in rivals:
            gain = self._gain(rival, leader, count=len(self._losses[rival]))
            if abs(gain.mean) > max(self._rtol, gain.error):
                return True
        return False
