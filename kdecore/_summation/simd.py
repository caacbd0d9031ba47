"""Short vectors of doubles, held in registers, for compiled loops.

LLVM unrolls a loop of 4 to 16 steps and then leaves it scalar, so such loops use these instead.
LLVM maps a vector of any width onto the registers that the processor has.

Each operation here is a Numba intrinsic. It is called with the types of its arguments, and returns
its signature and a function that emits its LLVM instructions. A signature is written
`result_type(*argument_types)`. Returning None rejects the arguments' types.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from kdecore._utils.validation import Array

_CACHE_LINE = 64
_DOUBLE_BYTES = 8
_FASTMATH_FLAGS = ("reassoc", "contract", "nsz")
_DOUBLE = ir.DoubleType()
_LANE_INDEX = ir.IntType(32)
_BOOLEAN = ir.IntType(1)

Lanes: TypeAlias = tuple[int, ...]
"""A tuple whose length is a vector's width. Numba knows a tuple's length when it compiles."""


def aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Zeros that start on a cache line. A vector that straddles two lines is slow to store."""
    size = math.prod(shape)
    buffer = np.zeros(size + _CACHE_LINE // _DOUBLE_BYTES)
    bytes_to_skip = -buffer.ctypes.data % _CACHE_LINE
    start = bytes_to_skip // _DOUBLE_BYTES
    return buffer[start : start + size].reshape(shape)


class Vector(types.Type):
    """The Numba type of `width` doubles."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@extending.register_model(Vector)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_DOUBLE, vector.width))


def _instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    instruction: Any = extending.intrinsic(definition)
    # The disk cache follows these two attributes, so an edit here recompiles the callers.
    instruction.py_func = definition
    instruction.targetoptions = {}
    return instruction


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    """Emit a vector that holds `value` in every lane."""
    undefined = ir.VectorType(_DOUBLE, width)(ir.Undefined)
    in_first_lane = builder.insert_element(undefined, value, _LANE_INDEX(0))
    zeros = ir.VectorType(_LANE_INDEX, width)(None)  # To llvmlite, None means all zeros.
    return builder.shuffle_vector(in_first_lane, in_first_lane, zeros)


@_instruction
def filled(_: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in each of its len(lanes) lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(builder, arguments[0], len(lanes))

    return Vector(len(lanes))(types.float64, lanes), emit


@_instruction
def powers(_: Any, value: Any, lanes: Any) -> Any:
    """The vector (1, value, value², ...), with len(lanes) lanes."""
    width = len(lanes)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ones = ir.VectorType(_DOUBLE, width)([1.0] * width)
        result = ones
        factor = _broadcast(builder, arguments[0], width)
        # Exponentiation by squaring: lane k takes the factor value^(2^bit) if k has that bit.
        for bit in range((width - 1).bit_length()):
            has_bit = ir.VectorType(_BOOLEAN, width)([(lane >> bit) & 1 for lane in range(width)])
            result = builder.fmul(result, builder.select(has_bit, factor, ones))
            factor = builder.fmul(factor, factor)
        return result

    return Vector(width)(types.float64, lanes), emit


@_instruction
def load(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The next len(lanes) numbers of a contiguous array, from the flat index `start`."""
    if array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array_value, start_value, _ = arguments
        data = context.make_array(array)(context, builder, array_value).data
        pointer_type = ir.VectorType(_DOUBLE, len(lanes)).as_pointer()
        address = builder.bitcast(builder.gep(data, [start_value]), pointer_type)
        return builder.load(address, align=_DOUBLE_BYTES)

    return Vector(len(lanes))(array, types.intp, lanes), emit


@_instruction
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector into a contiguous array, from the flat index `start`."""
    if array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array_value, start_value, vector_value = arguments
        data = context.make_array(array)(context, builder, array_value).data
        address = builder.bitcast(builder.gep(data, [start_value]), vector_value.type.as_pointer())
        builder.store(vector_value, address, align=_DOUBLE_BYTES)

    return types.none(array, types.intp, vector), emit


@_instruction
def add(_: Any, a: Any, b: Any) -> Any:
    """a + b, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments)

    result_type = a
    return result_type(a, b), emit


@_instruction
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, addend = arguments
        product = builder.fmul(left, right, flags=_FASTMATH_FLAGS)
        return builder.fadd(product, addend, flags=_FASTMATH_FLAGS)

    result_type = a
    return result_type(a, b, c), emit


@_instruction
def dot(_: Any, a: Any, b: Any) -> Any:
    """The inner product."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments, flags=_FASTMATH_FLAGS)
        function_type = ir.FunctionType(_DOUBLE, [_DOUBLE, products.type])
        name = f"llvm.vector.reduce.fadd.v{a.width}f64"
        sum_of_lanes = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(sum_of_lanes, [_DOUBLE(0), products], fastmath=_FASTMATH_FLAGS)

    return types.float64(a, b), emit
