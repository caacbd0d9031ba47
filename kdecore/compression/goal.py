"""What a caller asks of a coreset: a size or a tolerance, and the norm of the error."""

from typing import Any, NamedTuple

from kdecore._utils.validation import as_count, as_positive, look_up
from kdecore.methods.protocol import Method, fixes_size

NOISE = "noise"
NOISE_SHARE = 0.1
"""The share of the KDE's sampling error that `tol="noise"` allows."""
_DEFAULT_TOLS = {"l2": 1e-3, "sup": 1e-3, "relative": 0.02}
_DEFAULT_FLOOR = 1e-4
_LOWEST_FLOOR = 1e-8


class Goal(NamedTuple):
    """The checked options of `compress`.

    `size` and `tol` are both None if the method fixes the size. Only the relative norm has a floor.
    """

    size: int | None
    tol: Any
    norm: str
    floor: float | None


def as_goal(size: Any, tol: Any, norm: Any, floor: Any, method: Method) -> Goal:
    """Check the options, and fill in their defaults."""
    norm_names = {name: name for name in _DEFAULT_TOLS}  # `look_up` needs a mapping.
    norm = look_up(norm, norm_names, "norm")
    floor = _as_floor(floor, norm)
    if size is not None and tol is not None:
        raise ValueError("give size or tol, not both: each determines the other")
    if fixes_size(method):
        if size is not None or tol is not None:
            raise ValueError(f"{method!r} fixes the size itself; leave out size and tol")
        return Goal(size=None, tol=None, norm=norm, floor=floor)
    if size is not None:
        return Goal(size=as_count(size, "size"), tol=None, norm=norm, floor=floor)
    return Goal(size=None, tol=_as_tol(tol, norm), norm=norm, floor=floor)


def _as_tol(tol: Any, norm: str) -> float | str:
    if tol is None:
        return _DEFAULT_TOLS[norm]
    if not isinstance(tol, str):
        return as_positive(tol, "tol")
    if tol.strip().lower() != NOISE:
        raise ValueError(f"tol must be a finite number above zero, or {NOISE!r}, not {tol!r}")
    if norm != "l2":
        raise ValueError(f"tol={NOISE!r} is measured in L2; leave out norm, or give a number")
    return NOISE


def _as_floor(floor: Any, norm: str) -> float | None:
    if floor is None:
        return _DEFAULT_FLOOR if norm == "relative" else None
    if norm != "relative":
        raise ValueError("floor belongs to the relative error; give norm='relative' too")
    if not _LOWEST_FLOOR <= as_positive(floor, "floor") <= 1:
        raise ValueError(
            f"floor is a share of the density's peak, from {_LOWEST_FLOOR:g} to 1, not {floor!r}"
        )
    return float(floor)
