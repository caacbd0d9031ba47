"""CPU seconds for each bandwidth rule on a million points: `python -m benchmarks.bandwidths`."""

import time
import timeit
import warnings
from functools import partial

import numpy as np

import kdecore

RULES = ["scott", "silverman", "sj", "isj", "cv"]


def main(n: int = 10**6) -> None:
    rng = np.random.default_rng(0)
    samples = {
        "Normal": rng.normal(size=n),
        "Cauchy": rng.standard_cauchy(n),
        "Log-normal, sigma 3": rng.lognormal(0, 3, n),
        "Normal, censored at -1": np.maximum(rng.normal(size=n), -1),
    }
    warnings.simplefilter("ignore", UserWarning)  # of the censored sample's ties
    print("| Data |", " | ".join(RULES), "|")
    for name, x in samples.items():
        fits = [partial(kdecore.KDE, x, bandwidth=rule) for rule in RULES]
        seconds = [min(timeit.repeat(f, timer=time.process_time, number=1, repeat=2)) for f in fits]
        print(f"| {name} |", " | ".join(f"{value:.2g}" for value in seconds), "|")


if __name__ == "__main__":
    main()
