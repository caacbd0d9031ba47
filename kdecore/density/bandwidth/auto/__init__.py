"""The default bandwidth. docs/bandwidth.md describes the method."""

from kdecore.density.bandwidth.auto.cloud import Cloud
from kdecore.density.bandwidth.auto.rule import automatic, most_rows
from kdecore.density.bandwidth.auto.shapes import Shape

__all__ = ["Cloud", "Shape", "automatic", "most_rows"]
