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
    """A global that is read. `np.linalg.norm` has the name np, and attributes linalg and norm."""

    name: str
    attributes: tuple[str, ...]


class Import(NamedTuple):
    """An import statement. `from .a import b` has the name .a, and the member b."""

    name: str
    members: tuple[str, ...]


@lru_cache(maxsize=4096)
def references(code: CodeType) -> tuple[Global | Import, ...]:
    """The globals and imports that the code uses, including in the functions inside it."""
    found = list(_own_references(code))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found += references(constant)
    return tuple(found)


def names_in(code: CodeType) -> Iterator[str]:
    """The names of the globals and attributes in the code, including in the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _own_references(code: CodeType) -> Iterator[Global | Import]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            attribute_reads = takewhile(_reads_an_attribute, steps[index + 1 :])
            yield Global(step.argval, tuple(read.argval for read in attribute_reads))
        elif step.opname == "IMPORT_NAME":
            # The two steps before it load the number of leading dots, and the members or None.
            dots = "." * steps[index - 2].argval
            members = steps[index - 1].argval
            yield Import(dots + step.argval, () if members is None else members)


def _reads_an_attribute(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD")


def module_names(statement: Import, package: str | None) -> list[str]:
    """All that the statement may import: the module, its parents, and each member."""
    try:
        name = resolve_name(statement.name, package)
    except ImportError:
        return []
    parts = name.split(".")
    with_parents = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
    submodules = [f"{name}.{member}" for member in statement.members]
    return with_parents + submodules


_source_hashes: dict[str, str] = {}
"""A hash of the file of each module that `users_module` was the first to import."""


def users_module(name: str) -> ModuleType | None:
    """Import a module that a trial will import, or return None if that fails.

    A module that was first imported here is reloaded after an edit, since the user never imported
    it and so would not think to reload it.
    """
    is_ours_to_reload = name in _source_hashes or name not in sys.modules
    with suppress(Exception):  # The trial will meet the same error, and record it.
        module = importlib.import_module(name)
        if is_ours_to_reload and module.__file__ and not installation(name):
            current = contents(module.__file__)
            was_edited = _source_hashes.get(name, current) != current
            if was_edited:
                importlib.reload(module)
            _source_hashes[name] = current
    return sys.modules.get(name)
