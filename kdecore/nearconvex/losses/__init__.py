"""The built-in losses, and the description of a near-convex loss of one's own."""

from kdecore.nearconvex.losses.classification import Hinge, Logistic
from kdecore.nearconvex.losses.distance import SquaredDistance
from kdecore.nearconvex.losses.pinball import Pinball
from kdecore.nearconvex.losses.poisson import Poisson
from kdecore.nearconvex.losses.regression import Lz
from kdecore.nearconvex.losses.resistant import Resistant
from kdecore.nearconvex.losses.softmax import Softmax

LOSSES: dict[str, type] = {
    loss.__name__: loss
    for loss in (Logistic, Hinge, Lz, Resistant, SquaredDistance, Poisson, Softmax, Pinball)
}
"""The built-in losses by name. Each is a dataclass of numbers, so its name and fields save it."""
