"""Ball arithmetic that an ordinary NumPy function can run on. This needs python-flint.

A ball is a midpoint and a radius, and every operation returns a ball that holds the exact result.
Whatever would lose that guarantee raises `Inexact`: a float that was computed along the way,
conversion to a float, and a comparison that the radii leave open.

`lifting` copies a function so that every number in it is exact or a ball. It takes the meaning of
each float from `constants`, and its versions of library functions from `library`.
"""
