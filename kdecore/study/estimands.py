"""What a study may estimate in place of the density, for its `estimand`.

Each is a function from a target to a number, or to a function of x.
"""

from kdecore.study.density.estimands.cdf import CDF
from kdecore.study.density.estimands.derivative import Derivative
from kdecore.study.density.estimands.integrals import Energy, Entropy
from kdecore.study.density.estimands.mode import Mode

__all__ = ["CDF", "Derivative", "Energy", "Entropy", "Mode"]
