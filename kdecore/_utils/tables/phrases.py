"""Cells that mix ordinary text with formulas."""

import re

from kdecore._utils.tables import latex, markdown
from kdecore._utils.tables.cells import Marked

_FORMULA = re.compile(r"((?<!\\)\$[^$]+\$)")


def joined(*parts: str) -> Marked:
    """Join the parts into one cell, in which each is escaped as it would be alone."""
    in_latex = ""
    in_markdown = ""
    for part in parts:
        in_latex += _padded_like(part, latex.text(part))
        in_markdown += _padded_like(part, markdown.text(part))
    return Marked("".join(parts), latex=in_latex, markdown=in_markdown)


def _padded_like(part: str, source: str) -> str:
    """Put back a space at either end of a part, where its writer has stripped it."""
    if part.startswith(" ") and not source.startswith(" "):
        source = " " + source
    if part.endswith(" ") and not source.endswith(" "):
        source += " "
    return source


def with_formulas(label: str) -> str:
    """Return a cell in which what stands between dollar signs is mathematics."""
    parts = _FORMULA.split(label)
    if len(parts) == 1:
        return label
    # Splitting on a captured pattern leaves the formulas at the odd positions.
    for position in range(1, len(parts), 2):
        formula = parts[position]
        # In Markdown a bar would end the cell.
        without_bars = formula.replace(r"\|", r"\Vert{}").replace("|", r"\vert{}")
        parts[position] = Marked(formula, latex=formula, markdown=without_bars)
    return joined(*parts)
