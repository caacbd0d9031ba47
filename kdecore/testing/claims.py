"""Checking a declared claim: searching for a violation, trying a proof, and giving a verdict.

A check must also show its power, by rejecting "wrong variants": versions of the claim that are
false on purpose. One kind of variant is a "cut", which lowers the bound by some fraction. A claim's
"row" is its line in the ledger, the table of all claims.
"""

import inspect
import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import hypothesis
import numpy as np
from hypothesis import Phase
from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from kdecore.testing.assertions import Refuted, Rejected, Undecided, check_sides, record
from kdecore.testing.confirmation import enclose
from kdecore.testing.proof.prover import try_to_prove
from kdecore.testing.proof.result import Proof
from kdecore.testing.ratios import MARGIN, two_sides
from kdecore.testing.search.worst import describe, worst_case
from kdecore.testing.spaces import Space, with_spaces
from kdecore.testing.verdicts import Verdict

DEFAULT_CUT = 0.1
"""If a claim declares no wrong variant, its check is tried on a bound lowered by this fraction."""
_DEFAULT_EXAMPLES = 100
_VERDICT_OF_FAILURE: dict[type, Verdict] = {Refuted: Verdict.REFUTED, Rejected: Verdict.REJECTED}
_SEEDS = {"property": 40, "optimisation": 3, "simulation": 3, "example": 1}
"""For each kind of claim, how many searches may be spent on rejecting one that should be false."""


def quiet_settings(examples: int, *phases: Phase) -> hypothesis.settings:
    """Return Hypothesis settings that do not depend on any profile that the user has loaded."""
    return hypothesis.settings(
        max_examples=examples,
        phases=phases,
        derandomize=False,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )


@dataclass
class Evidence:
    """The worst case that one or more searches found, and the seed of the search that found it."""

    seed: int
    examples: int = 0
    ratio: float | None = None
    witness: dict[str, Any] = field(default_factory=dict)
    failure: AssertionError | None = None

    @property
    def rejects(self) -> bool:
        """Whether the check failed, and not merely because it could not decide."""
        return self.failure is not None and not isinstance(self.failure, Undecided)

    @property
    def ratio_or_zero(self) -> float:
        return 0.0 if self.ratio is None else self.ratio

    def merged(self, later: "Evidence") -> "Evidence":
        """Keep the worse of two cases, and add up the numbers of examples."""
        later_is_worse = later.failure is not None or later.ratio_or_zero > self.ratio_or_zero
        worse = later if later_is_worse else self
        return replace(worse, examples=self.examples + later.examples)


@dataclass(frozen=True)
class Claim:
    """A function that tests a statement on one example, with the arguments given to `@claim`."""

    statement: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    where: Callable[..., Any] | None
    examples: int | None
    cut: float | None
    wrong: Mapping[str, Mapping[str, Any]]
    false: bool | str
    """Whether the claim is declared to be false. A string also names the kind of error."""
    paper: str
    formula: str
    proving: float
    """The seconds that the prover may spend. With 0 it is not tried."""

    @property
    def kind(self) -> str:
        """How examples are chosen.

        In a "property" claim Hypothesis draws them, and in an "optimisation" `worst_case` searches
        for them. A "simulation" draws its own from `rng`, and an "example" is a single fixed case.
        """
        if any(isinstance(value, SearchStrategy) for value in self.arguments.values()):
            return "property"
        if self._spaces:
            return "optimisation"
        if "rng" in inspect.signature(self.function).parameters:
            return "simulation"
        return "example"

    @property
    def _spaces(self) -> dict[str, Space]:
        return {name: value for name, value in self.arguments.items() if isinstance(value, Space)}

    def blank_row(self) -> dict[str, Any]:
        """Return the row of an unchecked claim. It says "CHECK FAILED" until `judge` ends."""
        return {
            "paper": self.paper,
            "statement": self.statement,
            "formula": self.formula,
            "verdict": Verdict.CHECK_FAILED.value,  # pytest-xdist can send only plain strings.
            "kind": self.kind,
            "summary": _first_paragraph_of_docstring(self.function),
        }

    def judge(self, row: dict[str, Any], seconds: float = 0.0) -> None:
        """Check the claim and fill in its row. Raise an error unless the result is as declared.

        `seconds` is extra CPU time to spend on further seeds.
        """
        __tracebackhide__ = True
        evidence = self._gather(seconds)
        row["examples"] = evidence.examples
        row["tightest_ratio"] = evidence.ratio

        attempt = self._try_to_prove(evidence, seconds)
        if attempt is not None and attempt.witness is not None:  # The prover refuted the claim.
            evidence = replace(evidence, witness=attempt.witness, failure=Refuted(attempt.summary))
            row["tightest_ratio"] = None
        is_proved = bool(attempt)  # A `Proof` is true only if it proves the claim.
        proof = attempt if is_proved else None

        if evidence.failure is not None and proof is None:
            self._report_failure(row, evidence.failure, evidence.witness)
        else:
            self._report_success(row, evidence, proof)

    def _report_failure(
        self, row: dict[str, Any], failure: AssertionError, witness: dict[str, Any]
    ) -> None:
        """Fill in the row, and raise the failure unless it is both confirmed and expected."""
        __tracebackhide__ = True
        verdict = _VERDICT_OF_FAILURE.get(type(failure), Verdict.UNCONFIRMED)
        row["verdict"] = verdict.value
        row["witness"] = describe(witness)
        row["grade"] = self.false if isinstance(self.false, str) else ""
        if not self.false or verdict is Verdict.UNCONFIRMED:
            raise failure

    def _report_success(self, row: dict[str, Any], evidence: Evidence, proof: Proof | None) -> None:
        """Fill in the row of a claim that passed, after checking that its wrong variants fail."""
        __tracebackhide__ = True
        if self.false:
            raise AssertionError(f"{self.statement} is marked as false, but was not refuted")
        variants = self._test_wrong_variants(evidence)
        missed = "; ".join(name for name, is_rejected in variants.items() if not is_rejected)
        if missed:
            raise AssertionError(f"the check of {self.statement} does not reject {missed}")

        if proof is not None:
            verdict = Verdict.PROVED
            row["grade"] = "where defined" if proof.leaves_points_out else ""
        elif variants:
            verdict = Verdict.NO_COUNTEREXAMPLE
        else:
            verdict = Verdict.NO_POWER
        row["verdict"] = verdict.value
        row["rejects"] = "; ".join(variants)

    def _try_to_prove(self, evidence: Evidence, seconds: float) -> Proof | None:
        """Return the prover's result, or None if it is not needed or cannot read the claim."""
        if self.kind != "optimisation" or evidence.rejects or not self.proving:
            return None
        return try_to_prove(self.function, self.arguments, self.where, max(self.proving, seconds))

    def _gather(self, seconds: float) -> Evidence:
        """Search with one seed after another, until one fails or there is no reason to go on."""
        deadline = time.process_time() + seconds
        evidence = self._search(seed=0)
        if self.kind == "example":
            return evidence
        for seed in itertools.count(1):
            if evidence.failure is not None:
                break
            # Any extra time buys at least one more seed, however long the first one took.
            is_first_extra_seed = seconds > 0 and seed == 1
            has_time = is_first_extra_seed or time.process_time() < deadline
            needs_retry = seed < _SEEDS[self.kind] and self._is_weaker_than_declared(evidence)
            if not has_time and not needs_retry:
                break
            evidence = evidence.merged(self._search(seed))
        return evidence

    def _is_weaker_than_declared(self, evidence: Evidence) -> bool:
        """Return whether the claim's `false` or `cut` promises a worse case than was found."""
        if self.false:
            return True
        return self.cut is not None and evidence.ratio_or_zero <= 1 - self.cut

    def _test_wrong_variants(self, evidence: Evidence) -> dict[str, bool]:
        """Return the name of each wrong variant, with whether the check rejects it."""
        is_rejected = {}
        for name, changes in self.wrong.items():
            variant = replace(self, arguments=self.arguments | with_spaces(changes))
            searches = (variant._search(seed, shrink=False) for seed in range(_SEEDS[self.kind]))
            is_rejected[name] = any(search.rejects for search in searches)
        if self.cut is not None:
            is_rejected[_name_of_cut(self.cut)] = self._rejects_cut(evidence, self.cut)
        elif not self.wrong and self._rejects_cut(evidence, DEFAULT_CUT):
            # The default cut was not declared, so it is listed only if it is rejected.
            is_rejected[_name_of_cut(DEFAULT_CUT)] = True
        return is_rejected

    def _rejects_cut(self, evidence: Evidence, cut: float) -> bool:
        """Return whether the worst case fails once the bound is lowered by this fraction."""
        factor = 1 - cut
        if self.kind == "optimisation":
            return evidence.ratio_or_zero > factor * (1 + MARGIN)
        only_the_witness = {name: st.just(value) for name, value in evidence.witness.items()}
        replay = replace(self, arguments=self.arguments | only_the_witness)
        return replay._search(evidence.seed, bound_factor=factor, shrink=False).rejects

    def _search(self, seed: int, *, bound_factor: float = 1.0, shrink: bool = True) -> Evidence:
        """Run the check with one seed. `shrink` lets Hypothesis simplify a failing example."""
        __tracebackhide__ = True
        if self.kind == "optimisation":
            return self._optimise(seed)
        evidence = Evidence(seed)
        with record(bound_factor=bound_factor) as seen:
            try:
                if self.kind == "property":
                    self._draw_examples(evidence, shrink)
                    drawn = {} if seen.witness is None else seen.witness
                    evidence.witness = self._as_arguments(drawn)
                elif self.kind == "simulation":
                    self._run_example(evidence, rng=np.random.default_rng(seed))
                else:
                    self._run_example(evidence)
            except AssertionError as failure:
                evidence.failure = failure
        evidence.ratio = seen.sides.ratio if seen.sides else None
        return evidence

    def _optimise(self, seed: int) -> Evidence:
        worst = worst_case(
            self.function, where=self.where, evaluations=self.examples, rng=seed, **self.arguments
        )
        message = str(worst).removeprefix("Refuted: ")
        failure: AssertionError | None = None
        if worst.status == "refuted":
            failure = Refuted(message)
        elif worst.status == "unconfirmed":
            failure = AssertionError(message)
        elif worst.supremum == "unbounded":
            failure = Undecided(f"{message} So the claim may fail beyond the search's reach.")
        return Evidence(seed, worst.evaluations, worst.ratio, worst.witness, failure)

    def _draw_examples(self, evidence: Evidence, shrink: bool) -> None:
        """Run the check on examples from Hypothesis, and keep the last as the witness."""
        strategies = {}
        for name, value in self.arguments.items():
            if name in self._spaces:
                strategies[name] = value._raw_points()
            elif isinstance(value, SearchStrategy):
                strategies[name] = value
        phases = [Phase.generate, Phase.target]
        if shrink:
            phases.append(Phase.shrink)
        examples = _DEFAULT_EXAMPLES if self.examples is None else self.examples

        @hypothesis.seed(evidence.seed)
        @quiet_settings(examples, *phases)
        @hypothesis.given(**strategies)
        def example(**drawn: Any) -> None:
            variables = self._as_arguments(drawn)
            if self.where is not None:
                all_arguments = self.arguments | variables
                hypothesis.assume(np.all(self.where(**all_arguments)))
            evidence.witness = variables
            self._run_example(evidence, **drawn)

        example()

    def _run_example(self, evidence: Evidence, /, **drawn: Any) -> None:
        """Call the claim's function once and, if it returns two sides, compare them."""
        __tracebackhide__ = True
        evidence.examples += 1
        result = self.function(**(self.arguments | self._as_arguments(drawn)))
        if result is None:
            return
        call_with_raw_points = partial(self.function, **(self.arguments | drawn))
        on_balls = partial(enclose, call_with_raw_points, self._spaces, self.where)
        check_sides(*two_sides(result), on_balls=on_balls)

    def _as_arguments(self, drawn: dict[str, Any]) -> dict[str, Any]:
        """Convert the raw points among the drawn values to the arguments that they stand for."""
        arguments = dict(drawn)
        for name, space in self._spaces.items():
            if name in drawn:
                arguments[name] = space._argument(drawn[name])
        return arguments


def _name_of_cut(cut: float) -> str:
    return f"a cut of {100 * cut:g}%"


def _first_paragraph_of_docstring(function: Callable[..., Any]) -> str:
    """Return the first paragraph on one line, or an empty string if there is no docstring."""
    docstring = inspect.getdoc(function)
    if docstring is None:
        return ""
    paragraph, _, _ = docstring.partition("\n\n")
    return " ".join(paragraph.split())
