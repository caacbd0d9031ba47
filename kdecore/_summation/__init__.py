"""Sums of a kernel over many sources, to a tolerance. Nothing here knows of a KDE.

Sources are the weighted centres of the kernels, and targets are the places where the sum is wanted.
A profile is a kernel scaled to a height of 1, and an engine is one algorithm for the sums. A box
has shape (2, d): its lower corner, then its upper corner.
"""
