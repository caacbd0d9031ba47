"""The disk cache of compiled loops.

Numba's own keys a loop on the file that defines it, so after an upgrade it keeps the old code of a
callee from another file. Its index is also shared, so workers that start together can pair one
signature with another's code. Here each signature has one file, named by all that it is made from.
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


def enable_cache(loop: Any) -> None:
    """Keep a loop's machine code on disk. If no folder is writable, each process compiles it."""
    with suppress(RuntimeError):
        cache = caching.FunctionCache(getattr(loop, "py_func", loop))
        cache._cache_file = _Files(loop, Path(cache.cache_path))
        loop._cache = cache


class _Files:
    """What Numba asks of the files of one function's cache."""

    def __init__(self, loop: Callable[..., Any], folder: Path) -> None:
        self._loop, self._folder = loop, folder
        module = loop.__module__.rpartition(".")[2]
        self._name = f"{module}.{loop.__name__}.{sys.implementation.cache_tag}"

    def load(self, key: Any) -> Any:
        # zlib's checksum turns any damage into a miss.
        with suppress(OSError, zlib.error):
            return pickle.loads(zlib.decompress(self._path(key).read_bytes()))
        return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):
            with atomic_path(self._path(key)) as scratch:
                scratch.write_bytes(zlib.compress(serialize.dumps(data), 1))
            current = self._prefix()
            for path in self._folder.glob(f"{self._name}-*.nbc"):
                if not path.name.startswith(current):
                    path.unlink()

    def _prefix(self) -> str:
        return f"{self._name}-{_digest([numba.__version__, *_ingredients(self._loop, set())])}"

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._prefix()}-{_digest(key)}.nbc"


def _ingredients(value: Any, seen: set[int]) -> Iterator[Any]:
    """A loop's bytecode and options, and those of its callees and the constants that they read."""
    if not hasattr(value, "py_func"):
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        yield getattr(value, "__name__", plain), getattr(value, "_fields", None)
    elif id(value) not in seen:
        seen.add(id(value))
        function = value.py_func
        options = value.targetoptions.items()
        yield [(name, sorted(v) if isinstance(v, set) else v) for name, v in sorted(options)]
        yield function.__defaults__
        for code in _nested(function.__code__):
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            yield code.co_code, code.co_names, constants
            for used in _named(code.co_names, function.__globals__):
                yield from _ingredients(used, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _named(names: tuple[str, ...], namespace: dict[str, Any]) -> list[Any]:
    """The globals of these names, and the attributes of these names of the modules among them."""
    found = [namespace[name] for name in names if name in namespace]
    modules = [vars(value) for value in found if isinstance(value, ModuleType)]
    return found + [module[name] for module in modules for name in names if name in module]


def _digest(value: Any) -> str:
    # An object's default repr has its address, which differs in each process.
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
