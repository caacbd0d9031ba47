import numpy as np
import pytest

from kdecore.methods.hilbert import cell_edges, hilbert_order


@pytest.mark.parametrize(("dim", "side"), [(1, 16), (2, 32), (3, 8), (5, 4), (9, 2)])
def test_consecutive_lattice_points_are_neighbours(dim, side):
    lattice = np.indices((side,) * dim).reshape(dim, -1).T - 3.0
    lattice = np.random.default_rng(0).permutation(lattice)
    steps = np.diff(lattice[hilbert_order(lattice)], axis=0)
    assert np.all(np.abs(steps).sum(axis=1) == 1)


@pytest.mark.parametrize("dim", [1, 2, 4])
@pytest.mark.parametrize("side", [1, 1 / 8])
def test_each_cell_is_visited_once_despite_an_outlier(dim, side):
    points = np.random.default_rng(0).normal(size=(5000, dim))
    points[0] = 1e9
    edges = cell_edges(points[hilbert_order(points)], side)
    assert len(edges) - 1 == len(np.unique(np.floor(points / side), axis=0))
