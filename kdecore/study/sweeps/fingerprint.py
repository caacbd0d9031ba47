"""A hash of an object's state and of the code that it runs, which is the same in every process.

A pickle will not do: it names a class without its code, or, by value, includes a random id.
Installed code counts by its name and installation. A user's code, in a script, notebook or module,
counts by its bytecode and by all that the bytecode names. What escapes this is noted as a doubt.
"""

import copyreg
import gc
import io
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping, MappingView
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.machinery import EXTENSION_SUFFIXES
from inspect import isgetsetdescriptor
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kdecore.study.sweeps.inputs import contents
from kdecore.study.sweeps.origins import installation, is_importable
from kdecore.study.sweeps.references import Global, module_names, names_in, references, users_module

Member: TypeAlias = tuple[str, str]
"""A module's name, and a name in it."""

_ATOMS = {type(None), type(...), bool, float, complex, str, bytes}
# These say nothing of behaviour, and vary between processes or with what has been asked of a class.
_BOOKKEEPING = {
    *("__doc__", "__module__", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__"),
    *("__annotations__", "__annotations_cache__", "__annotate__", "__annotate_func__"),
    *("__classdictcell__", "_abc_impl"),
}
_MODULE_BOOKKEEPING = {
    *("__name__", "__doc__", "__package__", "__loader__", "__spec__", "__file__", "__path__"),
    *("__cached__", "__builtins__", "__warningregistry__", "__annotations__", "__annotate__"),
}
_CACHED = type(cache(len))
_LOCKS = type(threading.Lock()), type(threading.RLock())
_IMMUTABLE_TYPE = 1 << 8
_LOOKS_UP_CODE = {
    *("builtins.eval", "builtins.exec", "builtins.globals", "builtins.__import__"),
    *("importlib.import_module", "importlib.reload", "sys.modules", "pkgutil.resolve_name"),
}
_READS_UNSEEN = {
    *("h5py", "tables", "netCDF4", "xarray", "pyarrow", "polars", "duckdb", "cv2", "rasterio"),
    *("soundfile", "rpy2", "ctypes", "cffi", "multiprocessing", "dask", "distributed", "ray"),
    *("read_parquet", "read_feather", "read_orc", "read_hdf", "HDFStore", "safetensors"),
}
"""They open files in compiled code or in other processes, where that cannot be watched."""


class _Named(NamedTuple):
    """A global, with the place where a worker would find its own."""

    module: str
    name: str
    value: Any
    is_attribute: bool = False
    """Whether it was read from the module object, which a pickle only ever names."""


class Fingerprint:
    """The `digest` of a value, and what was met on the way.

    A `shallow` one stops at globals and modules, and is the same on every machine.
    """

    def __init__(self, value: Any, *, shallow: bool = False) -> None:
        self.doubts: list[str] = []
        """Why the value may act otherwise although its digest is the same."""
        self.members: set[Member] = set()
        """What a worker would take from its own copy of a user's module."""
        self.caches: list[Any] = []
        self.compiled: list[Any] = []
        self._shallow = shallow
        self._open_sets: set[int] = set()
        modules = len(sys.modules)
        self.digest = self._digest(value, by_name=False)
        if len(sys.modules) != modules:  # An import on the way may have added to a package.
            self.digest = self._digest(value, by_name=False)

    def _digest(self, value: Any, *, by_name: bool) -> str:
        """`by_name` is true below anything that a pickle would only name."""
        digest = sha256()
        seen: dict[tuple[int, bool], tuple[int, Any]] = {}
        pending = [(value, by_name)]
        while pending:
            item, by_name = pending.pop()
            if type(item) in _ATOMS:
                digest.update(f"{item!r},".encode())
            elif type(item) is int:
                digest.update(f"{item:#x},".encode())
            elif (id(item), by_name) in seen:
                digest.update(f"seen {seen[id(item), by_name][0]},".encode())
            else:
                # Whether two of these are one object depends on how their code was loaded.
                if type(item) not in (tuple, frozenset, CodeType, CellType, slice):
                    seen[id(item), by_name] = len(seen), item  # Holding it keeps its id taken.
                by_name = self._note(item, by_name)
                parts = self._parts_or_doubt(item, by_name)
                digest.update(f"{type(item).__name__} {len(parts)},".encode())
                pending += [(part, by_name) for part in parts]
        return digest.hexdigest()

    def _note(self, item: Any, by_name: bool) -> bool:
        """Record a member of a module, and say whether the item's parts are reached by name."""
        if type(item) is _Named and (by_name or item.is_attribute):
            return self._add_member(item.module, item.name)
        if type(item) in (FunctionType, _CACHED) or isinstance(item, type):
            name = getattr(item, "__qualname__", "").partition(".")[0]
            return (is_importable(item) and self._add_member(item.__module__, name)) or by_name
        return by_name or (isinstance(item, ModuleType) and item.__name__ != "__main__")

    def _add_member(self, module: str, name: str) -> bool:
        if module == "__main__" or module not in sys.modules or installation(module):
            return False
        self.members.add((module, name))
        return True

    def _parts_or_doubt(self, item: Any, by_name: bool) -> list[Any]:
        try:
            return list(self._parts(item, by_name))
        except Exception:  # A class may refuse to be pickled with any error.
            self.doubts.append(f"the trial uses a {type(item).__name__}, whose state is hidden")
            return []

    def _parts(self, item: Any, by_name: bool) -> Iterator[Any]:
        kind = type(item)
        if kind in (list, tuple):
            yield from item
        elif kind is _Named:
            yield from (item.name, item.value)
        elif kind in (dict, MappingProxyType, weakref.WeakKeyDictionary):
            yield from (part for pair in item.items() for part in pair)
        elif kind in (set, frozenset):
            yield from self._set_parts(item, by_name)
        elif kind is np.ndarray and not item.dtype.hasobject:
            yield from (str(item.dtype), item.shape, sha256(item.tobytes()).digest())
        elif kind is FunctionType:
            yield from self._function_parts(item)
        elif kind is CellType:
            with suppress(ValueError):  # It is empty.
                yield item.cell_contents
        elif kind is CodeType:
            yield from (item.co_code, item.co_exceptiontable, item.co_consts, item.co_name)
            yield from (item.co_names, item.co_varnames, item.co_freevars, item.co_cellvars)
            yield from (item.co_argcount, item.co_posonlyargcount, item.co_kwonlyargcount)
        elif isinstance(item, ModuleType):
            yield from self._module_parts(item)
        elif isinstance(item, type):
            yield from self._class_parts(item)
        else:
            yield from self._object_parts(item)

    def _set_parts(self, items: Any, by_name: bool) -> list[str]:
        if id(items) in self._open_sets:  # One of its elements leads back to it.
            return []
        self._open_sets.add(id(items))
        digests = sorted(self._digest(item, by_name=by_name) for item in items)
        self._open_sets.remove(id(items))
        return digests

    def _installation(self, module: str | None, file: str | None = None) -> Any:
        installed = installation(module, file)
        return module if installed and self._shallow else installed

    def _module_parts(self, module: ModuleType) -> Iterator[Any]:
        name = module.__name__
        file = vars(module).get("__file__") or ""
        installed = self._installation(name, file)
        yield installed or name
        if installed or self._shallow:
            return
        if file.endswith(tuple(EXTENSION_SUFFIXES)):
            yield contents(file)
            return
        for key in sorted(vars(module).keys() - _MODULE_BOOKKEEPING):
            yield _Named(name, key, vars(module)[key])

    def _class_parts(self, kind: type) -> Iterator[Any]:
        yield kind.__name__
        installed = self._installation(_module_of(kind))
        # A decorator may have given the user's class the module of the one that it wraps.
        if installed and (is_importable(kind) or kind.__flags__ & _IMMUTABLE_TYPE):
            yield installed
            return
        yield from (type(kind), kind.__bases__)
        yield {name: vars(kind)[name] for name in sorted(vars(kind).keys() - _BOOKKEEPING)}

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        installed = self._installation(*_home(function.__globals__))
        if installed and is_importable(function) and installation(function.__module__):
            yield from (installed, function.__qualname__)
            return
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if installed:
            cells.pop("dispatch_cache", None)  # `singledispatch` fills it as it is used.
        yield from cells.values()
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from (vars(function), installed)
        if not installed and not self._shallow:
            yield from self._referenced(function)

    def _referenced(self, function: FunctionType) -> Iterator[Any]:
        for reference in references(function.__code__):
            if isinstance(reference, Global):
                yield self._global(function, reference)
                continue
            for name in module_names(reference, function.__globals__.get("__package__")):
                yield self._imported(name, function)

    def _imported(self, name: str, function: FunctionType) -> Any:
        if not (installed := installation(name.partition(".")[0])):
            return users_module(name)
        self._check_library(name, function)
        # What is then asked of the module is not a global's attribute, but is among the names.
        for attribute in names_in(function.__code__):
            self._check_library(f"{name}.{attribute}", function)
        return installed

    def _global(self, function: FunctionType, reference: Global) -> Any:
        """Of a module, only the attribute that is read counts."""
        if reference.name not in function.__globals__:
            self._check_library(f"builtins.{reference.name}", function)
            return None
        home = function.__globals__.get("__name__", "__main__")
        value = function.__globals__[reference.name]
        named = _Named(home, reference.name, value)
        for attribute in reference.attributes:
            if not isinstance(value, ModuleType):
                break
            if installation(*_home(vars(value))):
                self._check_library(f"{value.__name__}.{attribute}", function)
                return named, _setting(value, attribute)
            if attribute not in vars(value):
                break
            named = _Named(value.__name__, attribute, vars(value)[attribute], is_attribute=True)
            value = named.value
        if isinstance(value, FunctionType | type):
            self._check_library(f"{value.__module__}.{value.__name__}", function)
        return named

    def _check_library(self, name: str, function: FunctionType) -> None:
        if name in _LOOKS_UP_CODE:
            call = name.removeprefix("builtins.")
            self.doubts.append(f"{function.__name__} finds code by {call}, and not by its name")
        parts = name.split(".")
        for reader in _READS_UNSEEN.intersection(parts if parts[0] == "pandas" else parts[:1]):
            self.doubts.append(f"{function.__name__} uses {reader}, which may read files unseen")

    def _object_parts(self, item: Any) -> Iterator[Any]:
        kind = type(item)
        yield kind
        if kind is _CACHED:
            if not (is_importable(item) and installation(item.__module__)):
                self.caches.append(item)
            yield vars(item)
        elif _module_of(kind).startswith("numba.") and hasattr(item, "__wrapped__"):
            if _is_the_users(item.__wrapped__):
                self.compiled.append(item)
            yield from (item.__wrapped__, getattr(item, "targetoptions", None))
            if not getattr(item, "_can_compile", True):
                yield str(item.signatures)
        elif kind in (MethodType, staticmethod, classmethod):
            yield from (item.__func__, getattr(item, "__self__", None))
        elif kind is property:
            yield from (item.fget, item.fset)
        elif kind is np.vectorize:
            yield {name: part for name, part in vars(item).items() if name != "_ufunc"}
        elif kind is np.ufunc:  # One from `np.frompyfunc` has no attribute for its function.
            yield from (item.__name__, *filter(callable, gc.get_referents(item)))
        elif isgetsetdescriptor(item):
            yield item.__name__
        elif kind is weakref.ref:
            yield item()
        elif isinstance(item, MappingView):
            yield list(item)  # type: ignore[call-overload]
        elif not _is_inert(item):
            yield from self._pickled_parts(item)

    def _pickled_parts(self, item: Any) -> Iterator[Any]:
        reducer = copyreg.dispatch_table.get(type(item))
        recipe = reducer(item) if reducer else item.__reduce_ex__(4)
        if isinstance(recipe, str):
            yield from (recipe, sys.modules.get(getattr(item, "__module__", "")))
        else:
            yield from (list(part) if isinstance(part, Iterator) else part for part in recipe)
        if not installation(_module_of(type(item))):  # Its own recipe may leave state out.
            yield getattr(item, "__dict__", None)


def _is_the_users(function: Any) -> bool:
    return not installation(*_home(getattr(function, "__globals__", {})))


def _home(names: Mapping[str, Any]) -> tuple[str | None, str | None]:
    return names.get("__name__"), names.get("__file__")


def _setting(module: ModuleType, name: str) -> Any:
    """An installed module's attribute, if it is of a kind that the user may have set."""
    value = vars(module).get(name)
    is_patch = type(value) is FunctionType and _is_the_users(value)
    return value if is_patch or type(value) in {*_ATOMS, int} or value is sys.argv else None


def _module_of(kind: type) -> str:
    """In the class of compiled functions, the attribute is a descriptor for its instances."""
    return kind.__module__ if isinstance(kind.__module__, str) else "builtins"


def _is_inert(item: Any) -> bool:
    """Whether it cannot bear on a result. SciPy's laws hold the global generator, unused."""
    if isinstance(item, io.IOBase):
        return item in (sys.stdout, sys.stderr) or item.closed or not item.readable()
    return isinstance(item, _LOCKS) or item is np.random.mtrand._rand
