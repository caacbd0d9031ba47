"""The single examples that the figures show."""

import numpy as np
import pandas as pd
import pytest

from simulations import illustrations
from simulations.report import Options


@pytest.mark.slow
def test_the_examples_are_densities_and_coresets_that_pass_their_checks(tmp_path, monkeypatch):
    monkeypatch.setattr(illustrations, "SAMPLE", 1000)
    monkeypatch.setattr(illustrations, "CUTOFFS", [1.0, 2.5])
    report = illustrations.run(Options(quick=True, work=tmp_path))
    assert [check.verdict for check in report.checks] == ["met"] * 6
    tables = {name.split("_", 1)[1]: pd.DataFrame(rows) for name, rows in report.tables.items()}
    for name in "densities", "curves":
        values = tables[name].set_index("x")
        np.testing.assert_allclose(np.trapezoid(values, values.index, axis=0), 1, atol=0.01)
    weights = tables["points"].groupby("method").weight
    assert weights.size().max() == illustrations.SIZE
    assert weights.sum().tolist() == pytest.approx([1] * len(illustrations.METHODS), abs=1e-5)
