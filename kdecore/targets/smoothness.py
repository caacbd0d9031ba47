"""Hölder smoothness of sums of waves."""

import math

import numpy as np

from kdecore._utils.validation import Array, as_positive

WINDOW_SMOOTHNESS = 4


def check_beta(beta: float) -> None:
    """Refuse a smoothness that the window cos⁴(πx) would hide."""
    if as_positive(beta, "beta") > WINDOW_SMOOTHNESS:
        raise ValueError(
            f"beta must be at most {WINDOW_SMOOTHNESS}, the window's own smoothness, not {beta!r}"
        )


def holder_bound(heights: Array, speeds: Array, beta: float, dim: int) -> float:
    """An L with |D^s f(x) - D^s f(y)| ≤ L |x-y|^(β-l), where |s| = l is the last integer below β.

    It holds when f is a sum of terms whose partial derivatives of each order k ≤ l+1 are at most
    height·speed^k. Over a distance δ, D^s of a term moves by at most
    height·speed^l·min(2, √dim·speed·δ). The sum of those, over δ^(β-l), peaks at one of its kinks.
    """
    order = math.ceil(beta) - 1
    slopes = math.sqrt(dim) * speeds
    kinks = 2 / slopes
    moves = np.minimum(2, np.outer(kinks, slopes)) @ (heights * speeds**order)
    return float((moves / kinks ** (beta - order)).max())
