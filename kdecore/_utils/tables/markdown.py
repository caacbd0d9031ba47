"""Markdown tables, as GitHub and MyST read them."""

import re

from kdecore._utils.tables.cells import Marked, Table

_MARKUP = re.compile(
    r"""
    (?P<code> (?<![`}]) `[\w.]+` (?!`) )  # A `name` in backticks, unless it follows a MyST {role}.
    | [\\|*_<`$~]                         # Signs that are markup wherever they stand.
    | (?<=\]) [(\[{]                      # A bracket after ], which would make F[f](ω) a link.
    | (?<=\[) \^                          # The caret that would make [^a] a footnote.
    | & (?=\#?\w+;)                       # The ampersand of an HTML entity, such as &lt;.
    | (?<!\S) \# (?=\#*$)                 # Hashes at the end, which a heading would drop.
    """,
    re.VERBOSE,
)


def _escaped(markup: re.Match[str]) -> str:
    """Put a backslash before markup, but leave a name in backticks to be shown as code."""
    if markup["code"]:
        return markup["code"]
    return "\\" + markup.group()


def text(words: str) -> str:
    """Return the Markdown source that shows these words on one line."""
    if isinstance(words, Marked) and words.markdown is not None:
        return words.markdown
    line = " ".join(words.split())
    source = _MARKUP.sub(_escaped, line)
    if source and isinstance(words, Marked) and words.is_bold:
        return f"**{source}**"
    return source


def table(table: Table, *, aligned: bool = False) -> str:
    """Return the table in Markdown. `aligned` pads the cells, so that it reads in a terminal."""
    header = [text(heading) for heading in table.header]
    rule = ["--:" if is_number else "---" for is_number in table.numeric]
    lines = [header, rule]
    for row in table.rows:
        lines.append([text(cell) for cell in row])

    columns = zip(*lines, strict=True)
    widths = [max(map(len, column)) if aligned else 0 for column in columns]
    source = ""
    for cells in lines:
        padded = map(str.ljust, cells, widths)
        source += f"| {' | '.join(padded)} |\n"
    return source
