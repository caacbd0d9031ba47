"""One try at a claim, from its function to a verdict."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from kdecore.testing.confirmation import at_precision
from kdecore.testing.proof.cases import Case, Traced
from kdecore.testing.proof.checker.rules import check
from kdecore.testing.proof.clock import Clock, OutOfTime
from kdecore.testing.proof.counterexamples import Refuter
from kdecore.testing.proof.finder.search import ROUNDS, Search, Stuck
from kdecore.testing.proof.goals import Invalid, Step
from kdecore.testing.proof.result import Proof, Untraceable
from kdecore.testing.proof.tracing import trace
from kdecore.testing.proof.writing import results
from kdecore.testing.search.objective import Candidate
from kdecore.testing.search.worst import describe, worst_case

_BITS = 256
_PATIENCE = 0.3
_ROUNDS_BEFORE_REFUTING = 2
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
        self._claim = claim
        self._arguments = arguments
        self._where = where
        self._seconds = seconds
        self._clock = Clock(seconds)
        self._search = Search()
        self.traced = Traced()
        self.steps: dict[Case, Step | None] = {}

    def run(self, *, is_searched: bool = False) -> Proof:
        """Most true claims are proved at once, so the search for a worst case comes second."""
        with at_precision(_BITS):
            self.traced = self._trace()
            refuter = Refuter(self._claim, self._arguments, self._where, self.traced)
            self._find(range(_ROUNDS_BEFORE_REFUTING), Clock(min(self._seconds / 4, 4)))
            found = self._among_samples(refuter)
            if self._open and not is_searched:
                found = refuter.by_search(self._seconds) or found
            if not found:
                self._find(range(_ROUNDS_BEFORE_REFUTING, ROUNDS), self._clock)
                found = self._among_samples(refuter)
            if found:
                return results.refuted(self.traced, found.point, found.sides.lhs, found.sides.rhs)
            return self._unknown(refuter) if self._open else self._checked(refuter)

    @property
    def _open(self) -> list[Case]:
        return [case for case in self.traced.cases if case not in self.steps]

    def _trace(self) -> Traced:
        claim, where = self._claim, self._where
        clock = Clock(max(self._seconds, _LEAST_SECONDS))
        try:
            with clock.allowing(_PATIENCE):
                traced = trace(claim, self._arguments, where, clock.tick)
        except OutOfTime:
            raise Untraceable(
                "tracing the claim took all the time; simplify it, or give more seconds"
            ) from None
        except Untraceable as error:
            if isinstance(error.__cause__, Exception):
                # A bug in the function shows on floats too, and is then raised as it is.
                worst_case(claim, where=where, evaluations=50, rng=0, **self._arguments)
            raise Untraceable(str(error)) from None
        if not traced.cases:
            raise ValueError("the claim applies at no point: the side condition always fails")
        return traced

    def _find(self, efforts: range, clock: Clock) -> None:
        with suppress(OutOfTime):
            for effort in efforts:
                for case in self._open:
                    with suppress(Stuck):
                        self.steps[case] = self._search.attempt(case.goal, effort, clock)

    def _among_samples(self, refuter: Refuter) -> Candidate | None:
        with suppress(OutOfTime, Invalid), Clock(max(1, self._seconds / 20)).allowing(_PATIENCE):
            for case in self._open:
                if found := refuter.by_samples(case, [case.region, *self._search.regions]):
                    return found
        return None

    def _unknown(self, refuter: Refuter) -> Proof:
        left = [(case, it) for case in self._open for it in self._search.unproved(case.goal)]
        cause = "The time ran out" if self._clock.left <= 0 else "No rule gave a proof"
        reason = f"{cause}, and no counterexample was confirmed."
        if refuter.has_a_doubt:
            reason += " Floating point shows a violation that balls do not confirm."
        return results.unknown(self.traced, left, reason)

    def _checked(self, refuter: Refuter) -> Proof:
        """The only way to the status "proved"."""
        steps = [self.steps[case] for case in self.traced.cases]
        if not any(steps):
            raise ValueError("the claim applies at no point: a side is undefined everywhere")
        everywhere = [(case, case.region) for case in self.traced.cases]
        if point := refuter.on_floats():
            reason = (
                f"The formulas seem to hold, but on floats the claim fails at {describe(point)}. "
                "If that is not rounding or overflow, the statement is not what it computes."
            )
            return results.unknown(self.traced, everywhere, reason)
        clock = Clock(max(self._seconds, _LEAST_SECONDS))
        try:
            with clock.allowing(clock.left):
                for case, step in zip(self.traced.cases, steps, strict=True):
                    check(step, case.goal)
        except (Invalid, OutOfTime) as error:
            reason = f"The checker did not accept the steps found: {str(error) or 'no time'}."
            return results.unknown(self.traced, everywhere, reason)
        return results.proved(self.traced, steps)
