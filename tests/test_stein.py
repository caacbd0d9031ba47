"""`thin` with a score, where the Stein discrepancy alone misleads: at bounds and between modes."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import truncnorm

from benchmarks.workloads import metropolis_chain
from kdecore import kernels, thin
from kdecore.compression.thinning.stein import stein_problems
from kdecore.compression.thinning.stein.bounds import find_bounds
from kdecore.compression.thinning.stein.modes import find_modes
from kdecore.compression.thinning.stein.projections import ScoredSample

N = 2000


def thinned_mean(x, score, values=None, **options):
    core = thin(x, 80, score=score, rng=0, **options)
    return core.weights @ (x if values is None else values)[core.indices]


def metropolis(log_density, start, n, step, rng):
    draws, x = np.empty((n, len(start))), np.array(start, float)
    for row in range(n):
        proposal = x + step * rng.normal(size=len(x))
        if log_density(proposal) > log_density(x) - rng.exponential():
            x = proposal
        draws[row] = x
    return draws


class Mixture:
    def __init__(self, centres, shares, widths=1.0):
        self.centres, self.shares = np.array(centres, float), np.array(shares)
        self.widths = np.broadcast_to(widths, len(shares))

    def sample(self, rng, shares=None):
        modes = rng.choice(len(self.shares), N, p=shares or self.shares)
        noise = rng.normal(size=(N, self.centres.shape[1]))
        return self.centres[modes] + self.widths[modes, None] * noise

    def log_terms(self, x):
        heights = np.log(self.shares / self.widths ** x.shape[1])
        return heights - cdist(x, self.centres, "sqeuclidean") / (2 * self.widths**2)

    def membership(self, x):
        return softmax(self.log_terms(x), axis=1)

    def score(self, x):
        pulls = self.membership(x) / self.widths**2
        return pulls @ self.centres - pulls.sum(axis=1, keepdims=True) * x


def two_modes(d, distance, widths=1.0):
    centre = np.full(d, distance / 2 / np.sqrt(d))
    return Mixture([-centre, centre], [0.2, 0.8], widths)


BOUNDED = {
    "exponential": (lambda rng, s: rng.exponential(size=s), lambda x: 0 * x - 1, 1),
    "biased exponential": (lambda rng, s: rng.exponential(1.5, s), lambda x: 0 * x - 1, 1),
    "upper bound": (lambda rng, s: 7 - rng.exponential(size=s), lambda x: 0 * x + 1, 6),
    "sorted": (lambda rng, s: np.sort(rng.exponential(size=s[0]))[:, None], lambda x: 0 * x - 1, 1),
    "uniform": (lambda rng, s: rng.uniform(0, 3, s), lambda x: 0 * x, 1.5),
    "pole": (lambda rng, s: rng.gamma(0.5, size=s), lambda x: -0.5 / x - 1, 0.5),
    "identity holds": (lambda rng, s: rng.gamma(3, 0.5, s), lambda x: 2 / x - 2, 1.5),
    "truncated normal": (
        lambda rng, s: truncnorm(-1, np.inf).rvs(s, random_state=rng),
        np.negative,
        truncnorm(-1, np.inf).mean(),
    ),
}


@pytest.mark.parametrize("d", [1, 4])
@pytest.mark.parametrize("name", BOUNDED)
def test_a_bound_leaves_the_mean_right(name, d):
    draw, score, mean = BOUNDED[name]
    x = draw(np.random.default_rng(100 + d), (N, d))
    assert thinned_mean(x, score(x)) == pytest.approx(mean, abs=0.05)


@pytest.mark.parametrize("method", ["adaptive", "herding"])
def test_a_chain_with_a_bound_loses_its_burn_in(method):
    def log_density(x):
        return -x[0] - x[1] ** 2 / 2 if x[0] > 0 else -np.inf

    x = metropolis(log_density, [200, 30], 5000, 1.2, np.random.default_rng(101))
    score = np.column_stack([np.full(len(x), -1), -x[:, 1]])
    assert x[:, 0].mean() > 5
    assert thinned_mean(x, score, method=method) == pytest.approx([1, 0], abs=0.1)


def test_the_bounded_discrepancy_is_that_of_its_definition():
    rng, step = np.random.default_rng(102), 1e-4
    x = np.column_stack([rng.exponential(size=500), rng.random(500), rng.normal(size=500)])
    score = np.column_stack([np.full(500, -1), np.zeros(500), -x[:, 2]])
    kernel = kernels.InverseMultiquadric(2.0)
    core = thin(x, 10, score=score, kernel=kernel, rng=0)
    ends = [(x[:, 0].min(), np.inf), (x[:, 1].min(), x[:, 1].max()), (-np.inf, np.inf)]
    chosen, gram = x[core.indices], 0
    for axis, (low, high) in enumerate(ends):
        shift, terms = step * np.eye(3)[axis], []
        for sign, factor in (1, 0.5 / step), (-1, -0.5 / step), (0, score[core.indices, axis]):
            at = chosen + sign * shift
            terms.append((at, factor * np.tanh(at[:, axis] - low) * np.tanh(high - at[:, axis])))
        for a, u in terms:
            gram += sum(np.outer(u, v) / np.hypot(1, cdist(a, b) / 2) for b, v in terms)
    assert core.mmd**2 == pytest.approx(core.weights @ gram @ core.weights, rel=1e-3)


@pytest.mark.parametrize("d", [2, 5])
@pytest.mark.parametrize("shape", ["ordered", "simplex", "half-space", "ball"])
def test_a_bound_across_the_axes_is_refused(shape, d):
    rng = np.random.default_rng(103)
    z = rng.normal(size=(2 * N, d))
    x = {
        "ordered": np.sort(z, axis=1),
        "simplex": rng.dirichlet(np.ones(d + 1), N)[:, 1:],
        "half-space": z[z @ np.arange(2, d + 2) > 0],
        "ball": z[(z * z).sum(axis=1) < d],
    }[shape]
    with pytest.raises(ValueError, match=r"bound that lies across the axes.*leave out score"):
        thin(x, score=0 * x if shape == "simplex" else -x)


@pytest.mark.parametrize("d", [1, 2, 10])
@pytest.mark.parametrize(("distance", "widths"), [(4, 1), (6, 1), (100, 1), (6, [0.1, 1])])
def test_separate_modes_keep_the_samples_shares(d, distance, widths):
    target = two_modes(d, distance, widths)
    x = target.sample(np.random.default_rng(104))
    left = target.membership(x)[:, 0]
    assert thinned_mean(x, target.score(x), left) == pytest.approx(left.mean(), abs=0.02)


@pytest.mark.parametrize("method", ["adaptive", "herding"])
def test_many_modes_keep_their_weighted_shares(method):
    rng = np.random.default_rng(105)
    target = Mixture(8 * rng.normal(size=(5, 4)), [0.05, 0.1, 0.2, 0.25, 0.4])
    x = target.sample(rng, shares=[0.2] * 5)
    members = target.membership(x)
    weights = members @ (target.shares / members.mean(axis=0))
    shares = thinned_mean(x, target.score(x), members, weights=weights, method=method)
    assert shares == pytest.approx(target.shares, abs=0.015)


def test_a_bias_is_corrected_within_each_mode():
    target = two_modes(2, 14)
    x = target.sample(np.random.default_rng(106)) + np.array([0.8, -0.5])
    left = target.membership(x)[:, 0]
    expected = left.mean() * target.centres[0] + (1 - left.mean()) * target.centres[1]
    assert thinned_mean(x, target.score(x)) == pytest.approx(expected, abs=0.05)


def test_modes_that_overlap_are_weighed_by_the_score():
    target = two_modes(1, 3.4)
    x = target.sample(np.random.default_rng(107), shares=[0.6, 0.4])
    left = target.membership(x)[:, 0]
    assert thinned_mean(x, target.score(x), left) == pytest.approx(0.2, abs=0.02)


def test_a_burn_in_counts_towards_no_mode():
    target, rng = two_modes(2, 6), np.random.default_rng(108)
    x = metropolis(lambda x: logsumexp(target.log_terms(x[None])), [-900, -700], 6000, 2.5, rng)
    settled = np.abs(x).max(axis=1) < 7
    left = target.membership(x)[:, 0]
    assert left.mean() > left[settled].mean() + 0.1
    assert thinned_mean(x, target.score(x), left) == pytest.approx(left[settled].mean(), abs=0.02)


@pytest.mark.parametrize("d", [1, 3, 8])
@pytest.mark.parametrize("fault", ["wide", "narrow", "stuck", "burn-in"])
def test_a_faulty_sampler_shows_neither_a_bound_nor_a_mode(fault, d):
    z = np.random.default_rng(109).normal(size=(N, d))
    x = {"wide": 1 + 1.3 * z, "narrow": z / 2, "stuck": z + 9 * (np.arange(N) < 500)[:, None]}
    if fault == "burn-in":
        draws, score = metropolis_chain(5000, d, start=40, seed=109)
        moved = np.diff(draws[:, 0], prepend=0) != 0
        sample = ScoredSample(draws[moved], score[moved])
    else:
        sample = ScoredSample(x[fault], -x[fault])
    assert np.isinf(find_bounds(sample)).all()
    assert not find_modes(sample).any()


def test_the_reported_discrepancy_leaves_out_the_shares():
    target = two_modes(2, 8)
    x = target.sample(np.random.default_rng(110))
    core = thin(x, 1, score=target.score(x), rng=0)
    _, plain = stein_problems(x, target.score(x), np.full(N, 1 / N), None)
    own = plain.diagonal(plain.points[core.indices])[0] - 1
    assert core.mmd**2 == pytest.approx(own * plain.unit)


@pytest.mark.parametrize("shape", [(1, 1), (5, 2), (40, 60), (300, 3)])
def test_few_rows_and_fixed_columns_are_taken(shape):
    x = np.random.default_rng(111).normal(size=shape)
    x = np.column_stack([x, np.full(len(x), 0.1), -x.sum(axis=1)])
    assert thin(x, 4, score=-x, rng=0).weights.sum() == pytest.approx(1)
