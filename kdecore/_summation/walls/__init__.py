"""Kernel sums in a box with walls, which either reflect or make an axis periodic."""
