"""Copies of code objects whose constants are exact numbers or balls."""

import dis
from functools import lru_cache
from types import CodeType
from typing import Any

from kdecore.testing.balls.constants import Literals
from kdecore.testing.balls.numbers import ARITHMETIC, Inexact, Whole

_LARGEST_SHORT_ARGUMENT = 255
"""An instruction with a larger argument is longer, and inserting one would move every jump."""
_STORING_METHODS = {"append", "extend", "setdefault", "update"}
_STORING_INSTRUCTIONS = {"STORE_SUBSCR", "STORE_SLICE"}


@lru_cache(maxsize=256)
def may_store(code: CodeType) -> bool:
    """Whether the code may put something into a list or a dict."""
    if not _STORING_METHODS.isdisjoint(code.co_names):
        return True
    return any(
        instruction.opname in _STORING_INSTRUCTIONS for instruction in dis.get_instructions(code)
    )


def lifted_code(code: CodeType) -> tuple[CodeType, Literals]:
    """Return a copy of the code with its constants lifted, and the meanings of its floats."""
    return _lifted_code(code, code.co_filename, ARITHMETIC.get())


@lru_cache(maxsize=256)
def _lifted_code(code: CodeType, filename: str, arithmetic: Any) -> tuple[CodeType, Literals]:
    """The cached part of `lifted_code`.

    `filename` and `arithmetic` are here only as keys of the cache, since equal code can have
    different constants in another file or under another arithmetic.
    """
    literals = Literals(code)

    def lift(value: Any) -> Any:
        if isinstance(value, CodeType):
            nested_code, _ = _lifted_code(value, filename, arithmetic)
            return nested_code
        if isinstance(value, tuple | frozenset):
            return type(value)(map(lift, value))
        if isinstance(value, slice):  # From Python 3.14, a slice may be a constant.
            return slice(lift(value.start), lift(value.stop), lift(value.step))
        if isinstance(value, float):
            return literals.read(value)
        return Whole(value) if type(value) is int else value

    plain = _with_integers_as_constants(code)
    return plain.replace(co_consts=lift(plain.co_consts)), literals


def _with_integers_as_constants(code: CodeType) -> CodeType:
    """Move small integers to the constants. From Python 3.14 they are in the instructions."""
    instructions = bytearray(code.co_code)
    constants = list(code.co_consts)
    indices: dict[int, int] = {}  # The place of each integer in `constants`.
    for instruction in dis.get_instructions(code):
        if (
            instruction.opname in ("LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT")
            and type(instruction.argval) is int
        ):
            if instruction.argval not in indices:
                indices[instruction.argval] = len(constants)
                constants.append(instruction.argval)
            if indices[instruction.argval] > _LARGEST_SHORT_ARGUMENT:
                raise Inexact(f"{code.co_name} has over 256 constants; split it into functions")
            instructions[instruction.offset] = dis.opmap["LOAD_CONST"]
            instructions[instruction.offset + 1] = indices[instruction.argval]
    return code.replace(co_code=bytes(instructions), co_consts=tuple(constants))
