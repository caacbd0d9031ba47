"""The function that is estimated, and the space on which it is compared."""

from functools import cached_property
from typing import Any

import numpy as np

from kdecore._utils import boxes
from kdecore._utils.validation import Array, as_floats
from kdecore.targets.base import factors_of
from kdecore.targets.protocol import support_of
from kdecore.targets.quadrature import check_mass


class Truth:
    """The target's density, or another function that is estimated.

    `support` is the target's, and `domain` is where the truth is compared with an estimate. For a
    density that is all of space, or its torus. Both are boxes of shape (2, d).
    """

    def __init__(self, truth: Any, target: Any) -> None:
        self.function = truth
        self.target = target
        self.is_density = truth is target
        self.periodic = bool(getattr(target, "periodic", False))
        self.support = support_of(target, bounded=False).T
        self.dim = self.support.shape[1]
        if not self.is_density:
            ends_by_axis = getattr(truth, "support", self.support.T)
            self.domain = np.atleast_2d(ends_by_axis).T.astype(float)
        elif self.periodic:
            self.domain = self.support
        else:
            self.domain = boxes.everywhere(self.dim)

    @cached_property
    def periods(self) -> Array:
        return np.ptp(self.support, axis=0)

    def __call__(self, x: Array) -> Array:
        if self.is_density:
            return self.density(x)
        with np.errstate(all="ignore"):
            values = as_floats(self.function(x.copy()), "the truth").ravel()
        if len(values) != len(x) or np.isnan(values).any():
            raise ValueError("an estimand must give one number for each row of an (m, d) array")
        return values

    def density(self, x: Array) -> Array:
        """The target's density at the rows of x. Its `pdf` is called only within its support."""
        inside = boxes.inside(x, self.support)
        values = np.zeros(len(x))
        if inside.any():
            with np.errstate(all="ignore"):
                found = self._pdf(x[inside])
            if len(found) != inside.sum():  # A pdf of the wrong shape is refused as having no mass.
                check_mass(np.nan, "or mend its shape")
            # NaN counts as zero, since far out a formula may be ∞ times 0. Nearer in, a NaN loses
            # mass, and the check of the mass catches it.
            values[inside] = np.where(found > 0, found, 0)
        return values

    def _pdf(self, x: Array) -> Array:
        factor, count = factors_of(self.target)
        if count == 1:
            return np.ravel(self.target.pdf(x))
        # The nodes of a cell repeat each coordinate many times, so each is evaluated only once.
        by_axis = []
        for column in x.T:
            distinct, positions = np.unique(column, return_inverse=True)
            by_axis.append(factor.pdf(distinct[:, None])[positions])
        return np.prod(by_axis, axis=0)

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """A sample of the target, in shape (count, d)."""
        sample = self.target.sample(count, rng=rng)
        return np.reshape(sample, (-1, self.dim)).astype(float)

    def wrapped(self, x: Array) -> Array:
        """On a torus, the points moved by whole periods into the support. Otherwise, x itself."""
        if not self.periodic:
            return x
        low = self.support[0]
        return low + (x - low) % self.periods
