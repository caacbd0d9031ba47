"""Checks the arguments of a `Study` before any work, and makes its settings and its manifest.

A place is one target, one sample size n and one point of the grid of other parameters. A setting
holds the problem, the procedures and the losses at one place.
"""
