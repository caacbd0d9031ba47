"""Markdown tables, as GitHub and MyST read them."""

import re

from kdecore._utils.tables.cells import Marked, Table

_MARKS = re.compile(
    r"""
    (?P<name> (?<![`}]) `[\w.]+` (?!`) )  # A `name` stays code, unless it would be a role's.
    | [\\|*_<`$~]
    | (?<=\]) [(\[{]                      # F[f](ω) is no link,
    | (?<=\[) \^                          # nor [^a] a footnote,
    | & (?=\#?\w+;)                       # nor &lt; an entity.
    | (?<!\S) \# (?=\#*$)                 # A heading would drop these.
    """,
    re.VERBOSE,
)


def text(words: str) -> str:
    """What is shown as these words, on one line."""
    if isinstance(words, Marked) and words.markdown is not None:
        return words.markdown
    shown = _MARKS.sub(lambda mark: mark["name"] or "\\" + mark[0], " ".join(words.split()))
    return f"**{shown}**" if isinstance(words, Marked) and words.is_bold and shown else shown


def table(table: Table, *, aligned: bool = False) -> str:
    """`aligned` pads the cells, for a terminal."""
    rule = ["--:" if is_number else "---" for is_number in table.numeric]
    lines = [[*map(text, table.header)], rule, *([*map(text, row)] for row in table.rows)]
    widths = [max(map(len, column)) if aligned else 0 for column in zip(*lines, strict=True)]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
