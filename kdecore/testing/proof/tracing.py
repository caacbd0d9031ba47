"""Running a claim on variables in place of numbers, once for each path through its branches."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from kdecore.testing.balls.lifting import Lifter
from kdecore.testing.balls.numbers import ARITHMETIC, Inexact, Whole, entrywise
from kdecore.testing.confirmation import place_of
from kdecore.testing.proof.cases import Case, Traced
from kdecore.testing.proof.result import Untraceable
from kdecore.testing.proof.tracer import Tracer
from kdecore.testing.ratios import paired, two_sides
from kdecore.testing.spaces import ArraySpace, Integers, Space

MOST_CASES = 2000
MOST_VARIABLES = 30


class _Path(NamedTuple):
    """What selects one run of the claim."""

    fixed: dict[str, int]
    """The value of each integer variable, if the integers are enumerated."""
    answers: list[bool]
    """The outcomes of the first comparisons."""


def trace(
    claim: Callable[..., Any],
    arguments: Mapping[str, Any],
    where: Callable[..., Any] | None,
    tick: Callable[[], Any],
) -> Traced:
    """Return the claim as formulas, with a case for each path and each entry of its two sides.

    Integers are traced as symbols if possible. If that fails, as it does for a length or an index,
    their values are enumerated. `tick` is called often, and may raise an error to stop the work.
    """
    spaces = {name: value for name, value in arguments.items() if isinstance(value, Space)}
    _check_spaces(spaces)
    ranges = {
        name: range(space.low, space.high + 1)
        for name, space in spaces.items()
        if isinstance(space, Integers)
    }
    try:
        return _trace_paths(claim, arguments, where, [_Path(fixed={}, answers=[])], tick)
    except Untraceable as error:
        if not ranges:
            raise
        if math.prod(map(len, ranges.values())) > MOST_CASES:
            cure = f"With at most {MOST_CASES:,} values, the integers would be taken one at a time"
            raise Untraceable(f"{error}. {cure}") from None
    paths = []
    for values in itertools.product(*ranges.values()):
        paths.append(_Path(fixed=dict(zip(ranges, values, strict=True)), answers=[]))
    return _trace_paths(claim, arguments, where, paths, tick)


def _check_spaces(spaces: dict[str, Space]) -> None:
    for name, space in spaces.items():
        if not isinstance(space, ArraySpace):
            raise Untraceable(
                f"the prover's variables are numbers, and {name} ranges over another space; "
                "use worst_case"
            )
    size = sum(space.size for space in spaces.values())
    if size > MOST_VARIABLES:
        raise Untraceable(
            f"the spaces hold {size:,} numbers, over the prover's limit of {MOST_VARIABLES}; "
            "use smaller ones, or worst_case"
        )


def _trace_paths(
    claim: Callable[..., Any],
    arguments: Mapping[str, Any],
    where: Callable[..., Any] | None,
    paths: list[_Path],
    tick: Callable[[], Any],
) -> Traced:
    """Run the claim along these paths and all that fork from them, depth first."""
    traced = Traced()
    stack = paths[::-1]
    runs = 0
    while stack:
        if max(runs, len(traced.cases)) > MOST_CASES:
            raise Untraceable(
                f"the claim has over {MOST_CASES:,} cases; split it, or use worst_case"
            )
        runs += 1
        path = stack.pop()
        tracer = Tracer(traced, path.answers, tick)
        token = ARITHMETIC.set(tracer)
        try:
            traced.cases += _run(claim, arguments, where, path.fixed, tracer, traced)
        except Untraceable:
            raise
        except (Inexact, Exception) as error:
            library_function = getattr(error, "inside", "")  # A `Proxy` records it.
            what = library_function if library_function else "the claim"
            raise Untraceable(
                f"cannot trace {what}{place_of(error)}: {error}. "
                "Write that part as a formula, or use worst_case"
            ) from error
        finally:
            ARITHMETIC.reset(token)
        stack += [_Path(path.fixed, answers) for answers in tracer.forks]
    return traced


def _run(
    claim: Callable[..., Any],
    arguments: Mapping[str, Any],
    where: Callable[..., Any] | None,
    fixed: dict[str, int],
    tracer: Tracer,
    traced: Traced,
) -> Iterator[Case]:
    """Run the claim once, and yield a case for each entry of its sides."""
    lifter = Lifter()
    keywords = _symbolic_arguments(arguments, fixed, lifter, tracer, traced)
    # The side condition gets copies, in case it changes its arguments.
    copies = {name: _copy_if_array(value) for name, value in keywords.items()}
    if where:
        applies = lifter.given(where)(**copies)
        if not np.all(applies):
            return
    lifted_claim = lifter.given(claim)
    sides = two_sides(lifted_claim(**keywords))
    if lifter.may_remember:
        raise Inexact("a list or dict may hold floats from its earlier calls")
    lefts, rights = paired(*(np.asarray(side, dtype=object) for side in sides))
    # Needs are the conditions for a formula to be defined.
    common_needs = tracer.needs
    for left, right in zip(lefts, rights, strict=True):
        lhs = tracer.formula(left)
        rhs = tracer.formula(right)
        tracer.needs = common_needs  # One entry's needs must not narrow the next entry's region.
        tracer.need(lhs, rhs)
        yield Case(lhs, rhs, tuple(fixed.items()), tracer.branches, tracer.needs, tracer.region)


def _symbolic_arguments(
    arguments: Mapping[str, Any],
    fixed: dict[str, int],
    lifter: Lifter,
    tracer: Tracer,
    traced: Traced,
) -> dict[str, Any]:
    """Return the arguments with symbols in place of spaces, and record the spaces in `traced`."""
    keywords = {}
    # The range of an enumerated integer belongs in the statement, but not in this run's region.
    range_recorder = Tracer(traced, answers=(), tick=lambda: None)
    for name, value in arguments.items():
        if name in fixed:
            value._as_unknown(name, range_recorder)
            keywords[name] = Whole(fixed[name])
        elif isinstance(value, ArraySpace):
            keywords[name] = value._as_unknown(name, tracer)
            exprs = entrywise(lambda entry: tracer.formula(entry).expr, keywords[name])
            traced.points[name] = np.asarray(exprs)
        else:
            keywords[name] = lifter.given(value)
    traced.spaces = range_recorder.spaces + tracer.spaces
    return keywords


def _copy_if_array(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value
