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
from kdecore.density.domains.base import Domain, even_axes, first_fault
from kdecore.density.domains.euclidean import FreeSpace

_LONGITUDE = re.compile("lon|lng|länge")
_LATITUDE = re.compile("lat|breite")
# Other words for the two angles, as in astronomy. They can also mean other things, so they count
# only if both columns have one.
_LIKE_LONGITUDE = re.compile(
    r"ra(j|b|deg|icrs)?|(right)?ascension|alpha|az(imuth)?|g?l|east(ing)?|x"
)
_LIKE_LATITUDE = re.compile(
    r"dec?(l|lination|j|b|deg|icrs)?|delta|alt(itude)?|el(evation)?|g?b|north(ing)?|y"
)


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

    def _period_ends(self, axis: int) -> tuple[float, float]:
        is_longitude = axis == 0
        return (-180, 180) if is_longitude else (-math.inf, math.inf)


def check_column_order(first: str, second: str) -> None:
    """Refuse column names that put the latitude before the longitude."""
    first_score = _longitude_score(first)
    second_score = _longitude_score(second)
    if first_score == second_score:
        is_reversed = _has_word(first, _LIKE_LATITUDE) and _has_word(second, _LIKE_LONGITUDE)
    else:
        is_reversed = first_score < second_score
    if is_reversed:
        raise ValueError(
            f"the columns are {first!r} and {second!r}, but the sphere takes longitude first and "
            "latitude second; exchange them"
        )


def _longitude_score(name: str) -> int:
    """Return 1 if a name suggests longitude, -1 if latitude, and 0 if both or neither."""
    suggests_longitude = _LONGITUDE.search(name.lower()) is not None
    suggests_latitude = _LATITUDE.search(name.lower()) is not None
    return int(suggests_longitude) - int(suggests_latitude)


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    camel_case_words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
    plain_words = re.findall("[a-z]+", name.lower())
    return any(pattern.fullmatch(word.lower()) for word in camel_case_words + plain_words)


class UnitVectors(FreeSpace):
    """The sphere in its smoothing coordinates, with a bandwidth in radians."""

    spherical = True
    dimension = 2

    def __init__(self) -> None:
        super().__init__(3)
        self.argument: Any = self  # No public argument gives this domain, so it stands for itself.

    def marginal(self, axes: list[int]) -> Domain:
        raise ValueError(
            "a marginal of an estimate on the sphere is no KDE; smooth the longitudes with "
            "Periodic(-180, 180), or the latitudes with bounds=(-90, 90)"
        )

    def log_height(self, profile: Profile, bandwidth: Bandwidth, factor: float = 1.0) -> float:
        concentration = (factor * bandwidth.scale[0]) ** -2
        return math.log(concentration / (-2 * math.pi * math.expm1(-2 * concentration)))

    def displaced(self, centres: Array, offsets: Array, widths: Array) -> Array:
        """Turn Gaussian offsets into draws from von Mises-Fisher kernels."""
        # The part of an offset that is tangent to the sphere gives the direction of the draw.
        tangent = offsets - centres * np.sum(centres * offsets, axis=1, keepdims=True)
        length = np.linalg.norm(tangent, axis=1, keepdims=True)
        # The tangent's length has a Rayleigh law, so its CDF gives a uniform variable.
        uniform = -np.expm1(-((length / widths) ** 2) / 2)
        # The versine, 1 - cos(angle), has an exponential law cut off at 2. This inverts its CDF.
        versine = -(widths**2) * np.log1p(uniform * np.expm1(-2 / widths**2))
        versine = np.minimum(versine, 2)
        sine = np.sqrt(versine * (2 - versine))
        return (1 - versine) * centres + sine * tangent / length


class Globe(UnitVectors):
    """The sphere in longitude and latitude."""

    def __init__(self) -> None:
        super().__init__()
        self.argument = Sphere()

    @property
    def flat(self) -> Domain:
        return UnitVectors()

    def check(self, points: Array, weights: Array | None) -> None:
        latitudes = points[:, 1:]
        fault = first_fault(np.abs(latitudes) > 90, weights)
        if fault is not None:
            raise ValueError(
                f"row {fault.row} has the latitude {latitudes[fault]:g}, outside [-90, 90]; the "
                "sphere takes longitude first and latitude second, in degrees"
            )

    def transform(self, points: Array) -> Array:
        self.check(points, None)
        return to_vectors(points)

    def inverse(self, smooth: Array) -> Array:
        return to_degrees(smooth)

    def pull_back(self, points: Array, slopes: Array) -> Array:
        longitude, latitude = np.radians(points.T)
        x, y, z = slopes.T
        away_from_axis = x * np.cos(longitude) + y * np.sin(longitude)
        by_longitude = (y * np.cos(longitude) - x * np.sin(longitude)) * np.cos(latitude)
        by_latitude = z * np.cos(latitude) - away_from_axis * np.sin(latitude)
        per_radian = np.column_stack([by_longitude, by_latitude])
        return per_radian * (math.pi / 180)

    def bandwidth(self, bandwidth: Any, covariance: Any, **sample: Any) -> Bandwidth:
        kernel = sample.pop("kernel")
        if covariance is not None or kernel != kernels.Gaussian():
            raise ValueError(
                "the sphere has only the von Mises-Fisher kernel, which is round and is named "
                "'gaussian'; leave out kernel and covariance, and give one bandwidth in degrees"
            )
        del sample["names"]  # `as_angular` takes neither the kernel nor the names.
        return as_angular(bandwidth, **sample)

    def default_axes(self, extent: Array, margin: Array, counts: list[int]) -> list[Array]:
        """Cover the whole globe, unless the points lie in a cap that holds no pole."""
        whole_globe = even_axes(np.array([-180.0, -90.0]), np.array([180.0, 90.0]), counts)
        # The unit vectors lie in the ball around their bounding box.
        ball_centre = extent.mean(axis=0)
        ball_radius = np.linalg.norm(extent[1] - ball_centre)
        distance = np.linalg.norm(ball_centre)
        if ball_radius >= distance:
            return whole_globe

        cap_angle = math.asin(ball_radius / distance) + margin[0]
        cap_centre = self.inverse(ball_centre[None])[0]
        latitude = cap_centre[1]
        if cap_angle >= math.radians(90 - abs(latitude)):
            return whole_globe
        longitude_angle = math.asin(math.sin(cap_angle) / math.cos(math.radians(latitude)))
        half_widths = np.degrees([longitude_angle, cap_angle])
        return even_axes(cap_centre - half_widths, cap_centre + half_widths, counts)

    def transform_axes(self, axes: list[Array]) -> None:
        return None
