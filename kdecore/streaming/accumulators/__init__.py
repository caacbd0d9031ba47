"""Merge-and-reduce trees that take a stream chunk by chunk, for a KDE or for a loss."""
