"""Coresets for near-convex losses: a few weighted rows with nearly the loss of all the data.

After Tukan, Maalouf and Feldman, "Coresets for Near-Convex Functions" (NeurIPS 2020).

A "query" is a vector of parameters at which the loss is evaluated, and the "fit" is the query of
least loss. A row's "term" is its unweighted loss at a query. Its "sensitivity" is the largest share
of the whole loss that it has at any query.
"""

from kdecore.nearconvex.assessment import Assessment, assess
from kdecore.nearconvex.fitting import fit, fsvd, newton_step, total_loss
from kdecore.nearconvex.losses.classification import Hinge, Logistic
from kdecore.nearconvex.losses.custom import NearConvex
from kdecore.nearconvex.losses.distance import SquaredDistance
from kdecore.nearconvex.losses.pinball import Pinball
from kdecore.nearconvex.losses.poisson import Poisson
from kdecore.nearconvex.losses.regression import Lz
from kdecore.nearconvex.losses.resistant import Resistant
from kdecore.nearconvex.losses.softmax import Softmax
from kdecore.nearconvex.protocol import Loss
from kdecore.nearconvex.sampling import LossCoreset, Sampler, coreset, sensitivities
from kdecore.nearconvex.sensitivity.fsvd import FSVD

__all__ = [
    "FSVD",
    "Assessment",
    "Hinge",
    "Logistic",
    "Loss",
    "LossCoreset",
    "Lz",
    "NearConvex",
    "Pinball",
    "Poisson",
    "Resistant",
    "Sampler",
    "Softmax",
    "SquaredDistance",
    "assess",
    "coreset",
    "fit",
    "fsvd",
    "newton_step",
    "sensitivities",
    "total_loss",
]
