"""Streams, studies and commands on two worker processes on loopback."""

import json
import os
import socket

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from kdecore import KDE
from kdecore.cli import main
from kdecore.density.certificate import measure_error
from kdecore.streaming import compress_stream
from kdecore.study import Study
from kdecore.targets import Lacunary

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

X = np.random.default_rng(0).normal(size=(9000, 2))
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X.sum(1) > 0, "up", "down")})
SMALL = {"buffer": 1024, "rng": 0}


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.mark.slow
def test_a_study_gives_the_local_table_and_resumes(client, tmp_path):
    study = Study(targets=[Lacunary(1.0)], n=[200, 400], methods=["random"], bandwidth=0.02)
    study.run(tmp_path / "local", jobs=1)
    counts = []
    for _ in range(2):
        with joblib.parallel_config(backend="dask"), distributed.get_task_stream() as tasks:
            study.run(tmp_path / "remote")
        counts.append(len(tasks.data))
        for table in (tmp_path / "local").glob("*.csv"):
            assert (tmp_path / "remote" / table.name).read_text() == table.read_text()
    assert counts[0] >= 16
    assert counts[1] == 0
    assert len(pd.read_csv(tmp_path / "remote" / "losses.csv")) > 16


@pytest.mark.slow
def test_the_rates_command_gives_the_local_table(cluster, client, tmp_path):
    options = ["rates", "--max-n", 4096, "--methods", "random", "--replicates", 2, "--out"]
    run(*options, tmp_path / "local", "--jobs", 1)
    with distributed.get_task_stream(client) as tasks:
        run(*options, tmp_path / "remote", "--scheduler", cluster.scheduler_address)
    local, remote = ((tmp_path / name / "losses.csv").read_text() for name in ("local", "remote"))
    assert tasks.data
    assert remote == local


@pytest.mark.slow
def test_the_commands_read_a_glob_on_the_workers(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = FRAME.assign(a=FRAME.a.mask(FRAME.index % 1000 == 999))
    for at in range(3):
        frame[3000 * at : 3000 * (at + 1)].to_csv(f"{at}.csv", index=False, encoding="utf-16")
    options = ["?.csv", "--columns", "a,b", "--size", 30, "--buffer", 1024, "--encoding", "utf-16"]
    options += ["--scheduler", cluster.scheduler_address]
    assert ".csv: row 999" in run("compress", *options, status=1).stderr
    options += ["--drop-missing", "--json", "-o", "out.csv"]
    for command in (["compress"], ["subsample", "--label", "kind"]):
        result, out = run(*command, *options), pd.read_csv("out.csv")
        assert "Using 2 workers" in result.stderr
        assert json.loads(result.stdout)["n"] == 8991
        np.testing.assert_allclose(out[["a", "b"]], X[out["index"]])


@pytest.mark.slow
def test_a_row_that_a_worker_leaves_out_is_reported(cluster, tmp_path):
    np.save(tmp_path / "totals.npy", [*range(30), sum(range(30))])
    result = run("compress", tmp_path / "totals.npy", "--scheduler", cluster.scheduler_address)
    assert result.stderr.count("dropped 1 row") == 1


def test_an_absent_scheduler_gets_a_message(tmp_path):
    np.save(tmp_path / "points.npy", X[:9])
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", ""):
            result = run("compress", tmp_path / "points.npy", "--scheduler", address, status=1)
            assert "cannot reach a Dask scheduler" in result.stderr


@pytest.mark.slow
def test_killing_a_worker_midway_changes_nothing(client, tmp_path):
    workers, death = set(client.run(os.getpid).values()), tmp_path / "death"

    def dying_once(part):
        """The first worker to reach its third partition ends at once, and its results are lost."""
        with (tmp_path / str(os.getpid())).open("a") as log:
            log.write(".")
            third = log.tell() == 3
        if third:
            try:
                with death.open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                return part
            os._exit(9)
        return part

    parts, options = np.split(X, 12), {"bandwidth": 0.6, "tol": 0.01, **SMALL}
    core = compress_stream([dask.delayed(dying_once)(part) for part in parts], **options)
    assert int(death.read_text()) in workers - set(client.run(os.getpid).values())
    with dask.config.set(scheduler="synchronous"):
        calm = compress_stream([dask.delayed(part) for part in parts], **options)
    np.testing.assert_array_equal(core.indices, calm.indices)
    assert core.error == calm.error
    assert measure_error(KDE(X, bandwidth=0.6), core.kde).l2 <= core.error.l2 <= 0.01
