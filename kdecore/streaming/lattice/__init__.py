"""A shortcut for long streams on a line or in the plane, under the Gaussian kernel.

Once a tree holds enough rows in a cell of a lattice, further rows there need not be kept. They are
added to the cell's power sums (`cells`), and the held rows are reweighted to gain the same low
moments (`calibration`). `absorption` joins the two, and `proof` bounds the error from the higher
power sums.

The held rows are those in the tree's nodes. A row is absorbed if it was added to the sums and then
dropped. Its offset (u, v) is its position within its cell, scaled to [-1, 1]², and a cell's power
sums are Σ weight × u^j v^k. A held row's gain is the change of its weight, which may be negative.
"""
