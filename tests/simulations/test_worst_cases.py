"""The least favourable densities and the extremal functions that the figures show."""

import numpy as np
import pandas as pd
import pytest

from simulations import worst_cases


@pytest.mark.slow
def test_the_extremal_kernel_is_the_parabola_and_not_another_bump():
    rows, check = worst_cases.extremal("Epanechnikov", np.random.default_rng(0))
    assert check.verdict == "met"
    table = pd.DataFrame(rows)
    assert abs(table.found - worst_cases.KNOWN_EXTREMALS["Terrell"](table.x)).max() > 0.1


@pytest.mark.slow
def test_the_histograms_bias_on_its_worst_density_is_that_of_the_formula(monkeypatch):
    monkeypatch.setattr(worst_cases, "_RTOL", 0.1)
    rows, _ = worst_cases.least_favourable("histogram", np.random.default_rng(0))
    table = pd.DataFrame(rows)
    squared_bias = ((table.density - table.mean_estimate) ** 2).mean()
    assert squared_bias == pytest.approx(16**2 / (12 * 12**2), rel=0.1)
