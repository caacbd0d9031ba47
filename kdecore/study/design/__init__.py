"""From the arguments of a `Study`, checked before any work, to its settings and its manifest."""
