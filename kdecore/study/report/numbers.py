"""Risks as text: their common power of ten, their digits and their standard errors."""

import math
import statistics
from collections.abc import Sequence

from kdecore._utils.tables import Marked
from kdecore.study.report.entries import Entry

_SIGNIFICANT_DIGITS = 3
_MOST_EXTRA_DIGITS = 2
"""How many digits may be added so that a small standard error does not print as zero."""
_PLAIN_POWERS = range(3)
"""Risks from 1 to 999 are printed without a power of ten."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def common_power(entries: Sequence[Entry]) -> int:
    """Return the power of ten of the median risk."""
    magnitudes = _magnitudes([entry.risk for entry in entries])
    if not magnitudes:
        return 0
    power = statistics.median_low(magnitudes)
    return 0 if power in _PLAIN_POWERS else power


def as_power(base: int, exponent: int) -> Marked:
    superscript = str(exponent).translate(_SUPERSCRIPTS)
    return Marked(f"{base}{superscript}", latex=f"${base}^{{{exponent}}}$")


def decimals_for(entries: Sequence[Entry], power: int) -> int:
    """Return how many decimals to print for entries that are read side by side.

    The least risk gets three significant digits, or a few more if a standard error needs them.
    """
    risk_magnitudes = _magnitudes([entry.risk for entry in entries])
    least_risk_magnitude = min(risk_magnitudes, default=power) - power
    usual = _SIGNIFICANT_DIGITS - 1 - least_risk_magnitude

    error_magnitudes = _magnitudes([entry.se for entry in entries])
    to_first_error_digit = power - min(error_magnitudes) if error_magnitudes else usual
    to_show_error = min(to_first_error_digit, usual + _MOST_EXTRA_DIGITS)
    return max(usual, to_show_error, 0)


def cell_text(entry: Entry, power: int, decimals: int) -> str:
    """Return the risk in units of 10**power, with its standard error in parentheses.

    A risk that is far larger than its neighbours gets fewer than `decimals` decimals.
    """
    if any(math.isnan(loss) for loss in entry.losses):
        return "failed"
    if entry.risk != 0:
        decimals = min(decimals, _most_decimals(entry, power))
    text = _scaled(entry.risk, power, decimals)
    if math.isfinite(entry.se):
        text += f" ({_scaled(entry.se, power, decimals)})"
    return Marked.bold(text) if entry.is_bold else text


def _most_decimals(entry: Entry, power: int) -> int:
    """Return the most decimals for an entry: one more than it gets alone, if it is short."""
    alone = decimals_for([entry], power)
    is_long_already = abs(entry.risk) >= 10.0 ** (power + _SIGNIFICANT_DIGITS)
    return alone if is_long_already else alone + 1


def _scaled(value: float, power: int, decimals: int) -> str:
    text = f"{value / 10.0**power:z.{decimals}f}"
    return text.replace("-", "−").replace("inf", "∞")


def _magnitudes(values: Sequence[float]) -> list[int]:
    """Return the power of ten of the first digit of each value that is finite and not zero."""
    usable = [abs(value) for value in values if math.isfinite(value) and value != 0]
    return [math.floor(math.log10(value)) for value in usable]
