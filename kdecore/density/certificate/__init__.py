"""How far one KDE is from another. docs/certificate.md has the proofs."""

from kdecore.density.certificate.comparison import RESOLUTION, Comparison, measure_error
from kdecore.density.certificate.report import ErrorReport, no_error

__all__ = ["RESOLUTION", "Comparison", "ErrorReport", "measure_error", "no_error"]
