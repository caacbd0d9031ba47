"""The bandwidth that minimises the upper bound on the worst risk."""

import math
from typing import Any

from kdecore.study.density.estimators.kernel import Kernel
from kdecore.study.density.losses.lp import ISE
from kdecore.study.minimax.upper.risk import upper_bound

_LOG_RANGE_BELOW_SPACING = 3
"""The search runs from exp(-this) times the points' spacing up to the cube's side."""


def safest_bandwidth(over: Any, n: int, kernel: str) -> float:
    """Return the bandwidth at which a built-in kernel's bound on the worst MISE is least."""
    from scipy.optimize import minimize_scalar

    def bound(log_width: float) -> Any:
        estimator = Kernel(bandwidth=math.exp(log_width), kernel=kernel)
        return upper_bound(estimator, over, n, ISE())

    log_spacing = -math.log(n) / over.dim
    least_log_width = log_spacing - _LOG_RANGE_BELOW_SPACING
    found = minimize_scalar(bound, bounds=(least_log_width, 0), options={"xatol": 0.005})
    return math.exp(found.x)
