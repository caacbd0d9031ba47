"""LaTeX tables in the style of booktabs. They are ASCII, and suit any font encoding."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from functools import cache

from kdecore._utils.tables.cells import Marked, Span, Table

_SIGNS = {
    **{sign: f"\\{sign}" for sign in "%&#_${}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After the \\ that ends a row, LaTeX would read these two as options of that command.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "±": r"$\pm$",
}
_NEEDS_T1 = frozenset("«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲų˛")
"""LaTeX's default font encoding lacks these characters."""
_NEEDS_A_PACKAGE = frozenset("ŉƕƞəɛɸʔʞΐϒ↜↝⇅⇵∟∯∰∱∻∾≆≋≌≙≛≸≹⊧⊨⊫⊶⊷⊹⊾⋘⋙⋨⋰⌆⌕♩♭♮♯⨏⨖")
"""For these characters, pylatexenc gives commands that a plain document lacks."""
_COMMANDS_OF_PACKAGES = re.compile("cyr|CYR|mathscr|boldsymbol|textfrac|nobreakdash|ii+nt")
_ENDS_IN_COMMAND_NAME = re.compile(r"\\[A-Za-z]+$")
_SCRIPTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}
_INSIDE_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)")
"""Matches between two hyphens, apostrophes or commas, which TeX would join into one sign."""
_EXPONENT = re.compile(r"(?<=\d)e(?:\+|(?P<minus>\$-\$|-))0*(?P<digits>\d+)")
"""Matches the end of a number such as 1e-05, after it has been escaped."""


@cache
def _escaped_character(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if character.isascii() and character.isprintable():
        return character

    plain_form = unicodedata.normalize("NFKC", character)
    decomposition_tag, _, _ = unicodedata.decomposition(character).partition(" ")
    if decomposition_tag in _SCRIPTS:
        return rf"\{_SCRIPTS[decomposition_tag]}{{{text(plain_form)}}}"

    command = _standard_command(character)
    if character in _NEEDS_T1:
        return rf"{{\fontencoding{{T1}}\selectfont{command}}}"
    if command:
        return command
    if plain_form != character:
        return text(plain_form)
    return rf"\texttt{{U+{ord(character):04X}}}"


def _standard_command(character: str) -> str:
    """Return the command that prints the character in any document, or "" if there is none."""
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    command = get_builtin_uni2latex_dict().get(ord(character), "")
    if character in _NEEDS_A_PACKAGE or _COMMANDS_OF_PACKAGES.search(command):
        return ""
    if _ENDS_IN_COMMAND_NAME.search(command):  # The braces keep the next letter out of the name.
        return command + "{}"
    return command


def text(words: str) -> str:
    """Return the LaTeX source that prints these words on one line."""
    if isinstance(words, Marked) and words.latex is not None:
        return words.latex
    line = unicodedata.normalize("NFC", " ".join(words.split()))
    escaped = "".join(map(_escaped_character, line))
    source = _INSIDE_LIGATURE.sub("{}", escaped)
    if isinstance(words, Marked) and words.is_bold:
        return rf"\textbf{{\boldmath {source}}}"
    return source


def wrapped(words: str, width: int, *, align: str) -> str:
    """Return a cell that LaTeX breaks into lines of about `width` characters.

    `align` is "l" or "r". Marked text is returned as it is.
    """
    lines = textwrap.wrap(words, width, break_long_words=False)
    if isinstance(words, Marked) or len(lines) < 2:
        return words
    # A heading is right-aligned and rises above its row. A row's label hangs below.
    anchor = "b" if align == "r" else "t"  # The bottom or the top line sits on the row's baseline.
    start = rf"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}"
    return Marked(words, latex=start + r"\\".join(map(text, lines)) + r"\end{tabular}")


def _power_of_ten(exponent: re.Match[str]) -> str:
    sign = "-" if exponent["minus"] else ""
    return rf"$\times10^{{{sign}{exponent['digits']}}}$"


def _cell(words: str, is_number: bool) -> str:
    if is_number:
        return _EXPONENT.sub(_power_of_ten, text(words))
    return text(words)


def _row(cells: Sequence[str]) -> str:
    line = " & ".join(cells) + r" \\"
    if line.startswith("("):  # A booktabs rule just above would read "(...)" as its own option.
        return "{}" + line
    return line


def _span_lines(spans: Sequence[Span]) -> list[str]:
    """Return one line of spanning headings, and one line of the short rules under them."""
    cells = []
    rules = []
    first_column = 1
    for span in spans:
        last_column = first_column + span.width - 1
        cells.append(rf"\multicolumn{{{span.width}}}{{c}}{{{text(span.text)}}}")
        if span.text:
            rules.append(rf"\cmidrule(lr){{{first_column}-{last_column}}}")
        first_column = last_column + 1
    return [_row(cells), " ".join(rules)]


def _head(table: Table) -> list[str]:
    lines = [r"\toprule"]
    for spans in table.spans:
        lines += _span_lines(spans)
    lines.append(_row([text(heading) for heading in table.header]))
    return [*lines, r"\midrule"]


def _body(table: Table) -> list[str]:
    lines = []
    for index, row in enumerate(table.rows):
        if index in table.block_starts:
            lines.append(r"\midrule")
        lines.append(_row(list(map(_cell, row, table.numeric))))
    return [*lines, r"\bottomrule"]


def tabular(table: Table) -> str:
    """Return a tabular environment. It needs the package booktabs, and amssymb for rare signs."""
    columns = "".join("r" if is_number else "l" for is_number in table.numeric)
    lines = [rf"\begin{{tabular}}{{{columns}}}", *_head(table), *_body(table), r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def longtable(table: Table, widths: Sequence[float], caption: str = "") -> str:
    """Return a table that may run over several pages, with columns of these relative widths.

    It needs the packages array and longtable, as well as those that `tabular` needs.
    """
    columns = "".join(_paragraph_column(width / sum(widths)) for width in widths)
    lines = [rf"\begin{{longtable}}{{{columns}}}"]
    if caption:
        lines.append(rf"\caption{{{text(caption)}}} \\")
    lines += [*_head(table), r"\endhead", *_body(table), r"\end{longtable}"]
    return "\n".join(lines) + "\n"


def _paragraph_column(share: float) -> str:
    """Return a left-aligned column that takes this share of the line, with its padding."""
    width = rf"\dimexpr{share:.3f}\linewidth-2\tabcolsep"
    return rf">{{\raggedright\arraybackslash}}p{{{width}}}"
