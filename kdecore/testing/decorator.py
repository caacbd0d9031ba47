"""The decorator `@claim`, which turns a function into a pytest test with a row in the ledger."""

from collections.abc import Callable, Mapping
from typing import Any

from kdecore._utils.validation import as_count
from kdecore.testing.assertions import check_probability
from kdecore.testing.claims import Claim
from kdecore.testing.ledger import claim_of, row_in
from kdecore.testing.proof.prover import check_seconds
from kdecore.testing.spaces import with_spaces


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
        A test of the check's power: it must reject the claim when the bound is lowered by this
        fraction.
    wrong : dict, optional
        Deliberately wrong variants of the claim. Each name maps to replacement arguments, as in
        ``{"uniform sampling": {"method": "uniform"}}``. The check must reject every one.
    false : bool or str
        Marks a statement that is known to be false, so that the test passes only if it is
        refuted. A string, such as "misprint", is shown beside the verdict as the error's grade.
    paper : str
        The paper that makes the claim. The ledger has a table for each paper.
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
    If every variable has a space, the function returns `(lhs, rhs)`. Then `worst_case` searches for
    a violation and, if it finds none, `prove` tries for a proof. If any variable has a strategy,
    Hypothesis draws the examples, and the function returns the sides or makes its own assertions.
    A function without variables runs once, and gets a seeded generator if it has a parameter `rng`.

    `Verdict` lists the possible results. An unproved claim gets "no counterexample found" only if
    its check rejects a wrong variant. If no variant is declared, a cut of 10% is tried.
    ``pytest --claims-ledger FILE`` writes the rows as CSV, Markdown or LaTeX.

    The first paragraph of the function's docstring is the row's text. Every search starts at seed
    0, and `examples` is the effort for each seed. The LaTeX table needs the packages amssymb,
    array, booktabs and longtable. Only a run of all the tests replaces an earlier file.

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
    variants = _as_variants(wrong)

    def decorate(function: Callable[..., Any]) -> Any:
        declared = Claim(
            statement=statement,
            function=function,
            arguments=with_spaces(arguments),
            where=where,
            examples=examples,
            cut=cut,
            wrong=variants,
            false=false,
            paper=paper,
            formula=formula,
            proving=proving,
        )
        return _as_pytest_test(declared)

    return decorate


def _as_variants(wrong: Any) -> Mapping[str, Mapping[str, Any]]:
    if wrong is None:
        return {}
    if isinstance(wrong, Mapping) and all(isinstance(each, Mapping) for each in wrong.values()):
        return wrong
    raise TypeError('wrong must map names to arguments, as in {"no root": {"power": 1}}')


def _as_pytest_test(declared: Claim) -> Any:
    def test(request: Any) -> None:
        __tracebackhide__ = True
        row = row_in(request.node.user_properties)
        if row is None:  # The plugin is switched off, so there is no ledger.
            row = {}
        declared.judge(row, _seconds_per_claim(request))

    # `functools.wraps` would make pytest take the function's parameters for fixtures.
    function = declared.function
    test.__name__ = function.__name__
    test.__doc__ = function.__doc__
    attributes = vars(test)
    attributes.update(vars(function))  # These include any pytest marks.
    attributes["kdecore_claim"] = declared
    attributes["place_as"] = function  # pytest reports this function's file and line.
    attributes["__test__"] = True  # pytest collects it, whatever its name.
    return test


def _seconds_per_claim(request: Any) -> float:
    """Divide the time of `--claims-minutes` equally among the claims that use random seeds."""
    minutes = request.config.getoption("claims_minutes", 0)
    if not minutes:
        return 0.0
    claims = [claim_of(item) for item in request.session.items]
    seeded = [each for each in claims if each is not None and each.kind != "example"]
    return 60 * minutes / max(1, len(seeded))
