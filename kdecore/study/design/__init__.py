"""Checks the arguments of a `Study` before any work, and makes its settings and its manifest."""
