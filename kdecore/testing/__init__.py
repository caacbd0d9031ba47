"""Tools for testing an inequality by searching for its worst case.

This needs Hypothesis: ``pip install "kdecore[testing]"``.

Examples
--------
>>> from hypothesis import given
>>> from kdecore import testing
>>> @given(testing.vectors())
... def largest_entry_is_at_most_the_sum(x):
...     testing.assert_at_most(abs(x).max(), abs(x).sum())
>>> with testing.record() as seen:
...     largest_entry_is_at_most_the_sum()
>>> seen.ratio
1.0
"""

from kdecore.testing.assertions import Tightness, assert_at_most, assert_usually_at_most, record
from kdecore.testing.data import kdes, kernels, labelled_data, point_sets, queries
from kdecore.testing.scalars import between, numbers, scales, seeds, vectors

__all__ = [
    "Tightness",
    "assert_at_most",
    "assert_usually_at_most",
    "between",
    "kdes",
    "kernels",
    "labelled_data",
    "numbers",
    "point_sets",
    "queries",
    "record",
    "scales",
    "seeds",
    "vectors",
]
