"""The bandwidth that minimises the upper bound on the worst risk."""

import math
from typing import Any

from kdecore.study.density.estimators.kernel import Kernel
from kdecore.study.density.losses.lp import ISE
from kdecore.study.minimax.upper.risk import upper_bound


def safest_bandwidth(over: Any, n: int, kernel: str) -> float:
    """Return the bandwidth at which a built-in kernel's bound on the worst MISE is least."""
    from scipy.optimize import minimize_scalar

    def bound(log_width: float) -> Any:
        estimator = Kernel(bandwidth=math.exp(log_width), kernel=kernel)
        return upper_bound(estimator, over, n, ISE())

    # The search runs from well below the spacing of the points up to the side of the cube.
    log_spacing = -math.log(n) / over.dim
    found = minimize_scalar(bound, bounds=(log_spacing - 3, 0), options={"xatol": 0.005})
    return math.exp(found.x)
