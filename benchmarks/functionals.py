"""The plug-in matrix, levels and modes beside R's ks, and quantiles beside one grid.

Levels and modes are taken at ks's matrix on both sides, and their times include building the
estimate. ks is timed at its defaults, and compared at finer settings. On the large sample its mean
shift starts from only ten points, and needs thousands of steps where it allows 400, so the modes
there are timed but not compared. Without R, ks and jsonlite, the comparisons are skipped.
"""

import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
from scipy.linalg import eigvalsh
from scipy.spatial.distance import cdist

from benchmarks.measure import timed
from benchmarks.report import Duel, Report, Row, Side, Target
from benchmarks.workloads import Array
from kdecore import KDE
from kdecore.targets import MarronWand

MASSES = (0.25, 0.5, 0.75, 0.9)
JOBS = {"covariance": "Hpi", "level": "kde and contourLevels", "modes": "kms from 10 starts"}
GAPS = {
    "matrix_%": ("plug-in matrix: largest gap to ks in any direction, %", 5),
    "levels_%": ("levels: largest gap to ks on a fine grid, %", 1),
    "modes_bandwidths": ("modes of Old Faithful: largest gap to ks's, in bandwidths", 0.01),
}


def two_clusters(n: int) -> Array:
    rng = np.random.default_rng(0)
    points, narrow = rng.normal(size=(n, 2)), rng.random(n) < 0.4
    points[narrow] = 0.4 * points[narrow] + 1.5
    return points @ [[1, 0.7], [0, 1]]


def ask_ks(points: Array) -> Any:
    """The answers of ks.R, or None if it cannot run here."""
    needs = ["Rscript", "-e", "library(ks); library(jsonlite)"]
    if not shutil.which("Rscript") or subprocess.run(needs, capture_output=True).returncode:
        click.echo("Skipping ks: put Rscript on the path, with ks and jsonlite.", err=True)
        return None
    with TemporaryDirectory() as folder:
        given, answers = Path(folder, "points.csv"), Path(folder, "ks.json")
        np.savetxt(given, points, delimiter=",")
        command = ["Rscript", Path(__file__).with_name("ks.R"), given, answers]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:  # type: ignore[arg-type]
            raise ValueError(f"ks failed: {done.stderr.strip()}")
        return json.loads(answers.read_text(encoding="utf-8"))


def _gaps(name: str, points: Array, theirs: Any) -> Row:
    matrix = np.array(theirs["covariance"]["value"])
    kde = KDE(points, covariance=matrix)
    ratios = eigvalsh(KDE(points, covariance="plug-in").covariance, matrix)
    levels = kde.level(MASSES)
    row = {
        "data": name,
        "matrix_%": 100 * np.abs(ratios - 1).max(),
        "levels_%": 100 * np.abs(levels / theirs["fine_level"]["value"] - 1).max(),
        "levels_on_default_grid_%": 100 * np.abs(levels / theirs["level"]["value"] - 1).max(),
    }
    if theirs["fine_modes"]:
        apart = cdist(theirs["fine_modes"], kde.modes(), "mahalanobis", VI=np.linalg.inv(matrix))
        row |= {"modes": apart.shape[1], "modes_of_ks": len(apart)}
        row |= {"modes_bandwidths": apart.min(axis=1).max()}
    return row


def _duels(points: Array, theirs: Any) -> list[Duel]:
    matrix = theirs["covariance"]["value"]
    ours = {
        "covariance": lambda: KDE(points, covariance="plug-in"),
        "level": lambda: KDE(points, covariance=matrix).level(MASSES),
        "modes": lambda: KDE(points, covariance=matrix).modes(),
    }
    ours["fine_level"] = ours["level"]
    return [
        Duel(
            f"{len(points):,} points in the plane",
            Side(job, timed(ours[job]).seconds),
            Side(f"ks: {peer}", theirs[job]["seconds"]),
        )
        for job, peer in (JOBS | {"fine_level": "the same on 601 × 601 nodes"}).items()
    ]


def _on_a_line(n: int) -> list[Target]:
    points = MarronWand(6).sample(n, rng=np.random.default_rng(0))
    kde, levels = KDE(points, bandwidth="scott"), np.arange(0.5, 1000) / 1000
    fresh = [KDE(points, bandwidth=kde.bandwidth) for _ in range(30)]  # Nothing is cached in these.
    grid = timed(lambda: fresh.pop().grid())
    quantiles = timed(lambda: fresh.pop().ppf(levels))
    nodes = np.linspace(-6, 6, 10**6)
    density = kde.pdf(nodes)
    held = density[density >= kde.level(0.9)].sum() * (nodes[1] - nodes[0])
    name = f"ppf of 1,000 levels on {n:,} points: time over one grid's"
    return [
        Target(name, quantiles.seconds / grid.seconds, "≤", 20),
        Target(
            "level(0.9) on those points: its mass's distance from 0.9", abs(held - 0.9), "≤", 0.002
        ),
    ]


def run(data: Path | None, n: int = 10**5) -> Report:
    points = two_clusters(n)
    rows, duels = [], []
    if ks := ask_ks(points):
        rows.append(_gaps("Old Faithful", np.array(ks["geyser"]), ks["faithful"]))
        rows.append(_gaps(f"two clusters, {n:,} points", points, ks["large"]))
        rows, duels = [row | {"ks": ks["version"]} for row in rows], _duels(points, ks["large"])
    targets = [
        Target(name, max((row[key] for row in rows if key in row), default=None), "≤", limit)
        for key, (name, limit) in GAPS.items()
    ]
    surplus = abs(rows[0]["modes"] - rows[0]["modes_of_ks"]) if rows else None
    targets.append(Target("modes of Old Faithful: more or fewer than ks's", surplus, "≤", 0))
    ratios = {duel.ours.name: duel.time_ratio for duel in duels}
    targets += [
        Target(f"{job} at n = {n:,}: time over ks's {peer}", ratios.get(job), "≤", 0.2)
        for job, peer in JOBS.items()
    ]
    return Report(table=rows, duels=duels, targets=[*targets, *_on_a_line(10 * n)])
