"""The sup loss."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from kdecore.study.core.loss import LossValue
from kdecore.study.density.integration.residual import Residual
from kdecore.study.density.integration.starting_mesh import MESH_AXES
from kdecore.study.density.integration.supremum import supremum
from kdecore.study.density.losses.base import FunctionDistance

_DATA_PROBES = 2**16
"""An integral uses fewer. One spike decides this loss, however little mass the spike has."""


@dataclass(frozen=True)
class Sup(FunctionDistance):
    """The largest error anywhere."""

    against: ClassVar[str | None] = "n/log n"
    _name: ClassVar[str] = "sup"
    _most_axes: ClassVar[float] = MESH_AXES

    def _measure(self, residual: Residual, rtol: float) -> LossValue:
        value, error, _ = residual.on_fresh_mesh(partial(supremum, rtol=rtol), _DATA_PROBES)
        return LossValue(value, error)
