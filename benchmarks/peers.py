"""The other libraries, each called as its manual advises. They are imported on first use.

The L2 distance between two Gaussian KDEs is the MMD of the kernel exp(-r² / 4h²), so the
compressors are given that kernel.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.workloads import Array, Indices

PACKAGES = (
    "goodpoints",
    "coreax",
    "jax",
    "KDEpy",
    "triples",
    "sympy",
    "z3-solver",
    "pyrecombine",
    "scikit-learn",
    "hypothesis",
    "getdist",
    "arviz",
)

_KDEPY_NAMES = {"epanechnikov": "epa", "triangular": "tri"}
"""KDEpy's names for kernels, where they differ from ours."""


def compress_plus_plus(points: Array, h: float, g: int, seed: int = 0) -> Indices:
    """The √n rows of goodpoints' Compress++, with oversampling `g`."""
    from goodpoints.compress import compresspp_kt

    return compresspp_kt(points, b"gaussian", k_params=np.array([4 * h * h]), g=g, seed=seed)


def refined(points: Array, h: float, means: Array, rows: Indices) -> Indices:
    """The rows after goodpoints' `refine_X`, given the kernel mean at every row.

    It moves each row in turn to the one, among all the points, that lowers the MMD most.
    """
    from goodpoints.kt import refine_X

    def kernel(a: Array, b: Array) -> Array:
        if a is b:  # `refine_X` asks for the diagonal in this way.
            return np.ones(len(a))
        return np.exp(cdist(a, b, "sqeuclidean")[0] / (-4 * h * h))

    return refine_X(points, rows, kernel, meanK=means)


def recombination_thinning(
    points: Array, h: float, means: Array, size: int, seed: int
) -> tuple[Indices, Array]:
    """The rows and weights of goodpoints' `recomb_thin`, given the kernel mean at every row."""
    import jax
    from goodpoints.jax.recomb_thin import recomb_thin
    from goodpoints.jax.sliceable_points import SliceablePoints

    with jax.enable_x64():
        rows = {"p": points / (2 * h), "shift": means - means.mean() / 2}
        sliceable = SliceablePoints(jax.tree.map(jax.numpy.asarray, rows))
        equal, rng = np.full(len(points), 1 / len(points)), np.random.default_rng(seed)
        weights, kept = recomb_thin(_centred_kernel, sliceable, equal, rng, out_size=size)
    return kept, weights[kept]


def _centred_kernel(x: Any, y: Any) -> Any:
    """`recomb_thin` asks for a kernel whose mean over the data is zero."""
    from jax import numpy as jnp

    return jnp.exp(-((x.get("p") - y.get("p")) ** 2).sum(-1)) - x.get("shift") - y.get("shift")


def k_means(points: Array, size: int, seed: int) -> Any:
    """scikit-learn's k-means, fitted to at most 128 rows for each centre."""
    from sklearn.cluster import KMeans

    return KMeans(size, n_init=1, random_state=seed).fit(points[: 128 * size])


def coreax_herding(points: Any, h: float, size: int) -> Callable[[], Indices]:
    """A call, already compiled, that gives the rows of coreax's kernel herding in their order."""
    import equinox
    from coreax import Data
    from coreax.kernels import SquaredExponentialKernel
    from coreax.solvers import KernelHerding

    # Blocks of 64 were the fastest of those tried, and half as fast again as no blocks.
    solver = KernelHerding(size, SquaredExponentialKernel(math.sqrt(2) * h), block_size=64)
    rows: Any = equinox.filter_jit(lambda data: solver.reduce(data)[0].unweighted_indices)
    compiled = rows.lower(Data(points)).compile()
    return lambda: np.asarray(compiled(Data(points)), dtype=np.intp)


def kdepy_grid(points: Array, h: float, nodes: int, kernel: str) -> tuple[Array, Array]:
    """The nodes of KDEpy's FFTKDE as rows, and the density at each."""
    from KDEpy import FFTKDE

    # KDEpy's kernels are radial. In the maximum norm, its box is our product of boxes.
    norm = math.inf if kernel == "box" else 2
    estimate = FFTKDE(kernel=_KDEPY_NAMES.get(kernel, kernel), bw=h, norm=norm).fit(points)
    grid, values = estimate.evaluate(nodes if points.shape[1] == 1 else (nodes,) * points.shape[1])
    return grid.reshape(len(values), -1), values


def statsmodels_grid(points: Array, h: float, nodes: int, kernel: str) -> tuple[Array, Array]:
    """The same from statsmodels, whose FFT is for the Gaussian kernel on a line."""
    from statsmodels.nonparametric.kde import KDEUnivariate

    estimate = KDEUnivariate(points[:, 0]).fit(kernel=kernel[:3], bw=h, gridsize=nodes)
    return estimate.support[:, None], estimate.density


def scipy_pdf(points: Array, h: float, queries: Array) -> Array:
    """SciPy scales its kernel by the data's covariance, so `points` must be whitened."""
    from scipy.stats import gaussian_kde

    return gaussian_kde(points.T, bw_method=h)(queries.T)


def sklearn_pdf(points: Array, h: float, queries: Array) -> Array:
    from sklearn.neighbors import KernelDensity

    return np.exp(KernelDensity(bandwidth=h, rtol=1e-6).fit(points).score_samples(queries))


def kdepy_bandwidth(x: Array, rule: str) -> float:
    from KDEpy.bw_selection import improved_sheather_jones, silvermans_rule

    return {"silverman": silvermans_rule, "isj": improved_sheather_jones}[rule](x[:, None])


def sklearn_logistic(X: Array, y: Any) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=1.0).fit(X, y)


def pyrecombine_rows(features: Array) -> tuple[Indices, Array]:
    from pyrecombine import recombine

    indices, weights = recombine(features, weights=np.ones(len(features)))
    return indices.astype(np.intp), weights


def getdist_density(sample: Array, nodes: Array) -> Array:
    """GetDist's default, which corrects its bias and so is not a plain KDE."""
    from getdist import MCSamples, chains

    chains.print_load_details = False
    samples = MCSamples(samples=sample[:, None], names=["x"], sampler="uncorrelated")
    density = samples.get1DDensity("x")
    density.normalize()
    return np.asarray(density.Prob(nodes))


def arviz_density(sample: Array, nodes: Array) -> Array:
    import arviz

    grid, density = arviz.kde(sample)
    return np.interp(nodes, grid, density, left=0, right=0)


def scipy_bandwidth(sample: Array) -> float:
    from scipy.stats import gaussian_kde

    return math.sqrt(gaussian_kde(sample).covariance[0, 0])
