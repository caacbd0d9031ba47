from pathlib import Path

import numpy as np
import pytest

import kdecore
from benchmarks.workloads import mix
from kdecore.study import atomic_path
from tests import naive

FIXTURE = Path(__file__).parent / "fixtures" / "coreset-v1.npz"


def small_core(**options):
    kde = kdecore.KDE(mix(2, 200)[0], **options)
    return kdecore.compress(kde, size=12, method="random", rng=0)


def rewritten(tmp_path, **changes):
    with np.load(FIXTURE) as archive:
        arrays = {
            key: value for key, value in (dict(archive) | changes).items() if value is not None
        }
    np.savez(tmp_path / "changed.npz", **arrays)
    return tmp_path / "changed.npz"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"covariance": "scott", "kernel": "flat-top"},
        {"bounds": [(-9, None), None], "kernel": "box", "columns": ["é", "=1"]},
    ],
)
def test_everything_survives_saving(tmp_path, options):
    core = small_core(**options)
    core.save(tmp_path / "core")
    loaded = kdecore.load(tmp_path / "core")
    assert np.array_equal(loaded.indices, core.indices)
    assert np.array_equal(loaded.weights, core.weights)
    assert np.array_equal(loaded.kde.grid(9)[1], core.kde.grid(9)[1])
    assert (loaded.error, loaded.n, loaded.columns) == (core.error, core.n, core.columns)


def test_format_version_1_still_opens():
    core = kdecore.load(FIXTURE)
    assert (core.indices.tolist(), core.weights.tolist()) == ([0, 2], [0.75, 0.25])
    assert core.kde.points.tolist() == [[0, 1], [3, 2]]
    assert core.kde.bandwidth.tolist() == [0.5, 2]
    assert core.kde.bounds.tolist() == [[0, np.inf], [-np.inf, np.inf]]
    assert (core.n, core.columns, core.kde.kernel.name) == (4, ("x", "y"), "gaussian")
    assert str(core.error) == "l2 ≤ 0.0692, sup ≤ 0.0956 (certified)"


def test_an_own_kernel_must_be_given_again(tmp_path):
    core = small_core(kernel=naive.Cosine())
    core.save(tmp_path / "core.npz")
    with pytest.raises(ValueError, match=r"'cosine'.*kernel="):
        kdecore.load(tmp_path / "core.npz")
    with pytest.raises(ValueError, match="pass that one"):
        kdecore.load(tmp_path / "core.npz", kernel=naive.Trapezium())
    loaded = kdecore.load(tmp_path / "core.npz", kernel=naive.Cosine())
    assert np.array_equal(loaded.kde.grid(9)[1], core.kde.grid(9)[1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "version 3.*upgrade"),
        ({"format": None}, "not a kdecore coreset"),
        ({"points": None}, "damaged.*'points'"),
        ({"weights": [1.0]}, "damaged"),
        ({"error_l2": -0.1}, "damaged.*negative"),
        ({"error_sup": np.nan}, "damaged.*NaN"),
        ({"indices": [2, 0]}, "damaged.*sorted"),
        ({"columns": np.array([{}, {}])}, "damaged.*pickle"),
    ],
)
def test_newer_and_malformed_files(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        kdecore.load(rewritten(tmp_path, **changes))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with atomic_path(tmp_path / "kept") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "kept").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_a_replaced_file_keeps_its_mode(tmp_path):
    path = tmp_path / "core.npz"
    path.touch(mode=0o600)
    small_core().save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert kdecore.load(path).size == 12
