"""The masses of von Mises-Fisher kernels in a box of longitudes and latitudes.

Each kernel lies within a cap. Where the box's edge cuts the cap, the mass is found by
Gauss-Legendre quadrature. Angles are in radians, and longitudes are measured from the box's west.
"""

import math

import numpy as np
from scipy import special

from kdecore._utils.quadrature import gauss_legendre
from kdecore._utils.threads import blocks
from kdecore._utils.validation import Array
from kdecore.density.functionals.probabilities.limits import arcs

_CAP_CHORD = 7.0
"""A von Mises-Fisher kernel has 2e-11 of its mass beyond a chord of this many bandwidths."""
_ORDER = 32
_KERNELS_AT_ONCE = 256


def spherical_masses(points: Array, widths: Array, limits: Array) -> Array:
    """Return each kernel's mass. `points` and `limits` are in degrees, and `widths` in radians."""
    longitude_limits, latitude_limits = limits.T
    if (np.isfinite(latitude_limits) & (np.abs(latitude_limits) > 90)).any():
        raise ValueError(
            "box has a latitude outside [-90, 90]; the sphere takes longitude first and latitude "
            "second, in degrees"
        )
    intervals = np.radians(arcs(longitude_limits, np.array([-180, 180])))
    west = intervals[0, 0]
    box_width = np.diff(intervals).sum()
    south, north = np.radians(np.clip(latitude_limits, -90, 90))
    longitudes, latitudes = np.radians(points.T)
    longitudes = (longitudes - west) % math.tau

    radii, half_widths = _caps(latitudes, widths)
    cap_wests = longitudes - half_widths
    cap_easts = longitudes + half_widths
    cap_souths = latitudes - radii
    cap_norths = latitudes + radii
    lows = np.maximum(cap_souths, south)
    highs = np.minimum(cap_norths, north)
    is_within = (south <= cap_souths) & (cap_norths <= north)
    if box_width < math.tau:
        is_within &= (cap_wests >= 0) & (cap_easts <= box_width)
    misses_longitudes = (cap_wests >= box_width) & (cap_easts <= math.tau)
    is_outside = misses_longitudes | (lows >= highs)

    masses = is_within.astype(float)
    cut = np.flatnonzero(~is_within & ~is_outside)
    nodes, node_weights = gauss_legendre(1, order=_ORDER)
    for block in blocks(len(cut), _KERNELS_AT_ONCE):
        rows = cut[block, None]
        spans = highs[rows] - lows[rows]
        parallels = lows[rows] + spans * nodes
        concentrations = widths[rows] ** -2
        # The kernel is a factor for the gap in latitude, times one for the gap in longitude.
        # The second factor is a von Mises kernel along each parallel, of concentration kappa.
        kappas = concentrations * np.cos(parallels) * np.cos(latitudes[rows])
        to_east = _along_parallel(box_width - longitudes[rows], kappas, half_widths[rows])
        to_west = _along_parallel(-longitudes[rows], kappas, half_widths[rows])
        latitude_factors = np.exp(-concentrations * _versine(parallels - latitudes[rows]))
        integrands = (to_east - to_west) * (latitude_factors * np.cos(parallels))
        densities = integrands * concentrations / (-math.tau * np.expm1(-2 * concentrations))
        masses[cut[block]] = spans[:, 0] * (densities @ node_weights)
    return masses


def _caps(latitudes: Array, widths: Array) -> tuple[Array, Array]:
    """Return the angular radius of each kernel's cap, and half the longitudes that it spans."""
    radii = 2 * np.arcsin(np.minimum(_CAP_CHORD * widths / 2, 1))
    holds_a_pole = np.abs(latitudes) + radii >= math.pi / 2
    half_widths = np.arcsin(np.minimum(np.sin(radii) / np.cos(latitudes), 1))
    return radii, np.where(holds_a_pole, math.pi, half_widths)


def _versine(angle: Array) -> Array:
    """Return 1 - cos(angle), in a form that is accurate for small angles."""
    return 2 * np.sin(angle / 2) ** 2


def _along_parallel(end: Array, concentration: Array, reach: Array) -> Array:
    """Integrate exp(concentration × (cos t - 1)), negligible beyond `reach`, from 0 to `end`."""
    nodes, node_weights = gauss_legendre(1, order=_ORDER)
    turns = np.round(end / math.tau)
    whole_turns = math.tau * turns * special.i0e(concentration)
    remainder = np.clip(end - math.tau * turns, -reach, reach)
    values = np.exp(-concentration[..., None] * _versine(remainder[..., None] * nodes))
    return whole_turns + remainder * (values @ node_weights)
