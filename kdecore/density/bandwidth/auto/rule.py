"""A smooth reference density sets the bandwidth, unless the sample's spectrum shows a better."""

from dataclasses import replace

import numpy as np

from kdecore._utils.threads import serial_blas
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import PROBES, Cloud
from kdecore.density.bandwidth.auto.mixture import fit_mixture
from kdecore.density.bandwidth.auto.neighbours import by_likelihood
from kdecore.density.bandwidth.auto.shapes import Shape, at_least, between, settle
from kdecore.density.bandwidth.auto.spectrum import Spectrum
from kdecore.density.bandwidth.subsample import spaced_by_weight, subsample

_DOUBT, _CONVICTION = 1.0, 2.6
"""In standard errors. Between these, the choice moves from the reference's to the spectrum's."""
_SLIGHT, _CLEAR = 1.2, 1.5
"""The same, above three dimensions, in how many times narrower the neighbours' kernel is."""
_MOST_MIXED = 16
"""In more dimensions, no reference is fitted."""
_FENCE = 6.0
"""In interquartile ranges from the median. The reference ignores rows beyond it."""
_FEWEST, _FEWEST_AT_A_WALL = 10, 30
"""Observations, for the spectrum to be heard at all, and to be heard alone."""
_MOST_ROUNDS = 24
_LEAP = 2.5
"""How far the next round looks past a kernel that is as narrow as this round could tell."""
_LADDER = 2.0 ** (np.arange(6, -33, -1) / 4)
_THINNEST = 1e-12
"""The least eigenvalue of a correlation matrix that is told from rounding."""
_WIDEST = 1.5
"""In standard deviations."""
_UPRIGHT = 0.25
"""A correlation below this costs under 3% of the risk to ignore."""
_LEAST_CROWD, _MOST_CROWD = 4, 32


class _NoDensityError(Exception):
    """Much of the weight lies on a line or a plane, where ever thinner kernels fit ever better."""


def most_rows(dim: int) -> int:
    """Above this many rows, the rule reads a sample of that size."""
    return max(2**21 // max(dim, 2), 2**12)


def automatic(cloud: Cloud, shape: Shape) -> tuple[Array, Array | None]:
    """The Gaussian kernel's width on each axis, and its correlation matrix if it is tilted."""
    standard, units = cloud.standardised(alike=shape is Shape.ROUND)
    if not 1e-140 < units.min() <= units.max() < 1e152 and shape is Shape.FULL:
        shape = Shape.DIAGONAL  # A float could not hold the covariance.
    try:
        with serial_blas():
            covariance = (_by_risk if cloud.dim <= 3 else _in_many_dimensions)(standard, shape)
    except _NoDensityError:
        return _by_marginals(cloud), None
    widths, correlation = _parts(covariance)
    if shape is not Shape.ROUND:
        # A scale that suits the other axes can dwarf one, where they are nearly discrete.
        widths = np.minimum(widths, np.maximum(_WIDEST * standard.deviations, standard.steps / 2))
    tilted = np.abs(np.linalg.eigvalsh(correlation) - 1).max() > _UPRIGHT
    return units * widths, correlation if tilted else None


def _by_risk(cloud: Cloud, shape: Shape) -> Array:
    reference = _reference(cloud, shape)
    if cloud.size < _FEWEST:
        return reference
    covariance = reference
    for _ in range(_MOST_ROUNDS):
        root = np.linalg.cholesky(covariance)
        whiten = np.linalg.inv(root)
        spectrum = Spectrum(cloud, whiten)
        best = _least_risk(spectrum, cloud, whiten, shape)
        covariance = root @ best @ root.T
        _check_thickness(covariance)
        changes = np.sqrt(np.linalg.eigvalsh(best))
        if changes[0] > max(1.25 * spectrum.resolution, 1 / 4) and changes[-1] < 1.6:
            break
        if changes[-1] < 1.25 * spectrum.resolution:
            covariance /= _LEAP**2
    else:
        if changes[0] < 1 / 2 and shape is not Shape.ROUND and cloud.dim > 1:
            raise _NoDensityError
    # The reference knows no walls.
    walled = cloud.size >= _FEWEST_AT_A_WALL and cloud.walls_near(2 * np.sqrt(reference.diagonal()))
    if not walled:
        evidence = spectrum.evidence(best, whiten @ reference @ whiten.T)
        covariance = between(reference, covariance, (evidence - _DOUBT) / (_CONVICTION - _DOUBT))
    if _narrowing(reference, covariance) > 4:
        return covariance * _crowding(cloud, covariance) ** 2
    return covariance


def _in_many_dimensions(cloud: Cloud, shape: Shape) -> Array:
    """The reference's kernel, unless the rows' neighbours ask for a much narrower one."""
    floor = np.diag(cloud.steps / 2)
    if cloud.dim > _MOST_MIXED or cloud.size < 10 * cloud.dim:
        covariance = by_likelihood(cloud, shape, np.eye(cloud.dim))
    else:
        reference = _reference(cloud, shape)
        local = by_likelihood(cloud, shape, reference)
        _check_thickness(local)
        narrowing = _narrowing(reference, at_least(local, floor))
        covariance = between(reference, local, (narrowing - _SLIGHT) / (_CLEAR - _SLIGHT))
    _check_thickness(covariance)
    return at_least(covariance, floor)


def _narrowing(wide: Array, narrow: Array) -> float:
    """The ratio of two kernels' widths, in geometric mean."""
    logs = np.linalg.slogdet(np.array([wide, narrow]))[1]
    return float(np.exp((logs[0] - logs[1]) / (2 * len(wide))))


def _reference(cloud: Cloud, shape: Shape) -> Array:
    """The best kernel for a mixture of normals that is fitted to the bulk of the rows."""
    inside = np.abs(cloud.probes).max(axis=1) <= _FENCE
    if cloud.probe_shares[inside].sum() < 0.5:
        inside[:] = True
    bulk = cloud.probe_shares[inside].sum()
    points, shares = cloud.probes[inside], cloud.probe_shares[inside] / bulk
    offsets = points - shares @ points
    scatter = (offsets.T * shares) @ offsets + np.diag(cloud.steps**2 / 12)
    least = np.maximum(cloud.steps / 2, 1e-7 * np.sqrt(scatter.diagonal() + 1))
    size = max(cloud.size * bulk, 2)
    mixture = fit_mixture(points, shares, min(size, PROBES), least)
    start = np.linalg.inv(shape.nearest(np.linalg.inv(mixture.normal_reference(size))))
    if shape is not Shape.ROUND and cloud.dim > 1:
        _check_thickness(scatter)
    floor = np.diag(cloud.steps / 2)
    return settle(
        lambda root: mixture.balance(root, size),
        start,
        shape,
        lambda covariance: at_least(covariance, floor),
    )


def _least_risk(spectrum: Spectrum, cloud: Cloud, whiten: Array, shape: Shape) -> Array:
    """The best kernel that this spectrum can tell, on the axes that `whiten` gives."""
    directions, floors, _ = np.linalg.svd(whiten * cloud.steps / 2)
    floors = np.maximum(floors, spectrum.resolution)
    least = directions * floors
    # A flat density between walls has no best bandwidth: half their distance is wide enough.
    ceilings = np.minimum((cloud.box[1] - cloud.box[0]) / 2 * whiten.diagonal(), _LADDER[0])

    def limit(covariance: Array) -> Array:
        narrowing = np.minimum(ceilings / np.sqrt(covariance.diagonal()), 1)
        return at_least(covariance * narrowing * narrowing[:, None], least)

    rungs = max(np.count_nonzero(floors.min() < 1.2 * _LADDER), 1)
    widths = np.maximum(_LADDER[:rungs, None], floors)
    candidates = (directions * widths[:, None] ** 2) @ directions.T
    start = candidates[np.argmin(spectrum.risks(candidates))]
    return shape.nearest(settle(spectrum.balance, start, shape, limit))


def _crowding(cloud: Cloud, covariance: Array) -> float:
    """The least widening that gives the median row some others within two bandwidths.

    A sharp peak can own all of the squared error, and would leave most rows a spike each.
    """
    from scipy.spatial import KDTree

    points, shares = subsample(cloud.points, cloud.shares, 2**16)
    white = points @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    crowd = min(max(cloud.size**0.5 / 8, _LEAST_CROWD), _MOST_CROWD)
    wanted = crowd * len(points) / cloud.size
    count = min(max(round(wanted), 1), len(points) - 1)
    rows = spaced_by_weight(shares, 127)
    reach = np.median(KDTree(white, balanced_tree=False).query(white[rows], [count + 1])[0])
    return max(float(reach * (wanted / count) ** (1 / cloud.dim) / 2), 1)


def _by_marginals(cloud: Cloud) -> Array:
    """Each axis's own bandwidth, moved from the rate n^(-1/5) to n^(-1/(d+4))."""
    widths = np.empty(cloud.dim)
    for axis in range(cloud.dim):
        own = slice(axis, axis + 1)
        line = replace(
            cloud,
            points=cloud.points[:, own],
            steps=cloud.steps[own],
            box=cloud.box[:, own],
            wrapped=cloud.wrapped[own],
            noise=cloud.noise * cloud.dispersions[axis],
        )
        [widths[axis]], _ = automatic(line, Shape.DIAGONAL)
    return widths * cloud.size ** (1 / 5 - 1 / (cloud.dim + 4))


def _check_thickness(covariance: Array) -> None:
    if covariance.diagonal().min() <= 0 or np.linalg.eigvalsh(_parts(covariance)[1])[0] < _THINNEST:
        raise _NoDensityError


def _parts(covariance: Array) -> tuple[Array, Array]:
    widths = np.sqrt(covariance.diagonal())
    correlation = covariance / widths / widths[:, None]
    return widths, (correlation + correlation.T) / 2
