"""The public methods that `KDE` inherits."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore._utils import validation
from kdecore._utils.validation import Array
from kdecore.density.functionals.distribution import Distribution


class Functionals:
    """The questions that a `KDE` answers about its density."""

    def cdf(self: Any, x: ArrayLike) -> Array:
        """Evaluate the distribution function, in one dimension.

        Parameters
        ----------
        x : array_like
            Where to evaluate it.

        Returns
        -------
        ndarray
            The probability of a value at most `x`, in the shape of `x`.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.KDE([0, 1, 2], bandwidth=1).cdf([0, 1]).round(4)
        array([0.2271, 0.5   ])
        """
        self._require_line("cdf")
        values = validation.as_floats(x, "x")
        if np.isnan(values).any():
            raise ValueError("x has NaN; remove it or fill it in")
        return self._distribution.cdf(values.ravel()).reshape(values.shape)[()]

    def ppf(self: Any, p: ArrayLike) -> Array:
        """Find quantiles, in one dimension.

        Parameters
        ----------
        p : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        ndarray
            The points at which `cdf` is `p`, in the shape of `p`.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.KDE([0], bandwidth=1).ppf([0.025, 0.975]).round(2)
        array([-1.96,  1.96])
        """
        self._require_line("ppf")
        levels = validation.as_floats(p, "p")
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError("p must hold probabilities, from 0 to 1; divide percentages by 100")
        return self._distribution.ppf(levels.ravel()).reshape(levels.shape)[()]

    @cached_property
    def _distribution(self: Any) -> Distribution:
        if self.covariance is None:
            return Distribution(self._sums, self._log_height)
        return self._like(self.points, self.weights, bandwidth=self.bandwidth)._distribution

    def _require_line(self: Any, what: str) -> None:
        self._refuse_signed(what)
        if self.dim != 1:
            raise ValueError(f"{what} needs one dimension, not {self.dim}; call marginal first")
