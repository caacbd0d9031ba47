"""Kernel sums in a box whose walls reflect, or are joined to their opposites."""
