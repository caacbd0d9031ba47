"""What each domain refuses, and the message that it gives."""

import numpy as np
import pandas as pd
import pytest

from kdecore import KDE, Variable, compress
from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere
from kdecore.sklearn import CoresetKernelDensity
from kdecore.streaming import KDEAccumulator
from tests.density.domains.cases import CIRCLE, small

XY = np.array([[1.0, 2], [3, 5], [4, 1]])
LAT_LON = pd.DataFrame(XY, columns=["Lat", "Lon"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Periodic(1, 1), "low < high"),
        (lambda: Periodic(0, np.inf), "finite"),
        (lambda: KDE([0, 1], domain=Positive()), "row 0 has 0 .* HeavyTailed"),
        (lambda: KDE([2, 2], bandwidth=1, domain=HeavyTailed()), "give scale="),
        (lambda: KDE(XY, domain=[CIRCLE]), "each of the 2 axes"),
        (lambda: KDE([1, 2], domain=(0, 360)), "give bounds="),
        (lambda: KDE(XY, domain=Positive), "a domain is"),
        (lambda: KDE(XY, domain="periodic:3"), "periodic:LOW:HIGH"),
        (lambda: KDE(XY, domain={"hour": CIRCLE}), "no axis 'hour'"),
        (lambda: KDE([1, 2], domain=CIRCLE, bounds=(0, 9)), "takes no bounds"),
        (lambda: KDE(XY, domain=CIRCLE, covariance="scott"), "periodic axis .* covariance"),
        (lambda: KDE(XY, domain=CIRCLE, bandwidth="cv"), "'cv' is not offered with a periodic"),
        (lambda: KDE(XY * 30, domain=Sphere()), "row 1 has the latitude 150"),
        (lambda: KDE(XY, domain=Sphere()).pdf([0, 91]), "latitude 91"),
        (lambda: KDE(LAT_LON, domain=Sphere()), "exchange them"),
        (lambda: KDE(np.eye(3), domain=Sphere()), "two columns"),
        (lambda: KDE(XY, domain=Sphere(), bandwidth=[1, 2]), "one bandwidth"),
        (lambda: KDE(XY, domain=Sphere(), bandwidth="sj"), "not offered on the sphere"),
        (lambda: KDE(XY, domain=Sphere(), kernel="box"), "von Mises-Fisher"),
        (lambda: KDE([[0, 90], [50, 90]], domain=Sphere()), "one place"),
        (lambda: KDE(XY, domain=Sphere()).marginal(0), "Periodic"),
        (lambda: KDE(XY, bandwidth=Variable(1), kernel="flat-top"), "negative values"),
        (lambda: KDE(XY, bandwidth=Variable(), covariance="scott"), "not both"),
        (lambda: KDE(XY, bandwidth=Variable(1, factors=[1, 2])), "one for each point"),
        (lambda: compress(small("variable"), norm="relative"), "not Variable"),
        (lambda: compress(small("variable"), size=9, method="caratheodory"), "not Variable"),
        (lambda: compress(small("variable", kernel="box"), size=9), "Gaussian kernel"),
        (lambda: KDEAccumulator(bandwidth=1, domain=HeavyTailed()), "centre and scale"),
        (lambda: KDEAccumulator(bandwidth=Variable()), "as numbers"),
        (lambda: KDEAccumulator(bandwidth=1, domain=Positive()).update([1, -1]), "row 1 has -1"),
        (lambda: CoresetKernelDensity(metric="haversine").fit(XY), "radians"),
    ],
)
def test_a_refusal_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
