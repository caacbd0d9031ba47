"""A table for a reader, whose cells are already text."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self


class Span(NamedTuple):
    """A heading that stands over `width` adjacent columns. Empty text leaves a gap."""

    text: str
    width: int


class Table(NamedTuple):
    """Headings, rows of cells, and which of the columns hold numbers.

    Only LaTeX shows the last two fields. `spans` holds lines of headings that go above `header`,
    and `block_starts` holds the indices of the rows that have a rule above them.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    spans: Sequence[Sequence[Span]] = ()
    block_starts: Collection[int] = ()


class Marked(str):
    """Text that comes with its own form in LaTeX or Markdown, which the writers do not escape."""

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
        """Mark ordinary text, which is still escaped, to be set in bold type."""
        marked = cls(text)
        marked.is_bold = True
        return marked
