"""One try at a claim, from its function to a verdict."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from kdecore.testing.confirmation import at_precision
from kdecore.testing.proof.cases import Case, Traced
from kdecore.testing.proof.checker.rules import check
from kdecore.testing.proof.clock import FIRST_PATIENCE, Clock, OutOfTime
from kdecore.testing.proof.counterexamples import Refuter
from kdecore.testing.proof.finder.search import ROUNDS, Search, Stuck
from kdecore.testing.proof.goals import Invalid, Step
from kdecore.testing.proof.result import Proof, Untraceable
from kdecore.testing.proof.tracing import trace
from kdecore.testing.proof.writing import results
from kdecore.testing.search.objective import Candidate
from kdecore.testing.search.worst import describe, worst_case

_PRECISION_BITS = 256
_QUICK_ROUNDS = 2
"""The rounds of search for a proof that come before any search for a counterexample."""
_QUICK_SHARE = 1 / 4
"""The share of the time that the quick rounds may take."""
_MOST_QUICK_SECONDS = 4
_SAMPLING_SHARE = 1 / 20
"""The share of the time for testing the points that the search for a proof has sampled."""
_LEAST_SAMPLING_SECONDS = 1
_LEAST_SECONDS_TO_TRACE_OR_CHECK = 10
"""Tracing and checking cannot be cut short, so each may take this long whatever the limit."""
_EVALUATIONS_TO_SHOW_A_BUG = 50


class Attempt:
    """Traces a claim, searches for a proof and a counterexample, and has any proof checked."""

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
        """The proof of each case that has one so far, or None if the case's region is empty."""

    def run(self, *, is_searched: bool = False) -> Proof:
        """Return the verdict. `is_searched` says that `worst_case` has already found nothing."""
        with at_precision(_PRECISION_BITS):
            self.traced = self._trace()
            refuter = Refuter(self._claim, self._arguments, self._where, self.traced)

            # Most true claims are proved at once, so a quick try comes first.
            quick_seconds = min(_QUICK_SHARE * self._seconds, _MOST_QUICK_SECONDS)
            self._find_steps(range(_QUICK_ROUNDS), Clock(quick_seconds))

            witness = None
            if self._unproved_cases and not is_searched:
                witness = refuter.by_search(self._seconds)
            if witness is None:
                witness = self._witness_among_samples(refuter)
            if witness is None:
                self._find_steps(range(_QUICK_ROUNDS, ROUNDS), self._clock)
                witness = self._witness_among_samples(refuter)

            if witness is not None:
                sides = witness.sides
                return results.refuted(self.traced, witness.point, sides.lhs, sides.rhs)
            if self._unproved_cases:
                return self._unknown(refuter)
            return self._checked(refuter)

    @property
    def _unproved_cases(self) -> list[Case]:
        return [case for case in self.traced.cases if case not in self.steps]

    def _trace(self) -> Traced:
        clock = Clock(max(self._seconds, _LEAST_SECONDS_TO_TRACE_OR_CHECK))
        try:
            with clock.allowing(FIRST_PATIENCE):
                traced = trace(self._claim, self._arguments, self._where, clock.tick)
        except OutOfTime:
            raise Untraceable(
                "tracing the claim took all the time; simplify it, or give more seconds"
            ) from None
        except Untraceable as error:
            if isinstance(error.__cause__, Exception):  # `Inexact` is not an Exception.
                self._raise_any_bug_in_the_claim()
            raise Untraceable(str(error)) from None
        if not traced.cases:
            raise ValueError("the claim applies at no point: the side condition always fails")
        return traced

    def _raise_any_bug_in_the_claim(self) -> None:
        """Run the claim on floats, so that an error of its own reaches the user unchanged."""
        worst_case(
            self._claim,
            where=self._where,
            evaluations=_EVALUATIONS_TO_SHOW_A_BUG,
            rng=0,
            **self._arguments,
        )

    def _find_steps(self, rounds: range, clock: Clock) -> None:
        with suppress(OutOfTime):
            for round_number in rounds:
                for case in self._unproved_cases:
                    with suppress(Stuck):
                        self.steps[case] = self._search.attempt(case.goal, round_number, clock)

    def _witness_among_samples(self, refuter: Refuter) -> Candidate | None:
        clock = Clock(max(_LEAST_SAMPLING_SECONDS, _SAMPLING_SHARE * self._seconds))
        with suppress(OutOfTime, Invalid), clock.allowing(FIRST_PATIENCE):
            for case in self._unproved_cases:
                if witness := refuter.by_samples(case, [case.region, *self._search.regions]):
                    return witness
        return None

    def _unknown(self, refuter: Refuter) -> Proof:
        remaining = []
        for case in self._unproved_cases:
            remaining += [(case, region) for region in self._search.unproved_regions(case.goal)]
        cause = "The time ran out" if self._clock.left <= 0 else "No rule gave a proof"
        reason = f"{cause}, and no counterexample was confirmed."
        if refuter.saw_unconfirmed_violation:
            reason += " Floating point shows a violation that balls do not confirm."
        return results.unknown(self.traced, remaining, reason)

    def _checked(self, refuter: Refuter) -> Proof:
        """Replay the steps in the checker. Nothing else can give the status "proved"."""
        steps = [self.steps[case] for case in self.traced.cases]
        if all(step is None for step in steps):
            raise ValueError("the claim applies at no point: a side is undefined everywhere")
        everywhere = [(case, case.region) for case in self.traced.cases]
        if point := refuter.on_floats():
            reason = (
                f"The formulas seem to hold, but on floats the claim fails at {describe(point)}. "
                "If that is not rounding or overflow, the statement is not what it computes."
            )
            return results.unknown(self.traced, everywhere, reason)
        clock = Clock(max(self._seconds, _LEAST_SECONDS_TO_TRACE_OR_CHECK))
        try:
            with clock.allowing(clock.left):
                for case, step in zip(self.traced.cases, steps, strict=True):
                    check(step, case.goal)
        except (Invalid, OutOfTime) as error:
            complaint = "no time" if isinstance(error, OutOfTime) else str(error)
            reason = f"The checker did not accept the steps found: {complaint}."
            return results.unknown(self.traced, everywhere, reason)
        return results.proved(self.traced, steps)
