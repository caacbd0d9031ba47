"""Whole processes: the command line, the first run's compilation, and a short script."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import once, timed
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import QUAKES, mix

_POINTS = "import numpy; x = numpy.random.default_rng(0).normal(size=1000)"
OUR_SCRIPT = f"{_POINTS}; import kdecore; kdecore.KDE(x).pdf(x)"
SCIPY_SCRIPT = f"{_POINTS}; import scipy.stats; scipy.stats.gaussian_kde(x)(x)"


def _python(cache: Path, *arguments: str | Path) -> str:
    """Run Python with its own folder of compiled code, and return its standard error."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stderr


def _scripts(cache: Path) -> list[Duel]:
    case, ours = "a script that evaluates 1,000 points", partial(_python, cache, "-c", OUR_SCRIPT)
    first, later = once(ours), timed(ours)
    peer = Side("SciPy", timed(partial(_python, cache, "-c", SCIPY_SCRIPT)).seconds)
    return [
        Duel(case, Side("first run", first.seconds), peer),
        Duel(case, Side("later runs", later.seconds), peer),
    ]


def _commands(cache: Path, table: Path, real: bool) -> list[Target]:
    command = partial(_python, cache, "-m", "kdecore")
    first = once(partial(command, "compress", table))
    later = timed(partial(command, "compress", table))
    announced = "Compiling" in first.result
    return [
        Target("kdecore --help: seconds", timed(partial(command, "--help")).seconds, "≤", 0.5),
        Target("kdecore compress on quakes: seconds", later.seconds if real else None, "≤", 4),
        Target("kdecore compress: seconds compiling", first.seconds - later.seconds, "≤", 30),
        Target("kdecore compress: says that it compiles (1 is yes)", int(announced), "≥", 1),
    ]


def run(data: Path | None) -> Report:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = folder / "points.csv" if data is None else data / QUAKES
        if data is None:
            np.savetxt(table, mix(2, 20_000)[0], delimiter=",", header="x,y", comments="")
        return Report(
            duels=_scripts(folder / "script"),
            targets=_commands(folder / "command", table, real=data is not None),
        )
