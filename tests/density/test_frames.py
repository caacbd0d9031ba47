"""Data frames are read by their labels, and their faults are named."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from kdecore import KDE, compress, load, thin
from kdecore import nearconvex as nc
from kdecore.domains import Periodic, Sphere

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
    with pytest.raises(ValueError, match=r"columns 1, 0.*sort_index"):
        KDE(plain).pdf(plain[[1, 0]])


def test_labels_are_matched_in_any_case():
    kde = KDE(FRAME, bandwidth=pd.Series({"B": 1, "A": 2}))
    assert kde.bandwidth.tolist() == [2, 1]
    queries = FRAME[["b", "a"]].set_axis(["B ", "A"], axis=1)
    for form in queries, pa.table(queries), queries.assign(other=1):
        assert np.array_equal(kde.pdf(form), kde.pdf(FRAME))
    assert kde.pdf(queries.iloc[1]) == kde.pdf([[1, 30]])


def test_labels_that_differ_only_by_case_stay_apart():
    frame = FRAME.set_axis(["t", "T"], axis=1)
    kde = KDE(frame, bandwidth=1)
    assert np.array_equal(kde.pdf(frame[["T", "t"]]), kde.pdf(frame))
    with pytest.raises(ValueError, match="shape"):
        kde.pdf(frame[["t"]])


@pytest.mark.parametrize("labels", [["latitude", "longitude"], ["LAT", "x"], ["s_lat", "s_lon"]])
def test_like_labels_are_read_in_our_order_only(labels):
    kde = KDE(FRAME.set_axis(["lon", "lat"], axis=1), bandwidth=1)
    swapped = FRAME[["b", "a"]].set_axis(labels, axis=1)
    for queries in swapped, swapped.iloc[0]:
        with pytest.raises(ValueError, match="rename them"):
            kde.pdf(queries)
    assert np.array_equal(kde.pdf(swapped[labels[::-1]]), kde.pdf(FRAME.to_numpy()))


@pytest.mark.parametrize(
    "names",
    [
        "lon lat",
        "decimalLongitude decimalLatitude",
        "dec_long_va dec_lat_va",
        "lon_dec lat_dec",
        "colony_lon colony_lat",
        "GLON GLAT",
        "ra dec",
        "RAJ2000 DEJ2000",
        "raMean decMean",
        "RA_ICRS DE_ICRS",
        "right_ascension declination",
        "azimuth elevation",
        "l b",
        "place Latitude",
    ],
)
def test_the_sphere_refuses_latitude_first(names):
    frame = FRAME.set_axis(names.split(), axis=1)
    assert KDE(frame, bandwidth=5, domain=Sphere()).columns == tuple(frame)
    with pytest.raises(ValueError, match="longitude first"):
        KDE(frame.iloc[:, ::-1], bandwidth=5, domain=Sphere())


@pytest.mark.parametrize("key", ["b", 1, -1])
def test_bounds_by_column(key):
    kde = KDE(FRAME, bandwidth=9, bounds={key: (10, None)})
    assert kde.bounds.tolist() == [[-np.inf, np.inf], [10, np.inf]]
    assert KDE(FRAME.b, bandwidth=9, bounds={"b": (10, 70)}).bounds.tolist() == [[10, 70]]
    with pytest.raises(ValueError, match="no axis 'c'"):
        KDE(FRAME, bandwidth=9, bounds={"c": (0, 1)})


def test_a_numeric_label_is_a_key():
    frame = FRAME.set_axis([1, 2020], axis=1)
    kde = KDE(frame, bandwidth=1, bounds={2020: (0, 80)}, domain={1: Periodic(0, 5)})
    assert (kde.bounds[1].tolist(), kde.domain) == ([0, 80], (Periodic(0, 5), None))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: KDE(x, weights=w, bandwidth=1),
        lambda x, w: KDE([0], bandwidth=1).with_points(x, w),
        lambda x, w: thin(x, 2, weights=w),
        lambda x, w: thin(x, 2, score=w),
        lambda x, w: nc.fit(x, w, loss=nc.Lz(2)),
    ],
)
def test_the_same_labels_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match=r"another order.*\.loc\[\w+\.index\]"):
        call(FRAME.b.sort_values(), FRAME.a)


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ([0, 2, 5], [0, 1, 2], None),
        ([0, 1, 2], [5, 0, 2], None),
        ([1, 1, 0], [0, 1, 2], None),
        (list("abc"), [4, 6, 7], None),
        (pd.date_range("2020", periods=3), [0, 1, 2], None),
        (pd.MultiIndex.from_product([["a"], [0, 1, 2]]), [1, 2, 3], None),
        ([0, 2, 3], [0, 1, 3], "only some"),
        (list("aab"), list("aba"), "another order"),
        ([2.0, 1, 0], [0, 1, 2], "another order"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_rows_are_paired_by_position_unless_the_labels_object(ours, theirs, message):
    x, w = pd.Series([10.0, 0, 5], ours), pd.Series([8, 1, 1], theirs)
    with pytest.raises(ValueError, match=message) if message else nullcontext():
        assert KDE(x, weights=w, bandwidth=1).weights @ x == pytest.approx(8.5)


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


def test_scipys_layout_is_refused_a_rule():
    points = np.random.default_rng(0).normal(size=(2, 300))
    with pytest.raises(ValueError, match="transpose"):
        KDE(points)
    kde = KDE(points, bandwidth=1)
    assert len(repr(kde)) < 120


def test_an_archive_is_not_saved_under_a_tables_name(tmp_path):
    with pytest.raises(ValueError, match=r"\*\.npz"):
        compress(KDE(FRAME), size=4).save(tmp_path / "core.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("code", [999, -9999, 999.9])
def test_a_code_for_missing_data_is_not_wrapped(code):
    options = {"bandwidth": 9, "domain": Periodic(0, 360)}
    with pytest.raises(ValueError, match=f"has {code}, .* missing data"):
        KDE([10, 370, code], **options)
    KDE([10, 370, code], weights=[1, 1, 0], **options)
    unwrapped = np.array([10, 800, code])
    kde = KDE(unwrapped, **options)
    assert kde.pdf(unwrapped) == pytest.approx(KDE(unwrapped % 360, **options).pdf(unwrapped))
    subset = kde.with_points([10, code])
    assert pickle.loads(pickle.dumps(subset)).pdf(code) == subset.pdf(code)


def test_a_stored_estimate_opens_whatever_its_names(tmp_path):
    kde = KDE(FRAME, bandwidth=5, domain=Sphere())
    vars(kde).update(columns=("dec", "ra"))  # as earlier releases allowed
    compress(kde, size=4).save(tmp_path / "core.npz")
    for opened in pickle.loads(pickle.dumps(kde)), load(tmp_path / "core.npz").kde:
        assert opened.columns == ("dec", "ra")
        assert opened.pdf([[1, 30]]) == pytest.approx(kde.pdf([[1, 30]]))
