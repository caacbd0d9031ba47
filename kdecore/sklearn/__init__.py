"""A density estimator for scikit-learn. It needs the `sklearn` extra."""

from kdecore import _migrations
from kdecore.sklearn.estimator import CoresetKernelDensity

__all__ = ["CoresetKernelDensity"]
__getattr__ = _migrations.former_names(__name__)
