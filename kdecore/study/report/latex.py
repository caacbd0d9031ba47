"""A table in the style of LaTeX's booktabs package."""

import re

from kdecore.study.report.columns import Text

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "%&#_${}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"−": "$-$", "±": r"$\pm$", "β": r"$\beta$", "\n": " "}
)
_FORMULAS = {"n": "$n$", "n/log n": r"$n/\log n$"}


def _cell(text: str, is_word: bool) -> str:
    escaped = _FORMULAS.get(text) or text.translate(_ESCAPES)
    if is_word:
        return escaped
    return re.sub(
        r"e(\+|\$-\$)0*(\d+)", lambda m: rf"$\times10^{{{'-' * (m[1] != '+')}{m[2]}}}$", escaped
    )


def tabular(text: Text) -> str:
    head, *body = (
        " & ".join(map(_cell, row, text.is_word)) + r" \\" for row in [text.heads, *text.cells]
    )
    columns = "".join("l" if is_word else "r" for is_word in text.is_word)
    lines = [r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}", ""])
