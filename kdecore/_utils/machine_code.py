"""The disk cache of loops, meaning the functions that Numba compiles.

Numba's own cache has two faults. It watches only the file that defines a loop, so after an upgrade
it keeps the old code of a callee from another file. And a loop's signatures share one index, so
workers that start together can pair one signature with another's code. Here each signature has its
own file, whose name is a hash of everything that the code was compiled from.
"""

import hashlib
import pickle
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize

from kdecore._utils.files import atomic_path

_DIGEST_LENGTH = 16


def enable_cache(loop: Any) -> None:
    """Keep a loop's machine code on disk. If no folder is writable, each process compiles it."""
    with suppress(RuntimeError):  # Numba raises it if it finds no writable folder.
        cache = caching.FunctionCache(getattr(loop, "py_func", loop))
        cache._cache_file = _Files(loop, Path(cache.cache_path))
        loop._cache = cache


class _Files:
    """The cache files of one loop. Numba calls `load` and `save`, with a key for each signature."""

    def __init__(self, loop: Callable[..., Any], folder: Path) -> None:
        self._loop = loop
        self._folder = folder
        module = loop.__module__.split(".")[-1]
        self._name = f"{module}.{loop.__name__}.{sys.implementation.cache_tag}"

    def load(self, key: Any) -> Any:
        # A damaged file fails zlib's checksum, and is then treated as missing.
        with suppress(OSError, zlib.error):
            compressed = self._path(key).read_bytes()
            return pickle.loads(zlib.decompress(compressed))
        return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):
            with atomic_path(self._path(key)) as scratch:
                scratch.write_bytes(zlib.compress(serialize.dumps(data), level=1))
            self._delete_stale_files()

    def _delete_stale_files(self) -> None:
        current = self._prefix()
        for path in self._folder.glob(f"{self._name}-*.nbc"):
            if not path.name.startswith(current):
                path.unlink()

    def _prefix(self) -> str:
        """The start of the name of every file for this version of the loop."""
        version = [numba.__version__, *_ingredients(self._loop, seen=set())]
        return f"{self._name}-{_digest(version)}"

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._prefix()}-{_digest(key)}.nbc"


def _ingredients(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yield a loop's bytecode and options, and those of all the callees and constants it uses."""
    is_compiled = hasattr(value, "py_func")
    if not is_compiled:
        yield _description(value)
        return
    if id(value) in seen:
        return
    seen.add(id(value))
    function = value.py_func
    options = sorted(value.targetoptions.items())
    yield [(name, _in_fixed_order(option)) for name, option in options]
    yield function.__defaults__
    for code in _with_nested_code(function.__code__):
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        yield code.co_code, code.co_names, constants
        for used in _globals_used(code.co_names, function.__globals__):
            yield from _ingredients(used, seen)


def _description(value: Any) -> tuple[Any, Any]:
    """Return the value's name, or its contents if it has none, and any named tuple's fields."""
    contents = value.tolist() if isinstance(value, np.ndarray) else value
    name_or_contents = getattr(value, "__name__", contents)
    fields = getattr(value, "_fields", None)
    return name_or_contents, fields


def _in_fixed_order(option: Any) -> Any:
    return sorted(option) if isinstance(option, set) else option


def _with_nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested_code(constant)


def _globals_used(names: tuple[str, ...], namespace: dict[str, Any]) -> list[Any]:
    """Look the names up as globals, and then as attributes of any modules that this finds."""
    found = [namespace[name] for name in names if name in namespace]
    modules = [value for value in found if isinstance(value, ModuleType)]
    for module in modules:
        attributes = vars(module)
        found += [attributes[name] for name in names if name in attributes]
    return found


def _digest(value: Any) -> str:
    # An object's default repr has its address, which differs in each process.
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
