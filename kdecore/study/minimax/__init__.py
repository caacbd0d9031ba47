"""The worst risk over a class of densities: the search for it, and lower and upper bounds."""
