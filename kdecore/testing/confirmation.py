"""Running a claim's own function in ball arithmetic, so that rounding cannot refute it.

A ball is an interval, held as a midpoint and a radius, that is sure to contain the true value. A
`Lifter` converts a function, and the values that it uses, to this arithmetic.
"""

import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kdecore.testing.ratios import Sides, paired, two_sides
from kdecore.testing.spaces import Space

if TYPE_CHECKING:
    from kdecore.testing.balls.lifting import Lifter

PRECISION = 512
"""The precision of a ball in bits, which is about 150 digits."""
_PRECISION_LOCK = threading.RLock()
"""python-flint has one precision for all threads."""
_CONTEXTLIB_FILE = contextmanager.__code__.co_filename


class Unconfirmed(Exception):
    """The function cannot run on balls at this point. The message says why."""


class TooClose(Unconfirmed):
    """The function compares two numbers that balls cannot tell apart."""


@contextmanager
def at_precision(bits: int) -> Iterator[None]:
    """Set the precision of ball arithmetic inside the block, and keep other threads out of it."""
    from flint import ctx

    with _PRECISION_LOCK, ctx.workprec(bits):
        yield


@contextmanager
def on_balls(*, wary: bool = False) -> Iterator["Lifter"]:
    """Yield a `Lifter`, and raise any error inside the block as `Unconfirmed`.

    If `wary`, even a float that looks exact, such as 0.0, is treated as rounded.
    """
    try:
        import flint  # noqa: F401
    except ImportError:
        raise Unconfirmed('python-flint is missing; pip install "kdecore[testing]"') from None
    from kdecore.testing.balls.lifting import Lifter
    from kdecore.testing.balls.numbers import Inexact, Tie
    from kdecore.testing.balls.splines import IS_WARY

    with at_precision(PRECISION):
        token = IS_WARY.set(wary)
        try:
            yield Lifter(wary=wary)
        except Unconfirmed:
            raise
        except (Exception, Inexact) as error:
            message = f"the function cannot run on balls{place_of(error)}: {error}"
            if isinstance(error, Tie):
                raise TooClose(message) from error
            raise Unconfirmed(message) from error
        finally:
            IS_WARY.reset(token)


def enclose(
    call: "partial[Any]",
    spaces: Mapping[str, Space] | None = None,
    where: Callable[..., Any] | None = None,
) -> Sides | None:
    """Return a lower bound on lhs and an upper bound on rhs, or None if `where` fails.

    A keyword argument of `call` that is named in `spaces` is a raw point of that space. Any other
    float is a constant, which may have been rounded.
    """
    if spaces is None:
        spaces = {}
    sides, lifter = _enclose(call, spaces, where, wary=False)
    if sides is None or not sides.refuted:
        return sides
    if lifter.may_remember:  # The function may have cached a result from floating point.
        raise Unconfirmed(
            "a list or dict may hold floats from its earlier calls; use functools.cache"
        )
    # A constant that looks exact may not be: np.exp(-800) arrives as 0.0.
    if lifter.trusts_a_float and not _is_refuted_if_constants_are_rounded(call, spaces, where):
        raise Unconfirmed(
            "the violation is within the rounding of a float from outside the function; "
            "compute that inside, or give it as a Fraction"
        )
    return sides


def _is_refuted_if_constants_are_rounded(
    call: "partial[Any]", spaces: Mapping[str, Space], where: Callable[..., Any] | None
) -> bool:
    """Repeat a refutation with every float treated as rounded, and return whether it stands."""
    try:
        sides, _ = _enclose(call, spaces, where, wary=True)
    except Unconfirmed:
        return True  # The function needs exact constants to run, so they are taken to be exact.
    return sides is not None and sides.refuted


def _enclose(
    call: "partial[Any]",
    spaces: Mapping[str, Space],
    where: Callable[..., Any] | None,
    *,
    wary: bool,
) -> tuple[Sides | None, "Lifter"]:
    """Run the call once on balls. Return its sides, and the lifter that converted it."""
    with on_balls(wary=wary) as lifter:

        def run(function: Callable[..., Any]) -> Any:
            keywords = {}
            for name, value in call.keywords.items():
                if name in spaces:
                    keywords[name] = spaces[name]._on_balls(value, lifter)
                else:
                    keywords[name] = lifter.given(value)
            lifted_function = lifter.given(function)
            return lifted_function(*lifter.given(call.args), **keywords)

        if where and not np.all(run(where)):
            return None, lifter
        lhs, rhs = two_sides(run(call.func))
        return _worst_sides(lhs, rhs, imprecise_constants=lifter.coarse), lifter


def _worst_sides(lhs: Any, rhs: Any, imprecise_constants: list[float]) -> Sides:
    """Return the bounds on the entry that is nearest to a certain violation."""
    from kdecore.testing.balls.numbers import ball

    lefts, rights = paired(np.asarray(lhs, dtype=object), np.asarray(rhs, dtype=object))
    pairs = [(ball(left).arb, ball(right).arb) for left, right in zip(lefts, rights, strict=True)]
    bounds = []
    for left, right in pairs:
        if _is_defined(left) and _is_defined(right):
            bounds.append(Sides.of(left.lower(), right.upper()))

    if not any(sides.refuted for sides in bounds):
        if len(bounds) < len(pairs):
            raise ArithmeticError("a side is undefined in ball arithmetic, as 1/0 and log(0) are")
        midpoints = (Sides.of(left.mid(), right.mid()) for left, right in pairs)
        if imprecise_constants and any(sides.violated for sides in midpoints):
            raise Unconfirmed(
                f"the constant {imprecise_constants[0]!r} seems to have lost digits to "
                "cancellation; compute it inside the function"
            )
    return max(bounds, key=lambda sides: sides.score)


def _is_defined(side: Any) -> bool:
    return not side.mid().is_nan() and side.rad().is_finite()


def place_of(error: BaseException) -> str:
    """Name the first line of the user's code in an error's traceback, for use in a message."""
    this_package = str(Path(__file__).parent)
    for frame in traceback.extract_tb(error.__traceback__):
        if not frame.filename.startswith((this_package, _CONTEXTLIB_FILE)):
            return f" ({Path(frame.filename).name}, line {frame.lineno})"
    return ""
