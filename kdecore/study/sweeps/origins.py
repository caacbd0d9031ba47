"""Which code is installed, and so counts by its version, and which is the user's own."""

import os
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache, lru_cache, reduce
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_SITES = (site.getusersitepackages(), *site.getsitepackages())
_ROOTS = tuple(
    f"{folder}{os.sep}"
    for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[2], *_SITES)
    if folder != sys.prefix  # Windows lists it among the sites.
)
_SITE_NAMES = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}", "<frozen ")


def is_installed(file: str) -> bool:
    """Whether a file belongs to Python, to kdecore or to an installed package."""
    return file.startswith(_ROOTS) or any(name in file for name in _SITE_NAMES)


def installation(module_name: str | None, own_file: str | None = None) -> tuple[str, int] | None:
    """An installed module's name and time of installation, or None for a user's own.

    A module that was loaded from a path may have an installed one's name, so `own_file` decides.
    """
    if own_file and not is_installed(own_file):
        return None
    name = module_name or "__main__"
    package = name.partition(".")[0]
    if package == "kdecore" or package in sys.builtin_module_names:
        return name, 0
    file = None if package == "__main__" else _place_of(package)
    if file is None or not is_installed(file):
        return None
    with suppress(OSError):
        own_file = own_file or getattr(sys.modules.get(name), "__file__", None)
        return name, Path(own_file or file).stat().st_mtime_ns
    return name, 0


def _place_of(package: str) -> str | None:
    """It need not have been imported."""
    if file := getattr(sys.modules.get(package), "__file__", None):
        return str(file)
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            return spec.origin or next(iter(spec.submodule_search_locations or ()), None)
    return None


def is_importable(item: Any) -> bool:
    """Whether its name leads back to it, so that a pickle holds only the name."""
    with suppress(AttributeError, KeyError, TypeError):
        return reduce(getattr, item.__qualname__.split("."), sys.modules[item.__module__]) is item
    return False


@cache
def _site_entries() -> frozenset[str]:
    """Read once: after a later upgrade, the files no longer describe the code that is running."""
    folders = {Path(folder) for folder in sys.path if is_installed(f"{folder}{os.sep}")}
    return frozenset(
        entry.name for folder in folders if folder.is_dir() for entry in folder.iterdir()
    )


@lru_cache(maxsize=1)
def _packages_in_use(_modules: int) -> str:
    entries = _site_entries()
    releases = sorted(entry for entry in entries if entry.endswith(".dist-info"))

    def is_unused(release: str) -> bool:
        name = release.partition("-")[0]
        return name in entries and name not in sys.modules

    return " ".join(release for release in releases if not is_unused(release))


def packages_in_use() -> str:
    """The names and versions of all packages but those known not to have been imported."""
    return _packages_in_use(len(sys.modules))


def are_present(packages: str) -> bool:
    return _site_entries().issuperset(packages.split())
