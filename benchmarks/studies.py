"""What a `Study` costs beside a plain loop, and a stored sweep beside one in memory."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kdecore
from benchmarks.measure import once
from benchmarks.report import Duel, Report, Side, Target
from kdecore import targets
from kdecore.study import Pointwise, Study, estimands, estimators, sweep
from kdecore.study.design.losses import as_loss

N = 100
REPLICATES = 400
SWEEP_TRIALS = 3000
BANDWIDTH = 0.05
GRID_POINTS = 2048
ROUNDS = 3


class Case(NamedTuple):
    """A cheap estimator and its loss. `by_hand` is that loss of an estimate, in plain NumPy."""

    name: str
    target: Any
    fit: Callable[..., Any]
    loss: Any
    by_hand: Callable[[Any], float]
    estimand: Any = None


def _ise_on_grid(target: Any, low: float, high: float) -> Callable[[Any], float]:
    x, step = np.linspace(low, high, GRID_POINTS, retstep=True)
    truth = target.pdf(x)
    return lambda estimate: step * np.square(estimate.pdf(x) - truth).sum()


def _energy_of_histogram(sample: Any) -> float:
    heights, edges = np.histogram(sample, bins=10, density=True)
    return np.square(heights) @ np.diff(edges)


class _OwnHistogram:
    """A histogram that a study knows only by its values, as a user's estimate would be."""

    def __init__(self, sample: Any) -> None:
        heights, self._edges = np.histogram(sample, bins=10, density=True)
        self._heights = np.concatenate([[0], heights, [0]])

    def pdf(self, x: Any) -> Any:
        return self._heights[np.searchsorted(self._edges, np.ravel(x))]


def _cases() -> Iterator[Case]:
    cusp = targets.Cusp()
    bimodal = targets.MarronWand(6)
    histogram = estimators.Histogram(beta=1.0)
    kde = partial(kdecore.KDE, bandwidth=BANDWIDTH)
    wide_kde = partial(kdecore.KDE, bandwidth=8 * BANDWIDTH)
    on_cusp = _ise_on_grid(cusp, -0.75, 0.75)
    on_bimodal = _ise_on_grid(bimodal, -5, 5)
    yield Case("histogram, ISE, cusp", cusp, histogram, "ise", on_cusp)
    yield Case("histogram, ISE, bimodal", bimodal, histogram, "ise", on_bimodal)
    yield Case("own histogram, ISE, cusp", cusp, _OwnHistogram, "ise", on_cusp)
    yield Case("KDE, ISE, cusp", cusp, kde, "ise", on_cusp)
    yield Case("KDE, ISE, bimodal", bimodal, wide_kde, "ise", on_bimodal)

    height = cusp.pdf([0.0]).item()

    def error_at_zero(estimate: Any) -> float:
        return (estimate.pdf([0.0]).item() - height) ** 2

    at_zero = Pointwise(0.0, power=2)
    yield Case("histogram, pointwise", cusp, histogram, at_zero, error_at_zero)
    yield Case("own histogram, pointwise", cusp, _OwnHistogram, at_zero, error_at_zero)
    yield Case("KDE, pointwise", cusp, kde, at_zero, error_at_zero)

    energy = estimands.Energy()
    true_energy = energy(cusp)

    def squared_error(estimate: float) -> float:
        return (estimate - true_energy) ** 2

    yield Case("energy, squared", cusp, _energy_of_histogram, "squared", squared_error, energy)


def _study(case: Case) -> float:
    study = Study(
        targets=[case.target],
        n=[N],
        estimators={"fit": case.fit},
        losses=[case.loss],
        estimand=case.estimand,
        replicates=REPLICATES,
    )
    return study.run(jobs=1).risks[0]["risk"]


def _loop(case: Case, loss: Callable[[Any], float]) -> float:
    rng = np.random.default_rng(0)
    losses = [loss(case.fit(case.target.sample(N, rng=rng))) for _ in range(REPLICATES)]
    return float(np.mean(losses))


def _public_loss(case: Case) -> Callable[[Any], float]:
    truth = case.target if case.estimand is None else case.estimand(case.target)
    return partial(as_loss(case.loss), truth)


def _least_seconds(*calls: Callable[[], Any]) -> list[float]:
    """The least time of each call. They take turns, so that a busy spell slows all alike."""
    seconds = [[once(call).seconds for call in calls] for _ in range(ROUNDS)]
    return np.min(seconds, axis=0).tolist()


def _study_duels(case: Case) -> tuple[Duel, Duel]:
    """The study beside a loop that calls the same loss, and beside one with the loss in NumPy."""
    in_study, with_loss, by_hand = _least_seconds(
        partial(_study, case),
        partial(_loop, case, _public_loss(case)),
        partial(_loop, case, case.by_hand),
    )
    ours = Side("Study", in_study)
    return (
        Duel(case.name, ours, Side("a loop, same loss", with_loss)),
        Duel(case.name, ours, Side("a loop, loss in NumPy", by_hand)),
    )


def _trivial_trial(k: int, rng: np.random.Generator) -> dict[str, float]:
    return {"value": k + rng.random()}


def _sweep(out: str | None = None) -> None:
    sweep(_trivial_trial, {"k": range(30)}, replicates=SWEEP_TRIALS // 30, out=out, jobs=1)


def _stored_sweep() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _sweep(folder)


def run(data: Path | None) -> Report:
    duels = []
    goals = []
    for case in _cases():
        same_loss, by_hand = _study_duels(case)
        duels += [same_loss, by_hand]
        for duel in same_loss, by_hand:
            name = f"{case.name}: study over {duel.peer.name}"
            goals.append(Target(name, duel.time_ratio, "≤", 1.2))
    stored, in_memory = _least_seconds(_stored_sweep, _sweep)
    name = f"sweep of {SWEEP_TRIALS:,} trivial trials"
    storing = Duel(name, Side("stored", stored), Side("in memory", in_memory))
    goals.append(Target(f"{name}: stored over in memory", storing.time_ratio, "≤", 3))
    return Report(duels=[*duels, storing], targets=goals)
