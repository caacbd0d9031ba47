"""Which code is installed, and so counts by its version, and which is the user's own."""

import os
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import Any

_SITES = (site.getusersitepackages(), *site.getsitepackages())
_KDECORE = Path(__file__).parents[2]
_INSTALLED_PREFIXES = tuple(
    f"{folder}{os.sep}"
    for folder in (sysconfig.get_path("stdlib"), _KDECORE, *_SITES)
    if folder != sys.prefix  # Windows lists the whole prefix among the sites.
)
_INSTALLED_PARTS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}", "<frozen ")


def is_installed(file: str) -> bool:
    """Whether a file belongs to Python, to kdecore or to an installed package."""
    return file.startswith(_INSTALLED_PREFIXES) or any(part in file for part in _INSTALLED_PARTS)


def installation(module_name: str | None, own_file: str | None = None) -> tuple[str, int] | None:
    """An installed module's name and time of installation, or None for a user's own.

    A module that was loaded from a path may share an installed module's name, so `own_file`, the
    file that it came from, takes precedence.
    """
    if own_file and not is_installed(own_file):
        return None
    name = module_name if module_name else "__main__"
    package, _, _ = name.partition(".")
    if package == "__main__":
        return None
    if package == "kdecore" or package in sys.builtin_module_names:
        return name, 0  # Their versions are part of every trial's key.
    package_path = _path_of(package)
    if package_path is None or not is_installed(package_path):
        return None
    loaded_from = getattr(sys.modules.get(name), "__file__", None)
    known_paths = [path for path in (own_file, loaded_from, package_path) if path]
    try:
        return name, Path(known_paths[0]).stat().st_mtime_ns
    except OSError:
        return name, 0


def _path_of(package: str) -> str | None:
    """A package's file, or its folder if it has no file. The package need not be imported."""
    if file := getattr(sys.modules.get(package), "__file__", None):
        return str(file)
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if spec.origin:
        return spec.origin
    folders = list(spec.submodule_search_locations or ())
    return folders[0] if folders else None


def is_importable(item: Any) -> bool:
    """Whether the item's module and name lead back to it, so that a pickle holds only those."""
    with suppress(AttributeError, KeyError, TypeError):
        module = sys.modules[item.__module__]
        return attrgetter(item.__qualname__)(module) is item
    return False


@cache
def _site_entries() -> frozenset[str]:
    """The names of the files and folders in the places where packages are installed.

    They are read once, since after an upgrade they would not describe the code that is running.
    """
    folders = {Path(folder) for folder in sys.path if is_installed(f"{folder}{os.sep}")}
    names: set[str] = set()
    for folder in folders:
        if folder.is_dir():
            names.update(entry.name for entry in folder.iterdir())
    return frozenset(names)


def packages_in_use() -> str:
    """The names and versions of all packages, except those known not to have been imported."""
    return _packages_in_use(len(sys.modules))


@lru_cache(maxsize=1)
def _packages_in_use(_module_count: int) -> str:
    """Compute `packages_in_use`. The argument only renews the cache when more has been imported."""
    entries = _site_entries()
    releases = sorted(entry for entry in entries if entry.endswith(".dist-info"))

    def is_unused(release: str) -> bool:
        # A release with no folder of its own name is imported under another, so it may be in use.
        name, _, _ = release.partition("-")
        return name in entries and name not in sys.modules

    return " ".join(release for release in releases if not is_unused(release))


def are_present(packages: str) -> bool:
    """Whether all the releases in a result of `packages_in_use` are still installed."""
    return _site_entries().issuperset(packages.split())
