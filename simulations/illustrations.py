"""Single examples for the figures: densities, coresets, the Fourier cutoff and the f-SVD."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import kdecore
from kdecore import kernels, targets
from kdecore import nearconvex as nc
from kdecore.methods import Caratheodory
from simulations.report import Check, Options, Report

Rows = list[dict[str, Any]]

KERNELS = ("gaussian", "flat-top")
METHODS = ("random", "quantile", "herding", "halving", "caratheodory", "adaptive")
SAMPLE, BANDWIDTH, SIZE = 20_000, 0.012, 48
CUTOFFS = np.arange(0.5, 6.01, 0.25)
"""The cutoff times the bandwidth."""

POWERS = (0.5, 4.0)
_SLACK = 1e-8


def _rows(**columns: Any) -> Rows:
    """A table from its columns. A single value is repeated, and numbers keep six digits."""
    arrays = [array.tolist() for array in np.broadcast_arrays(*columns.values())]
    short = [[float(f"{v:.6g}") if isinstance(v, float) else v for v in array] for array in arrays]
    return [dict(zip(columns, row, strict=True)) for row in zip(*short, strict=True)]


def _densities() -> Rows:
    x = np.linspace(-0.5, 0.5, 1201)
    shown: dict[str, Any] = {f"lacunary_{beta:g}": targets.Lacunary(beta) for beta in (0.5, 1, 2)}
    shown |= {"bumps_1": targets.Bumps(1), "plateau_1": targets.Plateau(1, level=0.3)}
    shown |= {"torus_1": targets.Torus(1)}
    return _rows(x=x, **{name: target.pdf(x) for name, target in shown.items()})


def _kernels() -> Iterator[dict[str, Any]]:
    u = np.linspace(-10, 10, 401)
    for name in KERNELS:
        kernel, omega = kernels.resolve(name), 0.4 * u
        transform = kernels.transform(kernel, omega)
        yield from _rows(kernel=name, u=u, value=kernel.pdf(u), omega=omega, transform=transform)


def _coresets(sample: Any) -> tuple[Rows, Rows]:
    """Each method's curve, and its points."""
    kde, x = kdecore.KDE(sample, bandwidth=BANDWIDTH), np.linspace(-0.5, 0.5, 501)
    curves, points = {"full": kde.pdf(x)}, []
    for method in METHODS:
        core = kdecore.compress(kde, size=SIZE, method=method, rng=1)
        curves[method], kept = core.kde.pdf(x), core.kde.points[:, 0]
        points += _rows(method=method, n=kde.n, x=kept, weight=core.weights, error=core.error.l2)
    return _rows(x=x, **curves), points


def _cutoffs(sample: Any, kernel: str) -> Iterator[dict[str, Any]]:
    """The certificate, and the error found apart from it by exact sums on a fine grid."""
    kde = kdecore.KDE(sample, bandwidth=BANDWIDTH, kernel=kernel)
    # The flat-top kernel's tails are long, and the nodes must be close to find the largest gap.
    x = np.arange(-0.5 - 300 * BANDWIDTH, 0.5 + 300 * BANDWIDTH, BANDWIDTH / 4)
    full, omega = kde.pdf(x, tol=0), np.linspace(0, 12, 12_001)
    power = kernels.transform(kde.kernel, omega) ** 2
    for cutoff in CUTOFFS:
        method = Caratheodory(cutoff=cutoff / BANDWIDTH, period=4.0)
        core = kdecore.compress(kde, method=method, rng=0)
        gap = core.kde.pdf(x, tol=0) - full
        yield {
            "kernel": kernel,
            "n": kde.n,
            "cutoff": cutoff,
            "size": core.size,
            "l2": np.linalg.norm(gap) / np.linalg.norm(full),
            "l2_bound": core.error.l2,
            "sup": np.abs(gap).max() / np.abs(full).max(),
            "sup_bound": core.error.sup,
            "kernel_tail": np.sqrt(power[omega > cutoff].sum() / power.sum()),
        }


def _certificate_checks(rows: Rows) -> Iterator[Check]:
    for norm, allowed in ("l2", 1.02), ("sup", 2.0):
        errors, bounds = np.array([(row[norm], row[f"{norm}_bound"]) for row in rows]).T
        lowest, highest = (bounds / errors).min(), ((bounds - _SLACK) / errors).max()
        yield Check(f"{norm}: least bound over error", lowest, band=(1, np.inf))
        yield Check(f"{norm}: largest bound (less 1e-8) over error", highest, band=(0, allowed))


def _level_sets(points: Any) -> tuple[Rows, list[Check]]:
    """Radii, by angle, of the set where the loss is 1 and of the f-SVD's two ellipses."""
    # The set has a corner in each direction that is at right angles to a point.
    corners = np.arctan2(points[:, 1], points[:, 0]) + np.pi / 2
    angles = np.union1d(np.linspace(0, np.pi, 361), corners % np.pi)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    rows, checks = [], []
    for z in POWERS:
        level = nc.total_loss(directions, points, loss=nc.Lz(z)) ** (-1 / z)
        found = nc.fsvd(points, loss=nc.Lz(z))
        outer = 1 / np.linalg.norm(directions @ found.V * found.D, axis=1)
        inner = outer / found.alpha
        rows += _rows(z=z, alpha=found.alpha, angle=angles, inner=inner, level=level, outer=outer)
        worst = max((inner / level).max(), (level / outer).max())
        checks.append(Check(f"z = {z:g}: largest inside over outside", worst, band=(0, 1 + _SLACK)))
    return rows, checks


def _sensitivities(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """An elongated cloud with heavy tails, and two classes of unequal size."""
    cloud = rng.standard_t(6, (500, 2)) @ [[1.0, 0.6], [0.0, 0.55]]
    bounds = nc.sensitivities(cloud, loss=nc.Lz(POWERS[0]))
    yield from _rows(loss="l0.5", x=cloud[:, 0], y=cloud[:, 1], label=0, sensitivity=bounds)
    labels = (rng.random(500) < 0.12).astype(int)
    X = rng.normal(size=(500, 2)) + np.outer(labels, [3.0, 2.4])
    bounds = nc.sensitivities(X, labels, loss=nc.Logistic(C=1.0))
    yield from _rows(loss="logistic", x=X[:, 0], y=X[:, 1], label=labels, sensitivity=bounds)


def run(options: Options) -> Report:
    """Both presets are the same, and take seconds."""
    sample = targets.Lacunary(beta=1.0).sample(SAMPLE, rng=0)
    curves, points = _coresets(sample)
    cutoffs = [row for kernel in KERNELS for row in _cutoffs(sample, kernel)]
    level_sets, checks = _level_sets(np.array([[2.0, 0.4], [0.7, 1.0], [-0.3, 0.8], [1.0, -0.3]]))
    tables = {
        "densities": _densities(),
        "kernels": list(_kernels()),
        "curves": curves,
        "points": points,
        "cutoffs": cutoffs,
        "level_sets": level_sets,
        "sensitivities": list(_sensitivities(np.random.default_rng(0))),
    }
    return Report(
        {f"illustrations_{name}": rows for name, rows in tables.items()},
        [*_certificate_checks(cutoffs), *checks],
        {"target": "Lacunary(beta=1)", "n": SAMPLE, "bandwidth": BANDWIDTH, "size": SIZE},
    )
