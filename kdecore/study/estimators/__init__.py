"""Classical density estimators, to compare your own with.

Each is a function from a sample of shape `(n, d)` to a density, which is what a `Study` takes.
"""

from kdecore.study.estimators.gaussian import HigherOrderGaussian
from kdecore.study.estimators.histogram import Histogram
from kdecore.study.estimators.kernel import Kernel, Statsmodels
from kdecore.study.estimators.lepski import Lepski
from kdecore.study.estimators.projection import Projection

__all__ = ["HigherOrderGaussian", "Histogram", "Kernel", "Lepski", "Projection", "Statsmodels"]
