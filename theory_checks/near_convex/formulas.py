"""The paper's losses and sensitivity bounds exactly as printed, the false ones included.

As in the paper, a row p has its label multiplied in. Formulas without a logarithm or a root keep
fractions exact.
"""

import numpy as np


def shares(weights, losses):
    """Each row's part of the total loss. `losses` is `(n,)`, or `(queries, n)`."""
    weighted = weights * losses
    return weighted / weighted.sum(axis=-1, keepdims=True)


def class_weights(y, weights):
    """For each row, the weight of its own class and of the other."""
    own = np.array([weights[y == label].sum() for label in y])
    return own, weights.sum() - own


def lemma_26(y, weights, leverage, lam):
    """`leverage` is w(p)‖U(p)‖², which sums to at most d."""
    own, _ = class_weights(y, weights)
    return 32 * (2 * weights / own + leverage) * own / lam


def lemma_29(y, weights, leverage, lam):
    (own, other), total = class_weights(y, weights), weights.sum()
    return (
        np.maximum(9 * weights / own, 2 * weights / other)
        + 13 * weights / (4 * own)
        + 125 * total / (4 * lam) * (leverage + weights / total)
    )


def lemma_34(weights, U_norms, singular_values, spread):
    """The bound (i), and γ. `singular_values` is D's diagonal and `spread` is d^|1/2 − 1/z|.

    The proof has D/2γ where the statement has D. This is the proof's, which is the larger bound.
    """
    gamma = max(1, 2 * np.pi * spread / max(singular_values))
    return 2 * gamma * weights * np.minimum(U_norms, spread / min(singular_values)), gamma
