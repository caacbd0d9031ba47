"""What a function's bytecode names outside itself: globals, attributes of modules, and imports."""

import dis
import importlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import resolve_name
from itertools import takewhile
from types import CodeType, ModuleType
from typing import NamedTuple

from kdecore.study.sweeps.inputs import contents
from kdecore.study.sweeps.origins import installation


class Global(NamedTuple):
    """`np.linalg.norm` is the name np with the attributes linalg and norm."""

    name: str
    attributes: tuple[str, ...]


class Import(NamedTuple):
    """`from .a import b` is the name .a with the member b."""

    name: str
    members: tuple[str, ...]


@lru_cache(maxsize=4096)
def references(code: CodeType) -> tuple[Global | Import, ...]:
    """Those of the code and of the functions inside it."""
    found = list(_own_references(code))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found += references(constant)
    return tuple(found)


def names_in(code: CodeType) -> Iterator[str]:
    """Of globals and attributes alike, in the code and in the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _own_references(code: CodeType) -> Iterator[Global | Import]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            chain = takewhile(_reads_an_attribute, steps[place + 1 :])
            yield Global(step.argval, tuple(link.argval for link in chain))
        elif step.opname == "IMPORT_NAME":
            dots = "." * steps[place - 2].argval
            yield Import(dots + step.argval, steps[place - 1].argval or ())


def _reads_an_attribute(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD")


def module_names(statement: Import, package: str | None) -> list[str]:
    """All that the statement may import: the module, its parents, and each member."""
    try:
        name = resolve_name(statement.name, package)
    except ImportError:
        return []
    parts = name.split(".")
    parents = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
    return [*parents, *(f"{name}.{member}" for member in statement.members)]


_sources: dict[str, str] = {}
"""The contents of each module's file, if it was first imported here."""


def users_module(name: str) -> ModuleType | None:
    """A module that a trial will import, or None if it cannot be imported.

    A user cannot be expected to reload what only we have imported, so an edit is followed.
    """
    was_loaded = name in sys.modules
    with suppress(Exception):  # The trial will meet the same error, and record it.
        module = importlib.import_module(name)
        if module.__file__ and not installation(name) and (name in _sources or not was_loaded):
            source = contents(module.__file__)
            if _sources.setdefault(name, source) != source:
                importlib.reload(module)
                _sources[name] = source
    return sys.modules.get(name)
