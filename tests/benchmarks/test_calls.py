"""The benchmark of every call covers the public names, and its verdicts can fail."""

import inspect
import itertools
from importlib import import_module

import numpy as np
import pytest

from benchmarks import calls
from benchmarks.calls.case import Case, Race
from tests import public_api

# These take no data: they make a strategy or a decorator, or set or look up one thing.
STRATEGIES = "between kdes kernels labelled_data numbers point_sets queries scales seeds vectors"
UNTIMED = {
    *(f"testing.{name}" for name in STRATEGIES.split()),
    "testing.claim",
    "plot.log_scales",
    "study.Results.levels",
    "study.minimax_slopes",
    "kdecore demo",
}
TIMED_CLASSES = [
    "KDE",
    "KDECoreset",
    "nearconvex.Sampler",
    "sklearn.CoresetKernelDensity",
    "streaming.KDEAccumulator",
    "streaming.LossAccumulator",
    "study.Results",
    "study.Study",
    "testing.Function",
]


def public_calls():
    names = {" ".join(flag.split()[:2]) for flag in public_api.flags()}
    for module in map(import_module, public_api.MODULES):
        for name in module.__all__:
            if inspect.isfunction(getattr(module, name)):
                names.add(f"{module.__name__}.{name}".removeprefix("kdecore."))
    for line in public_api.pinned_lines():
        name, bracket, _ = line.removeprefix("kdecore.").partition("(")
        if bracket and name.rpartition(".")[0] in TIMED_CLASSES:
            names.add(name)
    return names


def test_every_public_call_and_command_has_a_case():
    covered = {name for case in calls.CASES for name in case.covers}
    assert public_calls() - covered == UNTIMED


@pytest.mark.parametrize(("power", "verdict"), [(1, "met"), (1.5, "MISSED")])
def test_a_call_that_grows_faster_than_its_job_is_a_miss(power, verdict, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(calls.time, "perf_counter", lambda: clock[0])

    def prepare(n):
        def job():
            clock[0] += n**power
            return np.empty(int(2e6 * (n / 10) ** power))

        return Race(job)

    report = calls.run(None, [Case("call", prepare, (), 1, 10)])
    assert [target.verdict for target in report.targets] == [verdict, verdict]


def test_a_limit_is_judged_at_the_largest_size_that_the_peer_runs(monkeypatch):
    monkeypatch.setattr(calls.time, "perf_counter", itertools.count().__next__)
    case = Case("call", lambda n: Race(int, int), (), 1, 10, "a peer", peer_up_to=10, limit=0.5)
    report = calls.run(None, [case])
    assert report.targets[0].name == "call, n = 10: time over a peer"
    assert report.targets[0].verdict == "MISSED"
    assert np.isnan(report.table[2]["time_ratio"])


@pytest.mark.parametrize(
    "name", ["KDE.pdf, 3-d", "KDE.logpdf, 2-d", "KDE.gradient, 2-d", "total_loss", "newton_step"]
)
def test_the_numpy_peer_does_the_same_job(name):
    (case,) = [case for case in calls.CASES if case.name == name]
    race = case.prepare(case.small)
    np.testing.assert_allclose(race.peer(), race.ours(), rtol=1e-6, atol=1e-8)
