"""The tables of the research pages, with the headings that those pages explain."""

import math
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.page import markdown
from kdecore.study.report.numbers import as_power

_METHODS = {
    "random": "Random subset",
    "quantile": "Quantiles (equal weights)",
    "halving": "Halving (equal weights)",
    "caratheodory": "Carathéodory (free weights)",
    "adaptive": "Adaptive (free weights), on a small class",
    "encoder": "Encoder (size in bits)",
}
_BRACKETS = {
    "Sobolev 1": "Sobolev, β = 1, MISE",
    "Sobolev 2": "Sobolev, β = 2, MISE",
    "Sobolev 2, L 256": "Sobolev, β = 2, L = 256, MISE",
    "Lipschitz at a point": "Lipschitz, at a point",
    "Lipschitz": "Lipschitz, MISE",
}
_PAPERS = {
    "near-convex": "Near-convex paper",
    "density": "Density paper",
    "classical": "Classical inequalities",
}


def _decimals(values: pd.Series) -> pd.Series:
    """Write each number with three decimals, and a missing one as an empty string."""
    written = values.map("{:z.3f}".format, na_action="ignore")
    return written.fillna("").str.replace("-", "−")


def _interval(rows: pd.DataFrame) -> pd.Series:
    return _decimals(rows.low) + " to " + _decimals(rows.high)


def _is_control(rows: pd.DataFrame) -> pd.Series:
    """Find the controls by their names, since one that fails has the verdict MISSED."""
    return rows.check.str.match("an? ", case=False)


def _judged(rows: pd.DataFrame, theory_heading: str = "Theory") -> dict[str, pd.Series]:
    """Return the columns that compare a slope with its theory."""
    return {
        theory_heading: _decimals(rows.theory),
        "Measured": _decimals(rows.measured),
        "95% interval": _interval(rows),
        "Verdict": rows.verdict.str.removeprefix("control "),
    }


def _exponents(path: Path) -> str:
    rows = pd.read_csv(path).query("quantity == 'least size slope'")
    setting = {"d": rows.dim, "β": rows.beta, "Method": rows.method.map(_METHODS)}
    return markdown(pd.DataFrame(setting | _judged(rows)))


def _exponent_controls(path: Path) -> str:
    rows = pd.read_csv(path)
    rows = rows[_is_control(rows)]
    setting = {"Control": rows.quantity.str.capitalize(), "Method": rows.method.map(_METHODS)}
    return markdown(pd.DataFrame(setting | _judged(rows, "Claimed")))


def _ranges(rows: pd.DataFrame, risks: pd.DataFrame) -> list[str]:
    """Write the range of n, or of the parameter that varies, for each row's curve."""
    ranges = []
    for row in rows.itertuples():
        values = risks.value[risks.curve == row.curve]
        variable = "n" if "n" in row.against.split() else row.against
        first, last = (as_power(2, round(math.log2(end))) for end in (values.min(), values.max()))
        ranges.append(f"{variable} = {first} to {last}")
    return ranges


def _published(path: Path) -> str:
    rows = pd.read_csv(path).dropna(subset="theory")
    rows = rows[~_is_control(rows)]
    setting = {"Problem": rows.problem, "Case": rows.part, "Slope against": rows.against}
    setting["Range"] = _ranges(rows, pd.read_csv(path.with_name("published_risks.csv")))
    # The file puts an apostrophe before text that a spreadsheet would read as a formula.
    local_slopes = rows.local_slopes.str.lstrip("'").str.replace("-", "−")
    return markdown(pd.DataFrame(setting | _judged(rows) | {"Local slopes": local_slopes}))


def _published_controls(path: Path) -> str:
    rows = pd.read_csv(path)
    rows = rows[_is_control(rows)]
    return markdown(pd.DataFrame({"Control": rows.check} | _judged(rows, "Claimed")))


def _bracket(path: Path) -> str:
    """Tabulate the bounds at the largest n. They are rounded outward, so that they stay true."""
    rows = pd.read_csv(path).query("n == n.max()")
    limits = pd.read_csv(path.with_name("lower_bounds_checks.csv")).set_index("check").theory
    lower = (1000 * rows.bound / rows.unit).map(math.floor) / 1000
    upper = (1000 * rows.upper / rows.unit).map(math.ceil) / 1000
    simulated = _decimals(rows.simulated / rows.unit) + " ± " + _decimals(rows.se / rows.unit)
    columns = {
        "Class and loss": rows.case.map(_BRACKETS),
        "Lower bound": _decimals(lower),
        "Upper bound": _decimals(upper),
        "Simulated": simulated,
        "Known limit": _decimals(("constant: " + rows.case).map(limits)),
    }
    return markdown(pd.DataFrame(columns))


def _known_risks(path: Path) -> str:
    rows = pd.read_csv(path).query("kind == 'known'")
    columns = {
        "Estimator and class": rows.estimator,
        "Found / exact": _decimals(rows.over_exact) + " ± " + _decimals(rows.se),
        "CPU seconds": rows.seconds.round(1),
        "Worst density found": rows.density,
    }
    return markdown(pd.DataFrame(columns))


def _flawed(path: Path) -> str:
    rows = pd.read_csv(path).query("kind != 'known'")
    columns = {
        "Kind": rows.kind,
        "Estimator": rows.estimator,
        "Slope": _decimals(rows.slope),
        "95% interval": _interval(rows),
        "Verdict on the class": rows.verdict,
        "Verdict on one density": rows.on_one,
    }
    return markdown(pd.DataFrame(columns))


def _sharp_constants(path: Path) -> str:
    headings = {
        "claim": "Inequality",
        "gap": "Shortfall",
        "tolerance": "Tolerance",
        "pieces": "Pieces",
        "seconds": "CPU seconds",
        "refuted": "True claim refuted",
        "refuted_when_cut": "False claim refuted",
    }
    return markdown(pd.read_csv(path)[list(headings)].rename(columns=headings))


def _unproved(path: Path) -> str:
    headings = {"lemma": "Not proved", "set": "Set", "status": "Outcome"}
    rows = pd.read_csv(path).query("status != 'proved'")
    rows = rows.replace({"status": {"out of time": "unknown, at the time limit"}})
    return markdown(rows[list(headings)].rename(columns=headings))


def _verdict_counts(path: Path) -> str:
    rows = pd.read_csv(path)
    # The verdict of a simulated statement goes on to name its study.
    verdicts = rows.verdict.str.replace(r" `\w+`", "", regex=True)
    counts = pd.crosstab(verdicts.rename("Verdict"), rows.paper)
    return markdown(counts[list(_PAPERS)].rename(columns=_PAPERS).reset_index())


TABLES: dict[str, Callable[[Path], str]] = {
    "exponents": _exponents,
    "controls": _exponent_controls,
    "published": _published,
    "published_controls": _published_controls,
    "bracket": _bracket,
    "known_risks": _known_risks,
    "flawed": _flawed,
    "sharp_constants": _sharp_constants,
    "unproved": _unproved,
    "verdict_counts": _verdict_counts,
}
"""Each takes the path of a CSV file, and returns Markdown."""
