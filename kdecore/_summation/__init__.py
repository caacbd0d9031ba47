"""Sums of a kernel over many sources, to a tolerance. Nothing here knows of a KDE."""
