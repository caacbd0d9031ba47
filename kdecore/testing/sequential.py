"""A sequential test of whether an event's probability is above or below a bound.

It compares the bound with a mixture of alternatives above it, and with a mixture below it. It stops
when either mixture's likelihood ratio reaches 1 / false_alarm.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logit

from kdecore._utils.validation import Array

_DISTANCES = 2.0 ** np.arange(-5, 5)
"""How far the alternatives lie from the bound on each side, in log odds."""


class Tally(NamedTuple):
    """How often the event happened, in how many trials, and whether the test has decided."""

    events: int
    trials: int
    decided: bool


def check_power(bound: float, false_alarm: float, trials: int) -> None:
    """Refuse a test that could not reject the bound even if the event happened in every trial."""
    if bound >= 1:
        raise ValueError(f"no trials could reject the bound {bound:g}, which is at least 1")
    _, if_event = _log_likelihood_ratios(bound)
    # The mixture surely reaches its threshold once its best alternative has this log ratio.
    evidence_needed = math.log(len(_DISTANCES) / false_alarm)
    trials_needed = evidence_needed / if_event.max()
    if trials < trials_needed:
        raise ValueError(
            f"{trials} trials are too few to reject the claim; "
            f"run at least {math.ceil(trials_needed)}"
        )


def sequential_test(outcomes: Iterable[bool], bound: float, false_alarm: float) -> Tally:
    """Read outcomes, each True if the event happened, until the test decides or they run out."""
    if_no_event, if_event = _log_likelihood_ratios(bound)
    log_ratios = np.zeros_like(if_event)
    events = 0
    trials = 0
    for happened in outcomes:
        trials += 1
        events += happened
        log_ratios += if_event if happened else if_no_event
        mixture_ratios = np.exp(log_ratios).mean(axis=1)
        if mixture_ratios.max() * false_alarm >= 1:
            return Tally(events, trials, decided=True)
    return Tally(events, trials, decided=False)


def _log_likelihood_ratios(bound: float) -> tuple[Array, Array]:
    """Return each alternative's log likelihood ratio for a trial without the event, and with it.

    In both arrays, row 0 is for the alternatives above the bound, and row 1 for those below.
    """
    log_odds = logit(bound) + np.stack([_DISTANCES, -_DISTANCES])
    if_no_event = log_expit(-log_odds) - math.log1p(-bound)
    if_event = log_expit(log_odds) - math.log(bound)
    return if_no_event, if_event
