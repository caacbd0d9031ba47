"""Real coefficients as a string of bits: a step size, then their multiples of it.

The multiples are in signed exp-Golomb code, which gives 0, 1, -1, 2, ... the words 1, 010, 011,
00100, ... The rest of the string is zeros, which complete no word.
"""

import numpy as np

from kdecore._utils.validation import Array

HEADER_BITS = 6
_STEPS = 2 * 2 ** (-np.arange(2**HEADER_BITS) / 4)
FINEST_STEP = float(_STEPS[-1])


def pack(coefficients: Array, length: int) -> str:
    """The string of `length` bits that unpacks closest to `coefficients`."""
    multiples = np.round(coefficients / _STEPS[:, None]).astype(int)
    words = 2 * np.abs(multiples) + (multiples <= 0)
    fits = np.cumsum(2 * np.frexp(words)[1] - 1, axis=1) <= length - HEADER_BITS
    errors = np.sum((coefficients - fits * multiples * _STEPS[:, None]) ** 2, axis=1)
    best = int(np.argmin(errors))
    body = "".join(
        f"{word:b}".zfill(2 * word.bit_length() - 1) for word in words[best, fits[best]].tolist()
    )
    return f"{best:0{HEADER_BITS}b}{body}".ljust(length, "0")


def unpack(bits: str) -> Array:
    """The coefficients that `pack` wrote."""
    multiples, start = [], HEADER_BITS
    while (one := bits.find("1", start)) >= 0 and (end := 2 * one - start + 1) <= len(bits):
        word = int(bits[one:end], 2)
        multiples.append(-(word // 2) if word % 2 else word // 2)
        start = end
    return _STEPS[int(bits[:HEADER_BITS], 2)] * np.array(multiples, dtype=float)
