import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from simulations import datasets, losses, matched
from simulations.report import Options
from tests.nearconvex import naive


def test_every_published_format_is_read(tmp_path):
    X, y, _ = naive.two_classes(30, d=8)
    wide = sparse.random_array((30, 300), density=0.04, rng=0).toarray()
    np.savetxt(tmp_path / "HTRU_2.csv", np.c_[X, y > 0], delimiter=",", newline="\r")
    np.savetxt(tmp_path / "Skin_NonSkin.txt", np.c_[X[:, :3], y], delimiter="\t")
    np.savetxt(tmp_path / "3D_spatial_network.txt", X[:, :4], delimiter=",")
    dump_svmlight_file(X, y, str(tmp_path / "cod-rna"), zero_based=False)
    dump_svmlight_file(wide, y, str(tmp_path / "w8a"), zero_based=False)
    expected = {
        "htru2": (X, y > 0),
        "skin": (X[:, :3], y),
        "cod_rna": (X, y),
        "w8a": (wide, y),
        "road": (X[:, 1:3], X[:, 3]),
    }
    files = datasets.find(tmp_path)
    assert files.keys() == expected.keys()
    for name, path in files.items():
        read = datasets.SOURCES[name].read(path)
        np.testing.assert_allclose(np.column_stack(read), np.column_stack(expected[name]))
    assert sparse.issparse(datasets.for_classification(wide, y).X)


def test_a_folder_without_data_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="holds none"):
        datasets.find(tmp_path)


def test_repeated_rows_become_weights():
    data = datasets.for_classification(np.array([[4.0], [0], [4], [0]]), np.array([1, 0, 1, 1]))
    np.testing.assert_array_equal(np.c_[data], [[1, 1, 2], [-1, 0, 1], [-1, 1, 1]])


@pytest.mark.slow
def test_without_data_the_study_touches_only_the_bundled_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(losses, "QUICK", losses.Preset(sizes=2, trials=3, gain_trials=12))
    report = losses.run(Options(quick=True, work=tmp_path, jobs=1))
    assert set(report.tables) == {"losses_randhie", "losses_randhie_gains"}
    rows = report.tables["losses_randhie"]
    assert len(rows) == 4 * 5 * 2
    assert all(0 < row["low"] <= row["error"] <= row["high"] for row in rows)
    calibrated = [c for c in report.checks if c.band and c.labels["method"] == "calibrated"]
    assert [check.verdict for check in calibrated] == ["met", "met"]


@pytest.mark.slow
def test_the_matched_study_runs_on_the_bundled_data(tmp_path, monkeypatch):
    X, y = datasets.read_bundled()
    monkeypatch.setattr(datasets, "read_bundled", lambda: (X[::8, -3:], y[::8]))
    monkeypatch.setattr(matched, "SIZE", 40)
    *gains, failures = matched.run(Options(quick=True, work=tmp_path, jobs=1)).checks
    assert (len(gains), failures.measured) == (4, 0)
    assert min(gain.measured for gain in gains) > 5
