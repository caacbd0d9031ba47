"""Questions of a density: probabilities, quantiles, levels, modes, draws and bands."""

from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import ndtr

from benchmarks import peers
from benchmarks.calls.case import Case, Race, gap_from
from benchmarks.calls.inputs import BANDWIDTH, SEED, skewed
from benchmarks.workloads import Array
from kdecore import KDE, Variable

QUERIES = 100
LEVELS = np.arange(0.5, QUERIES) / QUERIES
MASS = 0.9
RESAMPLES = 1000
_NODES = {1: 1024, 2: 256}


def _fit(points: Array) -> KDE:
    """Each run builds its own estimate, since one keeps what it has computed."""
    return KDE(points, bandwidth=BANDWIDTH)


def _on_grid(points: Array) -> tuple[Array, Array]:
    return peers.kdepy_grid(points, BANDWIDTH, _NODES[points.shape[1]], "gaussian")


def _numpy_cdf(x: Array, queries: Array) -> Array:
    return np.array([ndtr((query - x) / BANDWIDTH).mean() for query in queries])


def _cdf(n: int) -> Race:
    x = skewed(n)[:, 0]
    queries = np.linspace(-2, 5, QUERIES)
    exact = _numpy_cdf(x, queries[:20])

    def by_grid() -> Array:
        nodes, values = _on_grid(x[:, None])
        masses = values / values.sum()
        return np.interp(queries, nodes[:, 0], np.cumsum(masses) - masses / 2)

    return Race(lambda: _fit(x).cdf(queries), by_grid, gap_from(exact))


def _ppf(n: int) -> Race:
    x = skewed(n)[:, 0]

    def by_grid() -> Array:
        nodes, values = _on_grid(x[:, None])
        masses = values / values.sum()
        return np.interp(LEVELS, np.cumsum(masses) - masses / 2, nodes[:, 0])

    def error(quantiles: Array) -> float:
        return float(np.abs(_numpy_cdf(x, quantiles[::10]) - LEVELS[::10]).max())

    return Race(lambda: _fit(x).ppf(LEVELS), by_grid, error)


def _probability(n: int) -> Race:
    points = skewed(n, 2)

    def by_terms() -> float:
        masses = ndtr((2 - points) / BANDWIDTH) - ndtr(-points / BANDWIDTH)
        return masses.prod(axis=1).mean()

    return Race(lambda: _fit(points).probability([(0, 2), (0, 2)]), by_terms)


def _level(n: int) -> Race:
    points = skewed(n, 2)

    def by_grid() -> float:
        heights = np.sort(_on_grid(points)[1])[::-1]
        return heights[np.searchsorted(np.cumsum(heights), MASS * heights.sum())]

    return Race(lambda: _fit(points).level(MASS), by_grid)


def _level_in_six(n: int) -> Race:
    points = skewed(n, 6)
    return Race(lambda: KDE(points, bandwidth=0.4).level(MASS))


def _level_of_nested_samples(n: int) -> Race:
    """The weights of nested sampling fall as the likelihood does, to 1e-300."""
    rng = np.random.default_rng(SEED)
    radii = np.geomspace(37, 0.01, n)
    angles = rng.uniform(0, 2 * np.pi, n)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    weights = radii**2 * np.exp(-(radii**2) / 2)
    return Race(lambda: KDE(points, weights=weights, bandwidth=Variable()).level(MASS))


def _modes(n: int) -> Race:
    points = skewed(n, 2)

    def by_grid() -> Array:
        nodes, values = _on_grid(points)
        surface = values.reshape(_NODES[2], _NODES[2])
        return nodes[ndimage.maximum_filter(surface, 3).ravel() == values]

    return Race(lambda: _fit(points).modes(), by_grid)


def _gradient(n: int) -> Race:
    points = skewed(n, 2)
    queries = skewed(QUERIES, 2, draw=1)

    def at(query: Array) -> Array:
        offsets = (points - query) / BANDWIDTH
        terms = np.exp(-np.einsum("ij,ij->i", offsets, offsets) / 2)
        return terms @ offsets / (2 * np.pi * n * BANDWIDTH**3)

    exact = np.array([at(query) for query in queries[:10]])
    return Race(
        lambda: _fit(points).gradient(queries),
        lambda: np.array([at(query) for query in queries]),
        gap_from(exact),
    )


def _sample(n: int) -> Race:
    points = skewed(10_000, 2)
    kde = _fit(points)
    rng = np.random.default_rng(SEED)

    def by_hand() -> Array:
        return points[rng.integers(len(points), size=n)] + BANDWIDTH * rng.normal(size=(n, 2))

    return Race(partial(kde.sample, n, rng=rng), by_hand)


def _slices(n: int) -> Race:
    points = skewed(n, 3)
    kde = _fit(points)

    def by_hand() -> tuple[Array, ...]:
        weights = np.exp(-((points[:, 2] / BANDWIDTH) ** 2) / 2)
        return points[:, :2].copy(), weights / weights.sum(), points[:, 0].copy()

    return Race(lambda: (kde.conditional({2: 0.0}), kde.marginal([0])), by_hand)


def _band(n: int) -> Race:
    x = skewed(n)[:, 0]
    queries = np.linspace(-1.5, 3, QUERIES)
    rng = np.random.default_rng(SEED)

    def by_bootstrap() -> float:
        """Counts in narrow bins are resampled, so that a resample does not visit every row."""
        counts, edges = np.histogram(x, 1024)
        centres = (edges[1:] + edges[:-1]) / 2
        terms = np.exp(-(((centres[:, None] - queries) / BANDWIDTH) ** 2) / 2)
        curves = rng.multinomial(n, counts / n, RESAMPLES) @ terms
        scores = np.abs(curves - counts @ terms) / curves.std(axis=0)
        return np.quantile(scores.max(axis=1), 0.95)

    return Race(lambda: _fit(x).band(queries), by_bootstrap)


GRID = "KDEpy's grid and NumPy"
CASES = [
    Case("KDE.cdf", _cdf, ("KDE.cdf",), 100, 10**5, GRID),
    Case("KDE.ppf", _ppf, ("KDE.ppf",), 100, 10**5, GRID),
    Case("KDE.probability, 2-d", _probability, ("KDE.probability",), 100, 10**5, "NumPy"),
    Case("KDE.level, 2-d", _level, ("KDE.level",), 100, 10**5, GRID),
    Case("KDE.level, 6-d", _level_in_six, (), 100, 10**4),
    Case("KDE.level under Variable, nested samples", _level_of_nested_samples, (), 1000, 10**4),
    Case("KDE.modes, 2-d", _modes, ("KDE.modes",), 100, 10**5, GRID),
    Case("KDE.gradient, 2-d", _gradient, ("KDE.gradient",), 100, 20_000, "NumPy"),
    Case("KDE.sample, 2-d", _sample, ("KDE.sample",), 100, 10**5, "NumPy"),
    Case(
        "KDE.conditional and marginal",
        _slices,
        ("KDE.conditional", "KDE.marginal"),
        100,
        10**5,
        "NumPy",
    ),
    Case("KDE.band", _band, ("KDE.band",), 1000, 10**5, "a binned bootstrap in NumPy"),
]
