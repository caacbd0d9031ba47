"""The whole of the checks on the prover's soundness, of which the suite runs a seeded part.

python -m tests.testing.campaign false COUNT SEED    # generated false claims
python -m tests.testing.campaign cut                 # each lemma, cut by a millionth in two ways
python -m tests.testing.campaign corrupt             # each proof, with one step corrupted
"""

import sys
from collections import Counter
from fractions import Fraction

import numpy as np

from benchmarks.lemmas import LEMMAS
from kdecore.testing.confirmation import at_precision
from tests.testing.false_lemmas import false_claims, outcome
from tests.testing.test_checker import survivors
from tests.testing.test_prove import SLOW, cut


def lowered(claim):
    def tighter(**arguments):
        lhs, rhs = claim(**arguments)
        return lhs, np.array(rhs) - Fraction(1, 10**6)

    return tighter


def generated(count, seed):
    for claim in false_claims(int(count), int(seed)):
        yield claim, outcome(claim.function(), claim.spaces, seconds=0.8)


def cut_lemmas():
    for name, (claim, given) in LEMMAS.items():
        arguments = dict(given)
        where = arguments.pop("where", None)
        for change in (cut, lowered):
            yield (name, change.__name__), outcome(change(claim), arguments, 3, where)


def corrupted_proofs():
    for name in (name for name in LEMMAS if name not in SLOW):
        with at_precision(256):
            count, accepted = survivors(LEMMAS[name])
        yield from [(name, "rejected")] * (count - len(accepted))
        yield from (((name, step), "proved") for step in accepted)


if __name__ == "__main__":
    part = {"false": generated, "cut": cut_lemmas, "corrupt": corrupted_proofs}[sys.argv[1]]
    outcomes = Counter()
    for case, result in part(*sys.argv[2:]):
        outcomes[result] += 1
        if result == "proved":
            print(case, flush=True)
    print(dict(outcomes))
    sys.exit("proved" in outcomes)
