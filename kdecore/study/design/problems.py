"""A study's problem at each place, from its targets, its model and its estimand."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kdecore._utils.validation import check_memory
from kdecore.study.core.calls import variables
from kdecore.study.core.problem import Problem, UndefinedError
from kdecore.study.density.estimands import check_class
from kdecore.study.density.problem import CountsProblem, DensityProblem
from kdecore.study.density.theory import smoothness_of
from kdecore.study.design.offer import Offer
from kdecore.study.minimax.problem import ClassProblem, ListProblem
from kdecore.targets.classes import DensityClass, members
from kdecore.targets.classes.shapes import Shape
from kdecore.targets.counts import box_for, check_cells
from kdecore.targets.distributions import WithoutDensity, as_target
from kdecore.targets.protocol import support_of
from kdecore.targets.sampler_check import sampler_fault

_BYTES_PER_NUMBER = 32  # A trial holds about four copies of its sample.


class _CachedTruth(NamedTuple):
    """A truth, and its estimand, which is kept alive so that no id in the cache's key is reused."""

    truth: Any
    estimand: Any


@dataclass(frozen=True, eq=False)
class _ListedTruths:
    """An estimand whose values at a list of targets are already computed, and are looked up."""

    targets: tuple[Any, ...]
    truths: tuple[Any, ...]
    """For each target, its truth, or the `UndefinedError` that says why it has none."""

    def __call__(self, target: Any) -> Any:
        is_this = [listed is target for listed in self.targets]
        truth = self.truths[is_this.index(True)]
        if isinstance(truth, UndefinedError):
            raise UndefinedError(*truth.args)
        return truth


class Problems:
    """Makes problems. Each truth is computed, and each sampler tested, once for all of them."""

    def __init__(self, observe: Any, estimand: Any, cells: Any) -> None:
        self._observe = observe
        self._estimand = estimand
        self._cells = cells
        # These three are keyed by ids, since a user's objects may not be hashable.
        self._targets: dict[int, Any] = {}
        self._truths: dict[tuple[int, ...], _CachedTruth] = {}
        self._faults: dict[int, str | None] = {}

    def at(self, name: str, given: Any, offer: Offer) -> Problem:
        """The problem for one of a study's targets, at the n and parameters of the offer."""
        target = offer.at(given, f"the target {name!r}")
        if isinstance(target, DensityClass):
            is_from_function = target is not given
            depends_on_n = is_from_function and "n" in variables(given, offer.values)
            return self._over_class(name, target, offer, is_fixed=not depends_on_n)
        if isinstance(target, list | tuple):
            return self._over_list(name, target, offer)
        return self._single(name, target, offer)

    def _over_class(
        self, name: str, over: DensityClass, offer: Offer, *, is_fixed: bool
    ) -> Problem:
        check_class(self._estimand, over)
        # The example is one peak, since that has a mode, a derivative and most other estimands.
        origin = (0.0,) * over.dim
        peak = members.member(over, Shape(origin, peak=1.0))
        example = self._single(name, peak, offer)
        return ClassProblem(
            target=over,
            truth=None,
            parameters=offer.parameters,
            one=example,
            estimand=self._bound_estimand(offer),
            is_fixed=is_fixed,
        )

    def _over_list(self, name: str, given: Any, offer: Offer) -> Problem:
        if not given:
            raise ValueError(f"the list of targets {name!r} is empty; give at least one")
        problems = []
        truths = []
        for target in given:
            try:
                problem = self._single(name, target, offer)
            except UndefinedError as error:
                truths.append(error)
            else:
                problems.append(problem)
                truths.append(problem.truth)
        if not problems:
            raise truths[-1]  # Every truth is then an UndefinedError.
        if len({_kind_and_dimension(problem) for problem in problems}) > 1:
            raise ValueError(f"the targets in {name!r} differ in dimension; list like ones")
        targets = tuple(self._target(target) for target in given)
        estimand = None if self._estimand is None else _ListedTruths(targets, tuple(truths))
        return ListProblem(
            target=targets,
            truth=None,
            parameters=offer.parameters,
            one=problems[0],
            estimand=estimand,
        )

    def _single(self, name: str, given: Any, offer: Offer) -> Problem:
        target = self._target(given)
        cells = offer.at(self._cells, "cells")
        if isinstance(target, WithoutDensity) and self._estimand is None:
            raise ValueError(
                f"the law {name!r} has no density that a study can estimate; give an estimand, or "
                "a target with support, pdf and sample"
            )
        has_density = hasattr(target, "pdf") and hasattr(target, "support")
        needs_density = self._estimand is None or cells is not None
        is_density = has_density or needs_density
        dim = len(support_of(target, bounded=False)) if is_density else 1
        if not hasattr(target, "sample"):
            raise ValueError(f"the target {name!r} needs sample(n, rng=rng), to draw the data")
        if cells is None:
            numbers = offer.n * (dim + 2)  # Each point also has a weight and an index.
            what = f"a trial on {offer.n:,} points"
            check_memory(_BYTES_PER_NUMBER * numbers, what, "lower n, or give cells")

        observe = self._model(offer, on_counts=cells is not None)
        truth = self._truth(target, offer)
        if not is_density:
            return Problem(target, truth, observe, offer.parameters)
        is_direct = observe is None and self._estimand is None
        plain = is_direct and smoothness_of(target) is not None
        if cells is None:
            plain = plain and not self._sampler_fault(target)
            return DensityProblem(target, truth, observe, offer.parameters, plain)

        cells = check_cells(box_for(target, offer.n), offer.n, cells)
        problem = CountsProblem(target, truth, observe, offer.parameters, plain, cells)
        self._check_counts(name, problem, offer.n)
        return problem

    def _check_counts(self, name: str, problem: CountsProblem, n: int) -> None:
        """Refuse counts that would differ from the target's points, or that cannot be drawn."""
        if fault := self._sampler_fault(problem.target):
            raise ValueError(
                f"counts are drawn from a target's pdf, but the sample of {name!r} {fault}; leave "
                "out cells, or give the noise or the outliers as a model, in observe="
            )
        if problem.observe is not None:
            problem.draw(n, np.random.default_rng(0))  # A model that cannot be drawn raises here.

    def _model(self, offer: Offer, *, on_counts: bool) -> Any:
        """The observation model for this offer. Raise a ValueError if a study cannot call it."""
        if self._observe is None:
            return None
        observe = offer.call_if_factory(_refuse_class(self._observe), "observe")
        if not on_counts:
            offer.register(observe, leading=1, what="observe", from_trial=("rng", "target"))
        elif hasattr(observe, "draw_counts"):
            offer.register(observe.draw_counts, leading=4, what="the model's draw_counts")
        else:
            raise ValueError(
                "this model cannot be drawn as counts; leave out cells, or give it "
                "draw_counts(target, n, cells, rng), as models.Noise has"
            )
        return observe

    def _bound_estimand(self, offer: Offer) -> Any:
        """The estimand at one place, as a function of the target alone."""
        if self._estimand is None:
            return None
        estimand = offer.call_if_factory(_refuse_class(self._estimand), "the estimand")
        arguments = offer.arguments_for(estimand, leading=1, what="the estimand")
        return partial(estimand, **arguments)

    def _target(self, given: Any) -> Any:
        """The target for a user's object. The same object always gives the same target."""
        return self._targets.setdefault(id(given), as_target(given))

    def _truth(self, target: Any, offer: Offer) -> Any:
        if self._estimand is None:
            return target
        estimand = self._bound_estimand(offer)
        depends_on = [target, estimand.func, *estimand.keywords.values()]
        key = tuple(map(id, depends_on))
        if key not in self._truths:
            truth = estimand(target)
            _check_finite(truth)
            self._truths[key] = _CachedTruth(truth, estimand)
        return self._truths[key].truth

    def _sampler_fault(self, target: Any) -> str | None:
        """How the target's sample disagrees with its pdf, or None if it agrees."""
        if id(target) not in self._faults:
            self._faults[id(target)] = sampler_fault(target)
        return self._faults[id(target)]


def _kind_and_dimension(problem: Problem) -> tuple[type, int]:
    support = getattr(problem.target, "support", ())
    return type(problem), len(support)


def _check_finite(truth: Any) -> None:
    is_numeric = np.asarray(truth).dtype.kind == "f"
    if truth is None or (is_numeric and not np.isfinite(truth).all()):
        raise ValueError(f"the estimand of this target is {truth}; give one that is finite")


def _refuse_class(value: Any) -> Any:
    """The value, unless it is a class that was given in place of an instance."""
    if isinstance(value, type):
        raise ValueError(f"give an object such as {value.__name__}(...), not the class itself")
    return value
