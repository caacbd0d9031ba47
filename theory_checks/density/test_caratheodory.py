"""The Carathéodory coreset, and the chain of lemmas behind Proposition 1.

The constants are ours, derived in fourier.py by the paper's arguments.
"""

import itertools

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore.methods import Caratheodory
from kdecore.testing import assert_at_most, between
from theory_checks.checking import reconstructed
from theory_checks.density import fourier
from theory_checks.density.cases import clustered_kdes, small_kdes

pytestmark = pytest.mark.slow

DECAY = between(1, 8)
DERIVATIVES = st.integers(1, 2)
CUTOFFS = between(0.5, 60)
FASTER_DECAY = {"one more power of h": {"extra_power": 1}}
SMOOTHER = {"one more power of 1/T": {"extra_power": 1}}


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
    whole, cut = fourier.sampled_kernels(kde)
    lost = fourier.distance(kde.weights, whole, kde.weights, cut)
    assert_norm_at_most(lost, fourier.cutting_bound(kde, nu) * kde.bandwidth[0] ** extra_power, kde)


def check_truncation(kde, cutoff, gamma, extra_power):
    _, cut = fourier.sampled_kernels(kde)
    lost = fourier.distance(kde.weights, cut, kde.weights, fourier.low_pass(cut, cutoff))
    assert_norm_at_most(
        lost, fourier.truncation_bound(kde, cutoff, gamma) / max(1, cutoff) ** extra_power, kde
    )


@reconstructed("Lemma 3", wrong=FASTER_DECAY, kde=small_kdes(max_size=1), nu=DECAY, examples=50)
def test_cutting_off_a_kernel(kde, nu, extra_power=0):
    """If |κ(u)| ≤ c|u|^−ν, cutting k_h off outside [−1, 1]^d moves it by at most
    c √(2d/(2ν − 1)) ‖κ‖^(d−1) h^(ν − (d+1)/2)."""
    check_cutting(kde, nu, extra_power)


@reconstructed("Lemma 4", wrong=FASTER_DECAY, kde=small_kdes(min_size=2), nu=DECAY, examples=50)
def test_cutting_off_a_kde(kde, nu, extra_power=0):
    """Lemma 3's bound holds for a weighted KDE too."""
    check_cutting(kde, nu, extra_power)


@reconstructed(
    "Lemma 5",
    wrong=SMOOTHER,
    kde=small_kdes(max_size=1),
    cutoff=CUTOFFS,
    gamma=DERIVATIVES,
    examples=50,
)
def test_fourier_tail_of_a_kernel(kde, cutoff, gamma, extra_power=0):
    """Beyond T, the cut-off kernel's Fourier series has norm at most C T^−γ h^(−γ − d/2), with C
    from Leibniz's rule."""
    check_truncation(kde, cutoff, gamma, extra_power)


@reconstructed(
    "Corollary 2",
    wrong=SMOOTHER,
    kde=small_kdes(min_size=2),
    cutoff=CUTOFFS,
    gamma=DERIVATIVES,
    examples=50,
)
def test_fourier_tail_of_a_kde(kde, cutoff, gamma, extra_power=0):
    """Lemma 5's bound holds for a weighted KDE too."""
    check_truncation(kde, cutoff, gamma, extra_power)


@reconstructed(
    "Proposition 1, decomposition",
    wrong={"a cutoff of T/4": {"share": 0.25}},
    kde=clustered_kdes(size=40, max_dim=1),
    cutoff=between(0.5, 20),
    examples=30,
)
def test_error_decomposition(kde, cutoff, share=1):
    """Equation 23: the coreset's KDE is no further from the full one than the sum, for both, of
    the errors of cutting off and of stopping the Fourier series at T.

    The two truncated series are equal, since the coreset matches every moment up to T.
    """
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
