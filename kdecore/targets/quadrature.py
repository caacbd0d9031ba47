"""Nodes and weights for integrals of an estimate's error, on and around a target's support."""

import math
from functools import reduce

import numpy as np

from kdecore._utils.validation import Array, check_memory
from kdecore.targets.protocol import Target, support_of

GRID_AXES = 2
_FEWEST_NODES = {1: 4096, 2: 256}
_DRAWS = 2**14
_MARGIN = 0.5
"""An estimate is followed beyond the support for this share of its width."""


def mesh(axes: list[Array]) -> Array:
    """Every combination of the axes' values, as rows."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def midpoints(low: float, high: float, count: int) -> Array:
    return low + (high - low) * (np.arange(count) + 0.5) / count


def check_mass(mass: float, other_cure: str, tolerance: float = 0.05) -> None:
    if not abs(mass - 1) < tolerance:
        raise ValueError(
            "a target's pdf must give one value for each row and integrate to 1 over its "
            f"support, but it gives {mass:.6g}; rescale it {other_cure}"
        )


class Quadrature:
    """A rule with at least `resolution` nodes along each axis, and the target's `pdf` on them.

    In one or two dimensions it is the midpoint rule. Above that it is importance sampling, with
    the same draws every time: half of them from the target, and half uniform.
    """

    def __init__(self, target: Target, resolution: float = 0) -> None:
        box = support_of(target)
        margin = 0.0 if getattr(target, "periodic", False) else _MARGIN
        if len(box) <= GRID_AXES:
            self.nodes, self.weights = _grid(box, margin, max(resolution, _FEWEST_NODES[len(box)]))
            self.pdf = _inside(target, self.nodes)
        else:
            low, high = (box + np.outer(np.ptp(box, axis=1), [-margin, margin])).T
            rng = np.random.default_rng(0)
            draws = np.asarray(target.sample(_DRAWS, rng=rng))
            self.nodes = np.vstack([draws, rng.uniform(low, high, draws.shape)])
            self.pdf = _inside(target, self.nodes)
            self.weights = 1 / (_DRAWS * (self.pdf + 1 / np.prod(high - low)))
        check_mass(float(self.weights @ self.pdf), "or narrow the support")


def _inside(target: Target, nodes: Array) -> Array:
    """The target's pdf, which is asked only within its support."""
    low, high = support_of(target).T
    inside, values = ((low <= nodes) & (nodes <= high)).all(axis=1), np.zeros(len(nodes))
    values[inside] = np.ravel(target.pdf(nodes[inside]))
    return values


def _grid(box: Array, margin: float, resolution: float) -> tuple[Array, Array]:
    # An odd count midway between the lacunary frequencies 2^(j/2) is in step with none of them.
    count = round(2 ** (math.ceil(2 * math.log2(resolution)) / 2 + 0.25)) | 1
    check_memory(64 * count ** len(box), "the losses' grid", "lower n or the number of cells")
    # Beyond the support, each interval is a little longer than the last.
    growth = np.expm1(np.linspace(0, 4, 2 * math.isqrt(count) + 1))[1:]
    beyond = margin * growth / growth[-1] if margin else np.empty(0)
    edges = np.r_[-beyond[::-1], np.linspace(0, 1, count + 1), 1 + beyond]
    axes = [low + (high - low) * edges for low, high in box]
    weights = reduce(np.multiply.outer, map(np.diff, axes)).ravel()
    return mesh([(axis[1:] + axis[:-1]) / 2 for axis in axes]), weights
