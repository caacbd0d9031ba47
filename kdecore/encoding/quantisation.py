"""Real coefficients as a string of bits: a step size, then their multiples of it.

The multiples are in signed exp-Golomb code. It numbers 0, 1, -1, 2, ... as 1, 2, 3, 4, ..., and
writes a number of b binary digits after b - 1 zeros: 1, 010, 011, 00100, ... The end of the string
is padded with zeros, which complete no word.
"""

import numpy as np

from kdecore._utils.validation import Array

HEADER_BITS = 6
_STEPS = 2 * 2 ** (-np.arange(2**HEADER_BITS) / 4)
"""The step size for each value of the header. They start at 2, and halve every four values."""

FINEST_STEP = float(_STEPS[-1])


def pack(coefficients: Array, length: int) -> str:
    """Return the string of `length` bits that unpacks closest to `coefficients`."""
    # Every step is tried at once, in arrays of shape (steps, coefficients).
    steps = _STEPS[:, None]
    multiples = np.round(coefficients / steps).astype(int)
    numbers = np.where(multiples > 0, 2 * multiples, 1 - 2 * multiples)
    _, binary_digits = np.frexp(numbers)  # A whole number's binary exponent is its bit length.
    word_lengths = 2 * binary_digits - 1
    fits = np.cumsum(word_lengths, axis=1) <= length - HEADER_BITS
    unpacked = np.where(fits, multiples * steps, 0)
    errors = np.sum((coefficients - unpacked) ** 2, axis=1)
    best = int(np.argmin(errors))

    header = f"{best:b}".zfill(HEADER_BITS)
    words = [_word(int(number)) for number in numbers[best, fits[best]]]
    return (header + "".join(words)).ljust(length, "0")


def _word(number: int) -> str:
    digits = f"{number:b}"
    return "0" * (len(digits) - 1) + digits


def unpack(bits: str) -> Array:
    """Return the coefficients that `pack` wrote."""
    step = _STEPS[int(bits[:HEADER_BITS], base=2)]
    multiples = []
    start = HEADER_BITS
    while True:
        first_one = bits.find("1", start)
        if first_one < 0:  # Only padding is left.
            break
        leading_zeros = first_one - start
        end = first_one + leading_zeros + 1
        if end > len(bits):
            break
        number = int(bits[first_one:end], base=2)
        magnitude, is_odd = divmod(number, 2)
        multiples.append(-magnitude if is_odd else magnitude)
        start = end
    return step * np.array(multiples, dtype=float)
