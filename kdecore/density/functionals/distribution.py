"""The distribution function of a KDE in one dimension, and its inverse."""

import numpy as np

from kdecore import kernels
from kdecore._summation.summation import Summation
from kdecore._summation.walls.images import MAX_IMAGES
from kdecore._utils.quadrature import gauss_legendre
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, TooLargeError

_DIRECT_PAIRS = 2**24


class Distribution:
    """Σ w_i K((x - x_i) / h), where only the points near x need the kernel's own K."""

    def __init__(self, sums: Summation, log_height: float) -> None:
        self.sums, self.h, self.height = sums, float(sums.scale[0]), np.exp(log_height)
        self.kernel_cdf = kernels.cdf_of(sums.kernel)
        self.cutoff = self.h * sums.profile.cutoff_radius(1e-17)
        self.low, self.high = sums.box[:, 0]
        sources = sums.with_images(np.array([self.cutoff]))
        if sources is None:
            raise TooLargeError(
                f"cdf would need over {MAX_IMAGES:,} reflected points; compress the "
                "estimate first, or use a bandwidth well below the width of the bounds"
            )
        order = np.argsort(sources[0][:, 0])
        self.centres, self.weights = sources[0][order, 0], sources[1][order]
        self.below = np.append(0, np.cumsum(self.weights))
        self.start = float(self._direct(sums.box[0])[0]) if np.isfinite(self.low) else 0.0

    def cdf(self, x: Array) -> Array:
        x = np.clip(x, self.low, self.high)
        many = len(x) * len(self.centres) > _DIRECT_PAIRS and len(x) > 64
        totals = (
            self._by_quadrature(x) if many and self.sums.profile.is_gaussian else self._direct(x)
        )
        return np.where(x == self.high, 1.0, np.clip(totals - self.start, 0, 1))

    def ppf(self, p: Array) -> Array:
        from scipy.optimize.elementwise import find_root

        radius = self.h * self.sums.kernel.radius
        first = max(self.low, self.centres[0] - radius)
        last = min(self.high, self.centres[-1] + radius)
        inner = (p > 0) & (p < 1)
        unending = self.sums.profile.cutoff_radius(1e-17) < self.sums.profile.cutoff_radius(0) - 1
        x = np.where(p == 0, *((self.low, self.high) if unending else (first, last)))

        def excess(x: Array, p: Array) -> Array:
            return np.where(x >= last, 1, self.cdf(x.ravel()).reshape(x.shape)) - p

        tolerances = {"xatol": 1e-14 * self.h, "fatol": 0.0}
        x[inner] = find_root(excess, (first, last), args=(p[inner],), tolerances=tolerances).x
        return x

    def _direct(self, x: Array) -> Array:
        order, totals = np.argsort(x), np.empty(len(x))
        for block in blocks(len(x), max(1, 2**16 // len(self.centres))):
            near = x[order[block]]
            # Left of all the data, the nearest points count however far they are.
            first = np.searchsorted(self.centres, near[0] - self.cutoff)
            end = max(near[-1], self.centres[0]) + self.cutoff
            last = np.searchsorted(self.centres, end, "right")
            shares = self.kernel_cdf((near[:, None] - self.centres[first:last]) / self.h)
            totals[order[block]] = self.below[first] + shares @ self.weights[first:last]
        return totals

    def _by_quadrature(self, x: Array) -> Array:
        """Exact values at one x in each bandwidth, plus the integral of the density from there."""
        x = np.clip(x, self.centres[0] - 5 * self.cutoff, self.centres[-1] + self.cutoff)
        ordered = np.sort(x)
        anchors = ordered[
            np.unique(np.floor((ordered - ordered[0]) / self.h), return_index=True)[1]
        ]
        which = np.searchsorted(anchors, x, side="right") - 1
        totals, steps = self._direct(anchors)[which], x - anchors[which]
        for node, weight in zip(*gauss_legendre(1, order=8), strict=True):
            density = self.sums.at((anchors[which] + node * steps)[:, None], 1e-13) * self.height
            totals += weight * steps * density
        return totals
