"""The Carathéodory coreset, and the chain of lemmas behind Proposition 1.

The constants are ours, derived in fourier.py by the paper's arguments.
"""

import itertools

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import beta

from kdecore.methods import Caratheodory
from kdecore.testing import assert_at_most, between
from theory_checks.checking import reconstructed
from theory_checks.density import fourier
from theory_checks.density.cases import clustered_kdes, small_kdes

pytestmark = pytest.mark.slow

DECAY = between(1, 5)
FASTER_DECAY = {"a further factor h^0.1": {"extra_power": 0.1}}
SMOOTHER = {"a further factor T^−0.3": {"extra_power": 0.3}}


def paper_coreset(kde, cutoff):
    return Caratheodory(cutoff=cutoff, period=4.0).select_fixed(kde, np.random.default_rng(0))


def moments(points, weights, cutoff):
    """Σ w_i exp(iω·x_i) for every ω in (π/2)Z^d with |ω|_∞ ≤ T."""
    top = int(2 * cutoff / np.pi)
    lattice = list(itertools.product(range(-top, top + 1), repeat=points.shape[1]))
    return np.exp(0.5j * np.pi * np.array(lattice) @ points.T) @ weights


def assert_norm_at_most(norm, bound, kde):
    assert_at_most(norm, bound, atol=1e-6 * fourier.kernel_norm(kde))


@reconstructed(
    "Equation 4",
    examples=30,
    wrong={"a cutoff of T/2": {"share": 0.5}},
    kde=clustered_kdes(size=200),
    cutoff=between(0.5, 8),
)
def test_moments_match(kde, cutoff, share=1):
    """The coreset has the sample's mean of exp(iω·x) for every ω in (π/2)Z^d with |ω|_∞ ≤ T."""
    core = paper_coreset(kde, share * cutoff)
    kept = moments(kde.points[core.indices], core.weights, cutoff)
    np.testing.assert_allclose(kept, moments(kde.points, kde.weights, cutoff), rtol=0, atol=1e-8)


@reconstructed(
    "Equation 4, size",
    wrong={"a cutoff of 3T": {"share": 3}},
    kde=clustered_kdes(size=300),
    cutoff=between(0.5, 8),
    examples=30,
)
def test_size_bound(kde, cutoff, share=1):
    """The coreset has at most 2(1 + 4T/π)^d + 1 points."""
    size = paper_coreset(kde, share * cutoff).size
    assert_at_most(size, 2 * (1 + 4 * cutoff / np.pi) ** kde.dim + 1)


def check_cutting(kde, nu, extra_power):
    """For the KDE's own kernel, and for (1 + u²)^(−ν/2) cut off sharply, which makes it tight."""
    h = kde.bandwidth[0]
    offsets = fourier.LINE - kde.points[:, :, None]
    slow = (1 + (offsets / h) ** 2) ** (-nu / 2) / h
    # One more step is kept, so that the sum over the tail is below its integral.
    sharp = slow * (np.abs(offsets) <= 1 + fourier.STEP)
    own = fourier.tail_constant(kde, nu), fourier.derivative_norm(kde.kernel, 0)
    for (whole, cut), (c, norm) in [
        (fourier.sampled_kernels(kde), own),
        ((slow, sharp), (1, np.sqrt(beta(1 / 2, nu - 1 / 2)))),
    ]:
        lost = fourier.distance(kde.weights, whole, kde.weights, cut)
        bound = fourier.cutting_bound(c, nu, norm, h, kde.dim) * h**extra_power
        assert_norm_at_most(lost, bound, kde)


def check_truncation(kde, extra_power):
    _, cut = fourier.sampled_kernels(kde)
    for cutoff in np.array([0.3, 0.6, 1, 1.4, 3, 10]) / kde.bandwidth[0]:
        lost = fourier.distance(kde.weights, cut, kde.weights, fourier.low_pass(cut, cutoff))
        bounds = np.array([fourier.truncation_bound(kde, cutoff, gamma) for gamma in (1, 2)])
        assert_norm_at_most(lost, bounds / max(1, cutoff) ** extra_power, kde)


@reconstructed("Lemma 3", wrong=FASTER_DECAY, kde=small_kdes(max_size=1), nu=DECAY, examples=50)
def test_cutting_off_a_kernel(kde, nu, extra_power=0):
    """If |κ(u)| ≤ c|u|^−ν, cutting k_h off outside [−1, 1]^d moves it by at most
    c √(2d/(2ν − 1)) ‖κ‖^(d−1) h^(ν − (d+1)/2)."""
    check_cutting(kde, nu, extra_power)


@reconstructed("Lemma 4", wrong=FASTER_DECAY, kde=small_kdes(min_size=2), nu=DECAY, examples=50)
def test_cutting_off_a_kde(kde, nu, extra_power=0):
    """Lemma 3's bound holds for a weighted KDE too."""
    check_cutting(kde, nu, extra_power)


@reconstructed("Lemma 5", wrong=SMOOTHER, kde=small_kdes(max_size=1), examples=25)
def test_fourier_tail_of_a_kernel(kde, extra_power=0):
    """Beyond T, the cut-off kernel's Fourier series has norm at most C T^−γ h^(−γ − d/2), with C
    from Leibniz's rule. γ is 1 or 2, and Th is 0.3 to 10."""
    check_truncation(kde, extra_power)


@reconstructed("Corollary 2", wrong=SMOOTHER, kde=small_kdes(min_size=2), examples=25)
def test_fourier_tail_of_a_kde(kde, extra_power=0):
    """Lemma 5's bound holds for a weighted KDE too."""
    check_truncation(kde, extra_power)


@reconstructed(
    "Proposition 1, decomposition",
    wrong={"a cutoff of T/4": {"share": 0.25}},
    kde=clustered_kdes(size=40, max_dim=1),
    reach=st.sampled_from([2, 0.03, 0.1, 0.3, 1, 4]),
    examples=30,
)
def test_error_decomposition(kde, reach, share=1):
    """Equation 23: the coreset's KDE is no further from the full one than the sum, for both, of
    the errors of cutting off and of stopping the Fourier series at T.

    The two truncated series are equal, since the coreset matches every moment up to T. The
    errors fall from the kernel's norm to nothing as Th, which is `reach`, runs from 0.03 to 4.
    """
    cutoff = reach / kde.bandwidth[0]
    core = paper_coreset(kde, share * cutoff)
    whole, cut = fourier.sampled_kernels(kde)
    smooth = fourier.low_pass(cut, cutoff)
    four_terms = sum(
        fourier.distance(weights, before[rows], weights, after[rows])
        for rows, weights in [(slice(None), kde.weights), (core.indices, core.weights)]
        for before, after in [(whole, cut), (cut, smooth)]
    )
    error = fourier.distance(kde.weights, whole, core.weights, whole[core.indices])
    assert_norm_at_most(error, four_terms, kde)


def test_cutoff_function_is_as_the_bounds_assume():
    x, step = np.linspace(-2, 2, 40_001, retstep=True)
    phi = fourier.cutoff_function(x)
    assert np.all(phi[np.abs(x) <= 1] == 1)
    assert np.all(phi[np.abs(x) >= 1.5] == 0)
    for order, bound in enumerate(fourier.CUTOFF_DERIVATIVES):
        assert_at_most(np.abs(np.diff(phi, order)) / step**order, bound, rtol=1e-6)
