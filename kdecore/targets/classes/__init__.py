"""Classes of densities, such as a Hölder ball, over which a study can take the worst risk.

A density's "radius" is its seminorm, and the "members" of a class are the densities whose radius is
at most L. They live on the cube [-1/2, 1/2]^dim, which is a torus if the class is periodic.
Throughout this package, an argument or a field named `over` is the class.
"""

from collections.abc import Mapping
from typing import Any

from kdecore.targets.classes.base import DensityClass
from kdecore.targets.classes.besov import Besov
from kdecore.targets.classes.holder import Holder
from kdecore.targets.classes.sobolev import Sobolev

__all__ = ["Besov", "DensityClass", "Holder", "Sobolev", "from_record"]


def from_record(record: Mapping[str, Any]) -> DensityClass:
    """Rebuild a class from its record in a study's manifest."""
    kinds: dict[str, Any] = {"holder": Holder, "sobolev": Sobolev, "besov": Besov}
    arguments = dict(record)
    kind = kinds[arguments.pop("kind")]
    for name, value in arguments.items():
        if value == "inf":  # JSON has no infinity.
            arguments[name] = float("inf")
    return kind(**arguments)
