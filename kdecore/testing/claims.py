"""`@claim`: a statement as a pytest test, with a verdict and a row in the ledger."""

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

from kdecore._utils.validation import as_count
from kdecore.testing.assertions import (
    Refuted,
    Rejected,
    Undecided,
    check_probability,
    check_sides,
    record,
)
from kdecore.testing.confirmation import enclose
from kdecore.testing.ledger import claim_of, row_in
from kdecore.testing.proof.prover import check_seconds, try_to_prove
from kdecore.testing.proof.result import Proof
from kdecore.testing.ratios import MARGIN, two_sides
from kdecore.testing.search.worst import describe, worst_case
from kdecore.testing.spaces import Space, with_spaces
from kdecore.testing.verdicts import Verdict

DEFAULT_CUT = 0.1
_VERDICTS: dict[type, Verdict] = {Refuted: Verdict.REFUTED, Rejected: Verdict.REJECTED}
_SEEDS = {"property": 40, "optimisation": 3, "simulation": 3, "example": 1}
"""A search can stall on a lesser peak, so a wrong variant must survive this many to be missed."""


def quiet_settings(examples: int, *phases: Phase) -> hypothesis.settings:
    """Every setting is given, so that no profile loaded elsewhere has a say."""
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
    """The nearest that some searches came to a violation, and the seed of the one that did."""

    seed: int
    examples: int = 0
    ratio: float | None = None
    witness: dict[str, Any] = field(default_factory=dict)
    failure: AssertionError | None = None

    @property
    def rejects(self) -> bool:
        """A check that could not decide has not shown its power."""
        return self.failure is not None and not isinstance(self.failure, Undecided)

    def __add__(self, other: "Evidence") -> "Evidence":
        is_nearer = other.failure or (other.ratio or 0) > (self.ratio or 0)
        return replace(other if is_nearer else self, examples=self.examples + other.examples)


@dataclass(frozen=True)
class Claim:
    """A function that tests a statement on one example, and all that `claim` was told of it."""

    statement: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    where: Callable[..., Any] | None
    examples: int | None
    cut: float | None
    wrong: Mapping[str, Mapping[str, Any]]
    false: bool | str
    paper: str
    formula: str
    proving: float

    @property
    def kind(self) -> str:
        """How examples are chosen."""
        if any(isinstance(value, SearchStrategy) for value in self.arguments.values()):
            return "property"
        if any(isinstance(value, Space) for value in self.arguments.values()):
            return "optimisation"
        return "simulation" if "rng" in inspect.signature(self.function).parameters else "example"

    def blank_row(self) -> dict[str, Any]:
        """The row as it stands if the check breaks. The docstring begins with the statement."""
        summary = " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())
        labels = {"paper": self.paper, "statement": self.statement, "formula": self.formula}
        verdict = Verdict.CHECK_FAILED.value  # pytest-xdist can send only plain strings.
        return labels | {"verdict": verdict, "kind": self.kind, "summary": summary}

    def judge(self, row: dict[str, Any], seconds: float = 0.0) -> None:
        """Fill in the row, and fail unless the verdict is the one that was declared."""
        __tracebackhide__ = True
        evidence = self._gather(time.process_time() + seconds, at_least=2 if seconds else 1)
        row |= {"examples": evidence.examples, "tightest_ratio": evidence.ratio}
        proof = self._proof(evidence, seconds)
        if proof is not None and proof.witness is not None:
            evidence = replace(evidence, witness=proof.witness, failure=Refuted(proof.summary))
            row["tightest_ratio"] = None
        if evidence.failure and not proof:
            verdict = _VERDICTS.get(type(evidence.failure), Verdict.UNCONFIRMED)
            grade = self.false if isinstance(self.false, str) else ""
            row |= {"verdict": verdict.value, "witness": describe(evidence.witness), "grade": grade}
            if not self.false or verdict is Verdict.UNCONFIRMED:
                raise evidence.failure
            return
        if self.false:
            raise AssertionError(f"{self.statement} is marked as false, but was not refuted")
        variants = self._variants(evidence)
        if missed := "; ".join(name for name, rejected in variants.items() if not rejected):
            raise AssertionError(f"the check of {self.statement} does not reject {missed}")
        verdict = Verdict.NO_COUNTEREXAMPLE if variants else Verdict.NO_POWER
        if proof:
            verdict = Verdict.PROVED
            row["grade"] = "where defined" if proof.leaves_points_out else ""
        row |= {"verdict": verdict.value, "rejects": "; ".join(variants)}

    def _proof(self, evidence: Evidence, seconds: float) -> Proof | None:
        """The prover's result, if the claim is over spaces, is still open, and can be traced."""
        is_open = evidence.failure is None or isinstance(evidence.failure, Undecided)
        if self.kind != "optimisation" or not is_open or not self.proving:
            return None
        return try_to_prove(self.function, self.arguments, self.where, max(self.proving, seconds))

    def _gather(self, deadline: float, at_least: int) -> Evidence:
        """Search until the time is up and the declared result is reached, or the seeds run out."""
        evidence = self._search(0)
        for seed in itertools.count(1):
            if evidence.failure or self.kind == "example":
                break
            in_time = seed < at_least or time.process_time() < deadline
            if not in_time and (seed >= _SEEDS[self.kind] or not self._falls_short(evidence)):
                break
            evidence += self._search(seed)
        return evidence

    def _falls_short(self, evidence: Evidence) -> bool:
        return bool(self.false or (self.cut and (evidence.ratio or 0) <= 1 - self.cut))

    def _variants(self, evidence: Evidence) -> dict[str, bool]:
        """Each wrong variant, and whether the check rejects it."""
        rejected = {}
        for name, changes in self.wrong.items():
            variant = replace(self, arguments=self.arguments | with_spaces(changes))
            searches = (variant._search(seed, shrink=False) for seed in range(_SEEDS[self.kind]))
            rejected[name] = any(search.rejects for search in searches)
        if self.cut or not self.wrong:
            cut = self.cut or DEFAULT_CUT
            if (breaks := self._breaks(evidence, 1 - cut)) or self.cut:
                rejected[f"a cut of {100 * cut:g}%"] = breaks
        return rejected

    def _breaks(self, evidence: Evidence, factor: float) -> bool:
        """Whether the worst case found fails the check when the bound is cut to `factor`."""
        if self.kind == "optimisation":
            return (evidence.ratio or 0) > factor * (1 + MARGIN)
        witness = {name: st.just(value) for name, value in evidence.witness.items()}
        replay = replace(self, arguments=self.arguments | witness)
        return replay._search(evidence.seed, factor, shrink=False).rejects

    def _search(self, seed: int, factor: float = 1.0, *, shrink: bool = True) -> Evidence:
        __tracebackhide__ = True
        if self.kind == "optimisation":
            return self._optimise(seed)
        evidence = Evidence(seed)
        with record(bound_factor=factor) as seen:
            try:
                if self.kind == "property":
                    self._draw_examples(evidence, shrink)
                    evidence.witness = seen.witness or {}
                elif self.kind == "simulation":
                    self._try(evidence, rng=np.random.default_rng(seed))
                else:
                    self._try(evidence)
            except AssertionError as failure:
                evidence.failure = failure
        evidence.ratio = seen.sides.ratio if seen.sides else None
        return evidence

    def _optimise(self, seed: int) -> Evidence:
        worst = worst_case(
            self.function, where=self.where, evaluations=self.examples, rng=seed, **self.arguments
        )
        message = str(worst).removeprefix("Refuted: ")
        failures = {"refuted": Refuted(message), "unconfirmed": AssertionError(message)}
        failure = failures.get(worst.status)
        if not failure and worst.supremum == "unbounded":
            failure = Undecided(f"{message} So the claim may fail beyond the search's reach.")
        return Evidence(seed, worst.evaluations, worst.ratio, worst.witness, failure)

    def _draw_examples(self, evidence: Evidence, shrink: bool) -> None:
        strategies = {
            name: value._raw_points() if isinstance(value, Space) else value
            for name, value in self.arguments.items()
            if isinstance(value, Space | SearchStrategy)
        }
        phases = [Phase.generate, Phase.target] + [Phase.shrink] * shrink

        @hypothesis.seed(evidence.seed)
        @quiet_settings(self.examples or 100, *phases)
        @hypothesis.given(**strategies)
        def example(**drawn: Any) -> None:
            given = self._given(drawn)
            hypothesis.assume(not self.where or np.all(self.where(**self.arguments | given)))
            evidence.witness = given
            self._try(evidence, **drawn)

        example()

    def _try(self, evidence: Evidence, /, **drawn: Any) -> None:
        __tracebackhide__ = True
        evidence.examples += 1
        call = partial(self.function, **self.arguments | drawn)
        if (result := call(**self._given(drawn))) is not None:
            on_balls = partial(enclose, call, self._spaces, self.where)
            check_sides(*two_sides(result), on_balls=on_balls)

    @property
    def _spaces(self) -> dict[str, Space]:
        return {name: it for name, it in self.arguments.items() if isinstance(it, Space)}

    def _given(self, drawn: dict[str, Any]) -> dict[str, Any]:
        """With a point in place of each space's record."""
        return drawn | {name: it._argument(drawn[name]) for name, it in self._spaces.items()}


def claim(
    statement: str,
    /,
    *,
    where: Callable[..., Any] | None = None,
    examples: int | None = None,
    cut: float | None = None,
    wrong: Mapping[str, Mapping[str, Any]] | None = None,
    false: bool | str = False,
    paper: str = "",
    formula: str = "",
    proving: float = 5,
    **arguments: Any,
) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function into a pytest test that has a row in the ledger.

    Parameters
    ----------
    statement : str
        The row's name, such as "Lemma 3". The function's docstring gives its text.
    where : callable, optional
        A side condition, which takes the same arguments as the function.
    examples : int, optional
        How many examples to try: `worst_case`'s `evaluations`, or Hypothesis's `max_examples`.
    cut : float, optional
        A wrong variant: the check must reject the bound when it is cut by this part of itself.
    wrong : dict, optional
        More wrong variants. Each name maps to arguments that replace the function's own, as in
        ``{"uniform sampling": {"method": "uniform"}}``. The check must reject every one.
    false : bool or str
        Marks a statement that is known to be false, so that the test passes only if it is
        refuted. A string, such as "misprint", is shown as its grade.
    paper : str
        The ledger has a table for each paper.
    formula : str
        Where the formula comes from, such as "printed" or "reconstruction".
    proving : float
        How many seconds `prove` may spend on a claim over spaces. With 0 it is not tried.
    **arguments
        A space or a Hypothesis strategy for each variable. Any other value is passed as it is.

    Returns
    -------
    callable
        The decorator. pytest collects what it returns, whatever the function's name.

    Notes
    -----
    With spaces alone, the function returns `(lhs, rhs)`, `worst_case` searches them, and `prove`
    tries what is not refuted. With a strategy, Hypothesis draws the examples, and the function
    returns the sides or makes its own assertions. With neither it runs once, and gets a seeded
    generator if it has a parameter `rng`.

    `Verdict` lists what a row may say. Short of a proof, it reads "no counterexample found" only
    if its check rejects a wrong variant. If none is declared, a cut of 10% is tried.
    ``pytest --claims-ledger FILE`` writes the rows as CSV, Markdown or LaTeX.

    The first paragraph of the function's docstring is the row's text. Every search starts at seed
    0, and `examples` is the effort for each seed. The LaTeX table needs the packages amssymb,
    array, booktabs and longtable. Only a whole run replaces an earlier file.

    Examples
    --------
    >>> from kdecore.testing import Reals, claim
    >>> @claim("Cauchy–Schwarz", x=Reals(3), y=Reals(3), cut=0.001)
    ... def cauchy_schwarz(x, y):
    ...     "(x·y)² ≤ ‖x‖² ‖y‖²"
    ...     return (x @ y) ** 2, (x @ x) * (y @ y)
    """
    if not isinstance(statement, str):
        raise TypeError('claim needs the name of a statement, as in @claim("Lemma 1", x=Reals())')
    if cut is not None:
        check_probability(cut, "cut")
    if examples is not None:
        as_count(examples, "examples")
    if proving != 0:
        check_seconds(proving, "proving")
    variants = {} if wrong is None else wrong
    if not isinstance(variants, Mapping) or not all(
        isinstance(v, Mapping) for v in variants.values()
    ):
        raise TypeError('wrong must map names to arguments, as in {"no root": {"power": 1}}')

    def decorate(function: Callable[..., Any]) -> Any:
        checked = Claim(
            statement,
            function,
            with_spaces(arguments),
            where,
            examples,
            cut,
            variants,
            false,
            paper,
            formula,
            proving,
        )

        def test(request: Any) -> None:
            __tracebackhide__ = True
            row = row_in(request.node.user_properties) or {}
            checked.judge(row, _share_of_time(request))

        test.__name__, test.__doc__ = function.__name__, function.__doc__
        vars(test).update(vars(function), kdecore_claim=checked, place_as=function, __test__=True)
        return test

    return decorate


def _share_of_time(request: Any) -> float:
    if not (minutes := request.config.getoption("claims_minutes", 0)):
        return 0.0
    claims = filter(None, map(claim_of, request.session.items))
    return 60 * minutes / max(1, sum(claim.kind != "example" for claim in claims))
