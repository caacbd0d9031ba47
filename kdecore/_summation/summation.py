"""From a KDE's arrays to the engines: whitening, reflection and normalisation."""

import math
from functools import cached_property

import numpy as np

from kdecore._summation import images
from kdecore._summation.cosine_series import CosineSeriesSum, too_many_images
from kdecore._summation.direct import DirectSum
from kdecore._summation.dispatch import KernelSum, peak_share
from kdecore._summation.grid import GridSum
from kdecore._summation.profiles import GAUSSIAN, LAPLACE, Profile, profile_of
from kdecore._summation.proxy_points import proxy_points
from kdecore._utils import boxes
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array, Mask
from kdecore.density.whitening import centre_of
from kdecore.kernels import Kernel

_LOG_TOL = 1e-13
_TRUSTED_SHARE = 1e-4
_SERIES_TOL = 1e-11  # sums of signed terms are no more accurate
_AXIS_TERM_COST = 16


class DensitySums:
    """A KDE whose kernel is a product along the axes of `points`, with bandwidth `scale`."""

    def __init__(
        self,
        points: Array,
        weights: Array,
        kernel: Kernel,
        bandwidth: Array,
        covariance: Array | None,
        bounds: Array | None,
        extent: Array,
    ) -> None:
        self.kernel, self.weights, self.scale = kernel, weights, bandwidth
        self.box = None if bounds is None else bounds.T.copy()
        self.root = None if covariance is None else np.linalg.cholesky(covariance)
        self.log_volume = float(
            np.log(bandwidth if self.root is None else self.root.diagonal()).sum()
        )
        if self.root is not None:
            self.centre, self.scale = centre_of(points), np.ones(len(bandwidth))
        self.points = self.align(points)
        self.extent = extent if self.root is None else boxes.bounding_box(self.points)
        self._latest: tuple[float, KernelSum | None] | None = None

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.kernel)

    @property
    def log_height(self) -> float:
        return len(self.scale) * math.log(self.profile.height) - self.log_volume

    @property
    def grid_bytes_per_node(self) -> int:
        d = len(self.scale)
        return 24 if self.root is None and d <= 3 else 32 * (d + 1)

    def align(self, points: Array) -> Array:
        """Whiten, if the kernel has a covariance. Each row's result depends on that row alone."""
        if self.root is None:
            return points
        white = points - self.centre
        for axis, row in enumerate(self.root):
            for earlier in range(axis):
                white[:, axis] -= row[earlier] * white[:, earlier]
            white[:, axis] /= row[axis]
        return white

    def pdf(self, queries: Array, tol: float) -> Array:
        return self.heights(self.align(queries), tol) * np.exp(self.log_height)

    def logpdf(self, queries: Array) -> Array:
        queries = self.align(queries)
        decays = self.profile.packed[0] in (GAUSSIAN, LAPLACE)
        sums = self.heights(queries, _LOG_TOL if decays else 0.0)
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(sums, 0))
        faint = (sums < _TRUSTED_SHARE) & self._allowed(queries)
        if decays and faint.any() and self._tails is not None:
            logs[faint] = self._tails.log_at(queries[faint])
        return logs + self.log_height

    def grid(self, axes: list[Array], tol: float) -> Array:
        separable = self.root is None and len(axes) <= 3 and self.profile.accurate
        separable &= not (self._kinked_line or self._folds(tol) or self._images_multiply(tol))
        if not separable or (sources := self._sources(tol)) is None:
            mesh = np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1)
            return self.pdf(mesh.reshape(-1, len(axes)), tol).reshape(mesh.shape[:-1])
        sums = GridSum(self.profile, *sources, self.scale)
        accuracy = tol * self._peak_share / 3
        if self.box is None:
            sums.box = self.extent
            values = sums.on(axes, self.profile.cutoff_radius(accuracy), accuracy)
        else:
            values = sums.on(
                axes, self.profile.cutoff_radius(accuracy / sums.mass), accuracy / sums.mass
            )
            for index, (axis, low, high) in enumerate(zip(axes, *self.box, strict=True)):
                np.moveaxis(values, index, 0)[(axis < low) | (axis > high)] = 0
        values *= np.exp(self.log_height)
        return values if self.profile.signed else np.maximum(values, 0, out=values)

    @cached_property
    def _peak_share(self) -> float:
        return peak_share(
            DirectSum(self.profile, self.points, self.weights, self.scale), self.extent
        )

    @property
    def _kinked_line(self) -> bool:
        return len(self.scale) == 1 and self.profile.spectrum is None and self.profile.accurate

    def _allowed(self, queries: Array) -> Mask:
        return np.ones(len(queries), bool) if self.box is None else boxes.inside(queries, self.box)

    def heights(self, queries: Array, tol: float) -> Array:
        """The density at aligned queries, as if the kernel's height were 1."""
        sums = self._by_condensing(queries, tol)
        if sums is None:
            sums = self._by_cosines(queries, tol)
        if sums is None:
            sums = self._by_engine(queries, tol)
        if self.box is not None:
            sums[~self._allowed(queries)] = 0
        return sums if self.profile.signed else np.maximum(sums, 0, out=sums)

    def _by_condensing(self, queries: Array, tol: float) -> Array | None:
        if tol < _SERIES_TOL or not self._kinked_line or (sources := self._sources(tol)) is None:
            return None
        if (few := proxy_points(self.profile, *sources, queries, self.scale[0])) is None:
            return None
        points, masses, places = few
        reach = self.profile.cutoff_radius(tol * self._peak_share / 8)
        return DirectSum(self.profile, points, masses, np.ones(1)).at(places, reach)

    def _by_cosines(self, queries: Array, tol: float) -> Array | None:
        if not self._folds(tol):
            return None
        assert self.box is not None
        rows = self.points, self.box, np.clip(queries, *self.box)
        sources, walls, places = ((each - self.box[0]) / self.scale for each in rows)
        return CosineSeriesSum(self.profile, sources, self.weights, walls).at(places)

    def _folds(self, tol: float) -> bool:
        """Whether the box is closed, and so narrow that the kernel's images abound."""
        if self.box is None or self.profile.spectrum is None or tol < _SERIES_TOL:
            return False
        return bool(np.isfinite(self.box).all()) and too_many_images(self.box, self._depth(tol))

    def _by_engine(self, queries: Array, tol: float) -> Array:
        latest = self._latest
        if latest is None or latest[0] != tol:
            by_axes = not self.profile.accurate or self._images_multiply(tol)
            sources = None if by_axes else self._sources(tol)
            engine = sources and KernelSum(self.profile, *sources, tol=tol / 2, scale=self.scale)
            latest = self._latest = tol, engine or None
        return self._axis_by_axis(queries, tol) if latest[1] is None else latest[1].at(queries)

    def _sources(self, tol: float) -> tuple[Array, Array] | None:
        if self.box is None:
            return self.points, self.weights
        return images.with_images(self.points, self.weights, self.box, self._depth(tol))

    def _images_multiply(self, tol: float) -> bool:
        """Whether pair sums over all the images would cost more than reflecting each axis apart."""
        if self.box is None:
            return False
        copies = images.copies_per_axis(self.box, self._depth(tol))
        return math.prod(copies) > _AXIS_TERM_COST * sum(copies)

    def _depth(self, tol: float) -> Array:
        assert self.box is not None
        widths = (self.box[1] - self.box[0]) / self.scale
        return self.scale * images.image_depth(self.profile, widths, tol * self._peak_share / 3)

    @cached_property
    def _tails(self) -> DirectSum | None:
        """Sums in logarithms. Far from the data, a first image matters however deep it lies."""
        sources: tuple[Array, Array] | None = self.points, self.weights
        if self.box is not None:
            depth = np.maximum(self._depth(_LOG_TOL), (self.box[1] - self.box[0]) * (1 - 1e-15))
            sources = images.with_images(self.points, self.weights, self.box, depth)
        return None if sources is None else DirectSum(self.profile, *sources, self.scale)

    def _axis_by_axis(self, queries: Array, tol: float) -> Array:
        """The slow engine, for a kernel that no table matches and for very many reflections."""
        sums = np.empty(len(queries))
        for block in blocks(len(queries), max(1, 2**20 // len(self.points))):
            terms = np.ones((1, 1))
            for axis, x in enumerate(queries[block].T):
                distinct, position = np.unique(x, return_inverse=True)
                terms = terms * self._axis_factors(axis, distinct, tol)[position]
            sums[block] = terms @ self.weights
        return sums

    def _axis_factors(self, axis: int, x: Array, tol: float) -> Array:
        def shape(centres: Array) -> Array:
            u = (x[:, None] - centres) / self.scale[axis]
            if self.profile.accurate:
                return self.profile(u)
            values = self.kernel.pdf(u.ravel()).reshape(u.shape) / self.profile.height
            return np.where(np.abs(u) <= self.kernel.radius, values, 0)

        centres, scale = self.points[:, axis], self.scale[axis]
        if self.box is None:
            return shape(centres)
        low, high = self.box[:, axis]
        if series := images.cosine_series(self.profile, (high - low) / scale):
            omega, gains = series[0] / scale, series[1]
            return gains * np.cos(np.outer(x - low, omega)) @ np.cos(np.outer(omega, centres - low))
        factors = shape(centres)
        for shift, sign, wall in images.mirrors(low, high, self._depth(tol)[axis]):
            factors += shape(shift + sign * (centres - wall))
        return factors
