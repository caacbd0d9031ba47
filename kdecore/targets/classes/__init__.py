"""Classes of densities, such as a Hölder ball, over which a study can take the worst risk.

A density's "radius" is its seminorm, and the "members" of a class are the densities whose radius is
at most L. They live on the cube [-1/2, 1/2]^dim, which is a torus if the class is periodic.
Throughout this package, an argument or a field named `over` is the class.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from kdecore.targets.classes.base import DensityClass
from kdecore.targets.classes.besov import Besov
from kdecore.targets.classes.holder import Holder
from kdecore.targets.classes.sobolev import Sobolev

__all__ = ["Besov", "DensityClass", "Holder", "Sobolev", "from_record", "to_record"]


def to_record(over: DensityClass) -> dict[str, Any]:
    """Return a class's kind and arguments, in a form that JSON can hold."""
    record: dict[str, Any] = {"kind": type(over).__name__.lower()}
    for name, value in asdict(over).items():  # type: ignore[call-overload]
        record[name] = "inf" if value == math.inf else value
    return record


def from_record(record: Mapping[str, Any]) -> DensityClass:
    """Rebuild a class from its record in a study's manifest."""
    kinds: dict[str, Any] = {"holder": Holder, "sobolev": Sobolev, "besov": Besov}
    arguments = dict(record)
    kind = kinds[arguments.pop("kind")]
    for name, value in arguments.items():
        if value == "inf":  # JSON has no infinity.
            arguments[name] = float("inf")
    return kind(**arguments)
