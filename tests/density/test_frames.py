"""Data frames are read by their labels, and their faults are named."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from kdecore import KDE, compress

FRAME = pd.DataFrame({"a": [0.0, 1, 3, 4], "b": [10.0, 30, 20, 70]})


def test_a_row_is_matched_by_name():
    kde = KDE(FRAME)
    assert kde.pdf(FRAME.iloc[1][::-1]) == kde.pdf([[1, 30]])


def test_a_bandwidth_and_a_covariance_are_matched_by_name():
    assert KDE(FRAME, bandwidth=pd.Series({"b": 1, "a": 2})).bandwidth.tolist() == [2, 1]
    swapped = FRAME[["b", "a"]].cov()
    assert KDE(FRAME, covariance=swapped).covariance == pytest.approx(FRAME.cov().to_numpy())


@pytest.mark.parametrize("make", [pd.DataFrame, lambda columns: pa.table(pd.DataFrame(columns))])
@pytest.mark.parametrize("labels", [("x", "y"), (2020, 2021)])
def test_any_frames_columns_are_matched_by_label(make, labels):
    first, second = labels
    kde = KDE(make({first: [0.0], second: [50.0]}), bandwidth=1)
    assert kde.columns == (str(first), str(second))
    swapped = make({second: [50.0], first: [0.0]})
    for estimate in kde, kde.with_points(swapped):
        assert estimate.pdf(swapped) == pytest.approx(1 / (2 * np.pi))


def test_numeric_labels_match_a_row_and_a_bandwidth():
    frame = FRAME.set_axis([2020, 2021], axis=1)
    kde = KDE(frame, bandwidth=pd.Series({2021: 1, 2020: 2}))
    assert kde.bandwidth.tolist() == [2, 1]
    assert kde.pdf(frame.iloc[1].iloc[::-1]) == kde.pdf([[1, 30]])


def test_default_labels_are_positions():
    plain = pd.DataFrame(FRAME.to_numpy())
    assert KDE(plain).columns is None
    assert np.array_equal(KDE(plain.set_axis([1, 2], axis=1)).pdf(plain), KDE(plain).pdf(plain))
    with pytest.warns(UserWarning, match="columns 1, 0, and they are read in that order"):
        KDE(plain).pdf(plain[[1, 0]])


def test_series_in_different_orders_are_paired_by_position_with_a_warning():
    frame = pd.DataFrame({"x": [10.0, 0, 5], "w": [8, 1, 1]})
    x = frame.x.sort_values()
    with pytest.warns(UserWarning, match=r"indexes .* differ.*weights\.loc\[points\.index\]"):
        kde = KDE(x, weights=frame.w)
    assert kde.weights @ kde.points == pytest.approx(1.5)
    with warnings.catch_warnings(action="error"):
        kde = KDE(x, weights=frame.w.loc[x.index])
    assert kde.weights @ kde.points == pytest.approx(8.5)


def test_a_row_of_weight_zero_may_be_missing():
    holed, weights = FRAME.assign(a=[0, np.nan, 3, 4]), [1, 0, 2, 1]
    kde, expected = KDE(holed, weights=weights), KDE(holed.dropna(), weights=[1, 2, 1])
    for estimate in kde, kde.with_points(holed, weights), pickle.loads(pickle.dumps(kde)):
        assert np.array_equal(estimate.grid(20)[1], expected.grid(20)[1])
    assert np.isfinite(kde.sample(50, rng=0)).all()
    assert kde.marginal("a").cdf(2) == expected.marginal("a").cdf(2)
    assert compress(kde, size=3).indices.tolist() == [0, 2, 3]
    with pytest.raises(ValueError, match="NaN in row 3"):
        KDE(holed.assign(b=[1, 2, 3, np.nan]), weights=weights)


def test_a_known_column_in_another_place_is_refused():
    with pytest.raises(ValueError, match="rename them"):
        KDE(FRAME).pdf(FRAME[["b", "a"]].rename(columns={"a": "q"}))


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (FRAME.assign(a=pd.array([1, None, 3, 4], dtype="Int64")), "NaN in row 1"),
        (FRAME.assign(city=list("wxyz")), "column 'city'"),
        (FRAME.assign(day=pd.date_range("2020", periods=4)), "column 'day'"),
        (sparse.eye_array(3), "toarray"),
    ],
)
def test_the_cause_is_named(points, message):
    with pytest.raises(ValueError, match=message):
        KDE(points)


def test_scipys_layout_is_pointed_out():
    with pytest.warns(UserWarning, match="transpose"):
        kde = KDE(np.random.default_rng(0).normal(size=(2, 300)))
    assert len(repr(kde)) < 120


def test_an_archive_is_not_saved_under_a_tables_name(tmp_path):
    with pytest.raises(ValueError, match=r"\*\.npz"):
        compress(KDE(FRAME), size=4).save(tmp_path / "core.csv")
    assert not list(tmp_path.iterdir())
