"""The number that the user meant by a float."""

import ast
import dis
import linecache
import math
import operator
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, reduce
from types import CodeType
from typing import Any

from flint import arb

from kdecore.testing.balls.numbers import Ball, Inexact, ball

_RELATIVE_RADIUS = 2.0**-44
"""Some hundreds of roundings."""
_LAST_BITS = 64
_DIGITS_GIVEN = 6
_DIGITS_WRITTEN = 12
"""A longer literal, such as 0.6931471805599453, stands for a number that it rounds."""
_SIMPLE_FRACTION = 10**7
"""The largest product of a numerator and a denominator."""
_RESIDUES = 2.0**-60, 2.0**-44
"""A power of two between these may be all that cancellation left, as in 0.1 + 0.2 - 0.3."""
_NAMED = {math.pi: arb.pi, math.e: arb.const_e, 0.5772156649015329: arb.const_euler}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def as_printed(value: float) -> Ball:
    """The decimal that prints for it, exactly. A witness is read so."""
    return ball(Fraction(repr(float(value))))


def as_given(value: float) -> Ball:
    """A float of unknown history: a short decimal, a simple fraction, or else a rounded number.

    Cancellation leaves zeros at the end of a mantissa, so the last bit set is taken as a rounding.
    """
    value = float(value)
    if not math.isfinite(value):
        return Ball(arb(value))
    if value in _NAMED:
        return Ball(_NAMED[value]())
    if (fraction := _simple(value, _DIGITS_GIVEN)) is not None:
        return ball(fraction)
    numerator, denominator = value.as_integer_ratio()
    last_bit = (numerator & -numerator) / denominator
    return Ball(arb(value, max(abs(value) * _RELATIVE_RADIUS, _LAST_BITS * last_bit)))


def widened(value: float) -> Ball:
    """All the numbers that round to it, or underflow to it."""
    return Ball(arb(value, math.ulp(value)))


def is_coarse(number: Ball) -> bool:
    """Whether `as_given` saw signs of cancellation."""
    return number.fraction is None and bool(number.arb.rad() > 1e-9 * abs(number.arb.mid()))


def _simple(value: float, digits: int) -> Fraction | None:
    if len(Decimal(repr(value)).normalize().as_tuple().digits) <= digits:
        return Fraction(repr(value))
    size = abs(value)
    is_power_of_two = math.frexp(size)[0] == 0.5 and not _RESIDUES[0] <= size <= _RESIDUES[1]
    if is_power_of_two or (value.is_integer() and size * _RELATIVE_RADIUS < 1):
        return Fraction(value)
    near = Fraction(value).limit_denominator(_SIMPLE_FRACTION)
    is_simple = abs(near.numerator) * near.denominator <= _SIMPLE_FRACTION
    return near if is_simple and float(near) == value else None


class Literals:
    """The floats in a function's code.

    The compiler has already worked out `1 - 0.9999999` in floating point, so such expressions
    are found in the source and worked out again.
    """

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._meanings: dict[float, list[Ball]] = defaultdict(list)
        linecache.checkcache(code.co_filename)
        source = "".join(linecache.getlines(code.co_filename))
        last = max((end or 0 for _, end, _, _ in code.co_positions()), default=0)
        for node in _arithmetic_in(source):
            if node.end_lineno >= code.co_firstlineno and node.lineno <= last:
                with suppress(ArithmeticError, TypeError):
                    if isinstance(value := _evaluated(node, source=None), float):
                        self._meanings[value].append(_evaluated(node, source))

    def __contains__(self, value: float) -> bool:
        return value in self._meanings

    def read(self, value: float) -> Ball:
        """Expressions that round to one float share it, so its ball must hold them all."""
        if value not in self:
            return self._without_source(value)
        first, *others = meanings = self._meanings[value]
        if all(it.value == first.value for it in others):
            return first
        return Ball(reduce(arb.union, (meaning.arb for meaning in meanings)))

    def _without_source(self, value: float) -> Ball:
        """The code still records how many columns each constant took."""
        if math.isfinite(value) and (fraction := _simple(value, _DIGITS_WRITTEN)) is not None:
            width = max(len(repr(value)), len(str(fraction))) + 3
            if all(columns <= width for columns in self._columns(value)):
                return ball(fraction)
        raise Inexact(
            f"its source cannot be read, to see how the constant {value!r} was computed; "
            "define it in a file or a notebook"
        )

    def _columns(self, value: float) -> Iterator[int]:
        for step in dis.get_instructions(self._code):
            if isinstance(step.argval, float) and step.argval == value and step.positions:
                yield (step.positions.end_col_offset or 0) - (step.positions.col_offset or 0)


@lru_cache(maxsize=16)
def _arithmetic_in(source: str) -> list[Any]:
    """The expressions that hold only numbers."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []
    return [node for node in ast.walk(tree) if _is_arithmetic(node)]


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp | ast.UnaryOp):
        return type(node.op) in _OPERATORS and all(map(_is_arithmetic, _operands(node)))
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def _operands(node: Any) -> list[ast.expr]:
    return [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]


def _evaluated(node: Any, source: str | None) -> Any:
    """On balls if the source is given, and otherwise as the compiler does it."""
    if not isinstance(node, ast.Constant):
        if source and isinstance(node.op, ast.LShift):
            return ball(_evaluated(node, None))
        return _OPERATORS[type(node.op)](*(_evaluated(each, source) for each in _operands(node)))
    if not source:
        return node.value
    if isinstance(node.value, int):
        return ball(node.value)
    line = source.split("\n")[node.lineno - 1].encode()
    written = Decimal(line[node.col_offset : node.end_col_offset].decode())
    if len(written.normalize().as_tuple().digits) <= _DIGITS_WRITTEN:
        return ball(Fraction(written))
    # The radius is at least a unit in the last place written.
    unit = 10.0 ** int(written.normalize().as_tuple().exponent)
    return Ball(arb(float(written), max(abs(float(written)) * _RELATIVE_RADIUS, unit)))
