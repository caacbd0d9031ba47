"""The flat-top kernel of Theorem 2: its mass, its moments and its decay."""

import numpy as np
import pytest
from hypothesis import strategies as st

from kdecore.kernels import FlatTop, Gaussian, transform
from kdecore.testing import assert_at_most, between
from theory_checks.checking import reconstructed

# The kernel has no frequency above 2, so sums on any lattice finer than π are exact integrals.
LATTICES = {"step": between(0.5, 2), "shift": between(0, 1)}


def damped_moment(kernel, order, step, shift):
    """∫u^order κ(u) exp(−u²/200) du, as a part of the same integral of the absolute value.

    The damping keeps rounding in the far tail from swamping the sum. It averages the transform's
    derivative over frequencies of about 0.1, which changes a flat top by about exp(−50).
    """
    u = step * (np.arange(-200, 200) + shift)
    terms = u**order * kernel.pdf(u) * np.exp(-(u**2) / 200)
    return terms.sum() / np.abs(terms).sum()


@reconstructed(
    "Theorem 2, mass", examples=30, wrong={"a kernel 1% too wide": {"width": 1.01}}, **LATTICES
)
def test_unit_mass(step, shift, width=1):
    """The flat-top kernel integrates to 1."""
    u = step * (np.arange(-800, 800) + shift)
    assert step * FlatTop().pdf(u / width).sum() == pytest.approx(1, abs=1e-9)


@reconstructed(
    "Theorem 2, moments",
    examples=30,
    wrong={"the Gaussian kernel": {"kernel": Gaussian()}},
    kernel=FlatTop(),
    order=st.integers(1, 6),
    **LATTICES,
)
def test_moments_vanish(order, step, shift, kernel):
    """The flat-top kernel's moments vanish (orders 1 to 6)."""
    assert damped_moment(kernel, order, step, shift) == pytest.approx(0, abs=1e-8)


@reconstructed("Theorem 2, decay", cut=0.02)
def test_decay():
    """|u|^j |κ(u)| ≤ ‖ψ^(j)‖₁/2π, where ψ is the flat-top kernel's transform (j = 1 to 4).

    Integrate by parts j times. Finite differences can only understate the norm.
    """
    omega, step = np.linspace(-2.5, 2.5, 2501, retstep=True)
    psi = transform(FlatTop(), omega)
    u = np.geomspace(0.01, 300, 2000)
    heights = np.abs(FlatTop().pdf(u))
    for order in range(1, 5):
        norm = np.abs(np.diff(psi, order)).sum() / step ** (order - 1)
        assert_at_most(u**order * heights, norm / (2 * np.pi))
