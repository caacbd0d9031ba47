"""A hash of an object's state and of the code that it runs, which is the same in every process.

A pickle will not do: it names a class without its code, or, by value, includes a random id.
Installed code counts by its name, version and time of installation. A user's code, in a script,
notebook or module, counts by its bytecode and by all that the bytecode names.
"""

import dis
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from kdecore.study.tables import PROVENANCE

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes)
# These say nothing of behaviour, and vary between processes or with what has been pickled.
_BOOKKEEPING = {"__doc__", "__module__", "__dict__", "__slotnames__", "__firstlineno__"}


def fingerprint(value: Any) -> str:
    """A hash that changes whenever `value`, its code or kdecore's code does."""
    digest = sha256(repr(PROVENANCE).encode())
    seen: dict[int, tuple[int, Any]] = {}
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) in _ATOMS:
            digest.update(repr(item).encode() + b",")
        elif id(item) in seen:
            digest.update(f"seen {seen[id(item)][0]},".encode())
        else:
            seen[id(item)] = len(seen), item  # Holding the item stops its id from being reused.
            parts = list(_parts(item))
            digest.update(f"{type(item).__name__} {len(parts)},".encode())
            pending += parts
    return digest.hexdigest()


def _installation(module_name: str | None) -> str | None:
    """What identifies an installed module, or None for a user's own."""
    package = (module_name or "__main__").partition(".")[0]
    if package == "kdecore" or package in sys.builtin_module_names:
        return package
    file = getattr(sys.modules.get(module_name or "__main__"), "__file__", None)
    if package == "__main__" or not file or not file.startswith(_INSTALLED):
        return None
    version = getattr(sys.modules.get(package), "__version__", "")
    return f"{module_name} {version} {Path(file).stat().st_mtime_ns}"


def _parts(item: Any) -> Iterator[Any]:
    if isinstance(item, ModuleType):
        names = {name: part for name, part in vars(item).items() if not name.startswith("__")}
        yield _installation(item.__name__) or names
    elif isinstance(item, type):
        yield item.__qualname__
        body = {name: part for name, part in vars(item).items() if name not in _BOOKKEEPING}
        yield _installation(item.__module__) or [item.__bases__, body]
    elif isinstance(item, FunctionType):
        yield from _function_parts(item)
    elif isinstance(item, CodeType):
        yield from (item.co_code, item.co_names, item.co_varnames, *item.co_consts)
    elif isinstance(item, property):
        yield item.fget
    elif type(item) is np.ndarray and not item.dtype.hasobject:
        yield from (str(item.dtype), *item.shape, sha256(item.tobytes()).digest())
    elif type(item) in (list, tuple):
        yield from item
    elif type(item) in (set, frozenset):
        yield from sorted(map(fingerprint, item))
    elif isinstance(item, Mapping) and type(item).__module__ == "builtins":
        yield from (part for pair in item.items() for part in pair)
    elif callable(item) and hasattr(item, "__wrapped__"):  # Numba, functools.cache and the like
        yield from (type(item), item.__wrapped__)
    elif hasattr(item, "__func__"):
        yield from (item.__func__, getattr(item, "__self__", None))
    elif item is not np.random.mtrand._rand:  # SciPy's laws hold this, but are given their own.
        yield type(item)
        # What cannot be pickled, such as a lock, counts by its type alone.
        with suppress(TypeError):
            recipe = item.__reduce_ex__(4)
            for part in [recipe] if isinstance(recipe, str) else recipe:
                yield list(part) if isinstance(part, Iterator) else part


def _function_parts(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is empty.
            yield cell.cell_contents
    if installed := _installation(function.__globals__.get("__name__")):
        yield from (installed, function.__qualname__)
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME":
                package = function.__globals__.get("__package__")
                for name in (step.argval, f".{step.argval}"):
                    with suppress(ImportError, TypeError, ValueError):
                        yield importlib.import_module(name, package)
