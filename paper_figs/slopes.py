"""Every fitted slope of the study of exponents beside its theory, as the rows of one table."""

from typing import Any

import pandas as pd

from paper_figs import style
from paper_figs.tables import Tables

_QUANTITIES = {
    "least size slope": "Least size in n",
    "risk slope in n": "Worst risk in n",
    "risk slope in m": "Worst risk in the size",
}
_LABELS = {"method": "Method", "beta": "β", "dim": "d", "L": "L"}
_SLOPES = {"theory": "Theory", "measured": "Measured", "low": "Low", "high": "High"}


def _slope(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.3f}".replace("-", "−")


def _label(value: Any) -> str:
    if not isinstance(value, str):
        return "" if pd.isna(value) else f"{value:,.10g}"
    return style.LOOKS[value].short if value in style.LOOKS else value.capitalize()


def rows(tables: Tables) -> list[dict[str, str]]:
    """Return a row of text for each slope. Low and High are the ends of its 95% interval."""
    checks = tables.slopes("exponents").sort_values("quantity", kind="stable")
    quantities = checks.quantity.replace(_QUANTITIES).rename("Slope of")
    labels = checks.filter(list(_LABELS)).rename(columns=_LABELS).map(_label)
    slopes = checks[list(_SLOPES)].rename(columns=_SLOPES).map(_slope)
    verdicts = checks.verdict.rename("Verdict")
    return pd.concat([quantities, labels, slopes, verdicts], axis="columns").to_dict("records")
