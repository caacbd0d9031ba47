"""Proved upper bounds on the worst risk of a linear estimator, at the given n.

The bounds include the errors of truncating series and of using grids. They leave out only
floating-point rounding. An estimator is described by a `Factor` for each axis.
"""

from kdecore.study.minimax.upper.risk import upper_bound
from kdecore.study.minimax.upper.tuning import safest_bandwidth

__all__ = ["safest_bandwidth", "upper_bound"]
