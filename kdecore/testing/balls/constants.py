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
"""The relative error allowed for a computed float. It covers some hundreds of roundings."""
_RADIUS_IN_LAST_BITS = 64
"""The radius is also at least this many times the value of the float's lowest set bit."""
_COARSE_RADIUS = 1e-9
"""A relative radius above this shows that digits were lost to cancellation."""
_MOST_DIGITS_OF_A_VALUE = 6
"""A float of unknown history is taken as an exact decimal if it has at most this many digits."""
_MOST_DIGITS_OF_A_LITERAL = 12
"""The limit for a literal. A longer one, such as 0.6931471805599453, is taken to be rounded."""
_LARGEST_SIMPLE_PRODUCT = 10**7
"""The largest product of a numerator and a denominator, in a fraction that is taken as exact."""
_SMALLEST_RESIDUE = 2.0**-60
_LARGEST_RESIDUE = 2.0**-44
"""A power of two between these may be a rounding error, as 0.1 + 0.2 - 0.3 is."""
_SPARE_COLUMNS = 3
"""A literal may be this much wider than its shortest spelling, as 1 / 3 is wider than 1/3."""
_NAMED_CONSTANTS = {math.pi: arb.pi, math.e: arb.const_e, 0.5772156649015329: arb.const_euler}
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
    """Return exactly the decimal that the float prints as. Counterexamples are read this way."""
    return ball(Fraction(repr(float(value))))


def as_given(value: float) -> Ball:
    """Read a float of unknown history as a short decimal, a simple fraction, or else a ball."""
    value = float(value)
    if not math.isfinite(value):
        return Ball(arb(value))
    if value in _NAMED_CONSTANTS:
        return Ball(_NAMED_CONSTANTS[value]())
    fraction = _as_simple_fraction(value, _MOST_DIGITS_OF_A_VALUE)
    if fraction is not None:
        return ball(fraction)
    # Cancellation leaves zeros at the end of a mantissa, so its lowest set bit shows the error.
    numerator, denominator = value.as_integer_ratio()
    lowest_set_bit = (numerator & -numerator) / denominator
    radius = max(abs(value) * _RELATIVE_RADIUS, _RADIUS_IN_LAST_BITS * lowest_set_bit)
    return Ball(arb(value, radius))


def widened(value: float) -> Ball:
    """Return a ball that holds every number that rounds, or underflows, to this float."""
    return Ball(arb(value, math.ulp(value)))


def is_coarse(number: Ball) -> bool:
    """Whether a ball from `as_given` is so wide that its float seems to have lost digits."""
    if number.fraction is not None:
        return False
    return bool(number.arb.rad() > _COARSE_RADIUS * abs(number.arb.mid()))


def _significant_digits(number: Decimal) -> int:
    return len(number.normalize().as_tuple().digits)


def _as_simple_fraction(value: float, most_digits: int) -> Fraction | None:
    """The float as a short decimal, a power of two, an integer or a simple ratio, or else None."""
    if _significant_digits(Decimal(repr(value))) <= most_digits:
        return Fraction(repr(value))
    size = abs(value)
    mantissa, _ = math.frexp(size)
    is_power_of_two = mantissa == 0.5
    if is_power_of_two and not _SMALLEST_RESIDUE <= size <= _LARGEST_RESIDUE:
        return Fraction(value)
    # A large enough float is an integer whatever its rounding error.
    error_is_below_one = size * _RELATIVE_RADIUS < 1
    if value.is_integer() and error_is_below_one:
        return Fraction(value)
    nearest = Fraction(value).limit_denominator(_LARGEST_SIMPLE_PRODUCT)
    is_simple = abs(nearest.numerator) * nearest.denominator <= _LARGEST_SIMPLE_PRODUCT
    return nearest if is_simple and float(nearest) == value else None


class Literals:
    """The floats in a function's code.

    The compiler has already worked out `1 - 0.9999999` in floating point, so such expressions
    are found in the source and worked out again.
    """

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._meanings: dict[float, list[Ball]] = defaultdict(list)
        """For each float, the true value of each expression in the source that compiles to it."""
        linecache.checkcache(code.co_filename)
        source = "".join(linecache.getlines(code.co_filename))
        end_lines = [end for _, end, _, _ in code.co_positions() if end is not None]
        last_line = max(end_lines, default=0)
        for node in _arithmetic_in(source):
            if node.end_lineno < code.co_firstlineno or node.lineno > last_line:
                continue
            with suppress(ArithmeticError, TypeError):
                value = _as_compiled(node)
                if isinstance(value, float):
                    self._meanings[value].append(_as_written(node, source))

    def __contains__(self, value: float) -> bool:
        return value in self._meanings

    def read(self, value: float) -> Ball:
        """Return a ball that holds every expression in the code that compiles to this float."""
        if value not in self:
            return self._without_source(value)
        meanings = self._meanings[value]
        if all(other.value == meanings[0].value for other in meanings[1:]):
            return meanings[0]
        return Ball(reduce(arb.union, (meaning.arb for meaning in meanings)))

    def _without_source(self, value: float) -> Ball:
        """Read a float whose source text is unavailable, or raise `Inexact`.

        The code still records how many columns each constant took. A simple float that took few
        must have been written as it is, and not calculated.
        """
        fraction = (
            _as_simple_fraction(value, _MOST_DIGITS_OF_A_LITERAL) if math.isfinite(value) else None
        )
        if fraction is not None:
            widest = max(len(repr(value)), len(str(fraction))) + _SPARE_COLUMNS
            if all(width <= widest for width in self._widths(value)):
                return ball(fraction)
        raise Inexact(
            f"its source cannot be read, to see how the constant {value!r} was computed; "
            "define it in a file or a notebook"
        )

    def _widths(self, value: float) -> Iterator[int]:
        """Yield the number of columns that each use of the constant took, if recorded."""
        for instruction in dis.get_instructions(self._code):
            if (
                isinstance(instruction.argval, float)
                and instruction.argval == value
                and instruction.positions
            ):
                start = instruction.positions.col_offset
                end = instruction.positions.end_col_offset
                if start is not None and end is not None:
                    yield end - start


@lru_cache(maxsize=16)
def _arithmetic_in(source: str) -> list[Any]:
    """Return the nodes of the source's expressions that consist only of numbers and operators."""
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


def _as_compiled(node: Any) -> Any:
    """Evaluate an expression as the compiler does, on ints and floats."""
    if isinstance(node, ast.Constant):
        return node.value
    operation = _OPERATORS[type(node.op)]
    return operation(*map(_as_compiled, _operands(node)))


def _as_written(node: Any, source: str) -> Ball:
    """Evaluate an expression on balls."""
    if isinstance(node, ast.Constant):
        return _literal(node, source)
    if isinstance(node.op, ast.LShift):  # It takes only integers, so the compiler's value is exact.
        return ball(_as_compiled(node))
    operation = _OPERATORS[type(node.op)]
    return operation(*(_as_written(operand, source) for operand in _operands(node)))


def _literal(node: Any, source: str) -> Ball:
    if isinstance(node.value, int):
        return ball(node.value)
    line = source.split("\n")[node.lineno - 1].encode()  # The offsets count bytes.
    written = Decimal(line[node.col_offset : node.end_col_offset].decode())
    if _significant_digits(written) <= _MOST_DIGITS_OF_A_LITERAL:
        return ball(Fraction(written))
    last_place = int(written.normalize().as_tuple().exponent)
    value = float(written)
    radius = max(abs(value) * _RELATIVE_RADIUS, 10.0**last_place)
    return Ball(arb(value, radius))
