"""Proving an inequality: `tracing` reads it, `finder` proposes steps, `checker` accepts them."""
