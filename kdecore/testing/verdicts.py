"""The verdicts on a claim, as they appear in the ledger (the table of all claims)."""

from enum import StrEnum


class Verdict(StrEnum):
    """The possible verdicts on a claim. Each equals the text that the ledger shows.

    Attributes
    ----------
    PROVED
        The prover's checker accepted a proof.
    NO_COUNTEREXAMPLE
        No violation was found. The same check does reject deliberately wrong versions of the
        claim, such as one with a smaller bound.
    NO_POWER
        No violation was found, even after the bound was lowered by 10%. So the check is weak, or
        the bound is loose.
    REFUTED
        A violation was confirmed in exact or interval arithmetic, so it is not due to rounding.
    REJECTED
        A statistical test rejected the claim.
    UNCONFIRMED
        A violation was seen only in floating point, or the ratio of the two sides seems unbounded,
        or a statistical test ran out of trials.
    CHECK_FAILED
        The check raised an error, or it failed to reject a claim that was declared to be wrong.
    NOT_CHECKED
        The test was skipped.

    Examples
    --------
    >>> from kdecore.testing import Verdict
    >>> Verdict.NO_COUNTEREXAMPLE == "no counterexample found"
    True
    """

    PROVED = "proved"
    NO_COUNTEREXAMPLE = "no counterexample found"
    NO_POWER = "not refutable at this scale"
    REFUTED = "refuted"
    REJECTED = "rejected by a test"
    UNCONFIRMED = "unconfirmed"
    CHECK_FAILED = "CHECK FAILED"
    NOT_CHECKED = "not checked"
