"""Where a density is drawn: the window, the nodes in it, and scales that suit the domain."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.projections.geo import GeoAxes
from matplotlib.projections.polar import PolarAxes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from kdecore._utils import boxes
from kdecore._utils.validation import Array, as_floats
from kdecore.density.arguments import as_extent
from kdecore.density.bandwidth.matrices import Diagonal, Full
from kdecore.density.domains.axes import HeavyTailed, Line, Periodic, Positive
from kdecore.density.estimator import KDE
from kdecore.density.functionals.coordinates import Coordinates
from kdecore.density.grids import on_grid
from kdecore.density.grids.placement import bulk, uneven_nodes
from kdecore.plot import styles
from kdecore.plot.ticks import RoundTicks, decimal, log_scales

_NODES = {1: 2048, 2: 512}
_UNEVEN_NODES = 8192
_WIDEST_SPACING = 1.25
"""In bandwidths. Nodes that are further apart can miss the peaks between them."""
_OUTLYING, _LONG_TAILS = 0.01, 0.05
"""The shares of the mass that a window leaves out: as a rule, and lest the rest be a speck."""
_GLOBE = np.array([[-180.0, 180.0], [-90.0, 90.0]])
_GLOBE_NODES = [721, 361]
_SPECK = 20
"""In degrees. Data that span less would be lost on a map of the world."""


def chart_of(kde: KDE, extent: ArrayLike | None, ax: Axes | None) -> "Chart":
    """Without axes, the chart's `projection` says which to make."""
    if not isinstance(kde, KDE):
        raise ValueError(
            f"kde must be a KDE, not {type(kde).__name__}; pass KDE(points), or a coreset's .kde"
        )
    if kde.dim not in _NODES:
        raise ValueError(
            f"a picture needs one or two dimensions, not {kde.dim}; draw a marginal, or choose "
            "fewer columns"
        )
    if extent is not None and np.atleast_2d(as_floats(extent, "extent")).shape != (kde.dim, 2):
        raise ValueError(f"extent must be {kde.dim} pair(s) of (low, high), not {extent!r}")
    limits = None if extent is None else as_extent(extent, kde.dim)
    return (Map if kde._domain.spherical else Chart)(kde, limits, ax)


class Chart:
    """Each axis has the scale on which it is smoothed, and heights are densities on that scale.

    So equal areas in a picture hold equal mass. `window` and `lines`, the nodes of each axis, are
    in those coordinates too.
    """

    projection: str | None = None

    def __init__(self, kde: KDE, limits: Array | None, ax: Axes | None) -> None:
        self.kinds: list[Line] = list(getattr(kde._domain, "axes", [Line()] * kde.dim))
        self.names, self.counts = kde.columns or (), [_NODES[kde.dim]] * kde.dim
        self.window = _around(kde._flat) if limits is None else limits.copy()
        for ends, kind in zip(self.window, self.kinds, strict=True):
            if isinstance(kind, Periodic):
                ends[:] = (kind.low, kind.high) if limits is None else ends
            elif limits is not None:
                if isinstance(kind, Positive) and ends[0] <= 0:
                    raise ValueError(
                        "a Positive axis is logarithmic, so its extent must be above 0"
                    )
                ends[:] = kind._forward(ends)
        self.polar = isinstance(ax, PolarAxes) and [type(k) for k in self.kinds] == [Periodic]
        if isinstance(ax, GeoAxes):
            raise ValueError("a map projection is for domain=Sphere(); give ordinary axes")
        self.lines = self._even_lines()
        if kde.dim == 1 and not self.resolves(kde):
            flat, [kind] = kde._flat, self.kinds
            period = kind.high - kind.low if isinstance(kind, Periodic) else math.inf
            factors = 1 if flat.factors is None else flat.factors[flat.weights > 0]
            data = flat._support[:, 0], flat._sums.weights, 4 * factors * flat.bandwidth[0]
            self.lines = [uneven_nodes(*data, self.window[0], _UNEVEN_NODES, period)]

    @property
    def even(self) -> bool:
        """Whether the nodes are evenly spaced in the axes' units, as an image's pixels are."""
        return not any(isinstance(kind, Positive | HeavyTailed) for kind in self.kinds)

    @property
    def nodes(self) -> list[Array]:
        """In the data's units."""
        return [kind._backward(line) for kind, line in zip(self.kinds, self.lines, strict=True)]

    @property
    def height_label(self) -> str:
        scales = {Positive: "density on the log scale", HeavyTailed: "density on the asinh scale"}
        return scales.get(type(self.kinds[0]), "density")

    def drawn(self, kde: KDE) -> KDE:
        """The estimate whose density is the height."""
        return kde._flat

    def resolves(self, kde: KDE) -> bool:
        """Whether even nodes are close enough to show every kernel."""
        return bool((Coordinates(kde).sections >= self._finest).all())

    def heights(self, kde: KDE) -> Array:
        """An image is blurred to the size of its pixels, so that no mass falls between them."""
        drawn = self.drawn(kde)
        if kde.dim == 2 and not self.resolves(kde):
            drawn = _blurred(drawn, self._finest)
        return on_grid(drawn, self.lines, 1e-10)

    def share_outside(self, kde: KDE) -> float:
        """Of the weight of the points."""
        drawn = self.drawn(kde)
        inside = boxes.inside(self.folded(drawn._support), self.window.T)
        return float(drawn._sums.weights[~inside].sum())

    def band(self, kde: KDE, level: float, debias: bool) -> Array:
        """Rows of nodes, and of the heights of the band's lower and upper ends there."""
        nodes = self.nodes[0][:, None]
        slopes = kde._domain.log_jacobian(nodes)
        ends = np.array(kde.band(nodes, level=level, debias=debias, rng=0))
        return np.vstack([nodes.T, ends if slopes is None else ends / np.exp(slopes)])

    def units(self, values: Array) -> Array:
        """From the data's units to the axes'."""
        kind = self.kinds[0]
        if self.polar and isinstance(kind, Periodic):
            return 2 * np.pi * (values - kind.low) / (kind.high - kind.low)
        return values

    def places(self, points: Array) -> Array:
        """In the axes' units."""
        return self.units(self.folded(points))

    def folded(self, points: Array) -> Array:
        """With each periodic value moved to the period around the window."""
        places = points.copy()
        for values, kind, ends in zip(places.T, self.kinds, self.window, strict=True):
            if isinstance(kind, Periodic):
                period = kind.high - kind.low
                values -= period * np.round((values - ends.mean()) / period)
        return places

    def dress(self, ax: Axes) -> None:
        """Set the scales, limits, ticks and names of axes that have been drawn on."""
        for axis, name in zip((ax.xaxis, ax.yaxis), self.names, strict=False):
            axis.set_label_text(name, parse_math=False)  # A dollar sign starts no formula here.
        for name, kind, nodes in zip("xy", self.kinds, self.nodes, strict=False):
            axis = getattr(ax, f"{name}axis")
            if isinstance(kind, Positive):
                log_scales(ax, name)
                ax.grid(False)
            elif isinstance(kind, HeavyTailed):
                getattr(ax, f"set_{name}scale")(
                    "function", functions=(kind._forward, kind._backward)
                )
                axis.set_major_locator(RoundTicks())
                axis.set_major_formatter(decimal)
            elif isinstance(kind, Periodic):
                quarters = np.linspace(nodes[0], nodes[-1], 5)
                if self.polar:
                    quarters = np.linspace(kind.low, kind.high, 4, endpoint=False)
                    axis.set_ticks(self.units(quarters), [f"{tick:.4g}" for tick in quarters])
                    ax.yaxis.set_major_locator(MaxNLocator(2, min_n_ticks=3, prune="lower"))
                    continue
                if (quarters % 1 == 0).all():
                    axis.set_ticks(quarters)
            if isinstance(kind, Periodic) or (len(self.kinds) == 2 and not self.even):
                ax.set(**{f"{name}lim": (nodes[0], nodes[-1])})

    @property
    def _finest(self) -> Array:
        """The narrowest bandwidths that even nodes show."""
        return np.ptp(self.window, axis=1) / self.counts / _WIDEST_SPACING

    def _even_lines(self) -> list[Array]:
        return [np.linspace(a, b, k) for (a, b), k in zip(self.window, self.counts, strict=True)]


class Map(Chart):
    """The sphere: on a projection of Matplotlib's, or by degrees on ordinary axes."""

    def __init__(self, kde: KDE, limits: Array | None, ax: Axes | None) -> None:
        self.kinds, self.names = [Periodic(-180, 180), Line()], kde.columns or ()
        if limits is not None and isinstance(ax, GeoAxes):
            raise ValueError(
                "a map projection shows the whole globe; leave out extent, or give ordinary axes"
            )
        if limits is not None and np.abs(limits[1]).max() > 90:
            raise ValueError("the extent's second pair is latitudes, which lie in [-90, 90]")
        widest = 1 if kde.factors is None else np.median(kde.factors)
        margin = np.radians(3 * widest * kde.bandwidth)
        region = np.array(kde._domain.default_axes(kde._extent, margin, [2, 2]))
        by_default = ax is None and limits is None and np.ptp(region[1]) > _SPECK
        if isinstance(ax, PolarAxes):
            raise ValueError(
                "polar axes are no map of the sphere; for data around a pole, give axes with "
                "projection='lambert' and center_latitude=numpy.pi / 2"
            )
        self.projection = "mollweide" if by_default or isinstance(ax, GeoAxes) else None
        self.window = _GLOBE if self.projection else region if limits is None else limits
        self.counts = _GLOBE_NODES if np.ptp(self.window[0]) > 180 else [_NODES[2]] * 2
        self.lines = self._even_lines()
        self.polar = False

    @property
    def even(self) -> bool:
        return self.projection is None

    def drawn(self, kde: KDE) -> KDE:
        return kde

    def units(self, values: Array) -> Array:
        return np.radians(values) if self.projection else values

    def dress(self, ax: Axes) -> None:
        if isinstance(ax, GeoAxes):
            ax.set_longitude_grid(60)
            ax.set_latitude_grid(30)
            ax.set_longitude_grid_ends(90)
            ax.grid(True, color=styles.GREY, alpha=0.3, linewidth=0.4)
            ax.set_axisbelow(False)
            ax.tick_params(labelbottom=False, labelleft=False)  # They would lie across the map.
            return
        self.names = self.names or ("longitude", "latitude")
        super().dress(ax)
        ax.xaxis.set_major_formatter(_longitude)
        if np.ptp(self.window[0]) < 180:  # A region keeps its shape.
            ax.set_aspect(1 / math.cos(math.radians(self.window[1].mean())))


def _around(kde: KDE) -> Array:
    """The ends of the kernels, less any far outliers, and within the bounds."""
    kept = kde.weights > 0
    points, weights = kde.points[kept], kde.weights[kept]
    factors = np.ones(len(points)) if kde.factors is None else kde.factors[kept]

    def ends(axis: int, share: float) -> Array:
        column, reach = points[:, axis], 3 * factors * kde.bandwidth[axis]
        low, high = bulk(column, weights, share / kde.dim)
        near = (low <= column) & (column <= high)
        room = np.median(reach)
        outermost = (column - reach)[near].min(), (column + reach)[near].max()
        return np.clip(outermost, low - room, high + room)

    window = np.empty((kde.dim, 2))
    for axis in range(kde.dim):
        usual, narrow = ends(axis, _OUTLYING), ends(axis, _LONG_TAILS)
        window[axis] = narrow if np.ptp(usual) > 3 * np.ptp(narrow) else usual
    if kde.dim == 2:  # A kernel that is blurred to a pixel needs room too.
        room = np.maximum(3 * (np.ptp(window, axis=1) / _NODES[2] - kde.bandwidth), 0)
        window = boxes.widened(window.T, room).T
    return window if kde.bounds is None else np.clip(window, kde.bounds[:, :1], kde.bounds[:, 1:])


def _blurred(kde: KDE, least: Array) -> KDE:
    """The estimate with kernels that are at least about this wide along each axis."""
    if kde.factors is not None:
        factors = np.maximum(kde.factors, (least / kde.bandwidth).max())
        return kde._like(kde.points, kde.weights, bandwidth=kde._bandwidth.with_factors(factors))
    if kde._domain.spherical:
        wider = np.maximum(kde.bandwidth, least).max()
    elif kde.covariance is None:
        wider = Diagonal(np.maximum(kde.bandwidth, least))
    else:
        wider = Full(kde.covariance + np.diag(np.square(least)))
    return kde._like(kde.points, kde.weights, bandwidth=wider)


def _longitude(value: float, _: Any) -> str:
    return decimal(value if abs(value) <= 180 else (value + 180) % 360 - 180, None)
