"""What a study asks of a class of densities, beyond its public attributes."""

from kdecore.targets.classes.base import DensityClass
from kdecore.targets.classes.holder import Holder


def smoothness_by_axis(over: DensityClass) -> tuple[float, ...]:
    """Return the class's smoothness β along each axis."""
    return over._smoothness


def is_isotropic(over: Holder) -> bool:
    """Whether `beta` is one number, so that Hölder's condition holds in every direction."""
    return over._is_isotropic


def allows_corners(over: DensityClass) -> bool:
    """Whether the members that are built for the class are piecewise linear."""
    return over._degree == 1


def profile_indices(over: DensityClass) -> range:
    """Return the values that a `Shape` in this class may have as its `profile`."""
    profiles = over._profiles(max(over._smoothness))
    return range(len(profiles))


def is_bounded_in(over: DensityClass, p: float) -> bool:
    """Whether one bound on the Lp norm holds for all the densities in the class."""
    return over._is_bounded_in(p)


def has_usual_rate(over: DensityClass, p: float) -> bool:
    """Whether the minimax rate under Lp is n^(-β/(2β+d)), up to logarithms."""
    return over._has_usual_rate(p)
