"""Stepwise selection: add and swap single points by their exact gain, with all weights refitted."""

from kdecore.methods.adaptive.stepwise.selection import MOST_ENTRIES, affordable_passes, selected

__all__ = ["MOST_ENTRIES", "affordable_passes", "selected"]
