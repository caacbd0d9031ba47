"""Estimates of every kind, and slow twins of their functionals that use only the exact `pdf`."""

from functools import cache

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.optimize import minimize

from kdecore import KDE, Variable
from kdecore._utils.quadrature import gauss_legendre
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere
from tests.naive import Cosine, Trapezium

_RNG = np.random.default_rng(0)
XY = _RNG.normal(size=(24, 2)) * [0.7, 0.5] + _RNG.choice([-1.2, 1.2], (24, 1))
X, WEIGHTS = XY[:, 0], _RNG.random(24) * (np.arange(24) != 3)
TILT = [[0.3, -0.12], [-0.12, 0.2]]
LINE, PLANE, GLOBE = [(-9, 9)], [(-7, 7)] * 2, [(-180, 180), (-90, 90)]
_LOG = (1e-4, 1e4)

CASES = {
    "line": (X, {"bandwidth": 0.3}, LINE),
    "matrix on a line": (X, {"covariance": [[0.1]]}, LINE),
    "walls": (np.abs(X) - 0.2, {"bandwidth": 0.4, "bounds": (-0.2, 3)}, [(-0.2, 3)]),
    "circle": (X * 20, {"bandwidth": 9, "domain": Periodic(0, 100)}, [(0, 100)]),
    "narrow circle": (X, {"bandwidth": 0.5, "domain": Periodic(-1, 1)}, [(-1, 1)]),
    "positive": (np.exp(X), {"bandwidth": 0.25, "domain": Positive()}, [_LOG]),
    "positive with a wall": (
        1 + X**2,
        {"bandwidth": 0.3, "domain": Positive(), "bounds": (1, None)},
        [(1, 1e3)],
    ),
    "heavy": (np.sinh(2 * X), {"bandwidth": 0.2, "domain": HeavyTailed()}, [(-3e3, 3e3)]),
    "variable": (X, {"bandwidth": Variable(0.3)}, LINE),
    "variable circle": (X, {"bandwidth": Variable(0.3), "domain": Periodic(0, 5)}, [(0, 5)]),
    "epanechnikov": (X, {"bandwidth": 0.3, "kernel": "epanechnikov"}, LINE),
    "triangular": (X, {"bandwidth": 0.3, "kernel": "triangular"}, LINE),
    "exponential": (X, {"bandwidth": 0.3, "kernel": "exponential"}, LINE),
    "own kernel": (X, {"bandwidth": 0.3, "kernel": Cosine()}, LINE),
    "own kinked kernel": (X, {"bandwidth": 0.3, "kernel": Trapezium()}, LINE),
    "plane": (XY, {"bandwidth": [0.4, 0.3]}, PLANE),
    "tilted": (XY, {"covariance": TILT}, PLANE),
    "tilted triweight": (XY, {"covariance": TILT, "kernel": "triweight"}, PLANE),
    "tilted positive": (
        np.column_stack([XY[:, 0], np.exp(XY[:, 1])]),
        {"covariance": TILT, "domain": [None, Positive()]},
        [(-7, 7), _LOG],
    ),
    "cylinder": (
        np.column_stack([XY[:, 0], np.abs(XY[:, 1])]),
        {"bandwidth": 0.4, "domain": [Periodic(0, 4), None], "bounds": [None, (0, None)]},
        [(0, 4), (0, 7)],
    ),
    "variable plane": (XY, {"bandwidth": Variable(0.4)}, PLANE),
    "date line": (XY * 20 + [180, 10], {"bandwidth": 9, "domain": Sphere()}, GLOBE),
    "pole": (
        np.column_stack([XY[:, 0] * 90, 90 - 12 * np.abs(XY[:, 1])]),
        {"bandwidth": Variable(8), "domain": Sphere()},
        GLOBE,
    ),
}
"""The points, the options, and a box that holds all but a trace of the mass."""


@cache
def case(name):
    points, options, box = CASES[name]
    return KDE(points, weights=WEIGHTS, **options), np.array(box, float)


def rule(kde, box, panels):
    """Nodes as an array of shape (k, ..., d) and their weights, even in asinh on a long axis."""
    lines, weights, (nodes, shares) = [], 1, gauss_legendre(panels, order=4)
    for low, high in box:
        line, steps = low + (high - low) * nodes, (high - low) * shares
        if high - low > 500:
            a, b = np.arcsinh(np.array([low, high]) * 100)
            t = a + (b - a) * nodes
            line, steps = np.sinh(t) / 100, np.cosh(t) / 100 * (b - a) * shares
        lines.append(line)
        weights = np.multiply.outer(weights, steps)
    places = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    if kde.domain == Sphere():
        weights = weights * np.cos(np.radians(places[..., 1])) * np.radians(1) ** 2
    return places, weights


def pdf(kde, places):
    return kde.pdf(places.reshape(-1, kde.dim), tol=0).reshape(places.shape[:-1])


def mass(kde, box, above=(0,)):
    places, weights = rule(kde, box, 4000 if kde.dim == 1 else 120)
    values = pdf(kde, places)
    return np.array([np.sum((weights * values)[values >= height]) for height in above])


def gradient(kde, queries):
    steps = 1e-6 * np.eye(kde.dim)
    return (pdf(kde, queries[:, None] + steps) - pdf(kde, queries[:, None] - steps)) / 2e-6


def mode_heights(kde, box):
    """The peaks of a fine grid, polished by Nelder and Mead's method. The highest comes first."""
    places, _ = rule(kde, box, 4000 if kde.dim == 1 else 60)
    values, heights = pdf(kde, places), []
    edges = ["wrap" if joined else "nearest" for joined in kde._domain.wrapped[: kde.dim]]
    peaks = (values == maximum_filter(values, 3, mode=edges)) & (values > 1e-9 * values.max())
    limits = [(-np.inf, np.inf), (-90, 90)] if kde.domain == Sphere() else None
    for start in places[peaks]:
        simplex = start + 1e-3 * np.vstack([np.zeros(kde.dim), -np.eye(kde.dim)])
        options = {"initial_simplex": simplex, "xatol": 1e-9, "fatol": 1e-15, "maxfev": 2000}
        best = minimize(
            lambda x: -pdf(kde, x), start, method="Nelder-Mead", bounds=limits, options=options
        )
        heights.append(-best.fun)
    heights = np.sort(heights)[::-1]
    return heights[np.append(True, np.diff(np.log(heights)) < -1e-8)]


def half_widths(kde, queries, level, debias, units):
    """The bootstrap with a multiplier for each point, and a whole estimate for each kernel.

    A kernel is debiased by taking away half its derivative in the logarithm of the bandwidth.
    """

    def kernels(factor):
        options = {"bounds": kde.bounds, "domain": kde.domain}
        options["kernel"] = "gaussian" if debias else kde.kernel
        if kde.covariance is None:
            options["bandwidth"] = kde.bandwidth * factor
        else:
            options["covariance"] = kde.covariance * factor**2
        return np.array([KDE([point], **options).pdf(queries, tol=0) for point in kde.points])

    matrix = kernels(1) - (kernels(1.001) - kernels(0.999)) / 0.004 * debias
    centre, log_jacobian = kde.weights @ matrix, kde._domain.log_jacobian(queries)
    stretch = np.ones(len(queries)) if log_jacobian is None else np.exp(log_jacobian)
    multipliers = np.random.default_rng(1).normal(size=(20_000, kde.n)) * kde.weights
    stretch *= units
    suprema = np.abs(multipliers @ (matrix / stretch)).max(axis=1)  # So few rows are not centred.
    return centre, np.quantile(suprema, level) * stretch
