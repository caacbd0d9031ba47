"""The kernel density estimator, with its bandwidths, domains, functionals and error bounds."""
