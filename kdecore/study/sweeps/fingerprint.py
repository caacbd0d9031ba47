"""A hash of an object's state and of the code that it runs, which is the same in every process.

A pickle will not do: it either names a class without its code, or includes a random id. Here,
installed code is hashed by its name and its time of installation. The user's own code is hashed by
its bytecode, and by everything that the bytecode names. Whatever cannot be hashed in this way is
recorded as a *doubt*.

A *member* is a name in one of the user's modules, which a worker process imports for itself.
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
"""The types that are hashed by their repr."""
_WITHOUT_IDENTITY = (tuple, frozenset, CodeType, CellType, slice)
"""Equal values of these types may or may not be one object, so their identity is ignored."""

# These attributes say nothing of behaviour, and vary between processes or over time.
_CLASS_BOOKKEEPING = {
    "__annotate__",
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__classdictcell__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}
_MODULE_BOOKKEEPING = {
    "__annotate__",
    "__annotations__",
    "__builtins__",
    "__cached__",
    "__doc__",
    "__file__",
    "__loader__",
    "__name__",
    "__package__",
    "__path__",
    "__spec__",
    "__warningregistry__",
}
_CachedFunction = type(cache(len))  # The type of `functools.cache`'s wrappers has no public name.
_LOCK_TYPES = type(threading.Lock()), type(threading.RLock())
_IMMUTABLE_TYPE_FLAG = 1 << 8  # CPython's Py_TPFLAGS_IMMUTABLETYPE, which compiled classes have.
_PICKLE_PROTOCOL = 4
_DYNAMIC_LOOKUPS = {
    *("builtins.eval", "builtins.exec", "builtins.globals", "builtins.__import__"),
    *("importlib.import_module", "importlib.reload", "sys.modules", "pkgutil.resolve_name"),
}
"""These reach code that the bytecode does not name."""
_UNWATCHED_READERS = {
    *("h5py", "tables", "netCDF4", "xarray", "pyarrow", "polars", "duckdb", "cv2", "rasterio"),
    *("soundfile", "rpy2", "ctypes", "cffi", "multiprocessing", "dask", "distributed", "ray"),
    *("read_parquet", "read_feather", "read_orc", "read_hdf", "HDFStore", "safetensors"),
}
"""Packages, and parts of pandas, that open files in compiled code or in other processes."""


class _Named(NamedTuple):
    """A global's value, with the module and the name under which a worker would look it up."""

    module: str
    name: str
    value: Any
    is_attribute: bool = False
    """Whether it was read as `module.name`, so that a pickle holds only the module's name."""


class Fingerprint:
    """The `digest` of a value, found by walking all its parts, and notes on what the walk met.

    A `shallow` digest stops at globals and modules, and is the same on every machine.

    A pickle stores an importable function, class or module only by its name, so a worker uses its
    own copy of it. The walk sets `by_name` for every part that it reaches through such an object.
    """

    def __init__(self, value: Any, *, shallow: bool = False) -> None:
        self.doubts: list[str] = []
        """Reasons why the value may act differently although its digest is the same."""
        self.members: set[Member] = set()
        """What a worker would take from its own copy of a user's module."""
        self.caches: list[Any] = []
        """The user's functions that are wrapped by `functools.cache`."""
        self.compiled: list[Any] = []
        """The user's functions that are compiled by Numba."""
        self._shallow = shallow
        self._sets_in_progress: set[int] = set()
        module_count = len(sys.modules)
        self.digest = self._digest(value, by_name=False)
        # The walk may import a submodule, which adds an attribute to a package already hashed.
        if len(sys.modules) != module_count:
            self.digest = self._digest(value, by_name=False)

    def _digest(self, value: Any, *, by_name: bool) -> str:
        digest = sha256()
        visit_numbers: dict[tuple[int, bool], int] = {}
        visited: list[Any] = []  # Holding these keeps their ids from being reused.
        pending = [(value, by_name)]
        while pending:
            item, by_name = pending.pop()
            key = id(item), by_name
            if type(item) in _ATOMS:
                text = repr(item)
            elif type(item) is int:
                text = hex(item)  # Python refuses to write a very long integer in decimal.
            elif key in visit_numbers:
                text = f"seen {visit_numbers[key]}"
            else:
                if type(item) not in _WITHOUT_IDENTITY:
                    visit_numbers[key] = len(visited)
                    visited.append(item)
                parts_by_name = self._record_member(item, by_name)
                parts = self._parts_or_doubt(item, parts_by_name)
                text = f"{type(item).__name__} {len(parts)}"
                pending += [(part, parts_by_name) for part in parts]
            digest.update(f"{text},".encode())
        return digest.hexdigest()

    def _record_member(self, item: Any, by_name: bool) -> bool:
        """Record the item if it is in a user's module. Return `by_name` for the item's parts."""
        if type(item) is _Named and (by_name or item.is_attribute):
            return self._add_if_users(item.module, item.name)
        if type(item) in (FunctionType, _CachedFunction) or isinstance(item, type):
            if not is_importable(item):
                return by_name
            top_level_name, _, _ = item.__qualname__.partition(".")
            is_member = self._add_if_users(item.__module__, top_level_name)
            return is_member or by_name
        is_imported_module = isinstance(item, ModuleType) and item.__name__ != "__main__"
        return is_imported_module or by_name

    def _add_if_users(self, module: str, name: str) -> bool:
        """Record the name if it is in a user's importable module, and return whether it is."""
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
        """The values that together decide how the item behaves."""
        kind = type(item)
        if kind in (list, tuple):
            yield from item
        elif kind is _Named:
            yield from (item.name, item.value)
        elif kind in (dict, MappingProxyType, weakref.WeakKeyDictionary):
            for key, value in item.items():
                yield from (key, value)
        elif kind in (set, frozenset):
            yield from self._set_parts(item, by_name)
        elif kind is np.ndarray and not item.dtype.hasobject:
            data_hash = sha256(item.tobytes()).digest()
            yield from (str(item.dtype), item.shape, data_hash)
        elif kind is FunctionType:
            yield from self._function_parts(item)
        elif kind is CellType:
            with suppress(ValueError):  # The closure's cell may be empty.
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
        """The sorted digests of a set's elements, whose own order varies between processes."""
        if id(items) in self._sets_in_progress:  # One of its elements leads back to the set.
            return []
        self._sets_in_progress.add(id(items))
        digests = sorted(self._digest(item, by_name=by_name) for item in items)
        self._sets_in_progress.remove(id(items))
        return digests

    def _installation(self, module: str | None, file: str | None = None) -> Any:
        """What identifies an installed module, or None for a user's own.

        A shallow digest uses only the module's name, since installation times differ by machine.
        """
        installed = installation(module, file)
        if installed and self._shallow:
            return module
        return installed

    def _module_parts(self, module: ModuleType) -> Iterator[Any]:
        name = module.__name__
        namespace = vars(module)
        file = namespace.get("__file__")
        if installed := self._installation(name, file):
            yield installed
            return
        yield name
        if self._shallow:
            return
        if file and file.endswith(tuple(EXTENSION_SUFFIXES)):  # The user's own compiled module.
            yield contents(file)
            return
        for key in sorted(namespace.keys() - _MODULE_BOOKKEEPING):
            yield _Named(name, key, namespace[key])

    def _class_parts(self, kind: type) -> Iterator[Any]:
        yield kind.__name__
        installed = self._installation(_module_of(kind))
        # `__module__` alone is not proof: a decorator may have copied it onto the user's class.
        is_compiled = kind.__flags__ & _IMMUTABLE_TYPE_FLAG
        if installed and (is_compiled or is_importable(kind)):
            yield installed
            return
        metaclass = type(kind)
        yield from (metaclass, kind.__bases__)
        namespace = vars(kind)
        yield {name: namespace[name] for name in sorted(namespace.keys() - _CLASS_BOOKKEEPING)}

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        installed = self._installation(*_module_and_file(function.__globals__))
        # A library's wrapper may bear the name of the user's function, and must be looked into.
        if installed and is_importable(function) and installation(function.__module__):
            yield from (installed, function.__qualname__)
            return
        closure = function.__closure__ or ()
        cells = dict(zip(function.__code__.co_freevars, closure, strict=True))
        if installed:
            cells.pop("dispatch_cache", None)  # `singledispatch` fills it as it is used.
        yield from cells.values()
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from (vars(function), installed)
        if not installed and not self._shallow:
            yield from self._referenced(function)

    def _referenced(self, function: FunctionType) -> Iterator[Any]:
        """The globals that a function reads, and the modules that it imports."""
        package = function.__globals__.get("__package__")
        for reference in references(function.__code__):
            if isinstance(reference, Global):
                yield self._global(function, reference)
            else:
                for name in module_names(reference, package):
                    yield self._imported(name, function)

    def _imported(self, name: str, function: FunctionType) -> Any:
        """What to hash for a module that is imported inside a function."""
        package, _, _ = name.partition(".")
        installed = installation(package)
        if not installed:
            return users_module(name)
        self._doubt_if_opaque(name, function)
        # The module is a local variable, so any name in the function may be one of its attributes.
        for attribute in names_in(function.__code__):
            self._doubt_if_opaque(f"{name}.{attribute}", function)
        return installed

    def _global(self, function: FunctionType, reference: Global) -> Any:
        """What to hash for a global. If it is a module, only the attribute that is read counts."""
        if reference.name not in function.__globals__:
            self._doubt_if_opaque(f"builtins.{reference.name}", function)
            return None
        own_module = function.__globals__.get("__name__", "__main__")
        value = function.__globals__[reference.name]
        named = _Named(own_module, reference.name, value)
        for attribute in reference.attributes:
            if not isinstance(value, ModuleType):
                break
            module = value
            namespace = vars(module)
            if installation(*_module_and_file(namespace)):
                self._doubt_if_opaque(f"{module.__name__}.{attribute}", function)
                return named, _users_setting(module, attribute)
            if attribute not in namespace:
                break
            value = namespace[attribute]
            named = _Named(module.__name__, attribute, value, is_attribute=True)
        if isinstance(value, FunctionType | type):
            self._doubt_if_opaque(f"{value.__module__}.{value.__name__}", function)
        return named

    def _doubt_if_opaque(self, name: str, function: FunctionType) -> None:
        """Record a doubt if this dotted name reaches code or files in a way that cannot be seen."""
        if name in _DYNAMIC_LOOKUPS:
            call = name.removeprefix("builtins.")
            self.doubts.append(f"{function.__name__} finds code by {call}, and not by its name")
        package, *attributes = name.split(".")
        # Most of pandas opens files in Python, so only some of its functions are suspect.
        suspects = attributes if package == "pandas" else [package]
        for reader in _UNWATCHED_READERS.intersection(suspects):
            self.doubts.append(f"{function.__name__} uses {reader}, which may read files unseen")

    def _object_parts(self, item: Any) -> Iterator[Any]:
        kind = type(item)
        yield kind
        if kind is _CachedFunction:
            is_from_library = is_importable(item) and installation(item.__module__)
            if not is_from_library:
                self.caches.append(item)
            yield vars(item)
        elif _module_of(kind).startswith("numba.") and hasattr(item, "__wrapped__"):
            yield from self._numba_parts(item)
        elif kind in (MethodType, staticmethod, classmethod):
            yield from (item.__func__, getattr(item, "__self__", None))
        elif kind is property:
            yield from (item.fget, item.fset)
        elif kind is np.vectorize:  # Its `_ufunc` is a cache that fills as it is called.
            yield {name: part for name, part in vars(item).items() if name != "_ufunc"}
        elif kind is np.ufunc:
            # Only the garbage collector can reach the function inside one from `np.frompyfunc`.
            yield item.__name__
            yield from filter(callable, gc.get_referents(item))
        elif isgetsetdescriptor(item):
            yield item.__name__
        elif kind is weakref.ref:
            yield item()
        elif isinstance(item, MappingView):
            yield list(item)  # type: ignore[call-overload]
        elif not _is_inert(item):
            yield from self._pickled_parts(item)

    def _numba_parts(self, dispatcher: Any) -> Iterator[Any]:
        if _is_users_function(dispatcher.__wrapped__):
            self.compiled.append(dispatcher)
        yield from (dispatcher.__wrapped__, getattr(dispatcher, "targetoptions", None))
        has_fixed_signatures = not getattr(dispatcher, "_can_compile", True)
        if has_fixed_signatures:
            yield str(dispatcher.signatures)

    def _pickled_parts(self, item: Any) -> Iterator[Any]:
        """The values that pickle would rebuild the item from."""
        reducer = copyreg.dispatch_table.get(type(item))
        reduced = reducer(item) if reducer else item.__reduce_ex__(_PICKLE_PROTOCOL)
        if isinstance(reduced, str):  # The name of a global.
            module = sys.modules.get(getattr(item, "__module__", ""))
            yield from (reduced, module)
        else:
            for part in reduced:
                yield list(part) if isinstance(part, Iterator) else part
        if not installation(_module_of(type(item))):  # A user's `__reduce__` may leave state out.
            yield getattr(item, "__dict__", None)


def _is_users_function(function: Any) -> bool:
    namespace = getattr(function, "__globals__", {})
    return not installation(*_module_and_file(namespace))


def _module_and_file(namespace: Mapping[str, Any]) -> tuple[str | None, str | None]:
    return namespace.get("__name__"), namespace.get("__file__")


def _users_setting(module: ModuleType, name: str) -> Any:
    """An installed module's attribute if the user may have set it, and else None."""
    value = vars(module).get(name)
    is_patch = type(value) is FunctionType and _is_users_function(value)
    is_constant = type(value) in _ATOMS or type(value) is int
    if is_patch or is_constant or value is sys.argv:
        return value
    return None


def _module_of(kind: type) -> str:
    """The name of a class's module. Some compiled classes have a descriptor there, and no name."""
    return kind.__module__ if isinstance(kind.__module__, str) else "builtins"


def _is_inert(item: Any) -> bool:
    """Whether the item is taken not to affect a result, as a lock or an output file does not."""
    if isinstance(item, io.IOBase):
        return item in (sys.stdout, sys.stderr) or item.closed or not item.readable()
    # SciPy's distributions hold NumPy's global generator, even when they are given another.
    is_global_generator = item is np.random.mtrand._rand
    return isinstance(item, _LOCK_TYPES) or is_global_generator
