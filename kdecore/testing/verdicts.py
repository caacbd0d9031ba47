"""What a row of the ledger may say."""

from enum import StrEnum


class Verdict(StrEnum):
    """The verdicts of a ledger. Each equals the text that the ledger shows.

    Attributes
    ----------
    PROVED
        The prover's checker accepted a proof.
    NO_COUNTEREXAMPLE
        No violation was found, by a check that rejects each of its wrong variants.
    NO_POWER
        No violation was found, even with the bound cut by a tenth.
    REFUTED
        Balls or fractions confirm a violation.
    REJECTED
        A statistical test rejected the claim.
    UNCONFIRMED
        Floating point shows a violation, the ratio seems unbounded, or a test did not decide.
    CHECK_FAILED
        The check raised an error, or did not give the result that was declared.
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
