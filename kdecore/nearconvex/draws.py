"""What one draw from a sampling plan returns, whatever the plan's method."""

from typing import NamedTuple

import numpy as np

from kdecore._utils.validation import Array
from kdecore.coreset import Coreset
from kdecore.nearconvex.data import Data


class Draw(NamedTuple):
    """A coreset, and what the method that drew it knows about it."""

    core: Coreset
    total_sensitivity: float | None = None
    """The sum of the bounds that were sampled from, if the method has a guarantee."""
    queries: Array | None = None
    """The queries that had a part in choosing the rows."""
    lost_fit: bool = False
    """Whether the coreset was meant to keep the data's fit, and was found not to."""


def all_rows(data: Data) -> Coreset:
    """Return the coreset that keeps every row with its own weight."""
    return Coreset(np.arange(len(data.weights)), data.weights)
