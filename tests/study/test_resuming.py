"""A resumed run equals a fresh one, and does only the trials that it must."""

import dataclasses
import enum
import errno
import functools
import importlib.util
import json
import logging
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.stats

import kdecore
from kdecore.methods.problem import fill_row
from kdecore.study import Results, Study, sweep, tables
from kdecore.study.sweeps import store
from kdecore.study.sweeps.fingerprint import Fingerprint
from kdecore.study.sweeps.references import references
from kdecore.targets import Lacunary

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"
GRID = {"n": [1, 2]}


def note_a_call():
    with Path("calls").open("a") as file:
        file.write(".")


def calls():
    """Since this was last asked."""
    path = Path("calls")
    count = len(path.read_text()) if path.exists() else 0
    path.write_text("")
    return count


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # Cached bytecode is taken for current if an edit keeps a file's size, within the second.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield
    unload()


def unload():
    """As if in a new process."""
    for name in [name for name in sys.modules if name.startswith("mine")]:
        del sys.modules[name]
    importlib.invalidate_caches()


# Each @name@ is a number that can be edited, and that shows in the trial's result.
PROJECT = {
    "mine.py": """
import dataclasses, functools, os, pathlib, numpy as np
import mine_settings
from mine_helpers import helper
GLOBAL = @global@
TABLE = {"row": np.array([@array@])}

def fit(h=0):
    return h

class Scaled:
    def __init__(self, function, by):
        functools.update_wrapper(self, function)
        self.by = by
    def __call__(self):
        return self.by, self.__wrapped__()

def shifted(by):
    def decorate(function):
        @functools.wraps(function)
        def wrapper():
            return by, function()
        return wrapper
    return decorate

def with_attribute(value):
    def decorate(kind):
        class Wrapper(kind):
            attribute = value
        return functools.update_wrapper(Wrapper, kind, updated=())
    return decorate

@shifted(@decorator@)
def decorated(default=@default@, *, keyword=@keyword@):
    return default, keyword

class Base:
    @property
    def inherited(self):
        return @inherited@

@dataclasses.dataclass
class Options(Base):
    field: int

@functools.cache
def cached():
    return pathlib.Path("cached.txt").read_text()

KEPT = {}
def kept():
    if not KEPT:
        KEPT["text"] = pathlib.Path("kept.txt").read_text()
    return KEPT["text"]

def make(closed, options):
    wrapped = functools.update_wrapper(functools.partial(fit, h=@partial@), fit)
    by_class = Scaled(lambda: @wrapped@, @instance@)
    library = with_attribute(@class@)(scipy_class())
    def trial(n, rng):
        with open("calls", "a") as file:
            file.write(".")
        import mine_inner
        from mine_package import part
        return {"draw": rng.random(), "all": [
            @body@, closed, GLOBAL, TABLE["row"], wrapped(), by_class(), decorated(),
            library.attribute, options.field, options.inherited, helper(), mine_settings.VALUE,
            mine_inner.value(), part.value(), np.loadtxt(f"data{n}.txt"), cached(), kept(),
            os.environ["MINE"], sorted(os.listdir("parts")), pathlib.Path("flag").exists(),
            os.access("mark", os.F_OK),
        ]}
    return trial

def scipy_class():
    from scipy.stats import gaussian_kde
    return gaussian_kde

trial = make(@closure@, Options(@field@))
""",
    "mine_helpers.py": "def helper():\n    return deeper()\ndef deeper():\n    return @helper@",
    "mine_settings.py": "VALUE = @setting@",
    "mine_inner.py": "def value():\n    return @inner@",
    "mine_package/__init__.py": "",
    "mine_package/part.py": "def value():\n    from . import other\n    return @part@, other.X",
    "mine_package/other.py": "X = @relative@",
    "data1.txt": "@data1@",
    "data2.txt": "@data2@",
    "cached.txt": "@cached@",
    "kept.txt": "@kept@",
}
PLACES = [*re.findall(r"@(\w+)@", "".join(PROJECT.values())), "variable", "listing", "flag", "mark"]


def write_project(numbers, monkeypatch, comment=""):
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(exist_ok=True)
        start = comment if name.endswith(".py") else ""
        Path(name).write_text(start + re.sub(r"@(\w+)@", lambda m: str(numbers[m[1]]), text))
    monkeypatch.setenv("MINE", str(numbers["variable"]))
    shutil.rmtree("parts", ignore_errors=True)
    Path("parts", str(numbers["listing"])).mkdir(parents=True)
    for name in "flag", "mark":
        Path(name).unlink(missing_ok=True)
        if numbers[name] % 2:
            Path(name).touch()


def run_project(**options):
    unload()
    return sweep(importlib.import_module("mine").trial, GRID, replicates=2, **options)


@pytest.mark.parametrize(
    ("seed", "jobs"), [(0, 1), (1, 1), pytest.param(2, 2, marks=pytest.mark.slow)]
)
def test_after_random_edits_a_resumed_run_equals_a_fresh_one(seed, jobs, monkeypatch):
    rng = np.random.default_rng(seed)
    numbers = dict.fromkeys(PLACES, 1)
    write_project(numbers, monkeypatch)
    before = run_project(out="out", jobs=jobs)
    edits = [[place] for place in rng.permutation(PLACES)]
    edits += [rng.choice(PLACES, 3, replace=False) for _ in range(10)]
    for step, places in enumerate(edits if jobs == 1 else edits[-1:]):
        for place in places:  # Some edits go back to an earlier value.
            numbers[place] += int(rng.choice([-1, 1]))
        write_project(numbers, monkeypatch)
        resumed = run_project(out="out", jobs=jobs)
        assert resumed == run_project(), places
        assert resumed != before, places
        before = resumed
        calls()
        write_project(numbers, monkeypatch, comment="# A remark\n" * step)
        assert run_project(out="out", jobs=jobs) == resumed
        assert calls() == 0, places


def test_an_edit_to_one_file_reruns_only_the_trials_that_read_it():
    def trial(n, rng):
        note_a_call()
        return {"total": int(pd.read_csv(f"{n}.csv").x.sum())}

    Path("2.csv").write_text("x\n5")
    with pytest.warns(UserWarning, match="2 of 4 trials failed"):
        sweep(trial, GRID, replicates=2, out="out")
    for name, text, totals in ("1.csv", "x\n3", [3, 3, 5, 5]), ("1.csv", "x\n4", [4, 4, 5, 5]):
        calls()
        Path(name).write_text(text)
        assert [row["total"] for row in sweep(trial, GRID, replicates=2, out="out")] == totals
        assert calls() == 2


def meets_trouble(n, rng, trouble):
    """NumPy's options stand in for what a trial cannot know, such as the memory that is free."""
    if n == np.get_printoptions()["precision"]:
        raise trouble
    return counted(n, rng)


def test_a_failure_is_retried_with_its_seed():
    trial = functools.partial(meets_trouble, trouble=MemoryError)
    with np.printoptions(precision=2), pytest.warns(UserWarning, match="MemoryError"):
        sweep(trial, GRID, out="out")
    calls()
    resumed = sweep(trial, GRID, out="out")
    assert calls() == 1
    assert resumed == sweep(trial, GRID)


class Colour(enum.Enum):
    RED = 1


class Pair(NamedTuple):
    first: int


@dataclasses.dataclass(frozen=True)
class Model:
    weights: tuple = (1, 2)

    @functools.cached_property
    def total(self):
        return sum(self.weights)


@functools.cache
def square(n):
    return n * n


def test_ordinary_things_are_reused_in_the_same_process():
    law = scipy.stats.norm(1)
    frame = pd.DataFrame({"x": [1.0], "name": ["a"]})
    kde = kdecore.KDE([0.0, 1.0], bandwidth=1.0)
    things = [Colour.RED, Pair(1), Model(), re.compile("a"), {"a", "b"}, 10**5000, {}.keys()]
    log = logging.getLogger("mine")
    lock = threading.Lock()
    each = np.vectorize(lambda x: x + 1, otypes=[float])

    def trial(n, rng):
        import tempfile

        note_a_call()
        print(len(things), file=sys.stderr)
        with lock, tempfile.TemporaryDirectory() as folder:
            log.info("started")
            np.save(Path(folder, "x.npy"), law.rvs(random_state=rng))
            draw = np.load(Path(folder, "x.npy"))
        return {"all": [draw, square(n), kde.pdf(0.0), each(n), frame.shape]}

    first = sweep(trial, GRID, out="out")
    calls()
    assert sweep(trial, GRID, out="out") == first
    assert calls() == 0


def by_import_module(n, rng):
    return {"value": importlib.import_module("mine").VALUE}


def by_eval(n, rng):
    return {"value": eval("__import__('mine').VALUE")}


def by_a_program(n, rng):
    return {"value": int(subprocess.check_output([sys.executable, "-S", "mine.py"]))}


def by_running_a_file(n, rng):
    import runpy

    return {"value": runpy.run_path("mine.py")["VALUE"]}


@pytest.mark.parametrize(
    ("trial", "reason"),
    [
        (by_import_module, "by_import_module finds code by importlib.import_module"),
        (by_eval, "finds code by eval"),
        (by_a_program, "starts another program"),
        (by_running_a_file, "runs mine.py"),
    ],
)
def test_what_cannot_be_known_is_rerun_and_the_reason_is_given(trial, reason):
    for value in 1, 2:
        Path("mine.py").write_text(f"VALUE = {value}\nprint(VALUE)")
        unload()
        with pytest.warns(UserWarning, match=f"{reason}.*run again"):
            assert [row["value"] for row in sweep(trial, GRID, out="out")] == [value] * 2
    sweep(trial, GRID)  # With no folder there is nothing to say.


@pytest.mark.parametrize(
    "read", [lambda: pd.read_parquet("a"), lambda: pd.read_hdf("a"), lambda: globals()["GRID"]]
)
def test_a_read_that_cannot_be_watched_is_a_doubt(read):
    assert Fingerprint(read).doubts


def test_hidden_state_is_not_reused():
    for start in 1, 5:
        values = (value for value in range(start, 9))
        with pytest.warns(UserWarning, match="uses a generator"):
            rows = sweep(lambda rng, values=values: {"value": next(values)}, {}, out="out")
        assert rows[0]["value"] == start


def test_a_cache_that_was_filled_earlier_does_not_hide_a_file():
    load = functools.cache(lambda: Path("data").read_text())
    for text in "ab":
        Path("data").write_text(text)
        load()
        rows = sweep(lambda n, rng: {"text": load()}, GRID, out="out")
        assert [row["text"] for row in rows] == [text] * 2


def test_compiled_code_follows_its_globals():
    names = {"__name__": "__main__", "H": 1}
    exec("def get():\n    return H", names)
    get = numba.njit(names["get"])
    for names["H"] in 1, 2:
        assert sweep(lambda rng: {"h": get()}, {}, out="out")[0]["h"] == names["H"]


def test_only_the_users_caches_and_compiled_code_are_renewed():
    own = functools.cache(np.loadtxt)
    found = Fingerprint([own, fill_row, references])
    assert (found.caches, found.compiled) == ([own], [])


def test_a_users_file_may_have_the_name_of_an_installed_module():
    for value in 1, 2:
        Path("mine.py").write_text(f"H = {value}\ndef trial(rng):\n    return {{'h': H}}")
        spec = importlib.util.spec_from_file_location("code", "mine.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        assert sweep(module.trial, {}, out="out")[0]["h"] == value


def test_a_module_that_only_the_sweep_imported_is_read_again():
    def trial(rng):
        import mine

        return {"value": mine.VALUE}

    for value in 1, 2:
        Path("mine.py").write_text(f"VALUE = {value}")
        assert sweep(trial, {}, out="out")[0]["value"] == value


@pytest.mark.slow
def test_workers_run_the_code_that_the_caller_has():
    def write(name, value):
        body = f"def {name}(n, rng):\n    return {{'all': [{value}, H], 'pid': os.getpid()}}"
        Path("mine.py").write_text(f"import os\nH = 0\n{body}")

    def run(trial, **options):
        rows = sweep(trial, GRID, jobs=2, **options)
        assert rows[0]["all"] == rows[1]["all"]
        return *rows[0]["all"], rows[0]["pid"] != os.getpid()

    write("trial", 1)
    module = importlib.import_module("mine")
    assert run(module.trial, out="out") == (1, 0, True)
    write("renamed", 2)
    importlib.reload(module)
    module.H = 5
    assert run(module.renamed) == (2, 5, True)
    write("renamed", 3)
    module.H = 6
    with pytest.warns(UserWarning, match="workers' mine.renamed is not"):
        assert run(module.renamed, out="out") == (2, 6, False)


def histogram(sample, bins=8):
    note_a_call()
    return scipy.stats.rv_histogram(np.histogram(sample, bins, (-0.5, 0.5)), density=False).pdf


STUDY = Study(targets=[Lacunary()], n=[100], estimators={"mine": histogram}, replicates=2)


@pytest.mark.parametrize(
    ("change", "is_rerun"),
    [
        ({}, False),
        ({"estimators": {"mine": histogram, "other": kdecore.KDE}}, False),
        ({"estimators": {"mine": functools.partial(histogram, bins=4)}}, True),
        ({"seed": 1}, True),
    ],
)
def test_a_changed_study_reruns_just_what_the_change_touches(change, is_rerun):
    STUDY.run("out")
    calls()
    resumed = replace(STUDY, **change).run("out")
    assert (calls() > 0) == is_rerun
    assert resumed.losses == replace(STUDY, **change).run().losses


def counted(n, rng):
    note_a_call()
    return {"draw": rng.random()}


def test_a_change_to_the_library_or_to_a_package_reruns_everything(monkeypatch):
    sweep(counted, GRID, out="out")
    monkeypatch.setitem(tables.PROVENANCE, "kdecore_source", "edited")
    sweep(counted, GRID, out="out")
    with sqlite3.connect("out/trials.sqlite") as database:
        database.execute("UPDATE inputs SET inputs = replace(inputs, 'tqdm-', 'tqdm-0')")
    database.close()
    sweep(counted, GRID, out="out")
    assert calls() == 6


def test_a_fingerprint_is_the_same_in_another_process():
    Path("mine.py").write_text("A = 1, 2\ndef f(x):\n    return x in {'a', 'b', 'c'}, A, (1, 2)")
    script = f"import mine, {Fingerprint.__module__} as m; print(m.Fingerprint(mine.f).digest)"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == Fingerprint(importlib.import_module("mine").f).digest


# The trial at 30 kills the process, with no chance to tidy up, if it is given an argument.
KILLED = """
import os, signal, sys, time
from kdecore.study import sweep

def trial(n, rng):
    print(n, flush=True)
    time.sleep(0.05)
    if n == 30:
        signal.raise_signal(signal.SIGUSR1)
    return {"draw": rng.random()}

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

signal.signal(signal.SIGUSR1, die if sys.argv[1:] else signal.SIG_IGN)
sweep(trial, {"n": range(32)}, out="out")
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_kill_loses_less_than_a_second_of_work():
    killed = subprocess.run([sys.executable, "-c", KILLED, "die"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    redone = subprocess.check_output([sys.executable, "-c", KILLED]).split()
    assert 30 - int(redone[0]) <= 10
    fresh = sweep(counted, {"n": range(32)})
    saved = pd.read_csv("out/rows.csv", converters={"draw": float})
    assert list(saved.draw) == [row["draw"] for row in fresh]


SLOW_AFTER_QUICK = """
import time
from kdecore.study import sweep

def trial(n, rng):
    if n == 20:
        print("the slow trial has begun", flush=True)
        time.sleep(600)
    return {"draw": rng.random()}

sweep(trial, {"n": range(21)}, out="out")
"""


@pytest.mark.slow
def test_a_slow_trial_does_not_hold_back_the_quick_ones_before_it():
    command = [sys.executable, "-c", SLOW_AFTER_QUICK]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert b"has begun" in process.stdout.readline()
            time.sleep(1)
        finally:
            process.kill()
    with closing(sqlite3.connect("out/trials.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM finished").fetchone() == (20,)


def test_long_trials_that_end_together_are_both_saved_at_once():
    with store.opened("out") as writer:
        for key in "ab":
            writer.keep({key: "1"}, frozenset(), seconds=600)
        with store.opened("out") as reader:
            assert reader.find(["a", "b"]) == {"a": "1", "b": "1"}


def test_an_interrupt_loses_nothing_and_leaves_nothing_watched():
    trial = functools.partial(meets_trouble, trouble=KeyboardInterrupt)
    before = os.stat, type(os.environ)
    with np.printoptions(precision=2), pytest.raises(KeyboardInterrupt):
        sweep(trial, GRID, out="out")
    assert (os.stat, type(os.environ)) == before
    sweep(trial, GRID, out="out")
    assert calls() == 2


def contents_of(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["losses.csv", "slopes.csv", "manifest.json", "rows.csv"])
def test_the_users_own_file_is_refused_before_any_work(name):
    Path(name).write_text('{"mine": 1}')
    with pytest.raises(ValueError, match=f"{name} is not from.*folder of its own"):
        sweep(counted, GRID, out=".") if name == "rows.csv" else STUDY.run(".")
    assert contents_of(".") == {name: b'{"mine": 1}'}


@pytest.mark.parametrize(
    "second",
    [
        replace(STUDY, n=[200]).run,
        replace(STUDY, estimators={"other": histogram}).run,
        replace(STUDY, targets={"smooth": Lacunary(2)}).run,
        lambda out: replace(STUDY, losses=["l1"]).run().save(out),
        lambda out: sweep(counted, GRID, out=out),
    ],
)
def test_a_second_study_in_one_folder_is_refused(second):
    STUDY.run("out")
    first = contents_of("out")
    with pytest.raises(ValueError, match=r"holds (a|another) study"):
        second("out")
    assert contents_of("out") == first


def test_a_sweep_may_move_along_its_grid_but_another_is_refused():
    sweep(counted, GRID, out="out")
    sweep(counted, {"n": [2, 3]}, out="out")
    assert calls() == 3
    for trial, grid in (lambda m, rng: {}, {"m": [1]}), (lambda n, rng: {}, {"n": [9]}):
        with pytest.raises(ValueError, match="another sweep"):
            sweep(trial, grid, out="out")


@pytest.mark.parametrize("release", ["1d9b932", "4b52dbb"])
def test_a_study_goes_on_in_an_earlier_releases_folder(release):
    shutil.copytree(FIXTURES / release / "study", "out")
    with sqlite3.connect("out/trials.sqlite") as database:
        database.execute("CREATE TABLE IF NOT EXISTS trials (key PRIMARY KEY, loss, kept, error)")
        old = set(database.iterdump())
    manifest = json.loads(Path("out/manifest.json").read_bytes())
    first = manifest["settings"][0]
    study = Study(targets={first["target"]: Lacunary()}, n=[first["n"]], bandwidth=0.02)
    assert study.run("out").losses == Results.load("out").losses
    assert old <= set(database.iterdump())
    database.close()


def test_a_damaged_store_is_named():
    Path("trials.sqlite").write_text("not a database" * 100)
    with pytest.raises(OSError, match="delete it"):
        sweep(counted, GRID, out=".")


def test_a_full_disk_asks_for_space_and_keeps_the_store(monkeypatch):
    def connect_to_a_small_disk(*args, **options):
        connection = connect(*args, **options)
        connection.execute("PRAGMA max_page_count = 8")
        return connection

    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    connect = sqlite3.connect
    sweep(counted, GRID, out="out")
    for fault in (sqlite3, "connect", connect_to_a_small_disk), (os, "fsync", no_space):
        with monkeypatch.context() as patch:
            patch.setattr(*fault)
            with pytest.raises(OSError, match="free some space") as caught:
                sweep(counted, GRID, replicates=200, out="out")
        assert "delete" not in str(caught.value)
        calls()
    sweep(counted, GRID, replicates=200, out="out")
    assert calls() == 0
