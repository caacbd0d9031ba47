"""Simulation studies of how estimators' risks and coresets' sizes follow the sample."""

from kdecore._utils.files import atomic_path
from kdecore.study import estimands as estimands
from kdecore.study import estimators as estimators
from kdecore.study import lower_bounds as lower_bounds
from kdecore.study import models as models
from kdecore.study.core.loss import Loss
from kdecore.study.core.slopes import Estimate, fit_slope
from kdecore.study.coresets.rival import Estimator
from kdecore.study.coresets.theory import minimax_slopes
from kdecore.study.density.losses import Lp, Pointwise
from kdecore.study.report.risk_table import RiskTable
from kdecore.study.results import Results
from kdecore.study.study import Study
from kdecore.study.sweeps.grid import sweep
from kdecore.study.tables import write_manifest, write_table
from kdecore.study.worst import WorstRisk, worst_risk

__all__ = [
    "Estimate",
    "Estimator",
    "Loss",
    "Lp",
    "Pointwise",
    "Results",
    "RiskTable",
    "Study",
    "WorstRisk",
    "atomic_path",
    "fit_slope",
    "minimax_slopes",
    "sweep",
    "worst_risk",
    "write_manifest",
    "write_table",
]
