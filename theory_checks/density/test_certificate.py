"""The error that `compress` certifies is never below the true one."""

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore.compression.selection import compress_unchecked
from kdecore.kernels import Gaussian
from kdecore.testing import assert_at_most, kdes, seeds
from theory_checks.checking import library
from theory_checks.density import fourier
from theory_checks.density.cases import small_kdes

pytestmark = pytest.mark.slow

SIZES = st.integers(1, 2)


def difference_weights(kde, core):
    """The signed weights of g − f."""
    return np.bincount(core.indices, core.weights, kde.n) - kde.weights


@library("Certificate, L2", cut=0.1, kde=kdes(min_size=3), size=SIZES, seed=seeds(), examples=40)
def test_l2_certificate(kde, size, seed):
    """‖g − f‖₂/‖f‖₂ ≤ `core.error.l2`, for the Gaussian and flat-top kernels in d ≤ 3."""
    core = compress_unchecked(kde, size=size, method="random", rng=seed)
    assert core.error.certified
    u = (kde.points[:, None] - kde.points) / kde.bandwidth
    overlap = np.exp(-(u**2) / 4) if kde.kernel == Gaussian() else kde.kernel.autocorrelation(u)
    gram, signed = overlap.prod(axis=-1), difference_weights(kde, core)
    squared = (signed @ gram @ signed) / (kde.weights @ gram @ kde.weights)
    assert_at_most(np.sqrt(max(squared, 0)), core.error.l2, atol=1e-7)


@library(
    "Certificate, sup",
    cut=0.25,
    kde=small_kdes(min_size=3, max_dim=2),
    size=SIZES,
    seed=seeds(),
    examples=40,
)
def test_sup_certificate(kde, size, seed):
    """sup|g − f|/sup|f| ≤ `core.error.sup`."""
    core = compress_unchecked(kde, size=size, method="random", rng=seed)
    assert core.error.certified
    factors = fourier.sampled_kernels(kde)[0][..., fourier.PERIOD]

    def peak(weights):
        first = weights[:, None] * factors[:, 0]
        return np.abs(first.sum(axis=0) if kde.dim == 1 else first.T @ factors[:, 1]).max()

    # Half a step from its peak along each axis, f has fallen by this factor at most (Bernstein).
    fall = np.cos(kde.dim * fourier.STEP / kde.bandwidth[0])
    error = peak(difference_weights(kde, core)) * fall / peak(kde.weights)
    assert_at_most(error, core.error.sup, atol=1e-7)
