"""A shortcut for long streams on a line or in the plane, under the Gaussian kernel.

Once a tree holds enough rows in a cell of a lattice, further rows there need not be kept. They are
added to the cell's power sums (`cells`), and the held rows are reweighted to gain the same low
moments (`calibration`). `absorption` joins the two, and `proof` bounds the error from the higher
power sums.
"""
