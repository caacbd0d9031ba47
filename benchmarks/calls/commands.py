"""Whole commands on CSV files, beside a process that only reads the file with pandas."""

import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.calls import scratch
from benchmarks.calls.case import Case, Race
from benchmarks.calls.inputs import BANDWIDTH, classification, skewed


def _python(*arguments: str | Path) -> None:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(f"{' '.join(map(str, arguments))} failed:\n{done.stderr}")


@cache
def _points(n: int) -> Path:
    file = scratch.path(f"points-{n}.csv")
    pd.DataFrame(skewed(n, 2), columns=["x", "y"]).to_csv(file, index=False)
    return file


def _labelled(n: int) -> Path:
    file = scratch.path(f"labelled-{n}.csv")
    X, y = classification(n, 5)
    pd.DataFrame(np.column_stack([X, y]), columns=[*"abcde", "label"]).to_csv(file, index=False)
    return file


def _on_file(command: str, file: Path, *options: str) -> Race:
    out = ("--out", scratch.path("out.csv"))
    return Race(
        partial(_python, "-m", "kdecore", command, file, *options, *out),
        partial(_python, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", file),
    )


def _evaluate(n: int) -> Race:
    return _on_file("evaluate", _points(n), f"--bandwidth={BANDWIDTH}", "--grid=64")


def _compress(n: int) -> Race:
    return _on_file("compress", _points(n), f"--bandwidth={BANDWIDTH}", "--size=256")


def _thin(n: int) -> Race:
    return _on_file("thin", _points(n), "--size=50")


def _subsample(n: int) -> Race:
    return _on_file("subsample", _labelled(n), "--label=label", "--loss=logistic", "--size=100")


def _rates(n: int) -> Race:
    folder = scratch.path("rates")
    options = ("--target=lacunary", f"--max-n={n}", "--replicates=4", "--jobs=1", "--out", folder)

    def ours() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        _python("-m", "kdecore", "rates", *options)

    return Race(ours)


PANDAS = "pandas reading the file"
CASES = [
    # The largest file has 200 MB.
    Case("kdecore evaluate", _evaluate, ("kdecore evaluate",), 1000, 520_000, PANDAS, limit=1.5),
    Case("kdecore compress", _compress, ("kdecore compress",), 1000, 520_000, PANDAS),
    Case("kdecore thin", _thin, ("kdecore thin",), 1000, 20_000, PANDAS),
    Case("kdecore subsample", _subsample, ("kdecore subsample",), 1000, 50_000, PANDAS),
    Case("kdecore rates", _rates, ("kdecore rates",), 2**14, 2**16),
]
