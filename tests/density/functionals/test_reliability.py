"""A coreset answers where its error allows, and refuses elsewhere."""

import pickle
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner

import kdecore
from kdecore import KDE, compress
from kdecore.cli import main
from kdecore.domains import Positive

POINTS = np.random.default_rng(0).standard_t(4, (20_000, 2))
LINE, PLANE = KDE(POINTS[:, 0], bandwidth=0.2), KDE(POINTS[:5000], bandwidth=0.4)
EXTREME = POINTS[:, 0].max()
CURE = 'norm="relative"'


@cache
def coreset(kde):
    return compress(kde, tol=0.003 * kde.dim, rng=0)


def answers(question, arguments):
    """The arguments that are not refused, and their answers."""
    found = {}
    for argument in arguments:
        try:
            found[argument] = question(argument).item()
        except ValueError as error:
            if CURE not in str(error):
                raise
    return np.array(list(found)), np.array(list(found.values()))


@pytest.mark.parametrize(
    ("full", "part"),
    [
        (LINE, lambda kde: kde),
        (PLANE, lambda kde: kde.marginal(0)),
        (PLANE, lambda kde: kde.conditional({1: 0.5})),
    ],
    ids=["whole", "marginal", "conditional"],
)
def test_the_centre_is_answered_and_whatever_is_answered_is_right(full, part):
    exact, small = part(full), part(coreset(full).kde)
    x, logs = answers(small.logpdf, np.linspace(-20, 20, 81))
    assert 2 <= x.max() < 20
    assert logs == pytest.approx(exact.logpdf(x), abs=0.25)
    tails = np.geomspace(1e-5, 0.5, 20)
    p, quantiles = answers(small.ppf, np.append(tails, 1 - tails))
    assert 0.9 < p.max() < 0.9999
    ratios = np.where(p < 0.5, exact.cdf(quantiles) / p, (1 - exact.cdf(quantiles)) / (1 - p))
    assert np.abs(np.log(ratios)).max() < np.log(1.5)


def test_the_tails_are_refused_however_the_coreset_travels(tmp_path):
    core = coreset(LINE)
    core.save(tmp_path / "core.npz")
    for kde in (
        core.kde,
        kdecore.load(tmp_path / "core.npz").kde,
        pickle.loads(pickle.dumps(core)).kde,
        pickle.loads(pickle.dumps(core.kde.marginal(0))),
    ):
        for question, argument in (kde.logpdf, EXTREME), (kde.ppf, 0.9999), (kde.level, 0.9999):
            with pytest.raises(ValueError, match=CURE):
                question(argument)
        assert kde.level(0.9) == pytest.approx(LINE.level(0.9), rel=0.05)


def test_the_command_line_refuses_in_one_line(tmp_path):
    coreset(LINE).save(core := tmp_path / "core.npz")
    line = ["evaluate", str(core), "--log", "--grid", "5", "--extent"]
    assert CliRunner().invoke(main, [*line, "-1:1"]).exit_code == 0
    refused = CliRunner().invoke(main, [*line, "0:20"])
    assert (refused.exit_code, refused.stderr.count("\n")) == (1, 1)
    assert "--norm relative" in refused.stderr


def test_the_relative_norm_is_the_cure():
    small = compress(LINE, tol=0.02, norm="relative", rng=0).kde
    assert small.logpdf(LINE.points) == pytest.approx(LINE.logpdf(LINE.points), abs=0.03)
    assert small.ppf(0.9997) == pytest.approx(LINE.ppf(0.9997), rel=0.02)
    with pytest.raises(ValueError, match="lower floor"):
        small.logpdf(1000)


def test_what_the_domain_or_all_the_rows_decide_is_answered():
    kde = KDE(np.exp(POINTS[:500, 0]), bandwidth=0.3, domain=Positive())
    small = compress(kde, size=30, rng=0).kde
    assert small.logpdf([-1, 0]).tolist() == [-np.inf, -np.inf]
    assert small.ppf([0, 1]).tolist() == [0, np.inf]
    assert small.ppf(0.5) == pytest.approx(kde.ppf(0.5), rel=0.02)
    assert compress(kde, size=500).kde.logpdf(1e30) == kde.logpdf(1e30)


def test_a_faint_conditional_is_refused_and_faint_modes_are_left_out():
    with pytest.raises(ValueError, match=CURE):
        coreset(PLANE).kde.conditional({1: 9})
    small = compress(LINE, size=12, rng=0)
    heights = small.kde.pdf(small.kde.modes())
    assert heights.min() > small.error.sup * heights[0]
    core = compress(KDE([0, 9], weights=[999, 1], bandwidth=1), size=2)
    rough = kdecore.KDECoreset(
        [0, 1], core.weights, core.kde, kdecore.ErrorReport(0.01, 0.01, True), 5
    )
    assert rough.kde.modes().ravel() == pytest.approx([0], abs=1e-6)
