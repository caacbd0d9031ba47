"""How each of the two formats writes a formula."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

import sympy
from sympy import Expr, Mul
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.str import StrPrinter

from kdecore._utils.tables import latex
from kdecore.testing.proof.functions import log, xlogy

_STEM_AND_INDEX = re.compile(r"(.+?)(?:_?(\d[\d,]*))?", re.DOTALL)
"""It splits a name such as x2 or x_1,2 before its index, if it has one."""


def _positive_first(terms: list[Expr]) -> list[Expr]:
    """Move a positive term to the front, to give q − p where SymPy would write −p + q."""
    positive = [term for term in terms if not term.could_extract_minus_sign()]
    first = positive[0] if positive else terms[0]
    return [first, *(term for term in terms if term is not first)]


def _spelled_out(expr: Expr) -> Expr:
    """Write xlogy and rel_entr as products with a logarithm. The statement defines them at 0."""
    expr = expr.replace(xlogy, lambda x, y: Mul(x, log(y, evaluate=False)))
    return expr.replace(sympy.Function("rel_entr"), _divergence)


def _divergence(x: Expr, y: Expr) -> Expr:
    return Mul(x, log(x / y, evaluate=False))


def _joined(parts: Iterable[Any], notation: "Notation") -> str:
    """Write expressions, signs and ready-made text side by side."""
    words = []
    for part in parts:
        if isinstance(part, str):
            words.append(notation.SIGNS.get(part, part))
        else:
            words.append(notation.formula(part))
    return " ".join(words)


class Text(StrPrinter):
    """Formulas as Python would write them."""

    SIGNS: ClassVar = {"<": "<", "<=": "≤", ">": ">", ">=": "≥", "==": "=", "!=": "≠", "->": "→"}

    def formula(self, expr: Expr) -> str:
        return self.doprint(_spelled_out(expr))

    def name(self, letter: str, number: int) -> str:
        return f"{letter}{number}"

    def numbers(self, values: Any) -> str:
        """Write a number, or nested lists of numbers, with all their digits but no ".0"."""
        return re.sub(r"\.0\b", "", str(values))

    def inline(self, *parts: Any) -> str:
        """Write expressions within a sentence, with signs such as "<=" or names between them."""
        return _joined(parts, self)

    def display(self, *parts: Any) -> str:
        """Write a formula on a line of its own, with a full stop."""
        return f"\n    {self.inline(*parts)}.\n"

    def _as_ordered_terms(self, expr: Expr, order: Any = None) -> list[Expr]:
        return _positive_first(expr.as_ordered_terms())

    def _print_magnitude(self, expr: Expr) -> str:
        return f"|{self._print(expr.args[0])}|"

    def _print_Infinity(self, _: Expr) -> str:
        return "∞"

    def _print_NegativeInfinity(self, _: Expr) -> str:
        return "-∞"

    def _print_Exp1(self, _: Expr) -> str:
        return "exp(1)"

    def _print_Pi(self, _: Expr) -> str:
        return "π"


def _with_exponent(base: str, exponent: str | None) -> str:
    """Attach an exponent to LaTeX that needs no brackets around it."""
    return f"{base}^{{{exponent}}}" if exponent else base


class Latex(LatexPrinter):
    """Formulas that need only amsmath."""

    SIGNS: ClassVar = {"<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne", "->": r"\to"}
    _NAMES: ClassVar = {"ndtr": r"\Phi", "maximum": r"\max", "minimum": r"\min", "gamma": r"\Gamma"}

    def formula(self, expr: Expr) -> str:
        return self.doprint(_spelled_out(expr))

    def name(self, letter: str, number: int) -> str:
        return f"{letter}_{{{number}}}"

    def numbers(self, values: Any) -> str:
        text = Text().numbers(values).replace("inf", r"\infty")
        # 1e-07 becomes 1 \cdot 10^{-7}.
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text)

    def inline(self, *parts: Any) -> str:
        return f"${_joined(parts, self)}$"

    def display(self, *parts: Any) -> str:
        """Write a centred formula. Unlike a true display, it breaks into lines if it is long."""
        # No line break is allowed after the first equals sign.
        formula = _joined(parts, self).replace(" = ", r" =\nobreak ", 1)
        centred = rf"{{\centering$\displaystyle {formula}.$\par}}"
        return f"\n\\par\\nopagebreak\\medskip{centred}\\medskip\\noindent\n"

    def _as_ordered_terms(self, expr: Expr, order: Any = None) -> list[Expr]:
        return _positive_first(expr.as_ordered_terms())

    def _print_magnitude(self, expr: Expr, exp: str | None = None) -> str:
        return _with_exponent(rf"\left|{self._print(expr.args[0])}\right|", exp)

    def _print_Exp1(self, _: Expr, exp: str | None = None) -> str:
        return r"\mathrm{e}"

    def _print_ExpBase(self, expr: Expr, exp: str | None = None) -> str:
        return self._do_exponent(rf"\mathrm{{e}}^{{{self._print(expr.args[0])}}}", exp)

    def _print_loggamma(self, expr: Expr, exp: str | None = None) -> str:
        return self._do_exponent(rf"\log\Gamma\left({self._print(expr.args[0])}\right)", exp)

    def _print_polygamma(self, expr: Expr, exp: str | None = None) -> str:
        order, argument = expr.args
        superscript = f"^{{({order})}}" if order else ""
        return self._do_exponent(rf"\psi{superscript}\left({self._print(argument)}\right)", exp)

    def _print_AppliedUndef(self, expr: Expr, exp: str | None = None) -> str:
        name = self._NAMES.get(expr.name, rf"\operatorname{{{latex.text(expr.name)}}}")
        arguments = ", ".join(map(self._print, expr.args))
        call = rf"{name}\left({arguments}\right)"
        return _with_exponent(call, exp)

    def _print_Function(self, expr: Expr, exp: str | None = None) -> str:
        if isinstance(expr, sympy.core.function.AppliedUndef):
            return self._print_AppliedUndef(expr, exp)
        return super()._print_Function(expr, exp)

    def _print_Symbol(self, symbol: Expr, style: str = "plain") -> str:
        """Write a name as the user did, except for Greek letters and a final index."""
        match = _STEM_AND_INDEX.fullmatch(symbol.name)
        assert match
        stem, index = match.groups()
        # LaTeX has no \omicron, and \pi would be taken for the constant.
        if stem in greek_letters_set - {"omicron", "pi"}:
            stem = f"\\{stem}"
        elif not re.fullmatch("[A-Za-z]", stem):
            stem = rf"\text{{\itshape {latex.text(stem)}}}"
        return f"{stem}_{{{index}}}" if index else stem


Notation = Text | Latex
