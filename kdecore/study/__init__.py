"""Simulation studies of how risk and coreset size scale with the sample."""

from kdecore._utils.files import atomic_path
from kdecore._utils.pickles import former_module
from kdecore.study.figure import plot_rates
from kdecore.study.rates import Study
from kdecore.study.results import Results
from kdecore.study.slopes import Estimate, fit_slope
from kdecore.study.tables import write_manifest, write_table
from kdecore.study.theory import minimax_slopes
from kdecore.study.trials import Estimator

__all__ = [
    "Estimate",
    "Estimator",
    "Results",
    "Study",
    "atomic_path",
    "fit_slope",
    "minimax_slopes",
    "plot_rates",
    "write_manifest",
    "write_table",
]

former_module(f"{__name__}.design", Study=Study)
