"""Presents a study's results as LaTeX, as Markdown and as a web page.

These modules use only the tables and the manifest, and do not import `Results`.
"""
