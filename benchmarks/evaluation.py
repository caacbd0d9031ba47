"""From raw points to density values, beside SciPy, scikit-learn, KDEpy and statsmodels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kdecore
from benchmarks import peers
from benchmarks.measure import Timing, once, timed
from benchmarks.report import Duel, Report, Side, Target
from benchmarks.workloads import Array, mix, whitened_mix

PAIRS = 20_000
GRID_TOL = 1e-6
NODES = {1: 1024, 2: 256}
GAUSSIAN_LIMITS = {1: 0.6, 2: 0.5}
OTHER_KERNELS = ("epanechnikov", "biweight", "triweight", "triangular", "box", "exponential")
_CHECKED_NODES = 100

AT_POINTS = {"SciPy": peers.scipy_pdf, "scikit-learn": peers.sklearn_pdf}
ON_GRIDS = {"KDEpy": peers.kdepy_grid, "statsmodels": peers.statsmodels_grid}


def _gap(values: Array, exact: Array) -> float:
    return float(np.abs(values - exact).max() / exact.max())


def _pdf(points: Array, h: float, **options: Any) -> Callable[[], Array]:
    return lambda: kdecore.KDE(points, bandwidth=h).pdf(points, **options)


def at_points(d: int, n: int, peer: str = "SciPy") -> tuple[Duel, Duel]:
    """The exact sum and the default `pdf` at the data's own points. Errors are from the former."""
    points, h = whitened_mix(d, n)
    exact, default = timed(_pdf(points, h, tol=0)), timed(_pdf(points, h))

    def side(name: str, timing: Timing) -> Side:
        return Side(name, timing.seconds, _gap(timing.result, exact.result))

    case = f"mix({d}, {n:,}) at its own points"
    clock = once if n >= PAIRS else timed
    rival = side(peer, clock(partial(AT_POINTS[peer], points, h, points)))
    return (
        Duel(case, Side("pdf, tol=0", exact.seconds), rival),
        Duel(case, side("pdf", default), rival),
    )


def on_grid(
    d: int,
    n: int,
    *,
    peer: str = "KDEpy",
    kernel: str = "gaussian",
    tol: float = GRID_TOL,
    decimals: int | None = None,
) -> Duel:
    """Both sides fill the peer's own grid."""
    points, h = mix(d, n)
    points = points if decimals is None else points.round(decimals)
    if kernel == "exponential":  # KDEpy cannot find this kernel's support at a small bandwidth.
        points = points / h
        h = 1.0
    theirs = timed(partial(ON_GRIDS[peer], points, h, NODES[d], kernel))
    nodes, their_values = theirs.result
    extent = list(zip(nodes[0], nodes[-1], strict=True))
    fit = partial(kdecore.KDE, points, bandwidth=h, kernel=kernel)
    ours = timed(lambda: fit().grid(NODES[d], tol=tol, extent=extent)[1].ravel())

    # An exact sum at every node costs too much. Take the peak, the nodes where the two sides
    # differ most, and others where the data lie.
    heights = np.abs(ours.result)
    drawn = np.random.default_rng(1).choice(len(nodes), _CHECKED_NODES, p=heights / heights.sum())
    disputed = np.argsort(np.abs(ours.result - their_values))[-_CHECKED_NODES:]
    checked = np.unique([heights.argmax(), *drawn, *disputed])
    exact = fit().pdf(nodes[checked], tol=0)

    # In the plane KDEpy's other kernels are radial, and ours are products.
    is_same_kernel = d == 1 or kernel in ("gaussian", "box")
    their_error = _gap(their_values[checked], exact) if is_same_kernel else np.nan

    case = f"mix({d}, {n:,}){'' if decimals is None else ', rounded,'} to "
    case += f"{' × '.join([str(NODES[d])] * d)} nodes, {kernel}"
    return Duel(
        case,
        Side(f"grid, tol={tol:g}", ours.seconds, _gap(ours.result[checked], exact)),
        Side(peer, theirs.seconds, their_error),
    )


def run(data: Path | None) -> Report:
    duels = [at_points(1, 100)[1], at_points(2, 1000)[1], at_points(64, 2000)[1]]
    duels.append(at_points(2, 5000, "scikit-learn")[1])
    targets = []
    for d in 1, 2, 8:
        exact, default = at_points(d, PAIRS)
        duels += [exact, default]
        name = f"{PAIRS:,}² pairs, d = {d}"
        targets += [
            Target(f"{name}, exact: speed-up over SciPy", 1 / exact.time_ratio, "≥", 8),
            Target(f"{name}, exact: gap from SciPy", exact.peer.error, "≤", 1e-12),
        ]
        if d <= 2:
            speed_up = 1 / default.time_ratio
            targets.append(Target(f"{name}, default: speed-up over SciPy", speed_up, "≥", 100))

    for d in NODES:
        gaussian = on_grid(d, 10**6)
        rounded = on_grid(d, 10**6, decimals=1)
        others = [on_grid(d, 10**6, kernel=kernel) for kernel in OTHER_KERNELS]
        duels += [on_grid(d, 1000), gaussian, rounded, *others]
        limit = GAUSSIAN_LIMITS[d]
        targets.append(Target(f"{gaussian.case}: time over KDEpy", gaussian.time_ratio, "≤", limit))
        slowest = max(others, key=lambda duel: duel.time_ratio)
        name = f"{slowest.case}, the slowest other kernel: time over KDEpy"
        targets.append(Target(name, slowest.time_ratio, "≤", 1))
        error = max(duel.ours.error for duel in (gaussian, rounded, *others))
        targets.append(Target(f"Grids in {d}-d, any kernel: worst error", error, "≤", GRID_TOL))
    duels.append(on_grid(1, 10**6, peer="statsmodels"))
    return Report(duels=duels, targets=targets)
