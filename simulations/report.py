"""What a study is given, and what it hands back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Options:
    """The preset, a folder for resumable runs, the number of workers, and any outside data."""

    quick: bool
    work: Path
    jobs: int = -1
    data: Path | None = None


@dataclass(frozen=True)
class Check:
    """One measurement beside its theory.

    Without a `band` it is only reported. A `control` is built to fail, and passes only by falling
    outside its band. `labels` become columns of the saved table.
    """

    name: str
    measured: float
    low: float = math.nan
    high: float = math.nan
    theory: float = math.nan
    band: tuple[float, float] | None = None
    control: bool = False
    labels: Mapping[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        if self.band is None:
            return True
        inside = self.band[0] <= self.measured <= self.band[1]
        return not math.isnan(self.measured) and inside != self.control

    @property
    def verdict(self) -> str:
        if self.band is None:
            return "reported"
        if not self.passed:
            return "MISSED"
        return "control outside" if self.control else "met"

    def row(self) -> dict[str, Any]:
        band_low, band_high = self.band or (math.nan, math.nan)
        return {
            "check": self.name,
            **self.labels,
            "theory": self.theory,
            "measured": self.measured,
            "low": self.low,
            "high": self.high,
            "band_low": band_low,
            "band_high": band_high,
            "verdict": self.verdict,
        }


@dataclass(frozen=True)
class Report:
    """A study's tables by file name, its checks, and the parameters for its manifest."""

    tables: Mapping[str, Sequence[Mapping[str, Any]]]
    checks: Sequence[Check]
    parameters: Mapping[str, Any] = field(default_factory=dict)


def around(centre: float, margin: float) -> tuple[float, float]:
    """The band `centre` ± `margin`."""
    return centre - margin, centre + margin
