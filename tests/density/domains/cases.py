"""A small and a large sample on each domain, and with a bandwidth for each point."""

import numpy as np
import pytest

from kdecore import KDE, Variable
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere

CIRCLE = Periodic(0, 360)


def lon_lat(vectors):
    x, y, z = vectors.T
    return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))


def cases(n):
    rng = np.random.default_rng(19)
    angle, hour = np.degrees(rng.vonmises(0, 2, n)), rng.normal(23, 3, n)
    size, delay = rng.lognormal(size=n), 5 * rng.standard_t(2, n)
    # Clusters on the date line and on a pole.
    globe = lon_lat(rng.normal(size=(n, 3)) / 3 + rng.choice([[-1, 0, 0], [0, 0, 1]], n))
    two = np.column_stack
    return {
        "circle": (angle, {"domain": CIRCLE, "bandwidth": 9}),
        "wide circle": (angle, {"domain": CIRCLE, "bandwidth": 110}),
        "widest circle": (angle, {"domain": CIRCLE, "bandwidth": 800}),
        "cylinder": (two([hour, angle]), {"domain": [Periodic(0, 24), None], "bandwidth": [1, 25]}),
        "torus": (two([hour, angle]), {"domain": [Periodic(0, 24), CIRCLE], "bandwidth": [1, 25]}),
        "wide torus": (two([angle, 15 * hour]), {"domain": CIRCLE, "bandwidth": [150, 120]}),
        "walled cylinder": (
            two([hour, rng.random(n)]),
            {"domain": {0: Periodic(0, 24)}, "bounds": [None, (0, 1)], "bandwidth": [1, 0.1]},
        ),
        "positive": (size, {"domain": Positive(), "bandwidth": 0.25}),
        "at least one": (1 + size, {"domain": Positive(), "bounds": (1, None), "bandwidth": 0.2}),
        "heavy": (delay, {"domain": HeavyTailed(centre=1, scale=4), "bandwidth": 0.3}),
        "mixed": (
            two([size, hour]),
            {"domain": [Positive(), Periodic(0, 24)], "bandwidth": [0.4, 2]},
        ),
        "sphere": (globe, {"domain": Sphere(), "bandwidth": 8}),
        "wide sphere": (globe, {"domain": Sphere(), "bandwidth": 60}),
        "variable": (angle, {"bandwidth": Variable(20)}),
        "variable plane": (two([hour, angle]), {"bandwidth": Variable([1.5, 25])}),
        "variable circle": (angle, {"domain": CIRCLE, "bandwidth": Variable(9)}),
        "variable positive": (size, {"domain": Positive(), "bandwidth": Variable(0.4)}),
        "variable sphere": (globe, {"domain": Sphere(), "bandwidth": Variable(12)}),
    }


SMALL, LARGE = cases(60), cases(3000)
every = pytest.mark.parametrize("name", SMALL)


def small(name, **changes):
    points, options = SMALL[name]
    return KDE(points, weights=np.arange(60) % 5, **options | changes)


def large(name, **changes):
    return KDE(LARGE[name][0], **LARGE[name][1] | changes)
