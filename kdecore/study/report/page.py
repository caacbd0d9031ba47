"""One web page with a study's tables, figure and manifest, which needs no other file."""

import base64
import io
import json
from collections.abc import Sequence
from html import escape
from typing import Any

from kdecore._utils.tables import Table
from kdecore.study.core.curves import axis_of
from kdecore.study.report.columns import as_text
from kdecore.study.tables import PROVENANCE

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 72em; margin: 2em auto;
       padding: 0 1em; }
p { max-width: 48em; }
img { max-width: 100%; }
.table, pre { overflow-x: auto; }
table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; }
th { border-bottom: 1px solid; }
th, td { padding: .15em .7em; text-align: right; white-space: nowrap; }
tbody tr:nth-child(even) { background: #f5f5f5; }
.word { text-align: left; }
.agrees { color: #00694d; font-weight: 600; }
.disagrees, .failures { color: #b03a00; font-weight: 600; }
summary { font-size: 1.2em; font-weight: 600; margin-top: 1em; cursor: pointer; }
"""
_FOLDED_TABLES = {
    "local_slopes": (
        "Local slopes",
        "Against n, from each n to the next. If these still drift, the limit is not yet reached.",
    ),
    "risks": (
        "Risks",
        "A risk is the mean loss over the replicates. For a class it is the worst risk that a "
        "search found, so it estimates the supremum from below.",
    ),
    "comparisons": (
        "Paired comparisons",
        "The first risk minus the other, on the same samples. If the interval is below zero, the "
        "first is the better.",
    ),
    "bias_variance": (
        "Bias and variance",
        "The mean squared loss and its two parts, each ± its standard error. The parts are "
        "unbiased estimates, so a small one can come out negative.",
    ),
    "least_sizes": (
        "Least sizes",
        "The size at which a method's risk comes down to the given factor times the full KDE's.",
    ),
    "lower_bounds": (
        "Lower bounds",
        "No estimator's worst risk over the target's class is below this. For a single density it "
        "is over the bump family of that smoothness, and the risk on that density can be lower.",
    ),
}
"""The heading and the explanation of each table that the page shows folded up."""


def html(results: Any, title: str) -> str:
    """Return the whole page."""
    parts = [f"<h1>{escape(title)}</h1>", *_summary(results), *_slopes(results)]
    for name, (heading, explanation) in _FOLDED_TABLES.items():
        rows = getattr(results, name)
        if rows:
            table = _table(as_text(name, rows, results.manifest["grid"]))
            parts.append(_folded(heading, f"<p>{explanation}</p>{table}"))
    manifest = {"versions": PROVENANCE} | results.manifest
    manifest_text = json.dumps(manifest, indent=1, ensure_ascii=False, default=str)
    parts.append(_folded("Manifest", f"<pre>{escape(manifest_text)}</pre>"))

    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"<title>{escape(title)}</title><style>{_STYLE}</style>"
    body = "\n".join(parts)
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'


def _summary(results: Any) -> list[str]:
    """Return the paragraphs that say what was run, and whether any trial failed."""
    manifest = results.manifest
    sample_sizes = results.levels("n")
    paragraphs = [
        f"<p>{manifest['replicates']} replicates at each n from {min(sample_sizes):,} to "
        f"{max(sample_sizes):,}, with the seed {manifest['seed']}.</p>"
    ]
    failures = results.failures
    if failures:
        paragraphs.append(
            f'<p class="failures">{len(failures)} of {len(results.losses)} trials failed, so '
            f"their risks are missing. The first: {escape(failures[0]['error'])}</p>"
        )
    return paragraphs


def _slopes(results: Any) -> list[str]:
    if not results.slopes:
        return ["<p>A slope needs two or more n.</p>"]
    tolerance = results.manifest.get("tolerance")
    rule = "No tolerance was given, so there is no verdict."
    if tolerance:
        rule = (
            f"A slope agrees if its whole interval is within {tolerance:g} of the theory, and "
            "disagrees if none of it is."
        )
    return [
        "<h2>Slopes</h2>",
        "<p>Least-squares slopes on logarithmic axes. Standard errors (s.e.) and intervals come "
        "from resampling the replicates. A verdict is about the one target that was drawn from, "
        f"whereas a minimax theory is a worst case over a class, for large n. {rule}</p>",
        _table(as_text("slopes", results.slopes, results.manifest["grid"])),
        *_figures(results),
    ]


def _figures(results: Any) -> list[str]:
    """Return an image of the curves against each parameter that has slopes."""
    from matplotlib.figure import Figure

    from kdecore import plot

    images = []
    for parameter in dict.fromkeys(axis_of(row["against"]) for row in results.slopes):
        picture = io.BytesIO()
        figure = plot.panels(results, x=parameter, figure=Figure())
        figure.savefig(picture, format="png", dpi=130)
        encoded = base64.b64encode(picture.getvalue()).decode()
        source = f"data:image/png;base64,{encoded}"
        description = escape(f"The curves of the table above, against {parameter}")
        images.append(f'<p></p><img src="{source}" alt="{description}">')
    return images


def _table(table: Table) -> str:
    header = _row(table, table.header, "th")
    body = "\n".join(_row(table, cells, "td") for cells in table.rows)
    return f'<div class="table"><table><thead>{header}</thead><tbody>{body}</tbody></table></div>'


def _row(table: Table, cells: Sequence[str], tag: str) -> str:
    parts = []
    for heading, cell, is_numeric in zip(table.header, cells, table.numeric, strict=True):
        css_class = "" if is_numeric else "word"
        if tag == "td" and heading.startswith("Verdict"):
            css_class += f" {cell}"  # The style sheet colours "agrees" and "disagrees".
        parts.append(f'<{tag} class="{escape(css_class)}">{escape(cell)}</{tag}>')
    return f"<tr>{''.join(parts)}</tr>"


def _folded(heading: str, content: str) -> str:
    return f"<details><summary>{heading}</summary>{content}</details>"
