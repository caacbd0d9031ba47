"""Piecewise polynomials, on which the classes of densities and the spaces of functions rest.

An "arithmetic" is a kind of number: floats, or exact fractions and "balls", which are intervals
that enclose a value. A "taped" float records its operations for automatic differentiation. `plain`
gives its bare value. A function's "slack" bounds its distance from the true function.
"""
