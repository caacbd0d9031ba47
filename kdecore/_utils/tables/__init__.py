"""One writer each for CSV, Markdown and LaTeX, in which users' text stays text."""

from kdecore._utils.tables.cells import Marked, Span, Table

__all__ = ["Marked", "Span", "Table"]
