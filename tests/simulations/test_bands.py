import numpy as np
import pytest
from scipy import stats

from simulations import bands
from simulations.report import Options


def test_the_smoothed_density_is_a_convolution():
    x = np.linspace(-9, 9, 2001)
    terms = stats.norm.pdf(bands.QUERIES[:, None], x, 0.3) * bands.TARGET.pdf(x)
    assert bands.smoothed(0.3) == pytest.approx(np.trapezoid(terms, x))
    assert bands.smoothed(0) == pytest.approx(bands.TARGET.pdf(bands.QUERIES))


@pytest.mark.slow
def test_the_band_covers_more_often_than_pointwise_intervals(tmp_path, monkeypatch):
    monkeypatch.setattr(bands, "QUICK_REPLICATES", 6)
    checks = bands.run(Options(quick=True, work=tmp_path, jobs=1, seed=1)).checks
    found = {check.name: check.measured for check in checks}
    assert (
        found["scott: plain band, smoothed density"]
        > found["scott: pointwise intervals, smoothed density"]
    )
    assert found["failed trials"] == 0
