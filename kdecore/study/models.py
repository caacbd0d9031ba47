"""Observation models, for a study's `observe`.

Each is a function from a sample to the data that the estimators see.
"""

from kdecore.study.density.models.contamination import Contamination
from kdecore.study.density.models.noise import Noise

__all__ = ["Contamination", "Noise"]
