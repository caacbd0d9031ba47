"""Estimands: each turns a target into the truth, which is a number or a function."""
