"""The worst risk of one estimator over a class.

A search finds the worst density, and a final measurement then finds the risk there. A replicate is
one independent sample, and a trial fits the estimator to a replicate and returns the loss.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array, Seed, as_count, as_positive
from kdecore.study.core.replicates import mean_error
from kdecore.study.design.competitors import estimator_at
from kdecore.study.design.losses import loss_at
from kdecore.study.design.offer import Offer
from kdecore.study.design.problems import Problems
from kdecore.study.minimax.problem import Trials
from kdecore.study.minimax.search import Search
from kdecore.study.minimax.upper import upper_bound
from kdecore.targets.classes import DensityClass

_FEWEST_REPLICATES = 32
_MOST_VARIATION = 1.5
"""Replicates are capped as if a loss had at most this coefficient of variation.

A squared normal error has √2. Without a cap, a heavy-tailed loss could need endless replicates.
"""
_COARSEST_LOSS_RTOL = 0.005
"""In the final measurement, each loss is computed at least this accurately."""
_SEARCH_COST_RATIO = 8
"""The final measurement makes at least 1/8 as many fits as the search did, up to the cap."""
_MOST_GROWTH = 4
"""The number of replicates grows by at most this factor before the error is estimated again."""


@dataclass(frozen=True, eq=False)
class WorstRisk:
    """What `worst_risk` returns.

    Parameters
    ----------
    value : float
        The risk at `density`, on samples that the search never saw. Up to Monte Carlo error, it
        is a lower bound on the supremum over the class.
    se : float
        The standard error of `value`.
    density : Target
        The least favourable density that was found.
    upper : float or None
        A proved upper bound on the supremum, if there is one.
    shape : str
        A description of the density.
    losses : ndarray
        The losses whose mean is `value`.

    Examples
    --------
    >>> from kdecore.study import worst_risk
    >>> from kdecore.targets import Holder
    >>> def flat(sample):
    ...     return lambda x: 1 + 0 * x
    >>> worst = worst_risk(flat, Holder(beta=1, L=16, periodic=True), n=10, loss="sup", rng=0)
    >>> round(worst.value, 1)  # The class's tallest tent has the height 4, and the estimate is 1.
    3.0
    """

    value: float
    se: float
    density: Any
    upper: float | None
    shape: str
    losses: Array = field(repr=False)


def worst_risk(
    estimator: Callable[..., Any],
    over: Any,
    *,
    n: int,
    loss: Any = "l2",
    observe: Callable[..., Any] | None = None,
    estimand: Callable[..., Any] | None = None,
    cells: int | None = None,
    rtol: float = 0.01,
    rng: Seed = None,
) -> WorstRisk:
    """Find the density in a class on which an estimator does worst, and its risk there.

    Parameters
    ----------
    estimator : function
        It takes the data, and may ask for `n` and `rng` by name, as in a `Study`.
    over : Holder, Sobolev, Besov or list of targets
        The densities. Those for which the estimand is undefined are skipped.
    n : int
        The size of the sample.
    loss : str, Loss or function
        Any loss that a `Study` accepts.
    observe, estimand, cells : optional
        As in a `Study`.
    rtol : float
        The standard error to aim for, as a share of the risk. The search ignores smaller gains.
    rng : int or numpy.random.Generator, optional
        The seed, or the source of randomness.

    Returns
    -------
    WorstRisk
        The `value`, its `se`, the least favourable `density`, and any proved `upper` bound.

    Notes
    -----
    The search compares waves, bumps, peaks and densities that are nearly zero in places, at every
    scale and on common random numbers. It then improves the worst of them one parameter at a time.
    That takes about 2,000 fits under an integrated loss. The error at one point is far noisier, and
    its square takes about 25,000. Doubling `rtol` divides the number of fits by about four.

    Examples
    --------
    A histogram with B bins has a worst MISE of about L²/(12B²) + (B - 1)/n, which is 0.114 here.

    >>> from kdecore.study import estimators, worst_risk
    >>> from kdecore.targets import Holder
    >>> lipschitz = Holder(beta=1, L=16, periodic=True)
    >>> histogram = estimators.Histogram(bandwidth=1 / 16, support=(-0.5, 0.5))
    >>> worst = worst_risk(histogram, lipschitz, n=500, loss="ise", rtol=0.02, rng=0)
    >>> round(worst.value, 2), lipschitz.contains(worst.density)
    (0.11, True)
    """
    # The user's functions may ask for n by name. Unlike a study, this has no other parameters.
    offer = Offer(as_count(n, "n"), parameters={}, asked=set())
    if as_positive(rtol, "rtol") >= 1:
        raise ValueError(f"rtol must be below 1, not {rtol!r}")
    if not isinstance(over, DensityClass | list | tuple):
        raise ValueError(
            "the second argument is a class such as Holder(beta=1, L=16), or a list of targets, "
            f"not {over!r}"
        )
    problems = Problems(observe, estimand, cells)
    target_name = "given"  # A study names each target, for use in error messages.
    problem: Any = problems.at(target_name, over, offer)
    measure = loss_at(loss, problem, offer)
    procedure = estimator_at(estimator, "the estimator", offer, on_counts=cells is not None)
    family = problem.family(n, measure)
    trials = Trials(problem, family, procedure, size=None, loss=measure, n=n)
    search_seed, fresh_seed = np.random.default_rng(rng).integers(2**63, size=2).tolist()
    needed_at_worst = math.ceil((_MOST_VARIATION / rtol) ** 2)
    max_replicates = max(needed_at_worst, _FEWEST_REPLICATES)
    with serial_blas():
        trial = trials.on_stream(search_seed)
        search = Search(family, trial, rtol=rtol, most=max_replicates)
        worst = search.best()
        trials.check(worst)
        loss_rtol = min(rtol / 2, _COARSEST_LOSS_RTOL)
        fresh_trial = trials.on_stream(fresh_seed, loss_rtol)
        loss_of_replicate = partial(fresh_trial, worst)
        losses = _final_losses(loss_of_replicate, rtol, max_replicates, search_trials=search.spent)
    is_plain = observe is None and estimand is None and cells is None
    return WorstRisk(
        value=float(losses.mean()),
        se=mean_error(losses),
        density=family.member(worst),
        upper=upper_bound(estimator, over, n, measure) if is_plain else None,
        shape=family.describe(worst),
        losses=losses,
    )


def _final_losses(
    trial: Callable[[int], float], rtol: float, max_replicates: int, search_trials: int
) -> Array:
    """Return enough losses to know their mean to `rtol`, or better if that is cheap."""
    # These replicates cost little beside the search, and give a chance to see a rare failure.
    cheap = min(search_trials // _SEARCH_COST_RATIO, max_replicates)
    losses = [trial(replicate) for replicate in range(cheap)]
    # Aim for half of `rtol`, but spend at most half as many trials on that as the search did.
    affordable = min(search_trials // 2, max_replicates)
    losses = _extended(losses, trial, rtol / 2, affordable)
    losses = _extended(losses, trial, rtol, max_replicates)
    return np.array(losses)


def _extended(
    losses: list[float], trial: Callable[[int], float], rtol: float, max_replicates: int
) -> list[float]:
    """Add replicates until the mean loss is known to `rtol`, or there are `max_replicates`."""
    wanted = _FEWEST_REPLICATES
    while True:
        losses = losses + [trial(replicate) for replicate in range(len(losses), wanted)]
        error = mean_error(np.array(losses))
        if not error > 0:  # The losses are all equal, or are not finite.
            return losses
        wanted_error = rtol * np.abs(losses).mean()
        needed = len(losses) * (error / wanted_error) ** 2
        wanted = math.ceil(min(needed, _MOST_GROWTH * len(losses), max_replicates))
        if wanted <= len(losses):
            return losses
