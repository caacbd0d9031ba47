import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from kdecore.study import Study, schedule, tables
from kdecore.study.sweeps import runner
from kdecore.study.sweeps.fingerprint import fingerprint
from kdecore.targets import Lacunary

# The script kills itself at the given draw, with no chance to tidy up, and prints its draws.
SCRIPT = """
import os, signal, sys
import numpy as np
import kdecore
from kdecore.study import Study
from kdecore.targets import Lacunary

class Draws:
    def select(self, kde, size, rng):
        return kdecore.Coreset(rng.choice(kde.n, size, replace=False), np.ones(size))

class Mortal(Lacunary):
    def sample(self, n, *, rng):
        os.environ["DRAWS"] = str(int(os.environ["DRAWS"]) + 1)
        if os.environ["DRAWS"] == os.environ["FATAL"]:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().sample(n, rng=rng)

os.environ["DRAWS"] = "0"
out, jobs, os.environ["FATAL"] = sys.argv[1:]
study = Study(targets=[Mortal()], n=[200, 800], bandwidth=lambda n: 0.09 * n ** (-1 / 3),
              methods=[Draws(), "random"], sizes=[50], replicates=3)
study.run(out, jobs=int(jobs))
print(os.environ["DRAWS"])
"""
STUDY = Study(
    targets=[Lacunary()], n=[100], bandwidth=0.02, methods=["random"], sizes=[10], factor=None
)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_run_and_a_run_on_two_workers_give_the_same_tables(tmp_path):
    def run(out, jobs=1, fatal=0):
        command = [sys.executable, "-c", SCRIPT, str(tmp_path / out), str(jobs), str(fatal)]
        return subprocess.run(command, capture_output=True, text=True)

    def tables_in(out):
        return {path.name: path.read_text() for path in (tmp_path / out).glob("*.csv")}

    draws = int(run("whole").stdout)
    assert run("killed", fatal=draws // 2 + 1).returncode == -signal.SIGKILL
    assert not tables_in("killed")
    assert int(run("killed").stdout) == draws - draws // 2
    assert int(run("workers", jobs=2).stdout) == 0
    assert len(tables_in("whole")) == 6
    assert tables_in("whole") == tables_in("killed") == tables_in("workers")


@pytest.fixture
def ran(monkeypatch):
    trials, run_trials = [], schedule.run_trials

    def recorded(setting, group):
        trials.extend(group)
        return run_trials(setting, group)

    monkeypatch.setattr(schedule, "run_trials", recorded)
    return trials


@pytest.mark.parametrize(
    ("change", "rerun"),
    [
        ({}, 0),
        ({"replicates": 9}, 2),
        ({"methods": {"random": "quantile"}}, 8),
        ({"targets": [Lacunary(2.0)]}, 16),
        ({"bandwidth": 0.03}, 16),
        ({"kernel": "flat-top"}, 16),
        ({"seed": 1}, 16),
    ],
)
def test_a_changed_study_reruns_just_what_the_change_touches(change, rerun, ran, tmp_path):
    STUDY.run(tmp_path)
    ran.clear()
    resumed = replace(STUDY, **change).run(tmp_path)
    assert len(ran) == rerun
    assert resumed.losses == replace(STUDY, **change).run().losses


def test_a_change_to_the_library_reruns_everything(ran, tmp_path, monkeypatch):
    STUDY.run(tmp_path)
    monkeypatch.setitem(tables.PROVENANCE, "kdecore_source", "edited")
    STUDY.run(tmp_path)
    assert len(ran) == 32


def test_trials_from_a_worker_with_other_code_are_not_kept(ran, tmp_path, monkeypatch):
    def on_an_older_worker(*task):
        return "older", on_worker(*task)[1]

    on_worker = runner._on_worker
    with monkeypatch.context() as patch:
        patch.setattr(runner, "_on_worker", on_an_older_worker)
        with pytest.warns(UserWarning, match="other kdecore code"):
            STUDY.run(tmp_path)
    STUDY.run(tmp_path)
    assert len(ran) == 32


USER_CODE = """
import functools, numpy as np
SHIFTS = np.array([1, 2])
@functools.cache
def helper(size, step=3):
    return size * 4
class Base:
    def rows(self, size):
        return [helper(size) + shift for shift in SHIFTS]
class Mine(Base):
    def __init__(self):
        self.option = 5
    def select(self, kde, size, rng):
        return self.rows(size) * 6
"""


@pytest.mark.parametrize("digit", "23456")
def test_an_edit_anywhere_in_a_users_code_changes_the_fingerprint(digit):
    def of(source):
        exec(source, namespace := {"__name__": "__main__"})
        return fingerprint(namespace["Mine"]())

    assert of(USER_CODE) == of("# A comment\n" + USER_CODE) != of(USER_CODE.replace(digit, "9"))


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "trials.sqlite").write_text("not a database" * 100)
    with pytest.raises(OSError, match="delete it"):
        STUDY.run(tmp_path)
