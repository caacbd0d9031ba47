"""Rates of convergence: a quantity against the sample size, beside the theory's power."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kdecore.plot import axes, curves, legends, styles, text
from kdecore.plot import rows as tidy
from kdecore.plot.axes import Looks
from kdecore.plot.curves import Curve, CurveRows, Theory
from kdecore.plot.text import Labels

_LEAST_HALF_RANGE = 1.12
"""A compensated plot spans at least this factor each way, or noise would look like a trend."""


def rates(
    results: Any,
    ax: Axes | None = None,
    *,
    x: str = "n",
    y: str | None = None,
    by: str | Sequence[str] | None = None,
    loss: Any = None,
    target: Any = None,
    theory: Theory = None,
    labels: Labels | None = None,
    looks: Looks | None = None,
    legend: bool = True,
) -> Axes:
    r"""Draw risks against the sample size on log scales, with the theory and the lower bound.

    Bars are 95% intervals. Dashes have the theory's slope, and their height is fitted to the
    marks. Without a theory the marks are joined. The legend gives each least-squares slope. A
    study's lower bound is drawn only for a class, or a target from the `Bumps` family. For a grid
    of such plots, use `panels`.

    Parameters
    ----------
    results : Results, data frame or list of dict
        A study's results, or tidy rows such as `sweep` gives. Rows may have an interval in the
        columns "low" and "high"; otherwise those at one x are averaged, with Student's interval.
        They may have a slope in "theory", and a lower bound in "bound".
    ax : Axes, optional
        Where to draw. The default is a new figure, with the legend under the axes. On small axes
        the legend drops the slopes, and if it still does not fit, it goes under the figure.
    x, y : str
        The columns to draw; x may be a parameter of a study's grid. By default y is "risk",
        "least_size", "loss" or "error", or else the first result of a sweep.
    by : str or list of str, optional
        The columns that tell curves apart. The default is "target", "method", "estimator",
        "kernel", "beta" and "dim", and the rest of a study's or a sweep's grid.
    loss : str or loss, optional
        The loss, if the rows have several. The default is the first.
    target : str, target or list, optional
        The targets to draw. The default is all of them.
    theory : float or dict, optional
        The slope of all curves, or of some by their names, in place of the rows' own.
    labels : dict, optional
        What to print for a curve's or a column's name. These may hold mathematics between dollar
        signs, whereas a name in the rows is always text.
    looks : dict, optional
        Keywords for `Axes.plot`, by a curve's name, or by a column and value such as ("dim", 2).
    legend : bool, default True
        Whether to draw a legend.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> from kdecore.study import sweep
    >>> def trial(n, rng):
    ...     return {"error": abs(rng.normal(size=n).mean())}
    >>> rows = sweep(trial, {"n": [10, 100, 1000]}, replicates=50)
    >>> with kdecore.plot.style("journal"):
    ...     ax = kdecore.plot.rates(rows, theory=-1 / 2, labels={"error": r"$|\bar X_n|$"})
    ...     ax.figure.savefig("rates.pdf")
    """
    rows = CurveRows.of(results, x, y, by, labels).chosen({"target": target, "loss": loss})
    rows = rows.with_one_loss(tidy.as_list(by))
    all_curves = [rows.curve(series, theory) for series in rows.series(by)]
    bounds = rows.bounds()

    owns_figure = ax is None
    ax = axes.given_or_new(ax)
    entries = []
    for curve in all_curves:
        look = axes.next_look(ax, curve.series.key, looks)
        entries.append(curves.draw_with_theory(ax, curve, look))
    entries += curves.draw_bounds(ax, bounds)
    curves.set_scales(ax)
    ax.set(xlabel=rows.xlabel, ylabel=rows.ylabel())
    title = curves.LOG_TITLE if rows.is_against_log else None
    if legend and owns_figure:
        legends.add(ax, entries, owns_figure=True, title=title)
    elif legend:
        legends.fit_to_axes(ax, entries, title)
    return ax


def compensated(
    results: Any,
    ax: Axes | None = None,
    *,
    x: str = "n",
    y: str | None = None,
    by: str | Sequence[str] | None = None,
    loss: Any = None,
    target: Any = None,
    theory: Theory = None,
    normalise: bool = False,
    labels: Labels | None = None,
    looks: Looks | None = None,
) -> Axes:
    """Draw risks divided by the theory's power of the sample size.

    A curve is flat if its theory is right. A drift that a log-log plot hides, such as a
    logarithmic factor, shows here.

    Parameters
    ----------
    results : Results, data frame or list of dict
        As for `rates`.
    ax : Axes, optional
        Where to draw. The default is a new figure, with the legend under the axes.
    x, y, by, loss, target : optional
        As for `rates`.
    theory : float or dict, optional
        The slope of all curves, or of some by their names. Every curve needs one, from here or
        from the rows.
    normalise : bool
        Divide each curve by its geometric mean, so that all lie around 1.
    labels, looks : dict, optional
        As for `rates`.

    Returns
    -------
    Axes
        The axes drawn on.

    Examples
    --------
    >>> import kdecore
    >>> rows = [{"n": 100, "risk": 0.3}, {"n": 10_000, "risk": 0.04}]
    >>> kdecore.plot.compensated(rows, theory=-1 / 2).lines[0].get_ydata().round(6)
    array([3., 4.])
    """
    rows = CurveRows.of(results, x, y, by, labels).chosen({"target": target, "loss": loss})
    rows = rows.with_one_loss(tidy.as_list(by))
    all_curves = [rows.curve(series, theory) for series in rows.series(by)]
    for curve in all_curves:
        if not curve.has_theory:
            name = curve.series.label if curve.series.label else "the curve"
            raise ValueError(f"{name} has no theory to be divided by; give a slope in theory=")

    owns_figure = ax is None
    ax = axes.given_or_new(ax)
    entries = []
    for curve in all_curves:
        divisor = curve.fitted_theory if normalise else curve.abscissa**curve.theory
        look = axes.next_look(ax, curve.series.key, looks)
        line = curves.draw_marks(ax, curve, look, joined=True, divisor=divisor)
        if curve.series.label:
            entries.append(legends.Entry(line, curve.series.label))
    if normalise:
        ax.axhline(1, **styles.GUIDE)
    curves.set_scales(ax)
    ax.set(xlabel=rows.xlabel, ylabel=_compensated_label(rows, all_curves, normalise))
    _widen_flat_range(ax)
    legends.add(ax, entries, owns_figure=owns_figure)
    return ax


def _compensated_label(rows: CurveRows, all_curves: list[Curve], normalise: bool) -> str:
    """Write out the power of n if every curve is divided by the same one."""
    slopes = {curve.theory for curve in all_curves}
    if normalise or len(slopes) > 1 or rows.x != "n":
        return f"{rows.ylabel()} over the theory's power"
    base = r"(n\,/\,\log\,n)" if rows.is_against_log else "n"
    [slope] = slopes
    return rf"{rows.ylabel()} $\times\ {text.power(base, -slope)}$"


def _widen_flat_range(ax: Axes) -> None:
    middle = curves.geometric_mean(np.array(ax.get_ylim()))
    # The x of these two points is ignored.
    ends = [(1, middle / _LEAST_HALF_RANGE), (1, middle * _LEAST_HALF_RANGE)]
    ax.update_datalim(ends, updatex=False)
    ax.autoscale_view()
