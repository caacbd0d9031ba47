"""Foundations that know nothing of densities or losses."""
