"""`worst_case`, which searches for the largest ratio lhs/rhs, and its result `WorstCase`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from hypothesis.strategies import SearchStrategy

from kdecore._utils.validation import as_count
from kdecore.testing.ratios import Sides
from kdecore.testing.search.enumeration import MOST_ENUMERATED
from kdecore.testing.search.objective import Candidate, Objective
from kdecore.testing.search.optimisation import Search
from kdecore.testing.search.quiet import quietly
from kdecore.testing.search.refinement import Refinement
from kdecore.testing.search.simplification import length, simplified, ties
from kdecore.testing.search.supremum import kind_of_supremum
from kdecore.testing.spaces import EDGE, Space, with_spaces

MOST_COORDINATES = 500
# For k coordinates, a search among numbers has 3,000 + 3k⁴ evaluations by default, up to a limit.
_BASE_EVALUATIONS = 3000
_MOST_DEFAULT_EVALUATIONS = 200_000
_TIES_SIMPLIFIED = 3
"""Of the points that tie with the best, this many are simplified, and one becomes the witness."""
_STILL_RISING = 1.001
"""A summary warns if the last doubling of the pieces raised the ratio by more than this factor."""
_CAUSE_IF_NOTHING_WAS_RAISED = (
    "a side was not a number, or the side condition failed. A condition that is an equation must "
    "be built in, as by dividing a vector by its norm"
)
_NOTES_ON_THE_SUPREMUM = {
    "attained": "",
    "limit": " The supremum seems to be a limit, which no point attains.",
    "unbounded": " The ratio seems to be unbounded.",
}


class NowhereDefined(ValueError):
    """At every point tried, the claim was undefined or its side condition failed."""


class _Found(NamedTuple):
    witness: Candidate
    supremum: str
    history: dict[int, float] | None = None


@dataclass(frozen=True)
class WorstCase:
    """The nearest that a claim lhs ≤ rhs came to failing. Printing it gives a summary.

    Parameters
    ----------
    status : {"refuted", "unconfirmed", "not refuted"}
        "unconfirmed" means that floating point shows a violation, but ball (interval)
        arithmetic could not check it.
    ratio : float
        The largest lhs/rhs found, or rhs/lhs where both are negative. Above 1 the claim fails.
    witness : dict
        The value of each variable there.
    lhs, rhs : float
        The two sides there.
    supremum : {"attained", "limit", "unbounded"}
        What the ratio seems to do near the witness. This is a guess.
    reason : str
        Why ball arithmetic could not check the witness. If this is empty, the check succeeded, and
        `ratio` is a proven lower bound on the supremum.
    evaluations : int
        How many times the claim ran in floating point.
    skipped : int or None
        How many of those runs were skipped, because a side was undefined or overflowed. It is
        None in a result that was saved by a release that did not count them.
    history : dict or None
        If a variable is a function: for each number of pieces, the largest ratio found in floating
        point with at most that many.

    Examples
    --------
    >>> from kdecore.testing import Reals, worst_case
    >>> print(worst_case(lambda x: (3 * x, 1 + x**2), x=Reals(), rng=0))
    Refuted: the ratio is 1.5 at x=1, where lhs = 3 and rhs = 2.
    """

    status: str
    ratio: float
    witness: dict[str, Any]
    lhs: float
    rhs: float
    supremum: str
    reason: str
    evaluations: int
    skipped: int | None = None
    history: dict[int, float] | None = None

    @property
    def refuted(self) -> bool:
        """Whether ball arithmetic confirms that lhs > rhs, by a relative margin of 1e-12."""
        return self.status == "refuted"

    def __str__(self) -> str:
        is_narrow_violation = self.refuted and abs(self.ratio - 1) < 1e-7
        digits = 14 if is_narrow_violation else 8  # The two sides must not print the same.
        return (
            f"{self.status.capitalize()}: the ratio is {self.ratio:.{digits}g} at "
            f"{describe(self.witness)}, "
            f"where lhs = {self.lhs:.{digits}g} and rhs = {self.rhs:.{digits}g}."
            + _NOTES_ON_THE_SUPREMUM[self.supremum]
            + self._note_on_rising()
            + self._note_on_doubt()
            + self._note_on_skipping()
        )

    def _note_on_rising(self) -> str:
        if self.refuted or self.history is None or len(self.history) < 2:
            return ""
        *_, previous_pieces, last_pieces = self.history
        if self.history[last_pieces] > _STILL_RISING * self.history[previous_pieces]:
            return f" It was still rising at {last_pieces:,} pieces, where the search ended."
        return ""

    def _note_on_doubt(self) -> str:
        if not self.reason:
            return ""
        if self.status == "unconfirmed":
            return f" This is unconfirmed, because {self.reason}."
        return f" The ratio is an estimate, because {self.reason}."

    def _note_on_skipping(self) -> str:
        if self.refuted or not self.skipped:
            return ""
        return f" A side was undefined at {self.skipped:,} of {self.evaluations:,} points."


def describe(arguments: Mapping[str, Any]) -> str:
    """Write arguments on one line, as in "x=[1, 2], n=3"."""
    return ", ".join(f"{name}={_on_one_line(value)}" for name, value in arguments.items())


def _on_one_line(value: Any) -> str:
    if isinstance(value, np.ndarray | tuple | list) and np.iterable(value):
        entries = ", ".join(_on_one_line(entry) for entry in value)
        return f"[{entries}]"
    if isinstance(value, float):
        return f"{value:.15g}"
    return " ".join(str(value).split())


def worst_case(
    claim: Callable[..., Any],
    /,
    *,
    where: Callable[..., Any] | None = None,
    evaluations: int | None = None,
    rng: Any = None,
    **arguments: Any,
) -> WorstCase:
    """Search for the largest ratio of the two sides of an inequality.

    Parameters
    ----------
    claim : callable
        It takes the arguments by name, and returns `(lhs, rhs)` for the claim lhs ≤ rhs. The
        sides are numbers, or arrays that are compared entry by entry.
    where : callable, optional
        A side condition. It takes the same arguments, and says whether the claim applies.
    evaluations : int, optional
        About how many times to run the claim. The default grows with the number k of free
        numbers: 3,000 + 3k⁴, and at most 200,000. Every combination of the integer variables is
        tried if there are at most `evaluations` of them, or at most 20,000 by default. If a
        variable is a function, the default is to stop when the ratio settles, or after 6,000 runs.
    rng : int or numpy.random.Generator, optional
        The same seed gives the same result.
    **arguments
        A space for each variable, such as `Reals` or `Simplex`, with at most 500 numbers in all,
        or `Functions`, or a class such as `kdecore.targets.Holder`. Any other value is passed as
        it is.

    Returns
    -------
    WorstCase
        The largest ratio, the verdict, and the simplest point found whose ratio is within 1e-7 of
        the largest.

    Notes
    -----
    L-BFGS and Nelder–Mead maximise the logarithm of the ratio, from random points and from points
    with ties, zeros or extreme entries. Where the sides differ in sign, or one is zero, they
    maximise lhs − rhs. The claim holds wherever the right side is infinite. A point is skipped if
    a side is NaN there, or the left side is infinite, or the claim raises an `ArithmeticError` or
    a domain error, as ``math.log(0)`` does. Any other error is raised. If every point is skipped,
    that is an error too.

    Each new best point is checked by running `claim` itself in ball (interval) arithmetic with 512
    bits [1]_, in which its constants and its integers are exact. If the claim cannot run in that
    arithmetic, an estimate of the rounding error is taken off its ratio. A claim that is not
    refuted may still be false.

    Each space is mapped onto unconstrained coordinates, by logarithms, a softmax or a Cholesky
    factor. Some starting points are near the best point so far. From each new best point,
    Nelder–Mead continues along ridges and along the boundaries of side conditions. An integer
    variable moves in whole steps, and the other variables are optimised again after each step.

    A function is represented by a spline, whose pieces are halved until the ratio settles. Its
    gradients come from automatic differentiation, and each sup norm is replaced by p-norms with
    larger and larger p.

    References
    ----------
    .. [1] F. Johansson, "Arb: efficient arbitrary-precision midpoint-radius interval
       arithmetic", IEEE Transactions on Computers 66 (2017).

    Examples
    --------
    Pinsker's inequality is sharp, but only as p tends to q.

    >>> import numpy as np
    >>> from kdecore.testing import Simplex, worst_case
    >>> def pinsker(p, q):
    ...     return (abs(p - q).sum() / 2) ** 2, (p * np.log(p / q)).sum() / 2
    >>> worst = worst_case(pinsker, p=Simplex(2), q=Simplex(2), rng=0)
    >>> round(worst.ratio, 5), worst.refuted, worst.supremum
    (1.0, False, 'limit')
    """
    objective = Objective(claim, checked_arguments(claim, arguments), where)
    if evaluations is not None:
        evaluations = as_count(evaluations, "evaluations")
    numbers = objective.reals + objective.integers
    size = sum(objective.spaces[name].size for name in numbers)
    if size > MOST_COORDINATES:
        raise ValueError(
            f"the spaces hold {size:,} numbers, over the limit of {MOST_COORDINATES}; "
            "search smaller ones"
        )
    search = _among_functions if objective.functions else _among_numbers
    with quietly():
        found = search(objective, evaluations, np.random.default_rng(rng))
        if found is None:
            error = objective.last_error
            cause = f"it raised {error!r}" if error else _CAUSE_IF_NOTHING_WAS_RAISED
            raise NowhereDefined(
                f"the claim was undefined at all {objective.evaluations:,} points tried: {cause}"
            ) from error
        witness = objective.arguments(found.witness.point)
    sides = found.witness.sides
    return WorstCase(
        status=_status(sides),
        ratio=sides.ratio,
        witness=witness,
        lhs=sides.lhs,
        rhs=sides.rhs,
        supremum=found.supremum,
        reason=sides.doubt,
        evaluations=objective.evaluations,
        skipped=objective.skipped,
        history=found.history,
    )


def _status(sides: Sides) -> str:
    if sides.refuted:
        return "refuted"
    return "unconfirmed" if sides.violated else "not refuted"


def checked_arguments(claim: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Check a claim's arguments, and return them with classes of densities wrapped as spaces."""
    arguments = with_spaces(arguments)
    for name, value in arguments.items():
        if isinstance(value, type) and issubclass(value, Space):
            raise TypeError(f"{name} is a class; give a space, such as {value.__name__}(...)")
        if isinstance(value, SearchStrategy):
            raise TypeError(f"{name} is a Hypothesis strategy; give a space, such as Reals(3)")
        if isinstance(value, Space):
            as_count(getattr(value, "size", None), f"the size of {name}'s space")
    if not any(isinstance(value, Space) for value in arguments.values()):
        raise TypeError("give a space for each variable of the claim, as in x=Reals(3)")
    inspect.signature(claim).bind(**arguments)  # This raises an error if the names do not fit.
    return arguments


def _among_numbers(objective: Objective, evaluations: int | None, rng: Any) -> _Found | None:
    if evaluations is None:
        budget = min(_BASE_EVALUATIONS + 3 * objective.size**4, _MOST_DEFAULT_EVALUATIONS)
        most_enumerated = MOST_ENUMERATED
    else:
        budget = evaluations
        most_enumerated = evaluations
    search = Search(objective, budget, rng)
    search.run(most_enumerated)
    if search.best is None:
        return None
    return _simplest(objective, search.found, search.best)


def _among_functions(objective: Objective, evaluations: int | None, rng: Any) -> _Found | None:
    levels = Refinement(objective, evaluations, rng).run()
    witness = levels.witness()
    if witness is None:
        return None
    return _Found(witness, levels.kind_of_supremum(), levels.history)


def _simplest(objective: Objective, candidates: list[Candidate], best: Candidate) -> _Found:
    """Return the simplest point that ties with the best, preferring an attained supremum."""

    def largest_coordinate(candidate: Candidate) -> float:
        sizes = np.abs(objective.coordinates(candidate.point))
        return sizes.clip(max=EDGE).max()

    tied = [candidate for candidate in candidates if ties(candidate, best)]
    tied.sort(key=largest_coordinate)
    witnesses = [simplified(objective, candidate, best) for candidate in tied[:_TIES_SIMPLIFIED]]
    witnesses.sort(key=length)
    judged = [_Found(witness, kind_of_supremum(objective, witness)) for witness in witnesses]
    for found in judged:
        if found.supremum == "attained":
            return found
    return judged[0]
