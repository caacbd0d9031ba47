"""The words in a figure: names that stay text, labels that may hold formulas, and wrapping."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import matplotlib as mpl
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser
from matplotlib.textpath import text_to_path

Labels = Mapping[Any, str]

POINTS_PER_INCH = 72
_FORMULA_WITH_SMALL_PARTS = re.compile(r"(?<!\\)\$.*([_^]|\\frac).*\$")
_WORD = re.compile(r"(?:\\\$|\$[^$]*\$|\S)+")
"""Matches a run of characters between spaces. A space inside a formula does not end it."""
_LARGEST_DENOMINATOR = 20


def as_text(name: Any) -> str:
    """Escape a name from the data, so that Matplotlib does not read it as a formula."""
    text = str(name).replace("$", r"\$")
    if text.startswith("_"):  # A legend would leave out such a label.
        return " " + text
    return text


def as_label(label: str) -> str:
    """Return the caller's label, escaped as plain text if its formulas cannot be parsed."""
    label = str(label)
    if "$" not in label:
        return label
    try:
        for line in label.splitlines():
            MathTextParser("path").parse(line)
    except ValueError:
        return as_text(label)
    return label


def named(name: Any, labels: Labels | None, default: str | None = None) -> str:
    """Return the caller's label for a name, or else the default, or else the name as text."""
    if labels and name in labels:
        return as_label(labels[name])
    return as_text(name) if default is None else default


def power(base: str, exponent: float) -> str:
    """Write a power for use in a formula, with a fraction for its exponent if that is simple."""
    if exponent == 1:
        return base
    fraction = Fraction(exponent).limit_denominator(_LARGEST_DENOMINATOR)
    if math.isclose(fraction, exponent, abs_tol=1e-6):
        return f"{base}^{{{fraction}}}"
    return f"{base}^{{{exponent:.3g}}}"


def points(setting: Any) -> float:
    """Return the size of type that a Matplotlib setting such as "legend.fontsize" stands for."""
    return FontProperties(size=mpl.rcParams[setting]).get_size_in_points()


def legible_size(texts: Sequence[str], small: float) -> float:
    """Return `small`, or the normal size of type if a text has an exponent, index or fraction."""
    if any(_FORMULA_WITH_SMALL_PARTS.search(text) for text in texts):
        return points("font.size")
    return small


def width_of(line: str, size: float) -> float:
    """Return the width of one line of text in inches, at a size in points."""
    is_formula = is_math_text(line)
    if not is_formula:
        line = line.replace(r"\$", "$")
    font = FontProperties(size=size)
    width, _, _ = text_to_path.get_text_width_height_descent(line, font, is_formula)
    return width / POINTS_PER_INCH


def wrapped(text: str, inches: float, size: float) -> str:
    """Break text into lines of at most this width. A formula is never broken."""
    if "\n" in text or width_of(text, size) <= inches:
        return text
    lines: list[str] = []
    for word in _WORD.findall(text):
        if lines and width_of(f"{lines[-1]} {word}", size) <= inches:
            lines[-1] += f" {word}"
        else:
            lines += _pieces(word, inches, size)
    return "\n".join(lines)


def _pieces(word: str, inches: float, size: float) -> list[str]:
    """Cut a word that is wider than a line into pieces of about equal length."""
    count = math.ceil(width_of(word, size) / inches)
    if count <= 1 or "$" in word:
        return [word]
    length = math.ceil(len(word) / count)
    return [word[start : start + length] for start in range(0, len(word), length)]
