"""Simulation studies of how estimators' risks and coresets' sizes follow the sample."""

from kdecore._utils.files import atomic_path
from kdecore.study import estimators as estimators
from kdecore.study import lower_bounds as lower_bounds
from kdecore.study.losses import Lp, Pointwise
from kdecore.study.rates import Study
from kdecore.study.report.figure import plot_rates
from kdecore.study.results import Results
from kdecore.study.slopes import Estimate, fit_slope
from kdecore.study.sweeps.grid import sweep
from kdecore.study.tables import write_manifest, write_table
from kdecore.study.theory import minimax_slopes
from kdecore.study.trials import Estimator

__all__ = [
    "Estimate",
    "Estimator",
    "Lp",
    "Pointwise",
    "Results",
    "Study",
    "atomic_path",
    "fit_slope",
    "minimax_slopes",
    "plot_rates",
    "sweep",
    "write_manifest",
    "write_table",
]
