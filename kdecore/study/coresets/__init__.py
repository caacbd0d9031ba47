"""Coresets as procedures: the full KDE, the methods that compress it, and their least sizes."""
