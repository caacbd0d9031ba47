"""Ball arithmetic that an ordinary NumPy function can run on. This needs python-flint.

A ball is a midpoint and a radius, and every operation returns a ball that holds the exact result.
Whatever would lose that guarantee raises `Inexact`: a float that was computed along the way,
conversion to a float, and a comparison that the radii leave open.

`numbers` has the number types. `lifting` copies a function so that every number in it is exact or
a ball. It takes the meaning of each float from `constants`, and reaches libraries through `proxy`,
which takes its versions of their functions from `library`.
"""
