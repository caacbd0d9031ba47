"""How each of the two formats writes a formula."""

import re
from typing import Any, ClassVar

import sympy
from sympy import Expr, Mul
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.str import StrPrinter

from kdecore._utils.tables import latex
from kdecore.testing.proof.functions import log, xlogy


def _positive_first(terms: list[Expr]) -> list[Expr]:
    """q − p, where SymPy would write −p + q."""
    first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
    return [first, *(term for term in terms if term is not first)]


def _spelled_out(expr: Expr) -> Expr:
    """x log y is shown as a product. The statement says what it is at 0."""
    expr = expr.replace(xlogy, lambda x, y: Mul(x, log(y, evaluate=False)))
    return expr.replace(sympy.Function("rel_entr"), _divergence)


def _divergence(x: Expr, y: Expr) -> Expr:
    return Mul(x, log(x / y, evaluate=False))


class Text(StrPrinter):
    """Formulas as Python would write them."""

    SIGNS: ClassVar = {"<": "<", "<=": "≤", ">": ">", ">=": "≥", "==": "=", "!=": "≠", "->": "→"}

    def formula(self, expr: Expr) -> str:
        return self.doprint(_spelled_out(expr))

    def name(self, letter: str, number: int) -> str:
        return f"{letter}{number}"

    def numbers(self, values: Any) -> str:
        """A number or nested lists, with all their digits."""
        return re.sub(r"\.0\b", "", str(values))

    def inline(self, *parts: Any) -> str:
        """Expressions, with signs such as "<=" or names between them."""
        return " ".join(
            self.SIGNS.get(p, p) if isinstance(p, str) else self.formula(p) for p in parts
        )

    def display(self, *parts: Any) -> str:
        """The same, on a line of its own, and with a full stop."""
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
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", text)

    def _joined(self, parts: Any) -> str:
        return " ".join(
            self.SIGNS.get(p, p) if isinstance(p, str) else self.formula(p) for p in parts
        )

    def inline(self, *parts: Any) -> str:
        return f"${self._joined(parts)}$"

    def display(self, *parts: Any) -> str:
        """Unlike a true display, this breaks into lines if it is long."""
        formula = self._joined(parts).replace(" = ", r" =\nobreak ", 1)
        centred = rf"{{\centering$\displaystyle {formula}.$\par}}"
        return f"\n\\par\\nopagebreak\\medskip{centred}\\medskip\\noindent\n"

    def _as_ordered_terms(self, expr: Expr, order: Any = None) -> list[Expr]:
        return _positive_first(expr.as_ordered_terms())

    def _print_magnitude(self, expr: Expr, exp: str | None = None) -> str:
        return self._do_exponent(rf"\left|{self._print(expr.args[0])}\right|", exp, group=False)

    def _do_exponent(self, base: str, exp: str | None, group: bool = True) -> str:
        return super()._do_exponent(base, exp) if group or not exp else f"{base}^{{{exp}}}"

    def _print_Exp1(self, _: Expr, exp: str | None = None) -> str:
        return r"\mathrm{e}"

    def _print_ExpBase(self, expr: Expr, exp: str | None = None) -> str:
        return self._do_exponent(rf"\mathrm{{e}}^{{{self._print(expr.args[0])}}}", exp)

    def _print_loggamma(self, expr: Expr, exp: str | None = None) -> str:
        return self._do_exponent(rf"\log\Gamma\left({self._print(expr.args[0])}\right)", exp)

    def _print_polygamma(self, expr: Expr, exp: str | None = None) -> str:
        order = f"^{{({expr.args[0]})}}" if expr.args[0] else ""
        return self._do_exponent(rf"\psi{order}\left({self._print(expr.args[1])}\right)", exp)

    def _print_AppliedUndef(self, expr: Expr, exp: str | None = None) -> str:
        name = self._NAMES.get(expr.name, rf"\operatorname{{{latex.text(expr.name)}}}")
        call = rf"{name}\left({', '.join(map(self._print, expr.args))}\right)"
        return self._do_exponent(call, exp, group=False)

    def _print_Function(self, expr: Expr, exp: str | None = None) -> str:
        if isinstance(expr, sympy.core.function.AppliedUndef):
            return self._print_AppliedUndef(expr, exp)
        return super()._print_Function(expr, exp)

    def _print_Symbol(self, symbol: Expr, style: str = "plain") -> str:
        """A name stays as the user wrote it, but for Greek letters and a final index."""
        stem, index = re.fullmatch(r"(.+?)(?:_?(\d[\d,]*))?", symbol.name, re.DOTALL).groups()  # type: ignore[union-attr]
        if stem in greek_letters_set - {"omicron", "pi"}:
            stem = f"\\{stem}"
        elif not re.fullmatch("[A-Za-z]", stem):
            stem = rf"\text{{\itshape {latex.text(stem)}}}"
        return f"{stem}_{{{index}}}" if index else stem


Notation = Text | Latex
