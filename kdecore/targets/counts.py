"""A sample held as its counts in the cells of a grid, so that its cost does not grow with n."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kdecore._utils.validation import Array, Seed, as_count, check_memory
from kdecore.targets.distributions import as_target
from kdecore.targets.protocol import Target, support_of
from kdecore.targets.quadrature import check_mass, mesh, midpoints

Whole: TypeAlias = NDArray[np.int64]

_MOST_DRAWS = 2**62
_DRAWN_SINGLY = 2**14
"""`subsample` moves up to this many draws by choosing each one, and more by binomial counts."""

_CHANCE_OUTSIDE_BOX = 1e-6


@dataclass(frozen=True, eq=False)
class Counts:
    """How many draws fell in each cell of a regular grid. A `Study` with `cells` draws these.

    An estimate that smooths over many cells is nearly the same on the counts as on the points.

    Parameters
    ----------
    support : ndarray of shape (d, 2)
        The box that the grid fills.
    counts : ndarray
        Whole numbers, with the same number of cells along each of d axes.

    Examples
    --------
    >>> from kdecore.targets import Counts, Lacunary
    >>> sample = Counts.draw(Lacunary(beta=1.0), 2**60, cells=1001, rng=0)
    >>> sample.n == 2**60, sample.counts.shape
    (True, (1001,))
    """

    support: Array
    counts: Whole

    @classmethod
    def draw(cls, target: Target, n: int, *, cells: int, rng: Seed = None) -> Self:
        """Draw a sample's counts at once, from the multinomial law.

        Parameters
        ----------
        target : Target
            The density.
        n : int
            The number of draws, at most 2^62.
        cells : int
            The number of cells along each axis.
        rng : int or numpy.random.Generator, optional
            The seed, or the source of randomness.

        Returns
        -------
        Counts
            The grid covers the target's support, apart from any tail of a SciPy distribution that
            is too far out for a draw to reach.

        Notes
        -----
        A cell's chance is in proportion to the pdf at its centre. The exact masses would smooth
        the density with a box, whose bias of order width² hides any smoothness above 2. Values at
        the centres add only aliases, of order width^β.

        Examples
        --------
        >>> from kdecore.targets import Counts, Cusp
        >>> (Counts.draw(Cusp(beta=1.0), 10**12, cells=4, rng=0).counts / 10**12).round(3)
        array([0.159, 0.341, 0.341, 0.159])
        """
        target = as_target(target)
        box = box_for(target, n)
        cells = check_cells(box, n, cells)
        chances = cell_chances(target, box, cells)
        return cls(box, multinomial(n, chances, np.random.default_rng(rng)))

    @property
    def n(self) -> int:
        """The number of draws."""
        return int(self.counts.sum())

    def rows(self) -> tuple[Array, Whole]:
        """List the occupied cells, as weighted rows.

        Returns
        -------
        centres : ndarray of shape (m, d)
            The cells' centres.
        counts : ndarray of shape (m,)
            The number of draws in each.

        Examples
        --------
        >>> import numpy as np
        >>> from kdecore.targets import Counts
        >>> centres, counts = Counts(np.array([[0.0, 3.0]]), np.array([5, 0, 2])).rows()
        >>> centres.ravel(), counts
        (array([0.5, 2.5]), array([5, 2]))
        """
        centres = _centres(self.support, cells=len(self.counts))
        counts = self.counts.ravel()
        occupied = counts > 0
        return centres[occupied], counts[occupied]


def box_for(law: Any, n: int) -> Array:
    """Return a finite box that holds all of n draws, except about one time in a million."""
    if not hasattr(law, "reach"):  # Only a wrapped SciPy distribution can say where its tails end.
        return support_of(law)
    box = support_of(law, bounded=False)
    tail_mass = _CHANCE_OUTSIDE_BOX / as_count(n, "n")
    return np.where(np.isfinite(box), box, law.reach(tail_mass))


def cell_chances(target: Any, box: Array, cells: int) -> Array:
    """Return each cell's probability, in proportion to the pdf at its centre: `(cells,) * d`."""
    values = np.ravel(target.pdf(_centres(box, cells)))
    volume = np.ptp(box, axis=1).prod()
    check_mass(values.mean() * volume, "or use more cells")
    chances = values / values.sum()
    return chances.reshape((cells,) * len(box))


def multinomial(n: int, chances: Array, rng: np.random.Generator) -> Whole:
    return rng.multinomial(n, chances.ravel()).reshape(chances.shape)


def check_cells(box: Array, n: int, cells: int, bandwidth: float | None = None) -> int:
    """Check that n draws can be counted on this grid, and return `cells` as an integer.

    If a `bandwidth` is given, the cells must be no wider than it.
    """
    cells = as_count(cells, "cells", minimum=2)
    dim = len(box)
    if as_count(n, "n") > _MOST_DRAWS:
        raise ValueError(f"counts hold at most 2^62 draws, not {n:.3g}; lower n")
    bytes_per_cell = 32 * (dim + 2)  # Four copies of its centre, its chance and its count.
    check_memory(bytes_per_cell * cells**dim, f"a sample in {cells}^{dim} cells", "use fewer")
    if bandwidth is not None:
        cell_widths = np.ptp(box, axis=1) / cells
        check_resolved(np.full(dim, bandwidth), cell_widths)
    return cells


def check_resolved(bandwidths: Array, cell_widths: Array) -> None:
    """Refuse to smooth so little that the estimate would show the cells and not the sample."""
    if (bandwidths < cell_widths).any():
        raise ValueError(
            f"the bandwidth {bandwidths.min():.3g} is below the width of a cell, "
            f"{cell_widths.max():.3g}; use more cells, four or so to a bandwidth"
        )


def _centres(box: Array, cells: int) -> Array:
    return mesh([midpoints(low, high, cells) for low, high in box])


def subsample(counts: Whole, size: int, rng: np.random.Generator) -> Whole:
    """Choose `size` of the counted draws without replacement, and return their counts.

    NumPy's hypergeometric sampler stops at 10^9 draws. So each step here adds or removes a uniform
    subset of about the right size, until the size is exact. No step favours any draw, so the last
    subset is uniform too.
    """
    kept: Any = np.zeros_like(counts)
    while True:
        shortfall = size - int(kept.sum())
        if shortfall == 0:
            return kept
        if shortfall > 0:
            kept += _about_this_many(counts - kept, shortfall, rng)
        else:
            kept -= _about_this_many(kept, -shortfall, rng)


def _about_this_many(counts: Whole, size: int, rng: np.random.Generator) -> Any:
    """Return the counts of a uniform subset of about `size` draws. A small size is met exactly."""
    total = int(counts.sum())
    if size > _DRAWN_SINGLY:
        return rng.binomial(counts, size / total)
    chosen = rng.choice(total, size, replace=False)
    cells = np.searchsorted(counts.cumsum(), chosen, side="right")
    return np.bincount(cells, minlength=len(counts))
