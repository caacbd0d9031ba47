"""Cached machine code is never stale, and the cache is never needed."""

import importlib
import os
import subprocess
import sys

import pytest
from numba.core import caching

CALLEE = """
from kdecore._utils.threads import compiled
STEP = 1
@compiled
def step(x):
    return x + STEP
"""
CALLER = """
import callee
from callee import step
from kdecore._utils.threads import compiled
@compiled
def by_name(x):
    return 10 * step(x)
@compiled
def by_module(x):
    return 10 * callee.step(x)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Imports the two modules anew, as a new process would, with this source for the callee."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(caching.config, "CACHE_DIR", "")
    (tmp_path / "caller.py").write_text(CALLER)

    def forget():
        for name in "caller", "callee":
            sys.modules.pop(name, None)

    def load(callee=CALLEE):
        forget()
        (tmp_path / "callee.py").write_text(callee)
        importlib.invalidate_caches()
        return importlib.import_module("caller")

    yield load
    forget()


def test_each_signature_is_compiled_once(installed):
    first, second = installed().by_name, installed().by_name
    assert (first(1), second(1.5)) == (20, 25)
    third = installed().by_name
    assert (third(1), third(1.5)) == (20, 25)
    assert not third.stats.cache_misses


@pytest.mark.parametrize("name", ["by_name", "by_module"])
@pytest.mark.parametrize(("old", "new", "result"), [("x +", "x -", 0), ("= 1", "= 2", 30)])
def test_an_upgrade_of_a_callee_runs_the_new_code(installed, tmp_path, name, old, new, result):
    assert getattr(installed(), name)(1) == 20
    assert getattr(installed(CALLEE.replace(old, new)), name)(1) == result
    assert len(list(tmp_path.glob("__pycache__/*.nbc"))) == 2


def test_a_process_from_before_an_upgrade_leaves_no_stale_code(installed):
    old, new = installed(), CALLEE.replace("x +", "x -")
    installed(new)
    assert (old.by_name(1), installed(new).by_name(1)) == (20, 0)


@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_file_is_made_again(installed, tmp_path, kept):
    installed().by_name(1)
    for path in (paths := list(tmp_path.glob("__pycache__/*.nbc"))):
        path.write_bytes(path.read_bytes()[:kept])
    assert installed().by_name(1) == 20
    assert min(path.stat().st_size for path in paths) > kept


def test_no_folder_need_be_writable(installed, tmp_path, monkeypatch):
    # A file in the way of each folder stops the superuser too.
    (tmp_path / "__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "caller.py"))
    assert installed().by_name(1) == 20
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
def test_every_process_looks_for_the_librarys_loops_under_the_same_names():
    script = """
import gc, kdecore.compression.thinning, kdecore.nearconvex, kdecore.streaming, kdecore.study
from kdecore._utils.machine_code import _Files
print(*sorted(files._prefix() for files in gc.get_objects() if type(files) is _Files))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | seed).split()
        for seed in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    )
    assert len(first) > 30
    assert first == second
