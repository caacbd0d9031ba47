"""The estimator, and the sums and norms beneath it."""
