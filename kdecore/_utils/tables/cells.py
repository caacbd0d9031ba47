"""A table for a reader, whose cells are already text."""

from collections.abc import Sequence
from typing import NamedTuple, Self


class Table(NamedTuple):
    """Headings, rows of cells, and which of the columns hold numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]


class Marked(str):
    """Text of our own, such as a formula, whose form in LaTeX or Markdown is not to be escaped."""

    latex: str | None
    markdown: str | None
    is_bold: bool = False

    def __new__(cls, text: str, *, latex: str | None = None, markdown: str | None = None) -> Self:
        marked = super().__new__(cls, text)
        marked.latex = latex
        marked.markdown = markdown
        return marked

    @classmethod
    def bold(cls, text: str) -> Self:
        """Any text, in bold type."""
        marked = cls(text)
        marked.is_bold = True
        return marked
