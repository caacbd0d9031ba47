"""Where a density is drawn: the window in view, the grid nodes in it, and each axis's scale.

The smoothing scale of an axis is the one on which the kernel is applied, such as the log scale for
a `Positive` axis.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.projections.geo import GeoAxes
from matplotlib.projections.polar import PolarAxes
from numpy.typing import ArrayLike

from kdecore._utils import boxes
from kdecore._utils.validation import Array, as_floats
from kdecore.density.arguments import as_extent
from kdecore.density.derived import blurred, in_smoothing_coordinates
from kdecore.density.domains import kinds_of
from kdecore.density.domains.axes import Line, Periodic
from kdecore.density.estimator import KDE
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.grids import on_grid
from kdecore.density.grids.placement import uneven_nodes
from kdecore.density.queries import domain_of, region_around_points
from kdecore.plot import styles
from kdecore.plot.scales import PeriodicScale, Scale, scale_of, set_limits
from kdecore.plot.ticks import decimal
from kdecore.plot.windows import KERNEL_REACH, window_around

_NODES_PER_AXIS = {1: 2048, 2: 512}
"""The number of evenly spaced nodes, for a curve and for an image."""
_UNEVEN_NODES = 8192
_UNEVEN_REACH = 4
"""Uneven nodes are crowded within this many bandwidths of each point."""
_WIDEST_SPACING = 1.25
"""In bandwidths. Nodes that are further apart can miss the peaks between them."""
_TOLERANCE = 1e-10
_GLOBE = np.array([[-180.0, 180.0], [-90.0, 90.0]])
_GLOBE_NODES = [721, 361]
"""One node for each half degree."""
_SMALL_REGION = 20
"""In degrees of latitude. Data that span less would be lost on a map of the world."""


class Band(NamedTuple):
    """A confidence band: its level, and its lower and upper heights at some nodes."""

    level: float
    nodes: Array
    low: Array
    high: Array


class Chart:
    """The window and the nodes of a picture, with a `Scale` for each axis.

    Each axis has the scale on which it is smoothed, and heights are densities on that scale, so
    equal areas hold equal mass. `window` holds each axis's (low, high), and `lines` holds each
    axis's nodes. Both are on the smoothing scale.
    """

    projection: str | None = None
    """The Matplotlib projection that new axes need."""
    is_polar = False

    def __init__(
        self, scales: list[Scale], window: Array, counts: list[int], names: Sequence[Any] = ()
    ) -> None:
        self.scales = scales
        self.window = window
        self.counts = counts
        self.names = names
        self.lines = [
            np.linspace(low, high, count) for (low, high), count in zip(window, counts, strict=True)
        ]

    @property
    def dim(self) -> int:
        return len(self.scales)

    @property
    def is_even(self) -> bool:
        """Whether the nodes are evenly spaced in the axes' units, as an image's pixels are."""
        return all(scale.is_even for scale in self.scales)

    @property
    def nodes(self) -> list[Array]:
        """Each axis's nodes, in the data's units."""
        return [scale.to_data(line) for scale, line in zip(self.scales, self.lines, strict=True)]

    def on_smoothing_scale(self, kde: KDE) -> KDE:
        """Return the estimate whose density is the height in the picture."""
        return in_smoothing_coordinates(kde)

    def resolves(self, kde: KDE) -> bool:
        """Return whether even nodes are close enough to show every kernel."""
        narrowest_widths = Coordinates(kde).sections
        return bool((narrowest_widths >= self._least_bandwidths).all())

    def crowd_nodes_at_data(self, kde: KDE) -> None:
        """Replace the even nodes of a curve with nodes that follow its narrow kernels."""
        smoothed = self.on_smoothing_scale(kde)
        has_weight = smoothed.weights > 0
        factors = 1 if smoothed.factors is None else smoothed.factors[has_weight]
        nodes = uneven_nodes(
            smoothed.points[has_weight, 0],
            smoothed.weights[has_weight],
            reaches=_UNEVEN_REACH * factors * smoothed.bandwidth[0],
            ends=self.window[0],
            count=_UNEVEN_NODES,
            period=self.scales[0].period,
        )
        self.lines = [nodes]

    def heights(self, kde: KDE) -> Array:
        """Return the density at the nodes. An image is blurred so that no mass falls between."""
        smoothed = self.on_smoothing_scale(kde)
        if kde.dim == 2 and not self.resolves(kde):
            smoothed = blurred(smoothed, self._least_bandwidths)
        return on_grid(smoothed, self.lines, _TOLERANCE)

    def share_outside(self, kde: KDE) -> float:
        """Return the share of the points' weight that lies outside the window."""
        smoothed = self.on_smoothing_scale(kde)
        is_inside = boxes.inside(self.folded(smoothed.points), self.window.T)
        return float(smoothed.weights[~is_inside].sum())

    def band(self, kde: KDE, level: float, debias: bool) -> Band:
        """Return the estimate's confidence band, as densities on the smoothing scale."""
        [nodes] = self.nodes
        low, high = kde.band(nodes[:, None], level=level, debias=debias, rng=0)
        log_jacobian = domain_of(kde).log_jacobian(nodes[:, None])
        jacobian = 1 if log_jacobian is None else np.exp(log_jacobian)
        return Band(level, nodes, low / jacobian, high / jacobian)

    def to_axes(self, values: Array) -> Array:
        """Convert values from the data's units to the axes'."""
        return values

    def folded(self, points: Array) -> Array:
        """Return the points with each periodic value moved to the period around the window."""
        columns = []
        for values, scale, ends in zip(points.T, self.scales, self.window, strict=True):
            columns.append(scale.folded(values, ends))
        return np.column_stack(columns)

    def set_up(self, ax: Axes) -> None:
        """Set the scales, limits, ticks and names of axes that have been drawn on."""
        self._name_axes(ax)
        for direction, scale, nodes in zip("xy", self.scales, self.nodes, strict=False):
            scale.set_up(ax, direction, nodes)
            if self.dim == 2 and not self.is_even:
                set_limits(ax, direction, nodes)

    def _name_axes(self, ax: Axes) -> None:
        for axis, name in zip((ax.xaxis, ax.yaxis), self.names, strict=False):
            axis.set_label_text(name, parse_math=False)  # A dollar sign starts no formula here.

    @property
    def _least_bandwidths(self) -> Array:
        """The narrowest bandwidth that even nodes can show, on each axis."""
        spacings = np.ptp(self.window, axis=1) / self.counts
        return spacings / _WIDEST_SPACING


class PolarChart(Chart):
    """One periodic axis, which goes around polar axes."""

    is_polar = True
    scales: list[PeriodicScale]  # type: ignore[assignment]

    def to_axes(self, values: Array) -> Array:
        return self.scales[0].to_radians(values)

    def set_up(self, ax: Axes) -> None:
        self._name_axes(ax)
        self.scales[0].set_up_polar(ax)


class DegreeChart(Chart):
    """The sphere, or a region of it, by longitude and latitude on ordinary axes."""

    def __init__(self, window: Array, names: Sequence[Any]) -> None:
        longitude_span = np.ptp(window[0])
        self.is_region = longitude_span < 180
        counts = _GLOBE_NODES if longitude_span > 180 else [_NODES_PER_AXIS[2]] * 2
        scales = [scale_of(Periodic(-180, 180)), scale_of(Line())]
        super().__init__(scales, window, counts, names)

    def on_smoothing_scale(self, kde: KDE) -> KDE:
        return kde

    def set_up(self, ax: Axes) -> None:
        super().set_up(ax)
        ax.xaxis.set_major_formatter(_longitude)
        if self.is_region:  # Keep its shape: degrees of longitude shrink towards the poles.
            middle_latitude = math.radians(self.window[1].mean())
            ax.set_aspect(1 / math.cos(middle_latitude))


class MapChart(DegreeChart):
    """The whole sphere, on one of Matplotlib's map projections."""

    projection = "mollweide"

    @property
    def is_even(self) -> bool:
        return False

    def to_axes(self, values: Array) -> Array:
        return np.radians(values)

    def set_up(self, ax: Any) -> None:
        ax.set_longitude_grid(60)
        ax.set_latitude_grid(30)
        ax.set_longitude_grid_ends(90)
        ax.grid(True, color=styles.GREY, alpha=0.3, linewidth=0.4)
        ax.set_axisbelow(False)
        ax.tick_params(labelbottom=False, labelleft=False)  # They would lie across the map.


def chart_of(kde: KDE, extent: ArrayLike | None, ax: Axes | None) -> Chart:
    """Return the chart that suits an estimate, the caller's extent, and the caller's axes."""
    if not isinstance(kde, KDE):
        raise ValueError(
            f"kde must be a KDE, not {type(kde).__name__}; pass KDE(points), or a coreset's .kde"
        )
    if kde.dim not in _NODES_PER_AXIS:
        raise ValueError(
            f"a picture needs one or two dimensions, not {kde.dim}; draw a marginal, or choose "
            "fewer columns"
        )
    limits = None
    if extent is not None:
        if np.atleast_2d(as_floats(extent, "extent")).shape != (kde.dim, 2):
            raise ValueError(f"extent must be {kde.dim} pair(s) of (low, high), not {extent!r}")
        limits = as_extent(extent, kde.dim)
    if domain_of(kde).spherical:
        return _chart_of_sphere(kde, limits, ax)
    return _flat_chart(kde, limits, ax)


def _flat_chart(kde: KDE, limits: Array | None, ax: Axes | None) -> Chart:
    if isinstance(ax, GeoAxes):
        raise ValueError("a map projection is for domain=Sphere(); give ordinary axes")
    kinds = kinds_of(kde.domain, kde.dim, kde.columns)
    scales = [scale_of(kind) for kind in kinds]
    if limits is None:
        around_data = window_around(in_smoothing_coordinates(kde), _NODES_PER_AXIS[2])
        window = [scale.default_window(around_data[axis]) for axis, scale in enumerate(scales)]
    else:
        window = [scale.window_for(limits[axis]) for axis, scale in enumerate(scales)]

    is_circle = kde.dim == 1 and math.isfinite(scales[0].period)
    is_polar = is_circle and isinstance(ax, PolarAxes)
    chart_class = PolarChart if is_polar else Chart
    counts = [_NODES_PER_AXIS[kde.dim]] * kde.dim
    names = () if kde.columns is None else kde.columns
    chart = chart_class(scales, np.array(window), counts, names)
    if kde.dim == 1 and not chart.resolves(kde):
        chart.crowd_nodes_at_data(kde)
    return chart


def _chart_of_sphere(kde: KDE, limits: Array | None, ax: Axes | None) -> Chart:
    if isinstance(ax, PolarAxes):
        raise ValueError(
            "polar axes are no map of the sphere; for data around a pole, give axes with "
            "projection='lambert' and center_latitude=numpy.pi / 2"
        )
    names = kde.columns if kde.columns else ("longitude", "latitude")
    if limits is not None:
        if isinstance(ax, GeoAxes):
            raise ValueError(
                "a map projection shows the whole globe; leave out extent, or give ordinary axes"
            )
        if np.abs(limits[1]).max() > 90:
            raise ValueError("the extent's second pair is latitudes, which lie in [-90, 90]")
        return DegreeChart(limits, names)

    typical_factor = 1 if kde.factors is None else np.median(kde.factors)
    margin = np.radians(KERNEL_REACH * typical_factor * kde.bandwidth)
    region = region_around_points(kde, margin)
    _, latitudes = region
    is_large = np.ptp(latitudes) > _SMALL_REGION
    if isinstance(ax, GeoAxes) or (ax is None and is_large):
        return MapChart(_GLOBE, names)
    return DegreeChart(region, names)


def _longitude(degrees: float, position: float | None) -> str:
    """Format a tick as a longitude from -180 to 180."""
    if abs(degrees) > 180:
        degrees = (degrees + 180) % 360 - 180
    return decimal(degrees)
