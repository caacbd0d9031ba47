"""A density estimator for scikit-learn. It needs the `sklearn` extra."""

from kdecore.sklearn.conventions import _Cosine  # noqa: F401  (stored models look for it here)
from kdecore.sklearn.estimator import CoresetKernelDensity

__all__ = ["CoresetKernelDensity"]
