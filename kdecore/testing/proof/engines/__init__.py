"""SymPy expressions as python-flint's polynomials and balls, and a way to call Z3."""
