"""The public methods that `KDE` inherits."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kdecore import kernels
from kdecore._utils import frames, validation
from kdecore._utils.validation import Array, Seed
from kdecore.density import arguments
from kdecore.density.functionals import bands, conditionals, gradients, level_sets
from kdecore.density.functionals.distribution import Distribution
from kdecore.density.functionals.reliability import Reliability

_Estimate = TypeVar("_Estimate")


def _shaped_like(argument: Array, results: Array) -> Array:
    """Give flat results the argument's shape. A scalar argument gets a scalar."""
    return results.reshape(argument.shape)[()]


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
            The probability of a value at most `x`, in the shape of `x`. On a periodic axis, values
            are counted from the start of the period, so it is 0 before that and 1 past its end.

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
        return _shaped_like(values, self._distribution.cdf(values.ravel()))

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

        Raises
        ------
        ValueError
            If this is a coreset's estimate, and its error allows the probability beyond a quantile
            to be off by over a factor of 1.5.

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
        quantiles = self._distribution.ppf(levels.ravel())
        if self._reliability:
            self._reliability.check_quantiles(self, levels.ravel(), quantiles)
        return _shaped_like(levels, quantiles)

    def gradient(self: Any, queries: ArrayLike) -> Array:
        """Evaluate the density's gradient.

        Parameters
        ----------
        queries : array_like or data frame of shape (m, d)
            Where to evaluate it. A data frame's columns are matched by name.

        Returns
        -------
        ndarray of shape (m, d)
            The partial derivatives of `pdf` in the data's units: on the sphere, per degree of
            longitude and of latitude. They are zero outside the domain.

        Notes
        -----
        The error is below about 1e-9 of the density's peak over the bandwidth, on the smoothing
        scale. The box kernel is refused, since its estimate is a step function.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.KDE([[0, 0]], bandwidth=1).gradient([1, -2]).round(4)
        array([[-0.0131,  0.0261]])
        """
        self._refuse_steps("gradient")
        return gradients.gradient(self, arguments.as_queries(queries, self.dim, self.columns))

    def modes(self: Any) -> Array:
        """Find the density's local maxima.

        Returns
        -------
        ndarray of shape (k, d)
            The maxima of `pdf` in the data's units, the highest first. One may lie on a bound. A
            plateau counts once.

        Notes
        -----
        This is a search, and no proof that there are no others. It climbs by quasi-Newton steps
        from the peaks of a grid, with at least 64, 8 or 3 nodes to a bandwidth in one, two or
        three dimensions. It can miss a maximum whose basin is narrower than that, or whose height
        is below 1e-9 of the peak. Where no such grid fits, it climbs from the data, thinned to
        half a bandwidth. In over three dimensions that takes up to about 46,000 points.

        An isolated point makes a mode of its own, and a kernel with kinks makes many slight ones.
        Compare their heights, ``pdf(modes)``, with a `level` to keep those that matter. A coreset
        leaves out the modes that are lower than its error.

        Examples
        --------
        >>> import kdecore
        >>> kdecore.KDE([1, 2, 9], bandwidth=1).modes().round(3)
        array([[1.5],
               [9. ]])
        """
        from kdecore.density.functionals.modes import modes

        self._refuse_signed("modes")
        self._refuse_steps("modes")
        found = modes(self)
        return self._reliability.supported_modes(self, found) if self._reliability else found

    def level(self: Any, mass: ArrayLike) -> Array:
        r"""Find the height above which the density holds a given mass.

        Parameters
        ----------
        mass : float or array_like
            Above 0 and below 1.

        Returns
        -------
        float or ndarray
            The heights, in the shape of `mass`. The points where `pdf` is at least such a height
            are the smallest region with that mass, in the data's units.

        Notes
        -----
        The height c solves :math:`\int_{f \ge c} f = \text{mass}`. Up to three dimensions the
        integral is taken on a grid. Where none that is fine enough fits, and on the sphere, c is a
        quantile of the density at 2^19 seeded draws from it. Either way the region's mass has a
        standard error of at most 0.0007, and 0.0004 at a mass of 0.9; for the grid that is an
        estimate. If the density is flat at the height c, the region holds all of that plateau, and
        so more mass. A coreset refuses a height that is lower than its error.

        References
        ----------
        Hyndman (1996), Computing and graphing highest density regions. The American
        Statistician 50.

        Examples
        --------
        >>> import kdecore
        >>> kde = kdecore.KDE([0], bandwidth=1)
        >>> print(kde.level(0.95).round(3), kde.pdf(1.96).round(3))
        0.058 [0.058]
        """
        self._refuse_signed("level")
        masses = validation.as_floats(mass, "mass")
        if not ((masses > 0) & (masses < 1)).all():
            raise ValueError("mass must be above 0 and below 1; divide percentages by 100")
        heights = level_sets.levels(self, masses.ravel())
        if self._reliability:
            self._reliability.check_levels(self, masses.ravel(), heights)
        return _shaped_like(masses, heights)

    def probability(self: Any, box: Any) -> float:
        """Integrate the density over a box.

        Parameters
        ----------
        box : sequence of (low, high), or dict
            The ends of each axis in the data's units, or of some axes by name or number. None
            leaves an end, or a whole axis, open. On a periodic axis, and in longitude, the
            interval runs upward from low to high, across the seam if need be: (350, 10) and
            (-10, 10) are the same 20 degrees.

        Returns
        -------
        float
            The mass in the box.

        Notes
        -----
        The result is exact but for rounding, and on the sphere it is within about 1e-9. With a full
        covariance, it is exact only for the Gaussian kernel and a box that limits at most two axes.
        Otherwise it is a seeded quasi-Monte Carlo estimate by Genz's method, within about 1e-4.

        References
        ----------
        Genz (1992), Numerical computation of multivariate normal probabilities. Journal of
        Computational and Graphical Statistics 1.

        Examples
        --------
        >>> import kdecore
        >>> round(kdecore.KDE([[0, 0]], bandwidth=1).probability([(-1.96, 1.96), (0, None)]), 3)
        0.475
        """
        from kdecore.density.functionals.probabilities import probability

        self._refuse_signed("probability")
        if isinstance(box, Mapping):
            axes = arguments.as_axes(list(box), self.dim, self.columns)
            by_axis = dict(zip(axes, box.values(), strict=True))
            box = [by_axis.get(axis) for axis in range(self.dim)]
        return probability(self, frames.in_axis_order(box, self.columns))

    def conditional(self: _Estimate, given: Mapping[Any, float]) -> _Estimate:
        """Fix the values of some axes.

        Parameters
        ----------
        given : dict
            From axes, by name or by number, to their values in the data's units.

        Returns
        -------
        KDE
            The exact conditional density of the other axes, in their order.

        Notes
        -----
        Each point's weight is multiplied by its kernel at the given values. With a full
        covariance, the points also move along the kernel's regression line. A coreset refuses
        values at which its density is nowhere well above its error.

        Examples
        --------
        >>> import kdecore
        >>> kde = kdecore.KDE([[0, 5], [1, 7]], bandwidth=1, columns=["x", "y"])
        >>> kde.conditional({"y": 5}).weights.round(3)
        array([0.881, 0.119])
        """
        return conditionals.conditional(self, given)

    def band(
        self: Any,
        queries: ArrayLike,
        level: float = 0.95,
        debias: bool = True,
        rng: Seed = 0,
    ) -> tuple[Array, Array]:
        r"""Find a confidence band for the true density, which holds at all the queries at once.

        Parameters
        ----------
        queries : array_like or data frame of shape (m, d)
            Where the band must hold. A data frame's columns are matched by name.
        level : float, default 0.95
            The confidence, above 0 and at most 0.9999.
        debias : bool, default True
            If false, the band is narrower, and is only for the smoothed density, which is the
            estimate's expectation at this bandwidth.
        rng : int or numpy.random.Generator, default 0
            The seed or the source of the bootstrap's randomness.

        Returns
        -------
        low : ndarray of shape (m,)
            The lower end. It is cut off at zero, unless the band is for a smoothed density that
            can be negative.
        high : ndarray of shape (m,)
            The upper end.

        Notes
        -----
        The band is an estimate f plus or minus a quantile, over at least 2,000 draws of standard
        normal multipliers :math:`\xi_i`, of

        .. math:: \max_x \left| \sum_i \xi_i w_i (K_h(x - X_i) - f(x)) \right|.

        The band is not studentised, since that fails in the tails. It is wider near a bound and,
        with `debias`, narrower where the density is low. Where rows are few or absent, the upper
        end is at least Fay and Feuer's limit for a weighted count. Coverage is asymptotic, and
        needs independent rows and a density that is smooth at the scale that they resolve.

        With `debias`, f is not `pdf`. Whatever the estimate's kernel, K is a Gaussian of the fourth
        order, which is fitted to any bound. Its bandwidth starts at the estimate's, and is lowered
        until narrower ones show no bias, and then one step more. Three quarters of the largest
        standard error is added for bias that is too small to detect. So a `pdf` that is too smooth
        can lie outside the band. On rounded data, the band is for the density before rounding.

        Weights are taken as importance weights, drawn with their rows. If they are numbers of
        repeated rows, build the estimate with ``counts=True``. A coreset's weights are neither, so
        its estimate is refused. A `Variable` bandwidth is refused too, as it has sampling error.

        References
        ----------
        Chernozhukov, Chetverikov and Kato (2014), Anti-concentration and honest, adaptive
        confidence bands. Annals of Statistics 42.

        Cheng and Chen (2019), Nonparametric inference via bootstrapping the debiased estimator.
        Electronic Journal of Statistics 13.

        Fay and Feuer (1997), Confidence intervals for directly standardized rates: a method based
        on the gamma distribution. Statistics in Medicine 16.

        Examples
        --------
        >>> import kdecore, numpy as np
        >>> kde = kdecore.KDE(np.random.default_rng(0).normal(size=2000), bandwidth=0.3)
        >>> low, high = kde.band([-1, 0, 1])
        >>> low.round(2), high.round(2)
        (array([0.2 , 0.32, 0.18]), array([0.3 , 0.44, 0.28]))
        """
        self._refuse_variable("band", "give a number or a rule as the bandwidth")
        if self._total_count == 0:  # This marks a coreset, or a conditional of counts.
            raise ValueError(
                "band needs rows that are observations, but these are a coreset's, or counts that "
                "conditional has reweighted; take the band from the estimate on all the rows"
            )
        if not isinstance(level, Real) or not 0 < float(level) <= bands.HIGHEST_LEVEL:
            raise ValueError(
                f"level must be above 0 and at most {bands.HIGHEST_LEVEL}, not {level!r}; divide "
                "percentages by 100"
            )
        rows = arguments.as_queries(queries, self.dim, self.columns)
        # The generator is reseeded, because the caller may have drawn the data with the same seed.
        generator = np.random.default_rng(np.random.default_rng(rng).integers(2**63))
        return bands.band(self, rows, float(level), debias, generator)

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution(self)

    @cached_property
    def _reliability(self: Any) -> Reliability | None:
        return None if self._errors is None else Reliability(self._sums, self._errors)

    def _refuse_steps(self: Any, what: str) -> None:
        if type(self.kernel) is kernels.Box:
            raise ValueError(
                f"{what} needs a density with slopes, but the box kernel gives a step function; "
                "use a kernel such as 'gaussian'"
            )

    def _require_line(self: Any, what: str) -> None:
        self._refuse_signed(what)
        if self.dim != 1:
            raise ValueError(f"{what} needs one dimension, not {self.dim}; call marginal first")
