import numpy as np

from benchmarks import default_losses


def test_it_judges_the_data_sets_that_are_there_and_skips_the_others(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    np.savetxt(tmp_path / "Skin_NonSkin.txt", np.c_[X, X[:, 0] > rng.logistic(size=1500)])
    report = default_losses.run(tmp_path, n=400, seeds=range(1))
    verdicts = {target.name.split(", ", 1)[-1]: target.verdict for target in report.targets}
    assert [row["columns"] for row in report.table] == ["raw", "standardised"]
    assert verdicts["Skin: shift, in standard deviations"] == "met"
    assert verdicts["Skin: far error over sensitivity's"] == "met"
    assert verdicts["w8a: shift over sensitivity's"] == "skipped"
