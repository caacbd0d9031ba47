"""One of each thing that a user can save, and a use of it that gives numbers.

`python -m tests.saved FOLDER [NAME...]` writes them, beside those numbers.
A folder of `tests/fixtures` is named for a release or a format, and its files never change.
"""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np

import kdecore
from kdecore import KDE, compress, domains, encoding, kernels, methods, study, targets, testing
from kdecore import nearconvex as nc
from kdecore.sklearn import CoresetKernelDensity
from kdecore.streaming import KDEAccumulator, LossAccumulator

X = np.sin(np.outer(np.arange(1100.0), [1, 2**0.5]))
Y = X[:, 0] + X[:, 1] ** 2 > 0.4
FEW = slice(60)


def small_kde(**options):
    return KDE(X[FEW], weights=np.arange(60) % 4, columns=["x", "y"], **options)


def small_core(**options):
    return compress(small_kde(**options), size=8, rng=0)


def density(kde):
    return [kde.pdf(X[-5:, : kde.dim]), kde.bandwidth, len(kde.columns or ())]


def coreset(core):
    error = core.error
    return [core.indices, core.n, error.l2, error.sup, error.certified, *density(core.kde)]


def loss_coreset(core):
    return [core.indices, core.weights, core.X, core.y, core.total_sensitivity]


def kde_accumulator():
    options = {"bandwidth": 0.25, "bounds": (-1, 1), "method": methods.Quantile()}
    return KDEAccumulator(size=12, buffer=1024, rng=0, **options).update(X[:1030, 0])


def loss_accumulator():
    options = {"loss": nc.Logistic(2.0), "total_weight": 1100, "method": "sensitivity"}
    return LossAccumulator(size=12, buffer=1024, rng=0, **options).update(X[:1030], Y[:1030])


def relative_core():
    return compress(small_kde(), size=20, norm="relative", floor=0.01, rng=0)


def noise_accumulator():
    return KDEAccumulator(bandwidth=0.25, tol="noise", buffer=1024, rng=0).update(X[:1030, 0])


def resumed_kde(accumulator):
    # Rounding can change which rows a reduction keeps, so only what it preserves is compared.
    core = accumulator.update(X[1030:, 0]).result()
    return [core.n, accumulator.weight, core.size, core.kde.bounds, round(core.error.l2, 2)]


def resumed_loss(accumulator):
    return loss_coreset(accumulator.update(X[1030:], Y[1030:]).result())


def matched_accumulator():
    options = {"loss": nc.Softmax(), "queries": X[:120].reshape(40, 6) / 10, "classes": [0, 1, 2]}
    accumulator = LossAccumulator(size=40, method="matched", buffer=1024, rng=0, **options)
    return accumulator.update(X[:1030, 0], np.arange(1030) % 3)


def resumed_matched(accumulator):
    core = accumulator.update(X[1030:, 0], np.arange(1030, 1100) % 3).result()
    rows = {"loss": nc.Softmax(), "weights": core.weights}
    return [np.bincount(core.y, core.weights), nc.total_loss(core.queries, core.X, core.y, **rows)]


def small_study():
    design = {"n": [50, 100, 200], "bandwidth": 0.2, "methods": ["random"], "replicates": 2}
    return study.Study(targets=[targets.Cusp()], sizes=[10], **design)


def rates(results):
    return [*results.slope("risk"), *results.slope("least_size", method="random")[:1]]


SMOOTHING = {
    "periodic": {"domain": [domains.Periodic(-1, 1), None], "bandwidth": 0.3},
    "positive": {"domain": domains.Positive(), "bandwidth": 0.3},
    "heavy-tailed": {"domain": domains.HeavyTailed(centre=1, scale=0.5), "bandwidth": 0.3},
    "sphere": {"domain": domains.Sphere(), "bandwidth": 0.3},
    "variable": {"bandwidth": kdecore.Variable(0.3)},
}


def smoothed(name):
    return KDE(X[FEW] + 1.5, **SMOOTHING[name])


def smoothed_core(name):
    return compress(smoothed(name), size=8, rng=0)


def smoothed_accumulator(name):
    return KDEAccumulator(size=100, **SMOOTHING[name]).update(X[:50] + 1.5)


def shifted_density(kde):
    return [kde.pdf(X[-5:] + 1.5), kde.bandwidth]


def resumed_smoothed(accumulator):
    return shifted_density(accumulator.update(X[50:60] + 1.5).result().kde)


def absolute(P, x):
    return abs(P @ x)


def signed_rows(P, x):
    return np.sign(P @ x)[:, None] * P


def matched_core():
    return nc.coreset(X, Y, loss=nc.Logistic(), size=30, method="matched", rng=0)


def mean_inequality(x):
    return 3 * x, 1 + x**2


def sum_of(x):
    return x.sum(), 1


def three_heads():
    coins = testing.Discrete([0, 1], shape=3)
    return testing.assert_probability_at_most(lambda x: x.all(), 0.2, x=coins)


ARCHIVES = {
    "loss-accumulator-matched": (matched_accumulator, LossAccumulator.load, resumed_matched),
    "coreset": (lambda: small_core(bounds=[(-1, 1), None]), kdecore.load, coreset),
    "coreset-covariance": (lambda: small_core(covariance="scott"), kdecore.load, coreset),
    "coreset-relative": (
        relative_core,
        kdecore.load,
        lambda core: [core.error.relative, core.error.floor, *coreset(core)],
    ),
    "kde-accumulator": (kde_accumulator, KDEAccumulator.load, resumed_kde),
    "kde-accumulator-noise": (
        noise_accumulator,
        KDEAccumulator.load,
        lambda found: [found.n, found.held, 1e-3 < found.result().error.l2 < 1e-2],
    ),
    "loss-accumulator": (loss_accumulator, LossAccumulator.load, resumed_loss),
}
"""How each kind of .npz file is made, read and used."""

PICKLES = {
    "kde": (lambda: small_kde(bounds=[(-1, 1), None], kernel="biweight"), density),
    "kde-covariance": (lambda: small_kde(covariance="scott"), density),
    "coreset": (small_core, coreset),
    "rows": (lambda: kdecore.recombine(X[FEW]), lambda core: [core.indices, core.weights]),
    "minimax": (lambda: kdecore.Minimax(1.5), lambda rule: density(KDE(X, bandwidth=rule))),
    "sklearn": (
        lambda: [
            CoresetKernelDensity(bandwidth=0.4, kernel=kernel, size=8, method=method).fit(X[:, :1])
            for kernel, method in [("gaussian", methods.Adaptive()), ("cosine", "quantile")]
        ],
        lambda models: [model.score_samples(X[:5, :1]) for model in models],
    ),
    "kernels": (
        lambda: sorted(kernels.KERNELS.values(), key=repr),
        lambda found: [kernel.pdf(X[:5, 0]) for kernel in found],
    ),
    "methods": (
        lambda: [
            methods.Adaptive(effort="fast"),
            methods.Caratheodory(period=9.0),
            methods.Halving(signs="sorted", swaps=False),
            methods.Herding(space="fourier"),
            methods.Quantile(),
            methods.Random(),
        ],
        lambda found: [list(repr(method).encode()) for method in found],
    ),
    "losses": (
        lambda: [
            (nc.Logistic(2.0), Y),
            (nc.Hinge(), Y),
            (nc.Lz(1.5), None),
            (nc.Resistant(2), None),
            (nc.SquaredDistance(), None),
            (nc.NearConvex(g=absolute, subgradient=signed_rows), None),
        ],
        lambda found: [
            nc.total_loss(np.ones(2 if y is None else 3), X, y, loss=loss) for loss, y in found
        ],
    ),
    "loss-coreset": (
        lambda: nc.coreset(X, Y, loss=nc.Hinge(), size=9, method="sensitivity", rng=0),
        loss_coreset,
    ),
    "sampler": (
        lambda: nc.Sampler(X[FEW], Y[FEW], loss=nc.Logistic(), method="sensitivity", rng=0),
        lambda sampler: loss_coreset(sampler.draw(30, rng=0)),
    ),
    "fsvd": (lambda: nc.fsvd(X[FEW], loss=nc.Lz(1)), lambda svd: [svd.U, svd.D, svd.V]),
    "kde-accumulator": (kde_accumulator, resumed_kde),
    "loss-accumulator": (loss_accumulator, resumed_loss),
    "targets": (
        lambda: [
            targets.Bumps(),
            targets.Cusp(0.5),
            targets.Lacunary(),
            targets.MarronWand(10),
            targets.Oscillating(),
            targets.Plateau(),
            targets.Torus(2.0),
        ],
        lambda found: [[*target.pdf(X[:5, :1] / 2), target.energy] for target in found],
    ),
    "series": (
        lambda: encoding.FourierSeries(X[:4, 0] / 9, 1),
        lambda series: [series.pdf(X[:5, 0] / 2)],
    ),
    "results": (lambda: small_study().run(jobs=1), rates),
    "kde-default": (lambda: KDE(X[FEW]), density),
    "coreset-relative": (relative_core, coreset),
    "error-report": (lambda: small_core().error, lambda error: [error.l2, error.sup]),
    "sklearn-default": (
        lambda: CoresetKernelDensity().fit(X[:200]),
        lambda model: [model.score_samples(X[:5])],
    ),
    "thinned": (
        lambda: kdecore.thin(X[FEW], size=8, rng=0),
        lambda core: [core.indices, core.weights, core.mmd],
    ),
    "loss-coreset-matched": (matched_core, lambda core: [core.indices, core.weights, core.queries]),
    "loss-accumulator-matched": (matched_accumulator, resumed_matched),
    "assessment": (
        lambda: nc.assess(matched_core(), X, Y, loss=nc.Logistic(), rng=0),
        lambda report: [report.relative_error, report.coverage, report.excess],
    ),
    "worst-case": (
        lambda: testing.worst_case(mean_inequality, x=testing.Reals(), rng=0),
        lambda worst: [worst.ratio, worst.refuted, worst.witness["x"]],
    ),
    "growth": (
        lambda: testing.growth(sum_of, [1, 2, 4], x=lambda d: testing.Interval(0, 1, d), rng=0),
        lambda found: [found.exponent],
    ),
    "tail-probability": (three_heads, lambda tail: [tail.probability, tail.exact]),
    "counts": (
        lambda: targets.Counts.draw(targets.Cusp(), 1000, cells=4, rng=0),
        lambda sample: [sample.counts, sample.n],
    ),
    "bound": (lambda: study.lower_bounds.assouad(10**4, beta=1.0), list),
    "estimate": (lambda: study.Estimate(1.0, 0.5, 2.0), list),
    "tightness": (lambda: testing.Tightness(3, 0.5), lambda seen: [seen.assertions, seen.ratio]),
}
"""How each kind of pickle is made and used."""

for name in SMOOTHING:
    ARCHIVES[f"coreset-{name}"] = (
        partial(smoothed_core, name),
        kdecore.load,
        lambda core: [core.indices, core.error.l2, *shifted_density(core.kde)],
    )
    make = partial(smoothed_accumulator, name)
    ARCHIVES[f"kde-accumulator-{name}"] = make, KDEAccumulator.load, resumed_smoothed
    PICKLES[f"kde-{name}"] = partial(smoothed, name), shifted_density
PICKLES["smoothing"] = (
    lambda: list(SMOOTHING.values()),
    lambda found: [KDE(X[FEW] + 1.5, **options).pdf(X[:5] + 1.5) for options in found],
)


def write_encoding(path):
    x = X[:, 0] / 2
    rows = encoding.encode(x, size=8, bandwidth=0.1)
    path.write_text(json.dumps({"points": x[rows].tolist(), "n": len(x)}) + "\n", encoding="utf-8")


def decoded(path):
    saved = json.loads(path.read_bytes())
    return [encoding.decode(saved["points"], n=saved["n"]).coefficients]


def study_folder(path):
    results = study.Results.load(path)
    return [[row["loss"] for row in results.losses], *rates(results)]


OTHERS = {
    "encoding.json": (write_encoding, decoded),
    "study": (lambda path: small_study().run(path, jobs=1), study_folder),
}
"""How each other file or folder is written, and read."""


def numbers(parts):
    return np.concatenate([np.ravel(part).astype(float) for part in parts]).tolist()


def write(folder, *names):
    """Write the files of these names, such as coreset.npz, or else all of them."""
    folder.mkdir(exist_ok=True)
    record = folder / "values.json"
    values = json.loads(record.read_bytes()) if record.exists() else {}
    every = [f"{name}.npz" for name in ARCHIVES] + [f"{name}.pickle" for name in PICKLES]
    for path in (folder / name for name in names or [*every, *OTHERS]):
        if path.name in OTHERS:
            OTHERS[path.name][0](path)
        elif path.suffix == ".npz":
            ARCHIVES[path.stem][0]().save(path)
        else:
            path.write_bytes(pickle.dumps(PICKLES[path.stem][0]()))
        values[path.name] = read(path)
    record.write_text(json.dumps(values) + "\n", encoding="utf-8")


def read(path):
    """The numbers that a saved file gives."""
    if path.name in OTHERS:
        return numbers(OTHERS[path.name][1](path))
    if path.suffix == ".npz":
        _, load, use = ARCHIVES[path.stem]
        return numbers(use(load(path)))
    return numbers(PICKLES[path.stem][1](pickle.loads(path.read_bytes())))


if __name__ == "__main__":
    from tests import saved  # so that a pickle finds this module's functions under its name

    saved.write(Path(sys.argv[1]), *sys.argv[2:])
