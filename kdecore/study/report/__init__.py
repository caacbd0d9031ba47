"""A study's results for a reader: as a figure, as LaTeX and as a web page.

These modules take tables and a manifest, and so need nothing of the class that holds them.
"""
