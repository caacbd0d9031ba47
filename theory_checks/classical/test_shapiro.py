"""Shapiro's cyclic inequality, which is true for 12 terms and fails narrowly for 14."""

import numpy as np
import pytest

from kdecore.testing import Positive
from theory_checks.checking import classical

pytestmark = pytest.mark.slow


def shapiro(x):
    n, twice = len(x), np.concatenate([x, x])
    return n / 2, (x / (twice[1 : n + 1] + twice[2 : n + 2])).sum()


@classical("Shapiro, n = 12", x=Positive(12), cut=1e-4, proving=0.5)
def test_twelve_terms(x):
    """n/2 ≤ Σ x_i/(x_(i+1) + x_(i+2)) for 12 positive numbers on a circle."""
    return shapiro(x)


@classical("Shapiro, n = 14", x=Positive(14), false=True)
def test_fourteen_terms(x):
    """The same holds for 14 numbers. The search is given no hint."""
    return shapiro(x)
