"""Proving an inequality: `tracing` reads it, `finder` proposes steps, and `checker` accepts them."""
