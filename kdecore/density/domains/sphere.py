"""The sphere, where the von Mises-Fisher kernel is a Gaussian in the space of unit vectors."""

import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kdecore import kernels
from kdecore._summation.profiles import Profile
from kdecore._utils.validation import Array
from kdecore.density.bandwidth import Bandwidth
from kdecore.density.bandwidth.directions import as_angular, to_degrees, to_vectors
from kdecore.density.domains.base import Domain, first_of
from kdecore.density.domains.euclidean import FreeSpace

_LONGITUDE, _LATITUDE = re.compile("lon|lng|länge"), re.compile("lat|breite")
# These short words also mean other things, so they count only as a pair.
_AROUND = re.compile(r"ra(j|b|deg|icrs)?|(right)?ascension|alpha|az(imuth)?|g?l|east(ing)?|x")
_UP = re.compile(r"dec?(l|lination|j|b|deg|icrs)?|delta|alt(itude)?|el(evation)?|g?b|north(ing)?|y")


@dataclass(frozen=True)
class Sphere:
    r"""The surface of a globe. Points are longitude and latitude, in that order, in degrees.

    Notes
    -----
    The density is per steradian. With unit vectors x, a bandwidth of h radians and
    :math:`\kappa = 1 / h^2`, it is a mixture of von Mises-Fisher kernels:

    .. math:: f(x) = \frac{\kappa}{2\pi(1 - e^{-2\kappa})} \sum_i w_i e^{\kappa(x \cdot X_i - 1)}.

    The bandwidth is one number in degrees, which is chosen from the data by default. Scott's
    and Silverman's rules are both :math:`h = s\, n^{-1/6}`, where :math:`2s^2` is the total
    variance of the unit vectors. "cv" is least-squares cross-validation.

    References
    ----------
    Hall, Watson and Cabrera (1987), Kernel density estimation with spherical data. Biometrika 74.

    Examples
    --------
    >>> from kdecore import KDE
    >>> from kdecore.domains import Sphere
    >>> fiji = KDE([[178, -18], [-179, -17]], bandwidth=3, domain=Sphere())
    >>> fiji.pdf([[180, -17], [-180, -17]]).round(2)
    array([50.02, 50.02])
    """

    _name: ClassVar[str] = "sphere"


def check_column_order(first: str, second: str) -> None:
    """Refuse names that put the latitude, or its like in the sky, before the longitude."""

    def eastness(name: str) -> int:
        return bool(_LONGITUDE.search(name.lower())) - bool(_LATITUDE.search(name.lower()))

    def has_word(name: str, pattern: re.Pattern[str]) -> bool:
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name) + re.findall("[a-z]+", name.lower())
        return any(pattern.fullmatch(word.lower()) for word in words)

    lead = eastness(first) - eastness(second)
    if lead < 0 or (lead == 0 and has_word(first, _UP) and has_word(second, _AROUND)):
        raise ValueError(
            f"the columns are {first!r} and {second!r}, but the sphere takes longitude first and "
            "latitude second; exchange them"
        )


class UnitVectors(FreeSpace):
    """The sphere in its smoothing coordinates, with a bandwidth in radians."""

    spherical, dimension = True, 2

    def __init__(self) -> None:
        super().__init__(3)
        self.argument: Any = self

    def marginal(self, axes: list[int]) -> Domain:
        raise ValueError(
            "a marginal of an estimate on the sphere is no KDE; smooth the longitudes with "
            "Periodic(-180, 180), or the latitudes with bounds=(-90, 90)"
        )

    def log_height(self, profile: Profile, bandwidth: Bandwidth, factor: float = 1.0) -> float:
        concentration = (factor * bandwidth.scale[0]) ** -2
        return math.log(concentration / (-2 * math.pi * math.expm1(-2 * concentration)))

    def displaced(self, centres: Array, offsets: Array, widths: Array) -> Array:
        """A Gaussian offset's tangent part gives a direction, and its length a uniform number."""
        tangent = offsets - centres * np.sum(centres * offsets, axis=1, keepdims=True)
        length = np.linalg.norm(tangent, axis=1, keepdims=True)
        uniform = -np.expm1(-((length / widths) ** 2) / 2)
        drop = -(widths**2) * np.log1p(uniform * np.expm1(-2 / widths**2))  # 1 - cos(angle)
        drop = np.minimum(drop, 2)
        return (1 - drop) * centres + np.sqrt(drop * (2 - drop)) * tangent / length


class Globe(UnitVectors):
    """The sphere in longitude and latitude."""

    def __init__(self) -> None:
        super().__init__()
        self.argument = Sphere()

    @property
    def flat(self) -> Domain:
        return UnitVectors()

    def check(self, points: Array, weights: Array | None) -> None:
        if found := first_of(np.abs(points[:, 1:]) > 90, weights):
            raise ValueError(
                f"row {found[0]} has the latitude {points[found[0], 1]:g}, outside [-90, 90]; the "
                "sphere takes longitude first and latitude second, in degrees"
            )

    def transform(self, points: Array) -> Array:
        self.check(points, None)
        return to_vectors(points)

    def inverse(self, smooth: Array) -> Array:
        return to_degrees(smooth)

    def pull_back(self, points: Array, slopes: Array) -> Array:
        (longitude, latitude), (x, y, z) = np.radians(points.T), slopes.T
        outward = x * np.cos(longitude) + y * np.sin(longitude)
        east = (y * np.cos(longitude) - x * np.sin(longitude)) * np.cos(latitude)
        return np.radians(
            np.column_stack([east, z * np.cos(latitude) - outward * np.sin(latitude)])
        )

    def bandwidth(self, bandwidth: Any, covariance: Any, **sample: Any) -> Bandwidth:
        if covariance is not None or sample.pop("kernel") != kernels.Gaussian():
            raise ValueError(
                "the sphere has only the von Mises-Fisher kernel, which is round and is named "
                "'gaussian'; leave out kernel and covariance, and give one bandwidth in degrees"
            )
        del sample["names"]
        return as_angular(bandwidth, **sample)

    def default_axes(self, extent: Array, margin: Array, counts: list[int]) -> list[Array]:
        """The whole globe, unless the points lie in a cap that holds no pole."""
        centre, limits = extent.mean(axis=0), np.array([[-180.0, 180.0], [-90.0, 90.0]])
        radius, distance = np.linalg.norm(extent[1] - centre), np.linalg.norm(centre)
        if radius < distance:
            reach, (middle,) = math.asin(radius / distance) + margin[0], self.inverse(centre[None])
            if reach < math.radians(90 - abs(middle[1])):
                across = math.asin(math.sin(reach) / math.cos(math.radians(middle[1])))
                limits = middle[:, None] + np.degrees([[-across, across], [-reach, reach]])
        return [np.linspace(*line) for line in zip(*limits.T, counts, strict=True)]

    def transform_axes(self, axes: list[Array]) -> None:
        return None
