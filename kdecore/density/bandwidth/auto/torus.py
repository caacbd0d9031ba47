"""Binning of points onto a periodic lattice by cubic B-splines, ready for one FFT."""

import math
from typing import NamedTuple

import numpy as np

from kdecore._utils.threads import compiled
from kdecore._utils.validation import Array
from kdecore.density.bandwidth.auto.cloud import Cloud

# The lattice's size trades accuracy for speed, and was tuned. Each table's key is the dimension.
_WIDEST_CELL = {1: 1 / 8, 2: 1 / 2, 3: 2 / 3}  # in bandwidths
_FEWEST_NODES = {1: 2**7, 2: 2**5, 3: 2**5}  # along one axis
_MOST_NODES = {1: 2**14, 2: 2**8, 3: 2**6}
_NODES_PER_OBSERVATION = 16
_PADDING = 8
"""The period is this many bandwidths longer than the data, so that their two ends do not meet."""
_SPLINE_NODES = 4
_OVERHANG = _SPLINE_NODES - 1
"""A spline in the last cell reaches this many nodes past the end of the period."""
_FARTHEST_CELL = 1e18
"""Positions are clipped to this, so that they fit a 64-bit integer."""


class Torus(NamedTuple):
    masses: Array
    """The weight at each node, with one array axis for each axis of the data."""
    periods: Array
    """The length of each axis, in bandwidths."""
    copies: int
    """The number of copies of each point, counting its reflections in the domain's walls."""


def bin_on_torus(cloud: Cloud, whiten: Array) -> Torus:
    """Bin the whitened points, with their reflections in any wall that is near them."""
    dim = cloud.dim
    nodes = _nodes_per_axis(cloud)
    longest_period = nodes * _WIDEST_CELL[dim]
    scales = whiten.diagonal()  # These matter only with walls, where `whiten` is diagonal.
    periods = np.ptp(cloud.subset @ whiten.T, axis=0) + _PADDING
    origin = np.zeros(dim)
    mirrored_axes = []
    for axis, walls in cloud.walls_near(_PADDING / 2 / scales).items():
        is_mirrored = not cloud.wrapped[axis]
        if is_mirrored:
            origin[axis] = walls[0]
            periods[axis] *= 2
            mirrored_axes.append(axis)
        if len(walls) == 2:
            # The density now has a period of its own, which the torus's must divide.
            own_period = (walls[1] - walls[0]) * scales[axis]
            if is_mirrored:
                own_period *= 2
            periods[axis] = own_period / math.ceil(own_period / longest_period)
    periods = np.minimum(periods, longest_period)

    masses = np.zeros((nodes + _OVERHANG,) * dim)
    to_cells = whiten * (nodes / periods)[:, None]
    _spread(cloud.points, cloud.shares, origin, to_cells, masses)
    masses = _wrap_overhang(masses, nodes)
    for axis in mirrored_axes:
        # A spline at the origin peaks on node 1, so the wall reflects node k onto node 2 - k.
        reflected = masses.take(2 - np.arange(nodes), axis, mode="wrap")
        masses = (masses + reflected) / 2
    return Torus(masses, periods, copies=2 ** len(mirrored_axes))


def _nodes_per_axis(cloud: Cloud) -> int:
    wanted = (_NODES_PER_OBSERVATION * max(cloud.size, 1)) ** (1 / cloud.dim)
    power_of_two = 2 ** round(math.log2(wanted))
    return int(np.clip(power_of_two, _FEWEST_NODES[cloud.dim], _MOST_NODES[cloud.dim]))


def _wrap_overhang(masses: Array, nodes: int) -> Array:
    """Add the nodes past the end of each axis to its first ones, and cut them off."""
    for axis in range(masses.ndim):
        axis_first = masses.swapaxes(0, axis)
        axis_first[:_OVERHANG] += axis_first[nodes:]
        masses = axis_first[:nodes].swapaxes(0, axis)
    return masses


@compiled
def _spread(points: Array, shares: Array, origin: Array, to_cells: Array, masses: Array) -> None:
    """Add a product of cubic B-splines to `masses` for each point."""
    dim = masses.ndim
    length = len(masses)
    nodes = length - _OVERHANG
    flat_masses = masses.reshape(-1)
    splines = np.empty((dim, _SPLINE_NODES))
    for i in range(len(points)):
        corner = 0  # the flat index of the first node that this point touches
        for a in range(dim):
            position = 0.0
            for b in range(dim):
                position += to_cells[a, b] * (points[i, b] - origin[b])
            position = min(max(position, -_FARTHEST_CELL), _FARTHEST_CELL)
            cell = np.floor(position)
            t = position - cell
            s = 1 - t
            splines[a, 0] = s * s * s * (1 / 6)
            splines[a, 1] = 2 / 3 - t * t * (1 - t / 2)
            splines[a, 2] = 2 / 3 - s * s * (1 - s / 2)
            splines[a, 3] = t * t * t * (1 / 6)
            wrapped_cell = int(cell) & (nodes - 1)  # modulo `nodes`, which is a power of two
            corner = corner * length + wrapped_cell

        # The point touches 4^(d - 1) rows of four nodes along the last axis. Each base-4 digit of
        # `row` is that row's offset on one of the other axes.
        row_count = 1 << (2 * (dim - 1))
        for row in range(row_count):
            share = shares[i]
            row_start = 0
            for a in range(dim - 1):
                digit = (row >> (2 * a)) & 3
                share *= splines[a, digit]
                row_start = (row_start + digit) * length
            for offset in range(_SPLINE_NODES):
                # An unsigned index spares Numba its test for a negative one.
                node = np.uintp(corner + row_start + offset)
                flat_masses[node] += share * splines[dim - 1, offset]
