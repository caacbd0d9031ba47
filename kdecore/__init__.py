"""Coresets for kernel density estimates, with a proven error, and for near-convex losses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kdecore import _migrations

if TYPE_CHECKING:
    from kdecore.compression import KDECoreset as KDECoreset
    from kdecore.compression import compress as compress
    from kdecore.compression import load as load
    from kdecore.compression.thinning import MMDCoreset as MMDCoreset
    from kdecore.compression.thinning import thin as thin
    from kdecore.coreset import Coreset as Coreset
    from kdecore.density.bandwidth import Minimax as Minimax
    from kdecore.density.bandwidth import Variable as Variable
    from kdecore.density.certificate import ErrorReport as ErrorReport
    from kdecore.density.estimator import KDE as KDE
    from kdecore.recombination import recombine as recombine

__version__ = "0.1.0"

# Names load on first use, so that `kdecore --help` does not wait for Numba.
_HOMES = {
    "KDE": "density.estimator",
    "Coreset": "coreset",
    "ErrorReport": "density.certificate",
    "KDECoreset": "compression",
    "MMDCoreset": "compression.thinning",
    "Minimax": "density.bandwidth",
    "Variable": "density.bandwidth",
    "compress": "compression",
    "load": "compression",
    "recombine": "recombination",
    "thin": "compression.thinning",
}
__all__ = list(_HOMES)
_MODULES = (
    "domains",
    "encoding",
    "kernels",
    "methods",
    "nearconvex",
    "plot",
    "sklearn",
    "streaming",
    "study",
    "targets",
    "testing",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_migrations.register_former_modules()
