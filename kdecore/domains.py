"""Where a density lives: values for the `domain` argument of `kdecore.KDE`."""

from kdecore.density.domains.axes import HeavyTailed, Periodic, Positive
from kdecore.density.domains.sphere import Sphere

__all__ = ["HeavyTailed", "Periodic", "Positive", "Sphere"]
