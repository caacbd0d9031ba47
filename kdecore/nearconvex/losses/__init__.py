"""The built-in losses, and the description of a near-convex loss of one's own."""
