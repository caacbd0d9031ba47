"""Piecewise polynomials, on which the classes of densities and the spaces of functions rest."""
