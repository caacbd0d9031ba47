"""Stepwise selection against refitting from scratch."""

import numpy as np
import pytest

from kdecore import KDE
from kdecore.methods.adaptive import stepwise
from kdecore.methods.adaptive.active_set import ActiveSet
from kdecore.methods.adaptive.candidates import CandidateSet
from kdecore.methods.adaptive.sources import PrioritySample
from kdecore.methods.adaptive.stepwise import screening, selection
from kdecore.methods.adaptive.stepwise.least_squares import EMPTY, PENALTY, LeastSquares
from kdecore.methods.problem import KDEProblem


def candidates_of(n, bandwidth):
    rng = np.random.default_rng(0)
    problem = KDEProblem(KDE(rng.normal(size=(n, 4)), bandwidth=bandwidth))
    return CandidateSet(problem, PrioritySample(problem.weights, rng), n)


def refitted(candidates, chosen):
    """The weights and the squared error of least squares under the penalised kernel."""
    means = candidates.means[chosen] + PENALTY
    weights = np.linalg.solve(candidates.problem.gram(candidates.points[chosen]) + PENALTY, means)
    return weights, candidates.squared_norm + PENALTY - weights @ means


def best_replacement(candidates, chosen, slot, offered):
    kept = np.delete(chosen, slot)

    def error_with(candidate):
        weights, error = refitted(candidates, np.append(kept, candidate))
        return error if weights[-1] > 0 else np.inf

    return min(np.setdiff1d(offered, kept), key=error_with)


def filled_model(candidates, size):
    model = LeastSquares(candidates, np.arange(len(candidates)), size)
    model.fill(slice(0, size))
    return model


def test_a_pass_of_swaps_gives_each_slot_its_best_replacement():
    candidates = candidates_of(100, 0.6)
    model = filled_model(candidates, 20)
    greedy = model.chosen
    expected = greedy.copy()
    for slot in range(20):
        expected[slot] = best_replacement(candidates, expected, slot, np.arange(100))
    model.swap(1)
    assert (expected != greedy).any()
    np.testing.assert_array_equal(model.chosen, expected)
    weights, error = refitted(candidates, expected)
    np.testing.assert_allclose(model.weights, weights)
    assert model.squared_error == pytest.approx(error)


def test_shortlists_keep_the_fit_and_every_best_replacement(monkeypatch):
    monkeypatch.setattr(screening, "RUNS", 2)
    candidates = candidates_of(200, 0.6)
    model = filled_model(candidates, 8)
    screen = screening.Screen(candidates, model)
    for _ in range(2):
        chosen = model.chosen
        model = screen.shortlisted(model)
        np.testing.assert_array_equal(model.chosen, chosen)
        np.testing.assert_allclose(model.weights, refitted(candidates, chosen)[0])
        best = {best_replacement(candidates, chosen, slot, np.arange(200)) for slot in range(8)}
        assert best <= set(model._listed)
        assert len(model._listed) <= 3 * 8
        model.swap(1)
        assert model.squared_error == pytest.approx(refitted(candidates, model.chosen)[1])


def test_a_shortlist_refills_an_empty_slot():
    candidates = candidates_of(200, 0.6)
    model = filled_model(candidates, 8)
    model._empty(3)
    model = screening.Screen(candidates, model).shortlisted(model)
    chosen = model.chosen
    assert chosen[3] == EMPTY
    model.fill(slice(3, 4))
    assert model.chosen[3] == best_replacement(candidates, chosen, 3, np.arange(200))


def test_shortlists_do_about_as_well_as_all_the_candidates(monkeypatch):
    start = ActiveSet.empty(candidates_of(3000, 0.6), np.random.default_rng(0))
    shortlisted = stepwise.selected(start, 40, 3)
    assert shortlisted.error < 0.95 * stepwise.selected(start, 40, 0).error
    monkeypatch.setattr(selection, "_FEWEST_SLOTS_TO_SCREEN", np.inf)
    assert shortlisted.error < 1.05 * stepwise.selected(start, 40, 3).error
