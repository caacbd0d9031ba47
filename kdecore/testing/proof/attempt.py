"""One try at a claim, from its function to a verdict."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from kdecore.testing.confirmation import at_precision
from kdecore.testing.proof.checker.rules import check
from kdecore.testing.proof.clock import Clock, OutOfTime
from kdecore.testing.proof.counterexamples import among_samples
from kdecore.testing.proof.finder.search import ROUNDS, Search, Stuck
from kdecore.testing.proof.goals import Invalid, Step
from kdecore.testing.proof.result import Proof, Untraceable
from kdecore.testing.proof.tracing import Case, Traced, trace
from kdecore.testing.proof.writing import results
from kdecore.testing.search.objective import Objective
from kdecore.testing.search.worst import NowhereDefined, worst_case

_BITS = 256
_PATIENCE_IN_TRACING = 0.3
_ROUNDS_BEFORE_REFUTING = 2
_EVALUATIONS_A_SECOND = 300
_LEAST_SECONDS = 10
"""Tracing and checking are no search, so each may take this long even if the time is short."""


class Attempt:
    def __init__(
        self,
        claim: Callable[..., Any],
        arguments: Mapping[str, Any],
        where: Callable[..., Any] | None,
        seconds: float,
    ) -> None:
        self._objective = Objective(claim, arguments, where)
        self._arguments = arguments
        self._seconds = seconds
        self._clock = Clock(seconds)
        self._search = Search()
        self._doubt = ""
        self.traced = Traced()
        self.steps: dict[Case, Step | None] = {}

    def run(self, *, is_searched: bool = False) -> Proof:
        """Most true claims are proved at once, so the search for a worst case comes second."""
        with at_precision(_BITS):
            self.traced = self._trace()
            self._find(range(_ROUNDS_BEFORE_REFUTING), Clock(self._seconds / 4))
            if self._open and (refutation := self._refute(is_searched)) is not None:
                return refutation
            self._find(range(_ROUNDS_BEFORE_REFUTING, ROUNDS), self._clock)
            if not self._open:
                return self._checked()
            refutation = self._refute_by_samples()
            return self._unknown() if refutation is None else refutation

    @property
    def _open(self) -> list[Case]:
        return [case for case in self.traced.cases if case not in self.steps]

    def _trace(self) -> Traced:
        claim, where = self._objective.claim, self._objective.where
        clock = Clock(max(self._seconds, _LEAST_SECONDS))
        try:
            with clock.allowing(_PATIENCE_IN_TRACING):
                traced = trace(claim, self._arguments, where, clock.tick)
        except OutOfTime:
            raise Untraceable(
                "tracing the claim took all the time; simplify it, or give more seconds"
            ) from None
        except Untraceable:
            raise
        except Exception as error:
            # A bug in the function shows on floats too, and is then raised as it is.
            worst_case(claim, where=where, evaluations=50, rng=0, **self._arguments)
            raise Untraceable(f"cannot trace the claim, which raised {error!r}") from error
        if not traced.cases:
            raise ValueError("the claim applies at no point: the side condition always fails")
        return traced

    def _find(self, efforts: range, clock: Clock) -> None:
        with suppress(OutOfTime):
            for effort in efforts:
                for case in self._open:
                    with suppress(Stuck):
                        self.steps[case] = self._search.attempt(case.goal, effort, clock)

    def _refute(self, is_searched: bool) -> Proof | None:
        if is_searched:
            return self._refute_by_samples()
        evaluations = round(min(max(_EVALUATIONS_A_SECOND * self._seconds, 300), 20_000))
        claim, where = self._objective.claim, self._objective.where
        with suppress(NowhereDefined):  # No search lands on an equation.
            worst = worst_case(
                claim, where=where, evaluations=evaluations, rng=0, **self._arguments
            )
            if worst.refuted:
                return results.refuted(self.traced, worst.witness, worst.lhs, worst.rhs)
            if worst.status == "unconfirmed":
                self._doubt = " Floating point shows a violation that balls do not confirm."
        return self._refute_by_samples()

    def _refute_by_samples(self) -> Proof | None:
        found = None
        with suppress(OutOfTime, Invalid), Clock(max(1, self._seconds / 20)).allowing(0.3):
            for case in self._open:
                regions = [case.region, *self._search.regions]
                if found := among_samples(self._objective, self.traced, case, regions):
                    break
        return results.refuted(self.traced, found.point, *found.sides[:2]) if found else None

    def _unknown(self) -> Proof:
        left = [
            (case, region) for case in self._open for region in self._search.unproved(case.goal)
        ]
        cause = "The time ran out" if self._clock.left <= 0 else "No rule gave a proof"
        return results.unknown(
            self.traced, left, f"{cause}, and no counterexample was confirmed.{self._doubt}"
        )

    def _checked(self) -> Proof:
        """The only way to the status "proved"."""
        steps = [self.steps[case] for case in self.traced.cases]
        if not any(steps):
            raise ValueError("the claim applies at no point: a side is undefined wherever it might")
        clock = Clock(max(self._seconds, _LEAST_SECONDS))
        for case, step in zip(self.traced.cases, steps, strict=True):
            try:
                with clock.allowing(clock.left):
                    check(step, case.goal)
            except (Invalid, OutOfTime) as error:
                reason = (
                    f"The checker rejected the proof that was found: {str(error) or 'no time'}."
                )
                return results.unknown(self.traced, [(case, case.region)], reason)
        return results.proved(self.traced, steps)
