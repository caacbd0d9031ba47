"""Known densities to test estimators on, with exact samplers, transforms and risks.

Such a density is called a "target". Its "transform" is its characteristic function, and its
"energy" is the integral of its square.
"""

from kdecore.targets.bumps import Bumps
from kdecore.targets.classes import Besov, Holder, Sobolev
from kdecore.targets.counts import Counts
from kdecore.targets.cusp import Cusp
from kdecore.targets.mixtures import MarronWand
from kdecore.targets.plateau import Plateau
from kdecore.targets.protocol import Target
from kdecore.targets.risk import best_bandwidth, exact_bias, exact_mise, l2_loss
from kdecore.targets.series import Lacunary, Oscillating, Torus
from kdecore.targets.spline import Spline

__all__ = [
    "Besov",
    "Bumps",
    "Counts",
    "Cusp",
    "Holder",
    "Lacunary",
    "MarronWand",
    "Oscillating",
    "Plateau",
    "Sobolev",
    "Spline",
    "Target",
    "Torus",
    "best_bandwidth",
    "exact_bias",
    "exact_mise",
    "l2_loss",
]
