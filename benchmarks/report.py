"""What a benchmark hands back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Target:
    """A measurement and the limit that it should keep. None means that it was skipped."""

    name: str
    measured: float | None
    relation: Literal["≤", "≥"]
    limit: float

    @property
    def verdict(self) -> str:
        if self.measured is None:
            return "skipped"
        met = self.measured <= self.limit if self.relation == "≤" else self.measured >= self.limit
        return "met" if met else "MISSED"

    def row(self) -> Row:
        measured = math.nan if self.measured is None else float(self.measured)
        return vars(self) | {"measured": measured, "verdict": self.verdict}


class Side(NamedTuple):
    """One library's part in a comparison."""

    name: str
    seconds: float
    error: float = math.nan


@dataclass(frozen=True)
class Duel:
    """kdecore and a peer on the same job."""

    case: str
    ours: Side
    peer: Side

    @property
    def time_ratio(self) -> float:
        return self.ours.seconds / self.peer.seconds

    def row(self) -> Row:
        return {
            "case": self.case,
            "ours": self.ours.name,
            "seconds": self.ours.seconds,
            "error": self.ours.error,
            "peer": self.peer.name,
            "peer_seconds": self.peer.seconds,
            "peer_error": self.peer.error,
            "time_ratio": self.time_ratio,
        }


@dataclass(frozen=True, kw_only=True)
class Report:
    """A benchmark's own table, its comparisons with peers, and its targets."""

    table: Sequence[Mapping[str, Any]] = ()
    duels: Sequence[Duel] = ()
    targets: Sequence[Target] = ()
