"""The search for an inequality's worst case."""
