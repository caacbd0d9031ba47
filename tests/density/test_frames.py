"""pandas objects are read by their labels, and their faults are named."""

import numpy as np
import pandas as pd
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
