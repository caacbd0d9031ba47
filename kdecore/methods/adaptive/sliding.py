"""Moving points freely through space, by Levenberg-Marquardt steps on one tile at a time."""

from dataclasses import replace

import numpy as np

from kdecore.methods.adaptive.fit import LOOSE, Fit
from kdecore.methods.adaptive.patch import Patch, swept
from kdecore.methods.adaptive.quadratic import Quadratic

_ATTEMPTS = 3
_LEAST_DAMPING, _MOST_DAMPING = 1e-3, 1e4


def loosened(fit: Fit) -> Fit:
    return replace(fit, rows=np.full(fit.size, LOOSE))


class Slider:
    """Takes sweeps of steps, and remembers how much damping they need."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._damping = rng, 2.0

    def slid(self, fit: Fit) -> Fit:
        """One step for the loose points of each tile, kept only where it lowers the error."""
        unit = fit.squared_distance

        def step(patch: Patch) -> None:
            for _ in range(_ATTEMPTS):
                quadratic = Quadratic(patch.hessian(self._damping * unit), patch.descent)
                trial = patch.trial(patch.moved(quadratic.step()))
                if trial.change < 0:
                    self._damping = max(self._damping / 2, _LEAST_DAMPING)
                    patch.accept(trial)
                    return
                self._damping = min(self._damping * 4, _MOST_DAMPING)

        return swept(fit, step, np.zeros(fit.size), self._rng)
