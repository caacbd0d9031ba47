"""What `prove` returns, or raises."""

from dataclasses import dataclass, field
from typing import Any


class Untraceable(ValueError):
    """The claim does something that has no formula."""


@dataclass(frozen=True)
class Proof:
    """The result of trying to prove lhs ≤ rhs. Printing it gives the statement and the steps.

    Parameters
    ----------
    status : {"proved", "refuted", "unknown"}
        "proved" means that the checker has replayed every step.
    statement : str
        The claim as it was traced, with its constants and any points that are left out.
    steps : tuple of str
        The steps of a proof, numbered from 1. Each names the steps that it rests on.
    witness : dict or None
        If the claim is refuted, the value of each variable at a point where balls confirm that.
    remaining : tuple of str
        If the status is "unknown", the regions on which the claim is not yet proved.
    summary : str
        A sentence that leads into the steps, or says why there are none.
    leaves_points_out : bool
        Whether the statement leaves out any points where a side may be undefined.
    latex : str
        What `to_latex` returns.

    Examples
    --------
    >>> from kdecore.testing import Reals, prove
    >>> print(prove(lambda x: (2 * x, 1 + x**2), x=Reals()))
    Proved. For all real x:
        2*x ≤ x**2 + 1.
    The right side minus the left is shown not to be negative in step 1.
    1. We have
        g1 = (x - 1)**2 ≥ 0.
       This is real algebra.
    """

    status: str
    statement: str
    steps: tuple[str, ...] = ()
    witness: dict[str, Any] | None = None
    remaining: tuple[str, ...] = ()
    summary: str = ""
    leaves_points_out: bool = False
    latex: str = field(default="", repr=False)

    def __str__(self) -> str:
        lines = [f"{self.status.capitalize()}. {self.statement}", self.summary]
        for number, step in enumerate(self.steps, 1):
            opening, formula, reason = step.split("\n", 2)
            lines += [f"{number}. {opening}", formula, f"   {reason}"]
        return "\n".join(lines)

    def __bool__(self) -> bool:
        """True only for a proved claim, so that `assert prove(...)` is a sound test."""
        return self.status == "proved"

    def to_latex(self, *, standalone: bool = False) -> str:
        """Write the statement and its proof, or its counterexample, in LaTeX.

        Parameters
        ----------
        standalone : bool
            Whether to write a whole document. Otherwise the text goes in one that loads amsmath.

        Returns
        -------
        str
            The source.

        Examples
        --------
        >>> from kdecore.testing import Reals, prove
        >>> "x^{2} + 1" in prove(lambda x: (2 * x, 1 + x**2), x=Reals()).to_latex()
        True
        """
        if not standalone:
            return f"% Needs \\usepackage{{amsmath}}.\n{self.latex}\n"
        preamble = "\\documentclass{article}\n\\usepackage{amsmath}\n"
        return f"{preamble}\\begin{{document}}\n{self.latex}\n\\end{{document}}\n"
