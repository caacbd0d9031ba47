"""Short vectors of doubles, held in registers, for compiled loops.

LLVM unrolls a loop of 4 to 16 steps and then leaves it scalar, so the splines spell out their SIMD.
It maps a vector of any width onto the registers that the processor has.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

_FLAGS = ("reassoc", "contract", "nsz")
_DOUBLE, _LANE = ir.DoubleType(), ir.IntType(32)


class Vector(types.Type):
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
    instruction.py_func, instruction.targetoptions = definition, {}
    return instruction


@_instruction
def filled(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in each lane of a vector as wide as the tuple `lanes` is long."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_DOUBLE, len(lanes))
        first = builder.insert_element(kind(ir.Undefined), arguments[0], _LANE(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_LANE, len(lanes))(None))

    return Vector(len(lanes))(types.float64, lanes), emit


@_instruction
def load(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The next len(lanes) numbers of a contiguous array, from the flat index `start`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        kind = ir.VectorType(_DOUBLE, len(lanes))
        address = builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())
        return builder.load(address, align=8)

    return (Vector(len(lanes))(array, types.intp, lanes), emit) if array.layout == "C" else None


@_instruction
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector where `load` would read it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), arguments[2].type.as_pointer())
        builder.store(arguments[2], address, align=8)

    return (types.none(array, types.intp, vector), emit) if array.layout == "C" else None


@_instruction
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[:2], flags=_FLAGS)
        return builder.fadd(product, arguments[2], flags=_FLAGS)

    return a(a, b, c), emit


@_instruction
def dot(_: Any, a: Any, b: Any) -> Any:
    """The inner product."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments, flags=_FLAGS)
        kind = ir.FunctionType(_DOUBLE, [_DOUBLE, products.type])
        name = f"llvm.vector.reduce.fadd.v{a.width}f64"
        total = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(total, [_DOUBLE(0), products], fastmath=_FLAGS)

    return types.float64(a, b), emit
