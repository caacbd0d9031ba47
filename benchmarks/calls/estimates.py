"""Building a KDE, and its values."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.calls.case import Case, Race, gap_from
from benchmarks.calls.inputs import BANDWIDTH, CHECKED, SEED, cauchy, log_density, skewed
from benchmarks.exact_sums import blocked
from benchmarks.workloads import Array
from kdecore import KDE, Variable, kernels
from kdecore.domains import Periodic, Sphere

QUERIES = 1000
NODES = {1: 1024, 2: 256, 3: 48}


def _rule(rule: str, peer_rule: str, n: int) -> Race:
    x = skewed(n)[:, 0]
    return Race(lambda: KDE(x, bandwidth=rule), lambda: peers.kdepy_bandwidth(x, peer_rule))


def _default_on_cauchy(n: int) -> Race:
    x = cauchy(n)[:, 0]
    return Race(lambda: KDE(x), lambda: peers.kdepy_bandwidth(x, "isj"))


def _default_in_the_plane(n: int) -> Race:
    points = skewed(n, 2)
    return Race(lambda: KDE(points), lambda: [peers.kdepy_bandwidth(x, "isj") for x in points.T])


def _plug_in_matrix(n: int) -> Race:
    points = skewed(n, 2)
    return Race(lambda: KDE(points, covariance="plug-in"))


def _from_scipy(n: int) -> Race:
    from scipy.stats import gaussian_kde

    points = skewed(n, 2)
    theirs = gaussian_kde(points.T)
    return Race(lambda: KDE.from_scipy(theirs).with_points(points), lambda: gaussian_kde(points.T))


def _numpy_pdf(points: Array, queries: Array) -> Array:
    n, d = points.shape
    volume = (BANDWIDTH * np.sqrt(2 * np.pi)) ** d
    return blocked(points / BANDWIDTH, queries / BANDWIDTH, floor=-500) / (n * volume)


def _pdf(d: int, n: int) -> Race:
    points = skewed(n, d)
    queries = skewed(QUERIES, d, draw=1)
    exact = np.exp(log_density(points, queries[:CHECKED]))
    return Race(
        lambda: KDE(points, bandwidth=BANDWIDTH).pdf(queries),
        lambda: _numpy_pdf(points, queries),
        gap_from(exact),
    )


def _pdf_at_own_points(n: int) -> Race:
    points = skewed(n, 2)
    exact = np.exp(log_density(points, points[:CHECKED]))
    return Race(
        lambda: KDE(points, bandwidth=BANDWIDTH).pdf(points),
        lambda: _numpy_pdf(points, points),
        gap_from(exact),
    )


def _logpdf(d: int, n: int) -> Race:
    points = skewed(n, d)
    queries = skewed(QUERIES, d, draw=1)
    return Race(
        lambda: KDE(points, bandwidth=BANDWIDTH).logpdf(queries),
        lambda: np.log(_numpy_pdf(points, queries)),
        gap_from(log_density(points, queries[:CHECKED])),
    )


def _few_rows(n: int) -> Race:
    """n queries of an estimate that is as small as a coreset, and already built."""
    points = skewed(256, 2)
    queries = skewed(n, 2, draw=1)
    kde = KDE(points, bandwidth=BANDWIDTH)
    return Race(lambda: kde.pdf(queries), lambda: _numpy_pdf(points, queries))


def _grid(d: int, n: int, kernel: str = "gaussian") -> Race:
    points = skewed(n, d)
    return Race(
        lambda: KDE(points, bandwidth=BANDWIDTH, kernel=kernel).grid(NODES[d]),
        lambda: peers.kdepy_grid(points, BANDWIDTH, NODES[d], kernel),
    )


def _beside_free_axis(job: Any, n: int) -> Race:
    """Angles that peak at the seam, which is the worst case for a periodic axis."""
    angles = np.random.default_rng(SEED).vonmises(np.pi, 1, n)
    circle = Periodic(-np.pi, np.pi)
    return Race(
        lambda: job(KDE(angles, bandwidth=BANDWIDTH, domain=circle), angles),
        lambda: job(KDE(angles, bandwidth=BANDWIDTH), angles),
    )


def _on_the_sphere(n: int) -> Race:
    places = np.clip(10 * skewed(n, 2), -90, 90)
    return Race(lambda: KDE(places, bandwidth=2, domain=Sphere()).pdf(places[:QUERIES]))


def _variable(n: int) -> Race:
    x = np.random.default_rng(SEED).standard_t(3, n)
    return Race(lambda: KDE(x, bandwidth=Variable()).pdf(x[:QUERIES]))


def _scores(d: int, kernel: str, h: float, n: int) -> Race:
    from sklearn.neighbors import KernelDensity

    from kdecore.sklearn import CoresetKernelDensity

    points = skewed(n, d)
    queries = skewed(200, d, draw=1)

    def scores(estimator: Any) -> float:
        return estimator(bandwidth=h, kernel=kernel).fit(points).score(queries)

    return Race(partial(scores, CoresetKernelDensity), partial(scores, KernelDensity))


def _sklearn_sample(n: int) -> Race:
    from sklearn.neighbors import KernelDensity

    from kdecore.sklearn import CoresetKernelDensity

    points = skewed(1000, 2)
    ours = CoresetKernelDensity().fit(points)
    theirs = KernelDensity().fit(points)
    return Race(partial(ours.sample, n), partial(theirs.sample, n))


def _kernel(n: int) -> Race:
    u = skewed(n)[:, 0]

    def ours() -> tuple[Array, Array]:
        kernel = kernels.resolve("gaussian")
        return kernel.pdf(u), kernels.transform(kernel, u)

    return Race(ours, lambda: (np.exp(-u * u / 2) / np.sqrt(2 * np.pi), np.exp(-u * u / 2)))


def _rule_case(rule: str, peer_rule: str) -> Case:
    prepare = partial(_rule, rule, peer_rule)
    return Case(f'KDE, "{rule}"', prepare, ("KDE",), 100, 10**5, f"KDEpy's {peer_rule}")


def _scores_case(d: int, kernel: str, h: float) -> Case:
    name = f"CoresetKernelDensity.score, {d}-d, {kernel}, bandwidth {h:g}"
    methods = ("fit", "score", "score_samples")
    covers = tuple(f"sklearn.CoresetKernelDensity.{method}" for method in methods)
    prepare = partial(_scores, d, kernel, h)
    return Case(name, prepare, covers, 200, 5000, "scikit-learn", limit=1)


NUMPY = "blocked NumPy"
FREE = "the same on a free axis"
CASES = [
    _rule_case("auto", "isj"),
    _rule_case("isj", "isj"),
    _rule_case("sj", "isj"),
    _rule_case("cv", "isj"),
    _rule_case("silverman", "silverman"),
    Case('KDE, "auto", Cauchy', _default_on_cauchy, ("KDE",), 100, 10**5, "KDEpy's isj"),
    Case('KDE, "auto", 2-d', _default_in_the_plane, ("KDE",), 100, 10**5, "KDEpy's isj twice"),
    Case("KDE, plug-in matrix, 2-d", _plug_in_matrix, ("KDE",), 100, 10**5),
    Case("KDE.from_scipy", _from_scipy, ("KDE.from_scipy", "KDE.with_points"), 100, 10**5, "SciPy"),
    Case("KDE.pdf, 1-d", partial(_pdf, 1), ("KDE.pdf",), 100, 20_000, NUMPY),
    Case("KDE.pdf, 3-d", partial(_pdf, 3), ("KDE.pdf",), 100, 20_000, NUMPY),
    Case("KDE.pdf, 12-d", partial(_pdf, 12), ("KDE.pdf",), 100, 10_000, NUMPY),
    Case("KDE.pdf at its own points, 2-d", _pdf_at_own_points, (), 100, 20_000, NUMPY, 20_000),
    Case("KDE.pdf of 256 rows, n queries", _few_rows, (), 1, 30_000, NUMPY),
    Case("KDE.logpdf, 2-d", partial(_logpdf, 2), ("KDE.logpdf",), 100, 20_000, NUMPY),
    Case("KDE.logpdf, 12-d", partial(_logpdf, 12), ("KDE.logpdf",), 100, 5000, NUMPY),
    Case("KDE.grid, 1-d", partial(_grid, 1), ("KDE.grid",), 100, 300_000, "KDEpy"),
    Case("KDE.grid, 2-d", partial(_grid, 2), ("KDE.grid",), 100, 300_000, "KDEpy"),
    Case("KDE.grid, 3-d", partial(_grid, 3), ("KDE.grid",), 100, 100_000, "KDEpy"),
    Case(
        "KDE.grid, 1-d, Epanechnikov",
        partial(_grid, 1, kernel="epanechnikov"),
        (),
        100,
        300_000,
        "KDEpy",
    ),
    Case(
        "KDE.grid, periodic",
        partial(_beside_free_axis, lambda kde, angles: kde.grid()),
        (),
        100,
        10**5,
        FREE,
        limit=1.5,
    ),
    Case(
        "KDE.pdf at its own points, periodic",
        partial(_beside_free_axis, lambda kde, angles: kde.pdf(angles)),
        (),
        100,
        10**5,
        FREE,
        limit=1.5,
    ),
    Case("KDE.pdf on the sphere", _on_the_sphere, (), 100, 20_000),
    Case("KDE.pdf under Variable, Student's t", _variable, (), 100, 50_000),
    _scores_case(2, "gaussian", 0.15),
    _scores_case(10, "gaussian", 0.001),
    _scores_case(1, "tophat", 10),
    Case(
        "CoresetKernelDensity.sample",
        _sklearn_sample,
        ("sklearn.CoresetKernelDensity.sample",),
        100,
        10**5,
        "scikit-learn",
    ),
    Case(
        "A kernel and its transform",
        _kernel,
        ("kernels.resolve", "kernels.transform"),
        100,
        10**5,
        "NumPy",
    ),
]
