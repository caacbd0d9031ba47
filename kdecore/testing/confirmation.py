"""Running a claim's own function in ball arithmetic, so that rounding cannot refute it.

A number that is computed without the variables, such as 1 / √2, has already been rounded when it
meets a ball. It is taken to be right to 2⁻⁵⁰ of itself, or exact if it has at most 32 significant
bits. The margin of 1e-12 allows for more.
"""

import traceback
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Rational
from pathlib import Path
from typing import Any

import numpy as np

from kdecore.testing.ratios import Sides, paired
from kdecore.testing.spaces import Space

PRECISION = 512
"""Bits, or about 150 digits."""


class Unconfirmed(Exception):
    """The function cannot run on balls at this point. The message says why."""


def enclose(
    call: "partial[Any]",
    spaces: Mapping[str, Space] | None = None,
    where: Callable[..., Any] | None = None,
) -> Sides | None:
    """A lower bound on lhs and an upper bound on rhs, or None if a side condition fails.

    The keyword arguments that have `spaces` are exact points of them. Other floats may have been
    rounded.
    """
    try:
        from flint import ctx
    except ImportError:
        raise Unconfirmed('python-flint is missing; pip install "kdecore[testing]"') from None
    with ctx.workprec(PRECISION):
        try:
            return _enclose(call, spaces or {}, where, kinds="fiu")
        except Exception:
            # np.arange takes no ball. A variable stays one, or a search would seek out rounding.
            try:
                return _enclose(call, spaces or {}, where, kinds="f")
            except Exception as error:
                raise Unconfirmed(_explanation(error)) from error


def _enclose(
    call: "partial[Any]", spaces: Mapping[str, Space], where: Callable[..., Any] | None, kinds: str
) -> Sides | None:
    """`kinds` are NumPy's letters for the types of constant that become balls."""
    from kdecore.testing.balls import Ball, as_balls

    def convert(value: Any, space: Space | None = None) -> Any:
        if space:
            return space._on_balls(as_balls(value, exact=True))
        is_numeric = isinstance(value, int | float | np.number | np.ndarray)
        return as_balls(value) if is_numeric and np.asarray(value).dtype.kind in kinds else value

    def run(function: Callable[..., Any]) -> Any:
        named = {name: convert(value, spaces.get(name)) for name, value in call.keywords.items()}
        return function(*map(convert, call.args), **named)

    if where and not np.all(run(where)):
        return None
    left, right = paired(*(np.asarray(side, dtype=object) for side in run(call.func)))
    entries = [*left, *right]
    if not any(isinstance(entry, Ball) for entry in entries) and not all(
        isinstance(entry, Rational) for entry in entries
    ):
        raise TypeError("it computes both sides in floating point; use NumPy's functions")
    pairs = [(Ball(lhs).arb, Ball(rhs).arb) for lhs, rhs in zip(left, right, strict=True)]
    defined = [
        Sides.of(lhs.lower(), rhs.upper())
        for lhs, rhs in pairs
        if not (lhs.mid().is_nan() or rhs.mid().is_nan())
    ]
    if len(defined) < len(pairs) and not any(sides.refuted for sides in defined):
        raise ArithmeticError("a side is undefined in ball arithmetic, as 1/0 and log(0) are")
    return max(defined, key=lambda sides: sides.score)


def _explanation(error: Exception) -> str:
    """The error, and the first line of the user's code that led to it."""
    ours = str(Path(__file__).parent)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if ours not in f.filename]
    place = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return f"the function cannot run on balls{place}: {error}"
