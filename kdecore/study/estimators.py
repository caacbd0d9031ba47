"""Classical density estimators, to compare your own with.

Each is a function from a sample of shape `(n, d)` to a density, which is what a `Study` takes.
"""

from kdecore.study.density.estimators.gaussian import HigherOrderGaussian
from kdecore.study.density.estimators.histogram import Histogram
from kdecore.study.density.estimators.kernel import Kernel, Statsmodels
from kdecore.study.density.estimators.lepski import Lepski
from kdecore.study.density.estimators.projection import Projection

__all__ = ["HigherOrderGaussian", "Histogram", "Kernel", "Lepski", "Projection", "Statsmodels"]
