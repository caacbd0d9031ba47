import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from kdecore import testing


def ranges_over(values):
    sizes = np.abs(values[values != 0])
    return sizes.max() / sizes.min() if sizes.size else 1


HAZARDS = {
    "ties": lambda points, weights: len(np.unique(points, axis=0)) < len(points),
    "outlier": lambda points, weights: ranges_over(np.linalg.norm(points, axis=1)) > 100,
    "scales": lambda points, weights: ranges_over(np.linalg.norm(points, axis=0)) > 100,
    "low rank": lambda points, weights: np.linalg.matrix_rank(points) == points.shape[1] - 1,
    "uneven weights": lambda points, weights: ranges_over(weights) > 1000,
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_point_sets_reach_every_hazard(hazard):
    search = settings(max_examples=2000, phases=[Phase.generate], database=None)
    sets = testing.point_sets(min_size=4, min_dim=2)
    assert HAZARDS[hazard](*find(sets, lambda data: HAZARDS[hazard](*data), settings=search))


@given(testing.point_sets(min_size=2, max_size=5, min_dim=2, max_dim=4))
def test_point_sets_keep_to_their_limits(data):
    points, weights = data
    assert 2 <= len(points) == len(weights) <= 5
    assert 2 <= points.shape[1] <= 4
    assert np.isfinite(points).all()
    assert weights.min() > 0


@given(testing.labelled_data())
def test_labelled_data_has_both_classes(data):
    X, y, weights = data
    assert len(X) == len(y) == len(weights)
    assert set(y) == {-1, 1}


@given(testing.between(0.1, 0.7), testing.scales(2), testing.queries(3), testing.seeds())
def test_scalars_keep_to_their_ranges(number, scale, query, seed):
    assert 0.1 <= number <= 0.7
    assert 0.01 <= scale <= 100
    assert query.shape == (3,)
    assert seed >= 0


@given(testing.kdes(kernel_names=["flat-top"], max_dim=2), testing.kernels())
def test_kdes_and_kernels(kde, kernel):
    assert kde.kernel.name == "flat-top"
    assert kde.dim <= 2
    assert kernel.pdf(np.zeros(1)) > 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: find(testing.between(1, 0), bool), "low <= high"),
        (lambda: testing.vectors(3, 2), "max_dim"),
        (lambda: testing.kernels(["gauss"]), "unknown kernel"),
        (lambda: find(testing.point_sets(min_size=0), bool), "min_size"),
    ],
)
def test_bad_limits_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
