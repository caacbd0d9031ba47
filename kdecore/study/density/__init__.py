"""Densities as a problem: their losses, estimands, observation models and known rates."""
