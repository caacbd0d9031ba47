import math
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest

from kdecore.study import sweep
from kdecore.study.sweeps import runner

GRID = {"n": [100, 1000], "size": [10, 20]}


def trial(n, size, rng):
    return {"draw": rng.random(), "total": np.int64(n + size), "pair": np.array([n, size])}


def test_rows_are_tidy_and_a_point_keeps_its_stream_in_any_grid():
    rows = sweep(trial, GRID, replicates=3)
    assert [list(row.values())[:3] for row in rows[2:4]] == [[100, 10, 2], [100, 20, 0]]
    assert (rows[0]["total"], rows[0]["pair"]) == (110, [100, 10])
    assert len({row["draw"] for row in rows}) == 12
    other = {"size": np.array([20, 5]), "n": [1000]}
    assert sweep(trial, other, replicates=4)[:3] == rows[-3:]
    assert sweep(trial, GRID, seed=1)[0]["draw"] != rows[0]["draw"]


def test_a_second_run_does_only_the_new_trials(tmp_path):
    log = tmp_path / "log"

    def logged(n, size, rng):
        with log.open("a") as file:
            file.write(".")
        return trial(n, size, rng) | {"gap": math.nan}

    for replicates, total in (2, 8), (2, 8), (3, 12):
        rows = sweep(logged, GRID, replicates=replicates, out=tmp_path)
        assert len(log.read_text()) == total
    saved = pd.read_csv(tmp_path / "rows.csv", converters={"draw": float})
    assert list(saved.draw) == [row["draw"] for row in rows]
    assert math.isnan(rows[0]["gap"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_every_back_end_gives_the_same_rows(backend):
    with joblib.parallel_config(backend=backend):
        rows = sweep(lambda n, rng: {"draw": n * rng.random()}, {"n": range(20)}, jobs=2)
    assert rows == sweep(lambda n, rng: {"draw": n * rng.random()}, {"n": range(20)}, jobs=1)


def test_a_dict_names_its_values_and_a_failure_keeps_its_row():
    with pytest.warns(UserWarning, match="1 of 2 trials failed"):
        rows = sweep(lambda f, rng: {"y": f(-1)}, {"f": {"size": abs, "root": math.sqrt}})
    assert rows[0] == {"f": "size", "replicate": 0, "y": 1}
    assert rows[1]["failure"].startswith("ValueError")


@pytest.mark.parametrize(
    ("function", "grid", "message"),
    [
        (trial, {"n": [1]}, "must take n, rng"),
        (trial, {"n": 1, "size": [1]}, r"such as \[1\]"),
        (trial, {"n": [1, 1], "size": [1]}, "told apart"),
        (trial, {"n": [], "size": [1]}, "one or more"),
        (trial, {"replicate": [1]}, "sweep's own"),
        (lambda n, rng: {"n": 2 * n}, {"n": [1]}, "would hide"),
        (trial, {"n": range(10**4), "size": range(10**4)}, "100,000,000 trials"),
    ],
)
def test_bad_input_is_named(function, grid, message):
    with pytest.raises(ValueError, match=message):
        sweep(function, grid)


@pytest.mark.parametrize("leading_zeros", [0, 1, 4, 9])
def test_a_trials_generator_is_numpys_for_the_hash_of_its_names(leading_zeros, monkeypatch):
    seed = bytes(leading_zeros) + bytes(range(1, 33 - leading_zeros))
    monkeypatch.setattr(runner, "sha256", lambda _: SimpleNamespace(digest=lambda: seed))
    expected = np.random.default_rng(int.from_bytes(seed)).random(3)
    assert (runner.generator("any").random(3) == expected).all()
