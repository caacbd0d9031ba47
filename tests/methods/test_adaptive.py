from importlib import resources

import numpy as np
import pytest

import kdecore
from benchmarks.workloads import mix
from kdecore import KDE
from kdecore._utils.validation import TooLargeError
from kdecore.density.certificate import measure_error
from kdecore.kernels import KERNELS
from kdecore.methods import Adaptive, Random
from kdecore.methods.adaptive import method
from tests import naive

FAST = Adaptive(effort="fast")
EFFORTS = pytest.mark.parametrize("adaptive", [Adaptive(), FAST], ids=["default", "fast"])


def workload(d, n):
    points, h = mix(d, n)
    return KDE(points, bandwidth=h)


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.slow
@pytest.mark.parametrize(("d", "size", "target"), [(1, 64, 2e-5), (2, 256, 5e-3)])
def test_error_of_the_fast_effort(d, size, target):
    core = kdecore.compress(workload(d, 4**8), size=size, method=FAST, rng=0)
    assert core.size <= size
    assert core.error.l2 <= target


def awkward(name, d):
    draw = rng(d)
    x = draw.normal(size=(300, d))
    return {
        "uneven weights": lambda: KDE(x, bandwidth=0.3, weights=np.exp(8 * draw.normal(size=300))),
        "rounded": lambda: KDE(x.round(), bandwidth=0.3),
        "one place": lambda: KDE(np.ones_like(x), bandwidth=0.3),
        "outliers": lambda: KDE(np.vstack([x, 1e12 * x[:3]]), bandwidth=0.5),
        "heavy tails": lambda: KDE(draw.standard_cauchy((300, d)), bandwidth=0.5),
        "isolated": lambda: KDE(x, bandwidth=1e-9),
        "wide": lambda: KDE(x, bandwidth=1e3),
        "two rows": lambda: KDE(x[:2], bandwidth=1.0),
        "flat-top": lambda: KDE(x[:60], bandwidth=0.7, kernel="flat-top"),
        "compact": lambda: KDE(x, bandwidth=0.7, kernel="epanechnikov"),
    }[name]()


@pytest.mark.parametrize("d", [1, 2, *(pytest.param(d, marks=pytest.mark.slow) for d in (3, 5))])
@pytest.mark.parametrize(
    "name",
    [
        "uneven weights",
        "rounded",
        "one place",
        "outliers",
        "heavy tails",
        "isolated",
        "wide",
        "two rows",
        "flat-top",
        "compact",
    ],
)
def test_a_tolerance_is_met_on_awkward_input(name, d):
    kde = awkward(name, d)
    core = Adaptive().select_for_error(kde, 0.1, rng())
    assert core.weights.sum() == pytest.approx(1, abs=1e-12)
    assert naive.l2_error(kde, core) <= 0.1 * 1.001


@EFFORTS
@pytest.mark.parametrize("d", [1, 2, 5])
def test_size_one_is_the_best_single_row(adaptive, d):
    kde = KDE(rng().normal(size=(200, d)), bandwidth=0.5, weights=rng(1).random(200))
    wider = KDE(kde.points, bandwidth=0.5 * np.sqrt(2), weights=kde.weights)
    core = adaptive.select(kde, 1, rng())
    assert core.indices.tolist() == [naive.pdf(wider, kde.points).argmax()]


@EFFORTS
@pytest.mark.parametrize("size", [10, 500])
def test_isolated_points_keep_the_heaviest_and_share_the_rest_equally(adaptive, size):
    kde = KDE(rng().normal(size=(800, 2)), bandwidth=1e-9, weights=rng(1).random(800))
    core = adaptive.select(kde, size, rng())
    assert set(core.indices) == set(np.argsort(kde.weights)[-size:])
    kept = kde.weights[core.indices]
    np.testing.assert_allclose(core.weights, kept + (1 - kept.sum()) / size, rtol=1e-3)


@pytest.mark.parametrize(("d", "most"), [(1, 100), (2, 800)])
def test_an_ample_size_stops_at_the_floor(d, most):
    kde = KDE(rng().normal(size=(1200, d)))
    core = Adaptive().select(kde, 1100, rng())
    assert core.size <= most
    assert naive.l2_error(kde, core) < 1e-7


@pytest.mark.parametrize("d", [2, 5])
def test_ties_cost_no_rows(d):
    places = 3 * rng().normal(size=(12, d))
    kde = KDE(places[rng(1).integers(12, size=400)], bandwidth=1.0)
    core = Adaptive().select(kde, 100, rng())
    assert core.size == 12
    assert naive.l2_error(kde, core) < 1e-7


@pytest.mark.slow
@EFFORTS
def test_the_size_found_for_a_tolerance_is_nearly_the_least(adaptive):
    kde = workload(2, 4**7)
    found = kdecore.compress(kde, tol=1e-2, method=adaptive, rng=0)
    fewer = kdecore.compress(kde, size=int(0.9 * found.size), method=adaptive, rng=0)
    assert found.error.l2 <= 1e-2 < fewer.error.l2


@pytest.mark.slow
@pytest.mark.parametrize("tol", [0.01, 0.05])
def test_the_size_found_is_nearly_the_least_on_clustered_data(tol):
    with resources.as_file(resources.files("kdecore") / "data" / "cities.csv.gz") as path:
        kde = KDE(np.loadtxt(path, delimiter=",", skiprows=1), bandwidth=3.0)
    found = kdecore.compress(kde, tol=tol, rng=0)
    fewer = kdecore.compress(kde, size=int(0.9 * found.size), rng=0)
    assert found.error.l2 <= tol < fewer.error.l2


def test_a_tolerance_that_needs_nearly_every_row_still_drops_the_light_ones():
    weights = np.where(np.arange(900) < 880, 1.0, 1e-4)
    kde = KDE(rng().normal(size=(900, 4)), bandwidth=0.01, weights=weights)
    assert Adaptive().select_for_error(kde, 1e-3, rng()).indices.tolist() == list(range(880))


@pytest.mark.slow
def test_growth_goes_on_past_one_block_when_much_of_the_mass_is_in_the_tails():
    kde = KDE(rng(3).standard_cauchy((5000, 3)), bandwidth=0.5)
    core = FAST.select_for_error(kde, 0.1, rng())
    small = kde.with_points(kde.points[core.indices], core.weights)
    assert 0.09 < measure_error(kde, small).l2 <= 0.102


@pytest.mark.slow
@pytest.mark.parametrize("norm", ["l2", "sup"])
@pytest.mark.parametrize(
    "options",
    [{"bounds": [(0, None), (0, 1)]}, {"covariance": [[0.02, 0.015], [0.015, 0.02]]}],
    ids=["bounds", "covariance"],
)
def test_a_tolerance_is_met_with_few_rows_under_bounds_or_a_covariance(options, norm):
    core = kdecore.compress(KDE(rng().random((2000, 2)), **options), tol=0.03, norm=norm, rng=0)
    assert getattr(core.error, norm) <= 0.03
    assert core.size < 150


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_does_far_better_than_a_random_choice(kernel):
    kde = KDE(rng().normal(size=400), bandwidth=0.4, kernel=kernel)
    ours, random = (m.select(kde, 20, rng()) for m in (Adaptive(), Random()))
    assert naive.l2_error(kde, ours) < naive.l2_error(kde, random) / 2


def test_sliding_helps_a_kernel_that_is_not_gaussian():
    points, h = mix(1, 4**7)
    kde = KDE(points, bandwidth=h, kernel="flat-top")
    slid, fast = (kdecore.compress(kde, size=20, method=m, rng=0) for m in (Adaptive(), FAST))
    assert slid.error.l2 < fast.error.l2 / 3


@pytest.mark.slow
def test_a_sample_stands_in_for_the_data_only_while_its_noise_is_small(monkeypatch):
    monkeypatch.setattr(method, "_SAMPLED_SOURCES", 400)
    monkeypatch.setattr(method, "_SAMPLED_CANDIDATES", 400)
    kde = KDE(rng().normal(size=(1500, 4)), bandwidth=2.0)
    # The first sample of 400 is itself about 0.03 from the KDE.
    assert naive.l2_error(kde, Adaptive().select_for_error(kde, 5e-3, rng())) < 6e-3


def test_too_much_work_in_many_dimensions_is_refused():
    kde = KDE(rng().normal(size=(10**6, 4)), bandwidth=0.1)
    with pytest.raises(ValueError, match="at most 17,179 of 1,000,000 rows"):
        kdecore.compress(kde, size=17_180)


def test_a_tolerance_is_refused_once_its_size_is_foreseen_to_be_too_large(monkeypatch):
    monkeypatch.setattr(method, "_MOST_PAIRS", 8 * 100 * 3000)
    with pytest.raises(TooLargeError, match="larger tol"):
        Adaptive().select_for_error(KDE(rng().normal(size=(3000, 6))), 1e-3, rng())


@pytest.mark.slow
def test_a_seed_fixes_the_result():
    kde = workload(2, 4**6).with_points(3 * mix(2, 4**6)[0])
    first, second = (Adaptive().select(kde, 400, rng(5)) for _ in range(2))
    np.testing.assert_array_equal(first.indices, second.indices)
    np.testing.assert_array_equal(first.weights, second.weights)


@pytest.mark.parametrize("d", [1, 5])
@pytest.mark.parametrize("norm", ["l2", "sup"])
def test_a_tolerance_that_rounding_hides_keeps_every_row_without_a_search(d, norm):
    class Unwanted:
        def select(self, kde, size, rng):
            raise AssertionError("no size can be shown to meet this tolerance")

    kde = KDE(rng().normal(size=(300, d)))
    core = kdecore.compress(kde, tol=1e-15, norm=norm, method=Unwanted())
    assert (core.size, core.error.l2, core.error.sup) == (300, 0, 0)


def test_a_tolerance_below_the_floor_is_not_tried_again_and_again():
    targets = []

    class Counted(Adaptive):
        def select_for_error(self, kde, l2, rng):
            targets.append(l2)
            return super().select_for_error(kde, l2, rng)

    core = kdecore.compress(KDE(rng().normal(size=300)), tol=2e-9, method=Counted(), rng=0)
    assert core.size == 300
    assert len(targets) == 1


def test_an_unknown_effort_lists_the_known_ones():
    with pytest.raises(ValueError, match="'default', 'fast'"):
        Adaptive(effort="extreme")
