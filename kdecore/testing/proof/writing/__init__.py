"""A statement and its proof as sentences, in plain text and in LaTeX."""
