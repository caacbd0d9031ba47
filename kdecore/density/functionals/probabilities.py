"""The mass in a box: the weighted sum of each kernel's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from kdecore import kernels
from kdecore._utils import boxes
from kdecore._utils.quadrature import gauss_legendre
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.density.functionals.coordinates import copies_of

_NEGLIGIBLE = 1e-17
_NODES = 2**21
"""Of the quasi-Monte Carlo rule, shared among the kernels that a box's faces cut."""
_CAP = 7.0
"""A von Mises-Fisher kernel has 2e-11 of its mass beyond a chord of so many bandwidths."""


def as_box(box: Any, periods: Array) -> Array:
    """Pairs (low, high), as shape (2, d). Only on an axis with a period may low exceed high."""
    d = len(periods)
    try:
        pairs = [box] if d == 1 and len(box) == 2 else box
        ends = [(None, None) if pair is None else pair for pair in pairs]
        limits = np.array(
            [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in ends], float
        )
    except (TypeError, ValueError):
        limits = np.empty(0)
    if limits.shape != (d, 2) or np.isnan(limits).any():
        raise ValueError(
            f"box must be one (low, high) pair for each of the {d} axes, with None for an open "
            f"end, not {box!r}"
        )
    for axis, ((low, high), period) in enumerate(zip(limits, periods, strict=True)):
        if low > high and not (period < np.inf and low - high < np.inf):
            raise ValueError(
                f"box has low > high on axis {axis} ({low:g}, {high:g}); exchange them"
            )
    return limits.T


def probability(kde: Any, box: Any) -> float:
    domain, kept = kde._domain, kde.weights > 0
    factors = np.ones(kept.sum()) if kde.factors is None else kde.factors[kept]
    if domain.spherical:
        limits = as_box(box, np.array([360, np.inf]))
        masses = _on_sphere(kde._support, factors * kde._sums.scale[0], limits)
    else:
        limits = as_box(box, np.where(domain.wrapped, np.ptp(domain.box, axis=0), np.inf))
        masses = _in_space(kde, factors, limits)
    return float(np.clip(kde.weights[kept] @ masses, 0, 1))


def _in_space(kde: Any, factors: Array, limits: Array) -> Array:
    domain, gaussian = kde._domain, kde._sums.profile.is_gaussian
    points, ends = domain.transform(kde._support), domain.inverse(domain.box)
    smooth = domain.transform(np.where(domain.wrapped, ends, np.clip(limits, *ends)))
    # The lower end of a log scale is -inf, which no value transforms to.
    smooth = np.where(limits <= ends[0], domain.box[0], np.clip(smooth, *domain.box))
    cut = np.flatnonzero((smooth != domain.box).any(axis=0) | domain.wrapped)
    if kde.covariance is not None and len(cut) and kde.dim > 1 and not (gaussian and len(cut) == 1):
        axes = cut if gaussian else np.arange(kde.dim)
        return _tilted(kde, points[:, axes], kde.covariance[np.ix_(axes, axes)], smooth[:, axes])
    masses, cdf = np.ones(len(points)), kernels.cdf_of(kde.kernel)
    for axis in cut.tolist():
        intervals = [smooth[:, axis]]
        if domain.wrapped[axis]:
            intervals = _arcs(*limits[:, axis], *domain.box[:, axis])
        widths, total = factors * kde.bandwidth[axis], np.zeros(len(points))
        if not np.array_equal(intervals, [domain.box[:, axis]]):
            for centres in copies_of(kde, axis, points[:, axis], widths):
                for low, high in intervals:
                    total += _between(cdf, (low - centres) / widths, (high - centres) / widths)
            masses *= total
    return masses


def _arcs(start: float, stop: float, low: float, high: float) -> list[Array]:
    """The way up from `start` to `stop`, within one period. An open end is the period's own."""
    period = high - low
    if math.isinf(start) or math.isinf(stop):
        return [np.clip([start, stop], low, high)]
    if stop - start >= period:
        return [np.array([low, high])]
    first = low + (start - low) % period
    last = first + (stop - start) % period
    if last <= high:
        return [np.array([first, last])]
    return [np.array([first, high]), np.array([low, last - period])]


def _between(cdf: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """An even kernel's mass, taken on its left side, where a small one keeps its digits."""
    right = low > 0
    return cdf(np.where(right, -low, high)) - cdf(np.where(right, -high, low))


def _tilted(kde: Any, points: Array, covariance: Array, box: Array) -> Array:
    root, profile = np.linalg.cholesky(covariance).astype(float), kde._sums.profile
    reach = np.linalg.norm(root, 2 if profile.is_gaussian else 1, axis=1)
    reach *= profile.cutoff_radius(_NEGLIGIBLE)
    within = boxes.inside(points, boxes.widened(box, -reach))
    masses, cut = within.astype(float), boxes.inside(points, boxes.widened(box, reach)) & ~within
    lows, highs = box[:, None] - points[cut]
    if profile.is_gaussian and len(root) == 2:
        widths = np.sqrt(covariance.diagonal())
        (a, c), (b, d) = (lows / widths).T, (highs / widths).T
        corners = [_orthant(x, y, *root[1] / widths[1]) for x in (a, b) for y in (c, d)]
        masses[cut] = corners[0] - corners[1] - corners[2] + corners[3]
    elif cut.any():
        masses[cut] = _by_conditioning(
            kde.kernel, root, lows, highs, kde.weights[kde.weights > 0][cut]
        )
    return masses


def _orthant(x: Array, y: Array, correlation: float, rest: float) -> Array:
    """The bivariate normal distribution function, by Owen's T. `rest` is √(1 - correlation²)."""
    x, y = (np.where(np.abs(z) < 1e-100, 1e-100, np.clip(z, -40, 40)) for z in (x, y))
    halves = (
        special.ndtr(a) / 2 - special.owens_t(a, (b - correlation * a) / (a * rest))
        for a, b in ((x, y), (y, x))
    )
    return sum(halves) - (x * y < 0) / 2


def _by_conditioning(
    kernel: kernels.Kernel, root: Array, lows: Array, highs: Array, weights: Array
) -> Array:
    """Genz's method: each axis's noise is drawn from the interval that the earlier ones leave it.

    A kernel gets about its share of the nodes, as a Sobol' rule with a shift of its own.
    """
    from scipy.stats import qmc

    d, cdf, rng = len(root), kernels.cdf_of(kernel), np.random.default_rng(0)
    ppf, masses = _quantile_function(kernel), np.empty(len(lows))
    powers = np.log2(np.clip(_NODES * (weights / weights.sum()), 1, 2**17)).astype(int)
    for power in np.unique(powers).tolist():
        rule, same = qmc.Sobol(d - 1, rng=rng).random_base2(power), np.flatnonzero(powers == power)
        for block in blocks(len(same), 1 + (2**16 >> power)):
            rows = same[block]
            noise, product = np.zeros((d, len(rows), len(rule))), np.ones(1)
            for axis, row in enumerate(root):
                shift = np.tensordot(row[:axis], noise[:axis], 1)
                a, b = (cdf((end[rows, axis, None] - shift) / row[axis]) for end in (lows, highs))
                product = product * (b - a)
                if axis < d - 1:
                    # Folded, so that the shifted rule meets no jump.
                    share = np.abs(2 * ((rule[:, axis] + rng.random((len(rows), 1))) % 1) - 1)
                    noise[axis] = ppf(a + share * (b - a))
            masses[rows] = product.mean(axis=1)
    return masses


def _quantile_function(kernel: kernels.Kernel) -> Callable[[Array], Array]:
    if kernel == kernels.Gaussian():
        return lambda p: np.clip(special.ndtri(p), -kernel.radius, kernel.radius)
    edges = np.sinh(np.linspace(-1, 1, 2**15) * np.arcsinh(kernel.radius))
    table = kernels.cdf_of(kernel)(edges)
    return lambda p: np.interp(p, table, edges)


def _on_sphere(points: Array, widths: Array, limits: Array) -> Array:
    """Gauss-Legendre quadrature over the part of the box that each kernel's cap covers."""
    if (np.isfinite(limits[:, 1]) & (np.abs(limits[:, 1]) > 90)).any():
        raise ValueError(
            "box has a latitude outside [-90, 90]; the sphere takes longitude first and latitude "
            "second, in degrees"
        )
    arcs = np.radians(_arcs(*limits[:, 0], -180, 180))  # type: ignore[call-arg]
    start, length = arcs[0, 0], np.diff(arcs).sum()
    south, north = np.radians(np.clip(limits[:, 1], -90, 90))
    longitudes, latitudes = np.radians(points.T)
    radii = 2 * np.arcsin(np.minimum(_CAP * widths / 2, 1))
    polar = np.abs(latitudes) + radii >= math.pi / 2
    across = np.where(polar, math.pi, np.arcsin(np.minimum(np.sin(radii) / np.cos(latitudes), 1)))
    east = (longitudes - start) % (2 * math.pi)
    lows, highs = np.maximum(latitudes - radii, south), np.minimum(latitudes + radii, north)
    within = ((across <= east) & (east + across <= length)) | (length >= 2 * math.pi)
    within &= (south <= latitudes - radii) & (latitudes + radii <= north)
    apart = (lows >= highs) | ((east - across >= length) & (east + across <= 2 * math.pi))
    masses, cut = within.astype(float), np.flatnonzero(~within & ~apart)
    nodes, shares = gauss_legendre(1, order=32)
    for block in blocks(len(cut), 256):
        rows = cut[block]
        span, centre = highs[rows] - lows[rows], latitudes[rows, None]
        phi, kappa = lows[rows, None] + span[:, None] * nodes, widths[rows, None] ** -2
        bend = kappa * np.cos(phi) * np.cos(centre)
        ends = length - east[rows, None], -east[rows, None]
        along = np.subtract(*(_along_parallel(end, bend, across[rows, None]) for end in ends))
        along *= np.exp(-2 * kappa * np.sin((phi - centre) / 2) ** 2) * np.cos(phi)
        masses[rows] = span * (along * kappa / (-2 * math.pi * np.expm1(-2 * kappa)) @ shares)
    return masses


def _along_parallel(end: Array, bend: Array, reach: Array) -> Array:
    """The integral of exp(bend (cos t - 1)) from 0 to `end`, if it is negligible beyond `reach`."""
    turns, (nodes, shares) = np.round(end / (2 * math.pi)), gauss_legendre(1, order=32)
    rest = np.clip(end - 2 * math.pi * turns, -reach, reach)
    values = np.exp(-2 * bend[..., None] * np.sin(rest[..., None] * nodes / 2) ** 2)
    return 2 * math.pi * turns * special.i0e(bend) + rest * (values @ shares)
