"""A sample known only by its counts in the cells of a grid, at a cost that ignores its size."""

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


@dataclass(frozen=True, eq=False)
class Counts:
    """How many draws fell in each cell of a regular grid. A `Study` with `cells` draws these.

    An estimate that smooths over many cells cannot tell them from the points.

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
            On the target's support, less any tail of a SciPy distribution that no draw reaches.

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
        chances = cell_chances(target, box, check_cells(box, n, cells))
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
        occupied = self.counts.ravel() > 0
        return _centres(self.support, len(self.counts))[occupied], self.counts.ravel()[occupied]


def box_for(law: Any, n: int) -> Array:
    """A finite box that holds all of n draws, but for a chance of about one in a million."""
    if not hasattr(law, "reach"):
        return support_of(law)
    box = support_of(law, bounded=False)
    return np.where(np.isfinite(box), box, law.reach(1e-6 / as_count(n, "n")))


def cell_chances(target: Any, box: Array, cells: int) -> Array:
    """In proportion to the pdf at the centres, with an axis for each of the box's."""
    values = np.ravel(target.pdf(_centres(box, cells)))
    check_mass(values.mean() * np.ptp(box, axis=1).prod(), "or use more cells")
    return (values / values.sum()).reshape((cells,) * len(box))


def multinomial(n: int, chances: Array, rng: np.random.Generator) -> Whole:
    return rng.multinomial(n, chances.ravel()).reshape(chances.shape)


def check_cells(box: Array, n: int, cells: int, bandwidth: float | None = None) -> int:
    """The number of cells along an axis, once such a sample is seen to be possible and of use."""
    cells, dim = as_count(cells, "cells", minimum=2), len(box)
    if as_count(n, "n") > _MOST_DRAWS:
        raise ValueError(f"counts hold at most 2^62 draws, not {n:.3g}; lower n")
    check_memory(32 * cells**dim * (dim + 2), f"a sample in {cells}^{dim} cells", "use fewer")
    if bandwidth is not None:
        check_resolved(np.full(dim, bandwidth), np.ptp(box, axis=1) / cells)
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
    """The counts of `size` of the draws, chosen without replacement.

    NumPy's hypergeometric law stops at 10^9 draws. Here each step moves a uniform subset of about
    the missing number in or out. No step favours any draw, so the last subset is uniform too.
    """
    kept: Any = np.zeros_like(counts)
    while missing := size - int(kept.sum()):
        pool = counts - kept if missing > 0 else kept
        if abs(missing) > _DRAWN_SINGLY:
            moved = rng.binomial(pool, abs(missing) / int(pool.sum()))
        else:
            ranks = rng.choice(int(pool.sum()), abs(missing), replace=False)
            moved = np.bincount(np.searchsorted(pool.cumsum(), ranks, "right"), minlength=len(pool))
        kept += np.sign(missing) * moved
    return kept
