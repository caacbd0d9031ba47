"""Coresets for near-convex losses: a few weighted rows with nearly the loss of all the data.

After Tukan, Maalouf and Feldman, "Coresets for Near-Convex Functions" (NeurIPS 2020).
"""

from kdecore.nearconvex.classification import Hinge, Logistic
from kdecore.nearconvex.custom import NearConvex
from kdecore.nearconvex.distance import SquaredDistance
from kdecore.nearconvex.factorisation import FSVD
from kdecore.nearconvex.fitting import fit, fsvd, newton_step, total_loss
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.regression import Lz
from kdecore.nearconvex.resistant import Resistant
from kdecore.nearconvex.sampling import LossCoreset, Sampler, coreset, sensitivities

__all__ = [
    "FSVD",
    "Hinge",
    "Logistic",
    "Loss",
    "LossCoreset",
    "Lz",
    "NearConvex",
    "Resistant",
    "Sampler",
    "SquaredDistance",
    "coreset",
    "fit",
    "fsvd",
    "newton_step",
    "sensitivities",
    "total_loss",
]
