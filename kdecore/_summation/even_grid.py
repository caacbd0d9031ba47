"""Sums of kernels that have kinks or jumps, on an even grid in one or two dimensions.

Cut each axis wherever the kernel of some node has a kink. Within a cell, every node's kernel is a
polynomial in the source's position, or a multiple of one of two exponentials. So the sums follow
exactly from the sources' moments in each cell. The grid is even, so one table of coefficients
serves every step, which is the interval between two neighbouring nodes. A band is the run of nodes
that one cell reaches. In the plane, a strip is a cell of the first axis.
"""

import math
from typing import NamedTuple

import numpy as np

from kdecore._summation.grid import GridSum, scatter_cost
from kdecore._summation.moments import (
    BATCH,
    CellIndices,
    Cells,
    compact_weights,
    counting_sort,
    locate,
    moments_on_line,
)
from kdecore._summation.profiles import Profile
from kdecore._summation.simd import Lanes, filled, load, multiply_add, powers, store
from kdecore._utils.threads import vectorised
from kdecore._utils.validation import Array, Indices, Mask

_ERROR_PER_SHIFT = 8
"""Moving the nodes by ε bandwidths changes a sum by less than this × ε × its peak."""
_ROUNDING = 4 * np.finfo(float).eps
"""Bounds the rounding of a source's position, as a share of its distance from the first cell."""
_MOST_STEPS = 2**18
_LONGEST_LAPLACE_STEP = 100.0
"""In bandwidths. The exponential kernel's moments would overflow in a far longer step."""

# Costs are in nanoseconds.
_AXIS_COST = 1e5
_TERM_COST = 0.25
_PAIR_COST = 0.8


class Axis(NamedTuple):
    """The cells along one axis of a grid, and what their moments add to its nodes.

    The k-th moment of cell c of step s, times `table[c, j, k]`, is added to the node
    `first_node + s + j`.
    """

    cells: Cells
    table: Array
    first_node: int
    uncertainty: float
    """How far, in steps, rounding may misplace a source relative to a node."""


def even_grid_sums(sums: GridSum, grid: list[Array], cutoff: float, tol: float) -> Array | None:
    """The sums on a grid, or None if it is uneven or if direct sums would cost less.

    The weights must be positive. Terms beyond `cutoff` may be left out. Apart from that, the error
    is within `tol` of the peak.
    """
    if len(grid) > 2 or not sums.profile.is_piecewise:
        return None
    axes = []
    for nodes, scale, extent in zip(grid, sums.scale, sums.box.T, strict=True):
        axis = _axis_of(sums.profile, nodes, float(scale), extent, cutoff, tol)
        if axis is None:
            return None
        axes.append(axis)
    shape = tuple(len(nodes) for nodes in grid)
    if not _costs_less_than_direct_sums(axes, shape, len(sums.sources)):
        return None
    if not sums.profile.is_box:
        return _by_moments(sums.sources, sums.weights, axes, shape)

    # Rounding could put a source on the wrong side of a jump, so those near one are summed apart.
    doubtful = np.zeros(len(sums.sources), bool)
    for column, axis in zip(sums.sources.T, axes, strict=True):
        _mark_near_edges(column, axis, doubtful)
    rows = np.flatnonzero(doubtful)
    if len(rows) == 0:
        return _by_moments(sums.sources, sums.weights, axes, shape)
    other_sources = sums.sources.copy()
    other_sources[rows] = np.inf  # This is outside every cell.
    values = _by_moments(other_sources, sums.weights, axes, shape)
    return values + sums.of_rows(rows).on(grid, cutoff, accuracy=0.0)


def _axis_of(
    profile: Profile, nodes: Array, scale: float, extent: Array, cutoff: float, tol: float
) -> Axis | None:
    """The cells for sources within `extent`, or None if they would be too many or too imprecise.

    Positions here are in steps from the first node, where a step is the spacing of the nodes.
    """
    node_count = len(nodes)
    if node_count < 2:
        return None
    with np.errstate(all="ignore"):
        spacing = (nodes[-1] - nodes[0]) / (node_count - 1)
        bandwidths_per_step = spacing / scale
        reach = min(cutoff, profile.radius) / bandwidths_per_step
        node_positions = (nodes - nodes[0]) / spacing
        source_ends = (extent - nodes[0]) / spacing
    span = node_count + 2 * reach
    longest_step = _LONGEST_LAPLACE_STEP if profile.is_laplace else math.inf
    if not (span < _MOST_STEPS and bandwidths_per_step < longest_step):
        return None

    # The steps that hold the cells are shifted to start at a kink, which saves one cut.
    kinks = np.array(profile.kinks) / bandwidths_per_step
    shift = kinks[0] % 1
    lowest, highest = np.clip(source_ends, -reach, node_count - 1 + reach)
    first_step = math.floor(lowest - shift) - 1
    stop_step = math.ceil(highest - shift) + 1
    start = first_step + shift
    origin = nodes[0] + start * spacing

    unevenness = np.abs(node_positions - np.arange(node_count)).max()
    origin_error = abs((origin - nodes[0]) / spacing - start)
    uncertainty = unevenness + origin_error + _ROUNDING * span
    if _ERROR_PER_SHIFT * uncertainty * bandwidths_per_step > tol:
        return None

    cuts = (kinks - kinks[0]) % 1
    edges = np.unique(np.append(cuts, 1.0))
    centres = (edges[1:] + edges[:-1]) / 2
    half_widths = np.diff(edges) / 2
    # Counted from a step's own node, these include every node that is in reach and on the grid.
    first_neighbour = max(math.ceil(shift - reach), -stop_step)
    last_neighbour = min(math.floor(shift + 1 + reach), node_count - first_step)
    neighbours = np.arange(first_neighbour, last_neighbour + 1)
    distances = bandwidths_per_step * (shift + centres[:, None] - neighbours)
    table, decay = _coefficients(profile, distances, bandwidths_per_step * half_widths)
    cells = Cells(
        origin=float(origin),
        steps_per_unit=float(1 / spacing),
        steps=stop_step - first_step,
        starts=tuple(edges[:-1].tolist()),
        centres=tuple(centres.tolist()),
        stretches=tuple((1 / half_widths).tolist()),
        decay=decay,
    )
    return Axis(cells, table, first_step + first_neighbour, float(uncertainty))


def _coefficients(profile: Profile, distances: Array, half_widths: Array) -> tuple[Array, float]:
    """An `Axis`'s table, and the `decay` of its cells.

    `distances[c, j]` is the signed distance from node j to the centre of cell c. It and the cells'
    `half_widths` are in bandwidths.
    """
    if profile.is_laplace:
        at_centres = profile(distances)
        falling = np.where(distances > 0, at_centres, 0.0)
        rising = np.where(distances < 0, at_centres, 0.0)
        return np.stack([falling, rising], axis=-1), float(profile.rate * half_widths[0])

    # Interpolation at Chebyshev points gives each polynomial exactly.
    terms = profile.degree + 1
    local = np.polynomial.chebyshev.chebpts1(terms)
    values = profile(distances[:, :, None] + half_widths[:, None, None] * local)
    interpolation = np.linalg.inv(np.vander(local, increasing=True))
    padded_terms = 2 ** math.ceil(math.log2(terms))  # Whole vectors are quicker to load.
    table = np.zeros((*distances.shape, padded_terms))
    table[:, :, :terms] = np.einsum("cjp,kp->cjk", values, interpolation)
    return table, 0.0


def _costs_less_than_direct_sums(axes: list[Axis], shape: tuple[int, ...], n: int) -> bool:
    cell_counts = [axis.cells.steps * len(axis.cells.starts) for axis in axes]
    bands = [axis.table.shape[1] for axis in axes]
    nodes_in_reach = np.minimum(bands, shape).tolist()
    terms = axes[0].table.shape[2]
    if len(axes) == 1:
        products = cell_counts[0] * bands[0] * terms
        return _AXIS_COST + _TERM_COST * products < _PAIR_COST * n * nodes_in_reach[0]
    occupied_strips = min(n, cell_counts[0])
    occupied_cells = min(n, math.prod(cell_counts))
    for_each_cell = nodes_in_reach[1] * terms**2
    for_each_strip = nodes_in_reach[0] * shape[1] * terms + cell_counts[1]
    products = occupied_cells * for_each_cell + occupied_strips * for_each_strip
    return 2 * _AXIS_COST + _TERM_COST * products < n * scatter_cost(nodes_in_reach)


def _by_moments(sources: Array, weights: Array, axes: list[Axis], shape: tuple[int, ...]) -> Array:
    weights = compact_weights(weights)
    if len(axes) == 1:
        return _on_line(sources.reshape(-1), weights, axes[0], shape[0])
    x_axis, y_axis = axes
    # Each end of an axis has one more step, for the points that lie outside.
    strip_count = (x_axis.cells.steps + 2) * len(x_axis.cells.starts)
    order, starts = counting_sort(_strips_of(sources, x_axis.cells), strip_count)
    terms = tuple(range(x_axis.table.shape[2]))
    values = np.zeros(shape)
    _on_plane(sources, weights, order, starts, x_axis, y_axis, terms, values)
    return values


def _on_line(x: Array, weights: Array, axis: Axis, node_count: int) -> Array:
    cells_per_step, band, terms = axis.table.shape
    moments = moments_on_line(x, weights, axis.cells, terms)
    reached = np.zeros(axis.cells.steps + band - 1)
    for cell, term in np.ndindex(cells_per_step, terms):
        reached += np.convolve(moments[:, cell, term], axis.table[cell, :, term])
    nodes = axis.first_node + np.arange(len(reached))
    on_grid = (nodes >= 0) & (nodes < node_count)
    values = np.zeros(node_count)
    values[nodes[on_grid]] = reached[on_grid]
    return values


@vectorised
def _mark_near_edges(x: Array, axis: Axis, marks: Mask) -> None:
    """Set the marks of the points that rounding could move into another cell."""
    cells = axis.cells
    for i in range(len(x)):
        position = (x[i] - cells.origin) * cells.steps_per_unit
        # A point outside the cells is moved to the middle of the step next to them.
        position = min(max(position, -0.5), cells.steps + 0.5)
        fraction = position - np.floor(position)
        gap = 1 - fraction
        for part in range(len(cells.starts)):
            gap = min(gap, abs(fraction - cells.starts[part]))
        marks[i] |= gap <= axis.uncertainty


@vectorised
def _strips_of(sources: Array, cells: Cells) -> CellIndices:
    """Each source's cell on the first axis. In the plane, such a cell is a strip."""
    strips = np.empty(len(sources), np.uint32)
    xs = np.empty(BATCH)
    unused_bases = np.empty(BATCH)
    unused_masses = np.zeros(BATCH)
    for start in range(0, len(sources), BATCH):
        batch = sources[start : start + BATCH]
        for i in range(len(batch)):
            xs[i] = batch[i, 0]
        locate(xs[: len(batch)], cells, strips[start:], unused_bases, unused_masses)
    return strips


@vectorised
def _on_plane(
    sources: Array,
    weights: Array,
    order: Indices,
    starts: Indices,
    x_axis: Axis,
    y_axis: Axis,
    terms: Lanes,
    values: Array,
) -> None:
    """Add the sums to `values`, one strip at a time, so that the moments stay in the cache."""
    cells_per_step = len(x_axis.cells.starts)
    y_cell_count = (y_axis.cells.steps + 2) * len(y_axis.cells.starts)
    moments = np.zeros((y_cell_count, len(terms), len(terms)))  # by y cell, y power and x power
    occupied = np.zeros(y_cell_count, np.bool_)
    x_moments = np.empty((values.shape[1], len(terms)))  # by y node and x power
    for step in range(x_axis.cells.steps):
        for part in range(cells_per_step):
            strip = (step + 1) * cells_per_step + part
            rows = order[starts[strip] : starts[strip + 1]]
            if len(rows) == 0:
                continue
            _add_strip(sources, weights, rows, x_axis, y_axis, terms, moments, occupied)
            _move_to_y_nodes(moments, occupied, y_axis, terms, x_moments)
            _add_to_x_nodes(x_moments, x_axis.table[part], x_axis.first_node + step, values)


@vectorised
def _add_strip(
    sources: Array,
    weights: Array,
    rows: Indices,
    x_axis: Axis,
    y_axis: Axis,
    terms: Lanes,
    moments: Array,
    occupied: Mask,
) -> None:
    """Add these rows' mixed moments to those of their cells on the second axis."""
    xs = np.empty(BATCH)
    ys = np.empty(BATCH)
    masses = np.empty(BATCH)
    x_bases = np.empty(BATCH)
    y_bases = np.empty(BATCH)
    x_cells = np.empty(BATCH, np.uint32)
    y_cells = np.empty(BATCH, np.uint32)
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        for i, row in enumerate(batch):
            xs[i] = sources[row, 0]
            ys[i] = sources[row, 1]
            masses[i] = weights[0] if len(weights) == 1 else weights[row]
        locate(xs[: len(batch)], x_axis.cells, x_cells, x_bases, masses)
        locate(ys[: len(batch)], y_axis.cells, y_cells, y_bases, masses)
        for i in range(len(batch)):
            cell = y_cells[i]
            occupied[cell] = True
            x_powers = powers(x_bases[i], terms)
            factor = masses[i]
            for y_power in range(len(terms)):
                first = (cell * len(terms) + y_power) * len(terms)
                totals = load(moments, first, terms)
                store(moments, first, multiply_add(filled(factor, terms), x_powers, totals))
                factor *= y_bases[i]


@vectorised
def _move_to_y_nodes(
    moments: Array, occupied: Mask, y_axis: Axis, terms: Lanes, x_moments: Array
) -> None:
    """Set `x_moments` to a strip's moments in x, weighted by each y node's kernel.

    The `moments` that are read are reset to zero, ready for the next strip.
    """
    cells_per_step, band, _ = y_axis.table.shape
    x_moments[:] = 0.0
    for step in range(y_axis.cells.steps):
        first_node = y_axis.first_node + step
        for part in range(cells_per_step):
            cell = (step + 1) * cells_per_step + part
            if not occupied[cell]:
                continue
            for node in range(max(first_node, 0), min(first_node + band, len(x_moments))):
                offset = np.uint64(node - first_node)
                totals = load(x_moments, node * len(terms), terms)
                for y_power in range(len(terms)):
                    coefficient = filled(y_axis.table[part, offset, y_power], terms)
                    moment = load(moments, (cell * len(terms) + y_power) * len(terms), terms)
                    totals = multiply_add(coefficient, moment, totals)
                store(x_moments, node * len(terms), totals)
            moments[cell] = 0.0
            occupied[cell] = False


@vectorised
def _add_to_x_nodes(x_moments: Array, table: Array, first_node: int, values: Array) -> None:
    """Add a strip's sums to the rows of `values` that it reaches."""
    by_power = x_moments.T.copy()
    for node in range(max(first_node, 0), min(first_node + len(table), len(values))):
        row = values[node]
        for x_power, moments in enumerate(by_power):
            coefficient = table[node - first_node, x_power]
            for j in range(len(row)):
                row[j] += coefficient * moments[j]
