"""Each domain's density straight from its formula, and quadrature rules that suit each."""

import numpy as np

from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere
from tests.naive import axis_images


def kinds(kde):
    return kde.domain if isinstance(kde.domain, tuple) else [kde.domain] * kde.dim


def scale_of(kind, x):
    """The values on the smoothing scale, and that map's slope."""
    with np.errstate(all="ignore"):
        if isinstance(kind, Positive):
            return np.where(x > 0, np.log(x), -np.inf), np.where(x > 0, 1 / x, 0)
        if isinstance(kind, HeavyTailed):
            z = (x - kind.centre) / kind.scale
            return np.arcsinh(z), 1 / (kind.scale * np.sqrt(1 + z * z))
    return x, np.ones_like(x)


def unit_vectors(points):
    lon, lat = np.radians(points.T)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def pdf(kde, queries):
    queries = np.reshape(queries, (-1, kde.dim)).astype(float)
    factors = np.ones(kde.n) if kde.factors is None else kde.factors
    if kde.domain == Sphere():
        kappa = np.radians(kde.bandwidth[0] * factors) ** -2
        cosines = unit_vectors(queries) @ unit_vectors(kde.points).T
        height = kappa / (2 * np.pi * (1 - np.exp(-2 * kappa)))
        return height * np.exp(kappa * (cosines - 1)) @ kde.weights
    terms = 1
    for axis, kind in enumerate(kinds(kde)):
        h = kde.bandwidth[axis] * factors
        x, position = np.unique(queries[:, axis], return_inverse=True)
        (t, slope), centres = scale_of(kind, x), scale_of(kind, kde.points[:, axis])[0]
        depth = kde.kernel.radius * h.max()
        if isinstance(kind, Periodic):
            period = kind.high - kind.low
            turns = int((depth + np.abs(t).max() + np.abs(centres).max()) / period) + 1
            images = centres + period * np.arange(-turns, turns + 1)[:, None]
        else:
            ends = np.array([-np.inf, np.inf]) if kde.bounds is None else kde.bounds[axis]
            images = axis_images(centres, *scale_of(kind, ends)[0], depth)
            slope = slope * ((ends[0] <= x) & (x <= ends[1]))
        u = np.nan_to_num((t[:, None] - images[:, None]) / h, neginf=-1e9)
        terms = terms * (slope[:, None] * kde.kernel.pdf(u).sum(axis=0) / h)[position]
    return terms @ kde.weights


def quadrature(kde, order=200):
    """Nodes in the data's units, and their weights on the smoothing scale and in those units."""
    unit, share = np.polynomial.legendre.leggauss(order)
    if kde.domain == Sphere():
        longitudes = np.linspace(0, 360, 2 * order, endpoint=False)
        rules = [(longitudes, np.full(2 * order, np.pi / order), 1)]
        rules.append((np.degrees(np.arcsin(unit)), share, 1))
    else:
        rules = [_line(kde, axis, kind, unit, share) for axis, kind in enumerate(kinds(kde))]

    def tensor(parts):
        return np.stack(np.meshgrid(*parts, indexing="ij"), -1).reshape(-1, kde.dim)

    smooth = tensor([weights for _, weights, _ in rules]).prod(axis=1)
    own = tensor([weights / slope for _, weights, slope in rules]).prod(axis=1)
    return tensor([nodes for nodes, _, _ in rules]), smooth, own


def _line(kde, axis, kind, unit, share):
    t = scale_of(kind, kde.points[:, axis])[0]
    margin = 8 * kde.bandwidth[axis] * (1 if kde.factors is None else kde.factors.max())
    low, high = t.min() - margin, t.max() + margin
    if isinstance(kind, Periodic):
        low, high = kind.low, kind.high
    elif kde.bounds is not None:
        low, high = np.clip([low, high], *scale_of(kind, kde.bounds[axis])[0])
    nodes = low + (high - low) * (unit + 1) / 2
    if isinstance(kind, Positive):
        nodes = np.exp(nodes)
    elif isinstance(kind, HeavyTailed):
        nodes = kind.centre + kind.scale * np.sinh(nodes)
    return nodes, share * (high - low) / 2, scale_of(kind, nodes)[1]


def errors(kde, other, order=200):
    """The relative L2 and sup errors, on the smoothing scale."""
    nodes, smooth, own = quadrature(kde, order)
    f, g = (each.pdf(nodes, tol=0) * own / smooth for each in (kde, other))
    return np.sqrt(smooth @ (f - g) ** 2 / (smooth @ f**2)), abs(f - g).max() / abs(f).max()
