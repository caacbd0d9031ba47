"""Awkward pairs of a truth and an estimate, with each loss by an integral that shares no code.

Both functions are signed mixtures of products, whose every jump and scale is known. So a fixed
Gauss rule between those marks is all but exact. To compare every loss with it, run

    python -m tests.study.awkward [SEED] [PAIRS OF EACH KIND]
"""

import math
import sys
import time
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from kdecore import KDE, Variable
from kdecore.domains import Periodic, Positive
from kdecore.study.core.loss import Comparison
from kdecore.study.density.losses import Pointwise, resolve
from kdecore.targets import Lacunary, MarronWand
from kdecore.targets.distributions import as_target

LOSSES = "l1", "l2", "l3.5", "l20", "ise", "sup", "hellinger", "kl", "w1", "pointwise"
NORMAL, FLAT = stats.norm(), stats.uniform()
PARABOLA = stats.beta(2, 2, loc=-(5**0.5), scale=2 * 5**0.5)
QUICK_PDFS = {
    NORMAL: lambda u: np.exp(-u * u / 2) / math.sqrt(2 * math.pi),
    FLAT: lambda u: 1.0 * ((u >= 0) & (u < 1)),
    PARABOLA: lambda u: np.maximum(1 - u * u / 5, 0) * 0.75 / 5**0.5,
}


class Terms:
    """Σ weight Π law((x - loc) / scale) / scale, with a row of `loc` for each term."""

    def __init__(self, law, loc, scale, weights=None):
        self.law, self.loc = law, np.array(loc, dtype=float, ndmin=2)
        self.scale = np.broadcast_to(scale, self.loc.shape)
        count = len(self.loc)
        self.weights = np.broadcast_to(1 / count if weights is None else weights, count)

    def standard(self, x, axis):
        return (x[:, None] - self.loc[:, axis]) / self.scale[:, axis]

    def factors(self, x, axis):
        pdf = QUICK_PDFS.get(self.law, self.law.pdf)
        return pdf(self.standard(x, axis)) / self.scale[:, axis]


class Mixture:
    def __init__(self, *terms, support=None, periodic=False):
        self.terms, self.periodic, self.dim = terms, periodic, terms[0].loc.shape[1]
        self.support = [support or (-np.inf, np.inf)] * self.dim

    def pdf(self, x):
        return sum(
            reduce(np.multiply, map(t.factors, x.T, range(self.dim))) @ t.weights
            for t in self.terms
        )

    def on_grid(self, axes):
        total = 0
        for t in self.terms:
            *first, last = map(t.factors, axes, range(self.dim))
            total += reduce(lambda a, b: a[..., None, :] * b, first, t.weights) @ last.T
        return total

    def log_on_line(self, x):
        parts = [t.law.logpdf(t.standard(x, 0)) + np.log(t.weights / t.scale.T) for t in self.terms]
        return special.logsumexp(np.hstack(parts), axis=1)

    def share(self, x, side):
        return sum(getattr(t.law, side)(t.standard(x, 0)) @ t.weights for t in self.terms)

    def sample(self, n, *, rng):
        shares = np.array([t.weights.sum() for t in self.terms])
        counts = rng.multinomial(n, shares / shares.sum())
        parts = []
        for t, count in zip(self.terms, counts, strict=True):
            rows = rng.choice(len(t.loc), count, p=t.weights / t.weights.sum())
            parts.append(t.loc[rows] + t.scale[rows] * t.law.rvs((count, self.dim), rng))
        x = rng.permutation(np.vstack(parts))
        return (x + 0.5) % 1 - 0.5 if self.periodic else x

    def marks(self, axis):
        """Every jump, and each term's quantiles, thinned where they crowd."""
        marks = []
        for t in self.terms:
            loc, scale = t.loc[:, axis, None], t.scale[:, axis, None]
            ends = np.array(t.law.support())
            marks.append(loc + scale * ends[np.isfinite(ends)])
            alone = len(t.loc) < 30
            step = (0.02 if alone else 0.05, 0.12 if alone else 0.3, 0.7)[self.dim - 1]
            if t.law is FLAT:
                continue
            if t.law in (NORMAL, PARABOLA):
                unit = 2 ** np.floor(np.log2(2 * step * scale))
                offsets = np.arange(-7, 7, step) if self.dim > 1 else np.arange(-12, 12, step)
                marks.append(np.round((loc + scale * offsets) / unit) * unit)
            else:
                tails = special.expit(np.arange(-(60, 18, 14)[self.dim - 1], 0.01, 2 * step))
                marks.append(loc + scale * np.r_[t.law.ppf(tails), t.law.isf(tails)])
        return np.concatenate([np.ravel(part) for part in marks])

    def wrapped(self, turns=2):
        shifts = list(product(range(-turns, turns + 1), repeat=self.dim))
        images = [Terms(t.law, t.loc + k, t.scale, t.weights) for t in self.terms for k in shifts]
        return Mixture(*images, support=(-0.5, 0.5), periodic=True)


class OnLine:
    """A function that no mixture gives, with the marks between which it is smooth."""

    def __init__(self, function, marks):
        self.function, self._marks, self.dim = function, marks, 1

    def on_grid(self, axes):
        return self.function(axes[0])

    def marks(self, axis):
        return self._marks


@dataclass
class Pair:
    """`target` and `estimate` are what a loss is given, and `f` and `g` the same in known form."""

    target: object
    estimate: object
    f: object
    g: object
    points: object = None
    truth: object = None
    skip: tuple = ()

    def comparison(self):
        truth = self.truth or self.target
        return Comparison(
            truth=truth, estimate=self.estimate, target=self.target, points=self.points
        )


def exact_losses(pair):
    f, g, dim = pair.f, pair.g, pair.f.dim
    periodic = getattr(pair.target, "periodic", False)
    nodes, weights = np.polynomial.legendre.leggauss((6, 3, 3)[dim - 1])
    axes, lengths, edges = [], [], []
    for axis in range(dim):
        marks = np.r_[f.marks(axis), g.marks(axis)]
        marks = np.unique(np.clip(marks, -0.5, 0.5) if periodic else marks[np.isfinite(marks)])
        marks = marks[np.diff(marks, prepend=-np.inf) > 1e-13 * np.abs(marks)]
        widths = np.diff(marks)[:, None]
        axes.append((marks[:-1, None] + widths * (nodes + 1) / 2).ravel())
        lengths.append((widths * weights / 2).ravel())
        edges.append((marks[:-1, None] + widths * [1e-6, 0.5, 1 - 1e-6]).ravel())
    volume = reduce(np.multiply.outer, lengths)
    truth, estimate = f.on_grid(axes), g.on_grid(axes)
    gaps, positive = np.abs(estimate - truth), np.maximum(estimate, 0)
    top = gaps.max()
    exact = {f"l{p}": top * np.sum(volume * (gaps / top) ** p) ** (1 / p) for p in (1, 2, 3.5, 20)}
    exact |= {"ise": exact["l2"] ** 2, "sup": _largest_gap(f, g, edges)}
    if dim > 1:
        del exact["l20"]  # This rule is too coarse for so sharp a peak.
    if pair.truth is None:
        exact["hellinger"] = math.sqrt(np.sum(volume * (positive**0.5 - truth**0.5) ** 2) / 2)
        logs = np.log(positive)
        if dim == 1 and isinstance(g, Mixture) and all(t.weights.min() > 0 for t in g.terms):
            logs = g.log_on_line(axes[0])
        terms = np.where(truth > 0, truth * (np.log(truth) - logs - 1), 0) + positive
        exact["kl"] = np.sum(volume * terms)
        if dim == 1:
            exact["w1"] = _transport(f, g, axes[0], volume, (truth, estimate), periodic)
    return {name: float(value) for name, value in exact.items() if name not in pair.skip}


def _largest_gap(f, g, axes):
    """Zoom in from the highest nodes of a grid that comes up to each side of every jump."""
    gaps = np.abs(g.on_grid(axes) - f.on_grid(axes))
    best = gaps.max()
    for flat in np.argpartition(gaps, -12, axis=None)[-12:]:
        lines, where = axes, np.unravel_index(flat, gaps.shape)
        for _ in range(3):
            ends = [
                line[np.clip([i - 1, i + 1], 0, len(line) - 1)]
                for line, i in zip(lines, where, strict=True)
            ]
            lines = [np.linspace(*pair, 15) for pair in ends]
            near = np.abs(g.on_grid(lines) - f.on_grid(lines))
            best, where = max(best, near.max()), np.unravel_index(near.argmax(), near.shape)
    return best


def _transport(f, g, x, lengths, values, periodic):
    if isinstance(f, Mixture) and isinstance(g, Mixture):
        mass = sum(t.weights.sum() for t in g.terms) / sum(t.weights.sum() for t in f.terms)
        left, right = (g.share(x, side) / mass - f.share(x, side) for side in ("cdf", "sf"))
        gaps = left if periodic else np.where(f.share(x, "cdf") < 0.5, left, right)
    else:
        steps = lengths * (values[1] / (lengths @ values[1]) - values[0])
        gaps = np.cumsum(steps) - steps / 2
    if periodic:
        gaps = gaps - np.quantile(gaps, 0.5, weights=lengths, method="inverted_cdf")
    return lengths @ np.abs(gaps)


def _spread(rng, low, high, size=None):
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def _humps(rng, dim=1, least=0.1):
    count = rng.integers(1, 5)
    scales = _spread(rng, least, 1, (count, dim))
    return Mixture(Terms(NORMAL, rng.normal(size=(count, dim)), scales, rng.dirichlet([2] * count)))


def _smoothed(rng, f, n, h, target=None, skip=(), law=NORMAL):
    """A KDE of a sample, given either as such or as a bare function."""
    x = (target or f).sample(n, rng=rng)
    g = Mixture(Terms(law, x, h))
    if rng.random() < 0.5:
        return Pair(target or f, g.pdf, f, g, x, skip=(*skip, "kl"))
    kde = KDE(x, bandwidth=h, kernel="gaussian" if law is NORMAL else "epanechnikov")
    return Pair(target or f, kde, f, g, x, skip=(*skip, *["kl"] * (f.dim > 1)))


def _histogram(x, bins, box=None):
    counts, edges = np.histogramdd(x, bins, box)
    corners = np.array(list(product(*(line[:-1] for line in edges))))[counts.ravel() > 0]
    widths = [line[1] - line[0] for line in edges]
    heights = np.pad(counts / len(x) / np.prod(widths), 1)

    def pdf(z):
        return heights[tuple(np.searchsorted(e, c) for e, c in zip(edges, z.T, strict=True))]

    return pdf, Mixture(Terms(FLAT, corners, widths, counts[counts > 0] / len(x)))


def spiky(rng, dim=1):
    h = _spread(rng, *[(1e-6, 1e-2), (1e-3, 0.05), (5e-3, 0.05)][dim - 1])
    return _smoothed(rng, _humps(rng, dim, 0.3), (60, 20, 3)[dim - 1], h)


def smooth(rng, dim=1):
    f = _humps(rng, dim, (0.003, 0.05, 0.3)[dim - 1])
    law = PARABOLA if dim < 3 and rng.random() < 0.3 else NORMAL
    return _smoothed(rng, f, 50, _spread(rng, 0.15, 0.6), law=law)


def wavelets(rng):
    """A histogram, with a few fine Haar wavelets that have survived at the data."""
    f = Mixture(Terms(stats.beta(*rng.uniform(1.5, 5, 2)), 0, 1), support=(0, 1))
    x = f.sample(2000, rng=rng)
    _, coarse = _histogram(x, 16, [(0, 1)])
    width = 2.0 ** -rng.integers(10, 22)
    starts = np.floor(rng.choice(x, 4) / width) * width
    masses = rng.uniform(1, 8, 4) * width / 2
    halves = [Terms(FLAT, starts + k * width / 2, width / 2, (-1) ** k * masses) for k in (0, 1)]
    g = Mixture(*coarse.terms, *halves)
    return Pair(f, g.pdf, f, g, x, skip=("kl",))


def heavy_tailed(rng, dim=1):
    laws = [
        stats.t(rng.uniform(0.6, 1)),
        stats.t(rng.uniform(3, 6)),
        stats.pareto(rng.uniform(3, 4)),
    ]
    laws += [stats.lognorm(rng.uniform(1, 2.5)), stats.pareto(rng.uniform(1.4, 1.9))]
    kind = rng.integers(len(laws) if dim == 1 else 3)
    f = Mixture(Terms(laws[kind], [[0] * dim], 1), support=laws[kind].support())
    target = as_target(laws[kind]) if dim == 1 else f
    skip = {0: ("kl", "w1"), 4: ("kl",)}.get(kind, ())  # These are infinite.
    return _smoothed(rng, f, (150, 25)[dim - 1], _spread(rng, 0.05, 1), target, skip)


def other_tails(rng):
    """Two laws with unlike tails, at any place and scale."""
    loc, scale = rng.normal() * _spread(rng, 1e-3, 1e4), _spread(rng, 1e-3, 1e5)
    f = Mixture(Terms(rng.choice([stats.laplace(), stats.t(2.5), NORMAL]), loc, scale))
    g = Mixture(Terms(stats.t(rng.uniform(1.5, 9)), loc + scale * rng.normal(), scale * 1.3))
    return Pair(f, g.pdf, f, g)


def poles(rng):
    law = rng.choice([stats.gamma(rng.uniform(0.4, 0.9)), stats.beta(rng.uniform(0.4, 0.9), 2)])
    f = Mixture(Terms(law, 0, 1))
    infinite = "l2", "l3.5", "l20", "ise", "sup"
    return _smoothed(rng, f, 80, _spread(rng, 0.01, 0.3), as_target(law), infinite)


def negative(rng, dim=1):
    f = _humps(rng, dim, 0.3)
    x, h = f.sample(40, rng=rng), _spread(rng, 0.02 if dim == 1 else 0.25, 0.6)
    g = Mixture(Terms(NORMAL, x, h, 2 / 40), Terms(NORMAL, x, h * 2**0.5, -1 / 40))
    return Pair(f, g.pdf, f, g, x)


def displaced(rng, dim=1):
    """All of the estimate, or a part, lies away from the density and from the data."""
    f = Mixture(Terms(stats.beta(3, 3), [[-0.5] * dim], 1), support=(-0.5, 0.5))
    x, h = f.sample(20, rng=rng), _spread(rng, 0.08, 0.3)
    moved = x.copy()
    moved[: rng.choice([2, 20])] += rng.choice([-1, 1], dim) * _spread(rng, 1, 300 / dim**3, dim)
    g = Mixture(Terms(NORMAL, moved, h))
    if rng.random() < 0.5:
        return Pair(f, g.pdf, f, g, x, skip=("kl",))
    return Pair(f, KDE(moved, bandwidth=h), f, g, x, skip=("kl",) * (dim > 1))


def periodic(rng, dim=1):
    plain = Terms(NORMAL, rng.uniform(-0.5, 0.5, (2, dim)), _spread(rng, 0.05, 0.25, (2, dim)))
    f = Mixture(plain).wrapped()
    x, h = f.sample(12, rng=rng), _spread(rng, 0.003 if dim == 1 else 0.04, 0.2)
    g = Mixture(Terms(NORMAL, x, h))
    forms = [KDE(x, bandwidth=h), KDE(x, bandwidth=h, domain=Periodic(-0.5, 0.5))]
    forms += [KDE(x % 1, bandwidth=h, domain=Periodic(0, 1)), g.pdf, g.wrapped().pdf]
    form = int(rng.integers(5 if dim == 1 else 4))
    return Pair(f, forms[form], f, g.wrapped(), x, skip=("kl",) * (form > 2))


def steps(rng, dim=1):
    f = Mixture(Terms(stats.beta(*rng.uniform(1.5, 3, 2)), [[0] * dim], 1), support=(0, 1))
    bins = round(_spread(rng, 3, (400, 24, 7)[dim - 1]))
    x = f.sample(bins**dim * rng.choice([3, 200]), rng=rng)
    pdf, g = _histogram(x, bins, [(0, 1)] * dim if rng.random() < 0.7 else None)
    return Pair(f, pdf, f, g, x)


def rough(rng):
    target = Lacunary(rng.uniform(0.5, 1.5), octaves=rng.integers(7, 11))
    f = OnLine(target.pdf, np.linspace(-0.5, 0.5, 2**15 + 1))
    return _smoothed(rng, f, 30, _spread(rng, 0.003, 0.1), target)


def marron_wand(rng):
    target = MarronWand(rng.integers(1, 16))
    weights, means, sds = target.components.T
    f = Mixture(Terms(NORMAL, means[:, None], sds[:, None], weights))
    return _smoothed(rng, f, 100, _spread(rng, 0.03, 0.4), target)


def transformed(rng):
    """KDEs that are no plain sum of kernels."""
    law = stats.lognorm(rng.uniform(0.5, 1.5))
    x, h = law.rvs((40, 1), rng), _spread(rng, 0.05, 0.5)
    if rng.random() < 0.5:
        kde = KDE(x[:20], bandwidth=h, domain=Positive())
        g = Terms(stats.lognorm(h), 0 * x[:20], x[:20])
    else:
        factors = _spread(rng, 0.01, 10, 40)
        kde = KDE(x, bandwidth=Variable(h, factors=factors))
        g = Terms(NORMAL, x, h * kde.factors[:, None])
    return Pair(as_target(law), kde, Mixture(Terms(law, 0, 1)), Mixture(g), x)


class OnWholeLine:
    support = ((-np.inf, np.inf),)

    def __init__(self, function):
        self.function = function

    def __call__(self, x):
        return self.function(x[:, 0])


def functions(rng):
    """A distribution function and the empirical one, or a derivative and a kernel's."""
    target = _humps(rng)
    x = target.sample(rng.integers(20, 400), rng=rng)
    kernels = Mixture(Terms(NORMAL, x, _spread(rng, 0.01, 0.5)))

    def slope(mixture, z):
        (t,) = mixture.terms
        return -(t.standard(z, 0) / t.scale[:, 0] * t.factors(z, 0)) @ t.weights

    if rng.random() < 0.5:
        f = OnLine(partial(target.share, side="cdf"), target.marks(0))
        g = OnLine(lambda z: np.searchsorted(np.sort(x[:, 0]), z) / len(x), x[:, 0])
    else:
        f = OnLine(partial(slope, target), target.marks(0))
        g = OnLine(partial(slope, kernels), kernels.marks(0))
    return Pair(target, OnWholeLine(g.function), f, g, x, truth=OnWholeLine(f.function))


ON_A_LINE = [spiky, smooth, wavelets, heavy_tailed, other_tails, poles, negative, displaced]
ON_A_LINE += [periodic, steps, rough, marron_wand, transformed, functions]
KINDS = {kind.__name__: kind for kind in ON_A_LINE}
for _kind in spiky, smooth, heavy_tailed, negative, displaced, periodic, steps:
    KINDS[f"{_kind.__name__} 2-d"] = partial(_kind, dim=2)
for _kind in spiky, smooth, negative, displaced, steps:
    KINDS[f"{_kind.__name__} 3-d"] = partial(_kind, dim=3)


class Finding(NamedTuple):
    """`miss` and the `stated` error are shares of the exact loss."""

    kind: str
    seed: int
    loss: str
    miss: float
    stated: float

    @property
    def honest(self):
        """The fixed rule has an error too, where the integrand has a kink."""
        return self.miss <= self.stated + (3e-4 if self.kind.endswith("-d") else 2e-5)


def findings(kind, seed, rtol=1e-3):
    pair = KINDS[kind](np.random.default_rng([seed, *kind.encode()]))
    with np.errstate(all="ignore"):
        exact = exact_losses(pair)
        at = pair.target.sample(1, rng=np.random.default_rng(seed)).T
        exact["pointwise"] = abs(pair.g.on_grid(at) - pair.f.on_grid(at)).item()
    comparison = pair.comparison()
    for name, expected in exact.items():
        loss = Pointwise(at.ravel()) if name == "pointwise" else resolve(name)
        value, error = loss.measure(comparison, rtol)
        if math.inf in (value, expected):
            yield Finding(kind, seed, name, 0 if value == expected else math.inf, 0)
        else:
            yield Finding(kind, seed, name, abs(value / expected - 1), error / expected)


def main(first_seed=0, count=5):
    found = []
    for kind in KINDS:
        start = time.process_time()
        for seed in range(first_seed, first_seed + count):
            for one in findings(kind, seed):
                found.append(one)
                if not one.honest or one.stated > 0.01:
                    print(f"  {one}")
        print(f"{kind}: {time.process_time() - start:.1f} s", flush=True)
    print("| Loss | Pairs | Largest miss | Within the stated error |\n|---|---|---|---|")
    for name in LOSSES:
        mine = [one for one in found if one.loss == name]
        worst, honest = max(one.miss for one in mine), sum(one.honest for one in mine)
        print(f"| `{name}` | {len(mine)} | {worst:.2%} | {honest} |")
    return max(max(one.miss, one.stated) for one in found) > 0.01


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
