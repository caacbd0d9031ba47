"""Slow, obvious versions of the library's fast paths."""

import numpy as np
from scipy.signal import fftconvolve
from scipy.special import logsumexp

from kdecore import kernels


def axis_images(x, low, high, depth):
    """Every mirror image of x (itself included), out to `depth`, along a new first axis."""
    if np.isinf(low) or np.isinf(high):
        return np.array([x] + [2 * wall - x for wall in (low, high) if np.isfinite(wall)])
    period = 2 * (high - low)
    shifts = period * np.arange(-int(depth / period) - 2, int(depth / period) + 3)
    return np.concatenate([x + shifts[:, None], 2 * low - x + shifts[:, None]])


def _differences(kde, a, b):
    """a_i - b_j in bandwidths, with shape (len(a), len(b), d)."""
    gaps = a[:, None, :] - b[None, :, :]
    if kde.covariance is None:
        return gaps / kde.bandwidth
    return gaps @ np.linalg.inv(np.linalg.cholesky(kde.covariance)).T


def _volume(kde):
    if kde.covariance is None:
        return np.prod(kde.bandwidth)
    return np.sqrt(np.linalg.det(kde.covariance))


def _matrix(kde, function, a, b):
    """The product over the axes of a function of a_i - b_j, summed over the images of b_j."""
    if kde.bounds is None:
        return np.prod(function(_differences(kde, a, b)), axis=2)
    product = 1
    for axis, (h, (low, high)) in enumerate(zip(kde.bandwidth, kde.bounds, strict=True)):
        images = axis_images(b[:, axis], low, high, 2 * kde.kernel.radius * h)
        x, position = np.unique(a[:, axis], return_inverse=True)
        product = product * sum(function((x[:, None] - image) / h) for image in images)[position]
    return product


def pdf(kde, queries):
    queries = np.reshape(queries, (-1, kde.dim))
    values = _matrix(kde, kde.kernel.pdf, queries, kde.points) @ kde.weights / _volume(kde)
    if kde.bounds is not None:
        values *= ((kde.bounds[:, 0] <= queries) & (queries <= kde.bounds[:, 1])).all(axis=1)
    return values


def gaussian_logpdf(kde, queries):
    exponents = -0.5 * (_differences(kde, queries, kde.points) ** 2).sum(axis=2)
    constant = np.log(_volume(kde)) + kde.dim * np.log(2 * np.pi) / 2
    return logsumexp(exponents, b=kde.weights, axis=1) - constant


def autocorrelation(kernel, u):
    """k * k up to a factor. Extended precision lets a quadratic form resolve errors of 1e-9."""
    u = np.asarray(u, dtype=np.longdouble)
    if isinstance(kernel, kernels.Gaussian):
        return np.exp(-(u**2) / 4)
    if isinstance(kernel, kernels.FlatTop):
        omega = (np.arange(256) + 0.5) / 128
        values, near = np.zeros_like(u), np.abs(u) < 400
        angles = u[near].astype(np.longdouble if near.sum() < 20_000 else float)
        values[near] = np.cos(angles[:, None] * omega) @ kernel.transform(omega) ** 2
        return values
    t = np.linspace(-kernel.radius, kernel.radius, 2**19 + 1)
    table = fftconvolve(kernel.pdf(t), kernel.pdf(t))
    return np.interp(u.astype(float), np.linspace(2 * t[0], 2 * t[-1], len(table)), table, 0, 0)


def l2_error(kde, core):
    """‖g - f‖₂ / ‖f‖₂ by the quadratic form."""
    points = kde.points.astype(np.longdouble)
    gram = _matrix(kde, lambda u: autocorrelation(kde.kernel, u), points, points)
    full = kde.weights.astype(np.longdouble)
    difference = -full
    difference[core.indices] += core.weights
    return float(np.sqrt(abs(difference @ gram @ difference) / (full @ gram @ full)))


def largest(function, kde, starts=6, spread=1.5, draws=30):
    """The largest |function| that a search around the data finds: never above the true one."""
    rng = np.random.default_rng(0)
    root = np.diag(kde.bandwidth) if kde.covariance is None else np.linalg.cholesky(kde.covariance)
    low, high = (-np.inf, np.inf) if kde.bounds is None else kde.bounds.T

    def near(centres, width, count):
        steps = rng.normal(size=(len(centres), count, kde.dim)) * width @ root.T
        steps[:, 0] = 0
        places = np.clip(centres[:, None] + steps, low, high)
        return places, np.abs(function(places.reshape(-1, kde.dim))).reshape(len(centres), count)

    places, values = near(kde.points, spread, draws * kde.dim)
    centres = places.reshape(-1, kde.dim)[np.argsort(values.ravel())[-starts:]]
    for width in 0.5 ** np.arange(1, 9):
        places, values = near(centres, width, 12 * kde.dim)
        centres = places[np.arange(len(centres)), values.argmax(axis=1)]
    return values.max()


def sup_error(kde, core):
    """sup|g - f| / sup|f| by search, on the exact sums (which are tested against `pdf` above)."""
    gap = largest(lambda x: core.kde.pdf(x, tol=0) - kde.pdf(x, tol=0), kde)
    return gap / largest(lambda x: kde.pdf(x, tol=0), kde)


class Cosine:
    """A smooth kernel written outside the package."""

    name = "cosine"
    radius = 1 / np.sqrt(1 - 8 / np.pi**2)

    def pdf(self, u):
        t = np.abs(u) / self.radius
        return (t <= 1) * np.cos(np.pi * t / 2) * np.pi / (4 * self.radius)


class Trapezium:
    """Another, with a kink that falls between the knots of any table."""

    radius = 2.0

    def pdf(self, u):
        return np.clip((2 - np.abs(u)) / 1.3, 0, 1) / 2.7
