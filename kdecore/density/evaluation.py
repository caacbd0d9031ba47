"""The public methods that give a `KDE`'s values, and draw from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels
from kdecore._utils import validation
from kdecore._utils.validation import Array, Indices, Seed
from kdecore.density import arguments, grids

_DEFAULT_NODES = 256
# These estimate the memory that is needed, with working arrays, in bytes.
_BYTES_PER_GRID_VALUE = 24
_BYTES_PER_COORDINATE = 32


class Evaluation:
    """The density at points and on grids, and samples from it."""

    def pdf(self: Any, queries: ArrayLike, *, tol: float = 1e-10) -> Array:
        """Evaluate the density.

        Parameters
        ----------
        queries : array_like or data frame of shape (m, d)
            Where to evaluate it. A data frame's columns are matched by name.
        tol : float, default 1e-10
            The largest error, as a share of the density's peak on the scale where it is smoothed.
            With 0, every term is summed.

        Returns
        -------
        ndarray of shape (m,)
            The density at each query.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.KDE([0, 1, 10], bandwidth=1).pdf([0, 2]).round(4)
        array([0.2136, 0.0987])
        """
        rows = arguments.as_queries(queries, self.dim, self.columns)
        sums = self._sums.at(self._align(rows), arguments.as_tolerance(tol))
        return self._domain.in_data_units(sums * self._height, rows)

    def logpdf(self: Any, queries: ArrayLike) -> Array:
        """Evaluate the log-density, accurately however far out in the tails.

        Parameters
        ----------
        queries : array_like or data frame of shape (m, d)
            Where to evaluate it. A data frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (m,)
            The natural logarithm of the density, and -inf where the density is zero.

        Raises
        ------
        ValueError
            If this is a coreset's estimate, and its error allows a value to be off by over 0.25.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.KDE([0, 1], bandwidth=1).logpdf(100).round(3)
        array([-4902.112])
        """
        self._refuse_signed("logpdf")
        rows = arguments.as_queries(queries, self.dim, self.columns)
        logs = self._sums.log_at(self._align(rows))
        if self._reliability:
            inside = self._inside(rows)
            self._reliability.check_logs(logs[inside], rows[inside])
        logs += self._log_height
        log_jacobian = self._domain.log_jacobian(rows)
        return logs if log_jacobian is None else logs + log_jacobian

    def grid(
        self: Any,
        shape: int | Sequence[int] | None = None,
        *,
        tol: float = 1e-10,
        extent: Any = None,
    ) -> tuple[list[Array], Array]:
        """Evaluate the density on a grid.

        Parameters
        ----------
        shape : int or sequence of int, optional
            The number of nodes, on every axis or on each. The default is 256, or without an
            `extent` as many more as the density needs, up to about four million in all.
        tol : float, default 1e-10
            The largest error, as a share of the density's peak.
        extent : sequence of (low, high), optional
            The ends of each axis, between which the nodes are even in the data's units. By default
            the grid holds the whole density.

        Returns
        -------
        axes : list of ndarray
            The nodes of each axis.
        values : ndarray
            The density, with ``values[i, j]`` at ``axes[0][i], axes[1][j]``.

        Notes
        -----
        Without an `extent`, the nodes are even on the scale where each axis is smoothed. They cover
        the data and the kernel around them, up to any bounds, or the whole period. If the trapezoid
        rule does not then find mass 1, far outliers with up to 0.1% of it are left out. The next
        resort is more nodes, and the last is uneven ones. A grid whose mass is still off by over
        1%, or by 2.5/k with k nodes on an axis, is refused.

        Examples
        --------
        >>> import kdecore
        >>> [nodes], values = kdecore.KDE([0, 1, 10], bandwidth=1).grid(4, extent=(-1, 2))
        >>> nodes, values.round(4)
        (array([-1.,  0.,  1.,  2.]), array([0.0987, 0.2136, 0.2136, 0.0987]))
        """
        # Without grid sums, the coordinates of every node are held in memory too.
        has_grid_sums = self.covariance is None and self.dim <= 3
        if has_grid_sums:
            bytes_per_node = _BYTES_PER_GRID_VALUE
        else:
            bytes_per_node = _BYTES_PER_COORDINATE * (self.dim + 1)
        wanted_shape = _DEFAULT_NODES if shape is None else shape
        counts = arguments.as_grid_shape(wanted_shape, self.dim, bytes_per_node)
        tol = arguments.as_tolerance(tol)
        if extent is None:
            return grids.covering_grid(self, counts, tol, refine=shape is None)
        limits = arguments.as_extent(extent, self.dim)
        axes = []
        for (low, high), count in zip(limits, counts, strict=True):
            axes.append(np.linspace(low, high, count))
        return axes, grids.on_grid(self, axes, tol)

    def sample(self: Any, n: int, *, rng: Seed = None) -> Array:
        """Draw from the density.

        Parameters
        ----------
        n : int
            The number of independent draws.
        rng : int or numpy.random.Generator, optional
            The seed or the source of randomness.

        Returns
        -------
        ndarray of shape (n, d)
            Each row is a point, chosen by its weight, plus a draw from the kernel.

        Examples
        --------
        >>> import kdecore
        >>> draws = kdecore.KDE([0, 1], bandwidth=1, bounds=(0, None)).sample(1000, rng=0)
        >>> draws.shape, bool(draws.min() >= 0)
        ((1000, 1), True)
        """
        self._refuse_signed("sample")
        n = validation.as_count(n, "n", minimum=0)
        n_bytes = _BYTES_PER_COORDINATE * n * self.dim
        validation.check_memory(n_bytes, f"{n:,} draws", "draw them in batches")
        generator = np.random.default_rng(rng)
        rows = _weighted_rows(self.weights, n, generator)
        centres = self._domain.transform(self.points.take(rows, axis=0))
        noise = kernels.draws(self.kernel, centres.size, generator).reshape(centres.shape)
        factors = 1.0 if self.factors is None else self.factors[rows, None]
        offsets = factors * self._bandwidth.offsets(noise)
        widths = factors * self._sums.scale[:1]  # Only the sphere uses these, and it has one width.
        return self._domain.inverse(self._domain.displaced(centres, offsets, widths))


def _weighted_rows(weights: Array, count: int, generator: np.random.Generator) -> Indices:
    """Independent rows, each drawn with the probability of its weight."""
    has_equal_weights = weights.strides == (0,)  # They are broadcast from one number.
    if has_equal_weights:
        # These are the rows that `choice` would find by searching the cumulative weights.
        return (generator.random(count) * len(weights)).astype(np.intp)
    return generator.choice(len(weights), count, p=weights)
