"""LaTeX tables in the style of booktabs. They are ASCII, and suit any font encoding."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from kdecore._utils.tables.cells import Marked, Table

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
    # The end of the row before would take these as its own arguments.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "±": r"$\pm$",
}
_NEEDS_T1 = frozenset("«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲų˛")
_NEEDS_A_PACKAGE = frozenset("ŉƕƞəɛɸʔʞΐϒ↜↝⇅⇵∟∯∰∱∻∾≆≋≌≙≛≸≹⊧⊨⊫⊶⊷⊹⊾⋘⋙⋨⋰⌆⌕♩♭♮♯⨏⨖")
"""For these, as for Cyrillic, pylatexenc gives commands that a plain document lacks."""
_SCRIPTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)")
_EXPONENT = re.compile(r"(?<=\d)e(?:\+|(\$-\$|-))0*(\d+)")


@cache
def _character(sign: str) -> str:
    if sign in _SIGNS:
        return _SIGNS[sign]
    if sign.isascii() and sign.isprintable():
        return sign
    plain = unicodedata.normalize("NFKC", sign)
    if script := _SCRIPTS.get(unicodedata.decomposition(sign).partition(" ")[0]):
        return rf"\{script}{{{text(plain)}}}"
    command = _command(sign)
    if sign in _NEEDS_T1:
        return rf"{{\fontencoding{{T1}}\selectfont{command}}}"
    return command or (text(plain) if plain != sign else rf"\texttt{{U+{ord(sign):04X}}}")


def _command(sign: str) -> str:
    """Nothing if there is none that every document has."""
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    command = get_builtin_uni2latex_dict().get(ord(sign), "")
    is_missing = re.search("cyr|CYR|mathscr|boldsymbol|textfrac|nobreakdash|ii+nt", command)
    return "" if is_missing or sign in _NEEDS_A_PACKAGE else command


def text(words: str) -> str:
    """What is printed as these words, on one line."""
    if isinstance(words, Marked) and words.latex is not None:
        return words.latex
    line = unicodedata.normalize("NFC", " ".join(words.split()))
    shown = _LIGATURE.sub("{}", "".join(map(_character, line)))
    is_bold = isinstance(words, Marked) and words.is_bold
    return rf"\textbf{{\boldmath {shown}}}" if is_bold else shown


def _power_of_ten(exponent: re.Match[str]) -> str:
    sign = "-" if exponent[1] else ""
    return rf"$\times10^{{{sign}{exponent[2]}}}$"


def _cell(words: str, is_number: bool) -> str:
    return _EXPONENT.sub(_power_of_ten, text(words)) if is_number else text(words)


def _head(table: Table) -> list[str]:
    return [r"\toprule", " & ".join(map(text, table.header)) + r" \\", r"\midrule"]


def _body(table: Table) -> list[str]:
    rows = [" & ".join(map(_cell, row, table.numeric)) + r" \\" for row in table.rows]
    # A rule of booktabs would take a parenthesis for its trimming.
    return [*("{}" + row if row.startswith("(") else row for row in rows), r"\bottomrule"]


def tabular(table: Table) -> str:
    """It needs the package booktabs, and amssymb for the rarer signs."""
    columns = "".join("r" if is_number else "l" for is_number in table.numeric)
    lines = [rf"\begin{{tabular}}{{{columns}}}", *_head(table), *_body(table), r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def longtable(table: Table, widths: Sequence[float], caption: str = "") -> str:
    """It wraps its cells to these relative widths. It also needs array and longtable."""
    columns = "".join(
        r">{\raggedright\arraybackslash}"
        rf"p{{\dimexpr{width / sum(widths):.3f}\linewidth-2\tabcolsep}}"
        for width in widths
    )
    lines = [rf"\begin{{longtable}}{{{columns}}}"]
    if caption:
        lines.append(rf"\caption{{{text(caption)}}} \\")
    lines += [*_head(table), r"\endhead", *_body(table), r"\end{longtable}"]
    return "\n".join(lines) + "\n"
