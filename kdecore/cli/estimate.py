"""The options that define a KDE, and the table that holds its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from kdecore.cli.options import bundle, comma_list, weights_option
from kdecore.cli.tables import Reading

if TYPE_CHECKING:
    from kdecore import KDE
    from kdecore.cli.tables.selection import Table
    from kdecore.cli.tables.source import Source

_UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Estimate:
    """The arguments of `KDE` as the options give them. `weights` names a column."""

    weights: str | None = None
    bandwidth: str | list[float] | None = None
    covariance: str | list[float] | None = None
    kernel: str | None = None
    bounds: list[tuple[float, float]] | None = None
    counts: bool = False
    periodic: list[tuple[float, float]] | None = None
    sphere: bool = False
    positive: bool = False
    heavy_tailed: bool = False
    domain: list[str] | None = None

    @property
    def variable(self) -> bool:
        return str(self.bandwidth).lower().startswith("variable")

    def obstacle_to_streaming(self) -> str | None:
        """Why the estimate needs the whole table, or None."""
        if not isinstance(self.bandwidth, str):
            return None
        from kdecore.streaming.sample_pass import can_be_streamed

        global_bandwidth = self.bandwidth
        if self.variable:
            _, _, global_bandwidth = self.bandwidth.partition(":")
        is_rule = global_bandwidth[:1].isalpha()
        if not is_rule or can_be_streamed(global_bandwidth):
            return None
        return f"--bandwidth {self.bandwidth} cannot be streamed; give numbers, auto or scott"

    def arguments(self, dim: int) -> dict[str, Any]:
        """Keywords for `KDE`."""
        bandwidth: Any = self.bandwidth
        covariance: Any = self.covariance
        if isinstance(bandwidth, list) and len(bandwidth) == 1:
            bandwidth = bandwidth[0]
        if isinstance(covariance, list):
            if len(covariance) != dim * dim:
                raise ValueError(
                    f"--covariance needs {dim * dim} numbers for {dim} columns, row by row, not "
                    f"{len(covariance)}"
                )
            covariance = [covariance[row * dim : (row + 1) * dim] for row in range(dim)]
        if self.bounds is not None and len(self.bounds) != dim:
            raise ValueError(
                f"--bounds needs LOW:HIGH for each of the {dim} columns; a lone ':' leaves one free"
            )
        return {
            "bandwidth": bandwidth,
            "covariance": covariance,
            "kernel": self.kernel or "gaussian",
            "bounds": self.bounds,
            "domain": self._domain(dim),
            "counts": self.counts,
        }

    def _domain(self, dim: int) -> Any:
        """The argument `domain`. Beside --periodic, the other flags are for the other columns."""
        from kdecore.domains import HeavyTailed, Periodic, Positive, Sphere

        flags = {Sphere(): self.sphere, Positive(): self.positive, HeavyTailed(): self.heavy_tailed}
        chosen: list[Any] = [kind for kind, flag in flags.items() if flag]
        if self.domain:
            chosen.append(self.domain[0] if len(self.domain) == 1 else self.domain)
        if len(chosen) > 1 or (self.periodic and (self.sphere or self.domain)):
            raise ValueError(
                "give one of --sphere, --positive, --heavy-tailed and --domain, or --periodic with "
                "at most one of the middle two; --domain names each column's kind, as in "
                "--domain positive,heavy-tailed,periodic:0:24"
            )
        unperiodic = chosen[0] if chosen else None
        if not self.periodic:
            return unperiodic
        if len(self.periodic) != dim:
            raise ValueError(
                f"--periodic needs LOW:HIGH for each of the {dim} columns; a lone ':' is for one "
                "that has no period"
            )
        return [unperiodic if ends == _UNBOUNDED else Periodic(*ends) for ends in self.periodic]

    def _periods(self, dim: int) -> list[tuple[float, float]]:
        """Each column's ends, which are infinite if it has no period."""
        from kdecore.density.domains import periods_of

        return periods_of(self._domain(dim), dim)

    def open(self, file: str, columns: Sequence[str] | None, reading: Reading) -> "Source":
        """Open the table of the data. If it holds a coreset, the bandwidth must be numbers."""
        from kdecore.cli.tables.source import Source
        from kdecore.cli.tables.weights import choose_sample, is_coreset

        source = choose_sample(Source(file, reading), columns, self.weights)
        if is_coreset(source):
            if not any(isinstance(given, list) for given in (self.bandwidth, self.covariance)):
                raise ValueError(
                    f"{source.paths[0]} is a coreset, and a rule would choose a new bandwidth from "
                    "its few rows; give the --bandwidth, --kernel, --bounds and --domain that "
                    "`kdecore compress` printed, or save the coreset as .npz, which keeps them"
                )
        else:
            source.set_periods(self._periods(len(source.names)))
        if self.counts and source.weights_name is None:
            raise ValueError("--counts says what the weights mean; name them with --weights")
        return source

    def fit(self, source: "Source", table: "Table") -> "KDE":
        from kdecore import KDE

        names = source.names if source.named else None
        arguments = self.arguments(len(source.names))
        try:
            return KDE(table.points, weights=table.weights, columns=names, **arguments)
        except ValueError as error:
            from kdecore.streaming.chunks import renumbered

            raise ValueError(renumbered(str(error), table.rows)) from None


def _numbers_or_rule(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    if text is None or text[:1].isalpha():
        return text
    try:
        return [float(number) for number in text.replace(";", ",").split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a rule nor numbers like 0.5,2") from None


def ranges(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    """An option's callback for LOW:HIGH on each axis. An end that is left out is infinite."""
    if text is None:
        return None
    try:
        pairs = [pair.split(":") for pair in text.replace(" ", "").split(",")]
        return [(float(low or -math.inf), float(high or math.inf)) for low, high in pairs]
    except ValueError:
        raise click.BadParameter(
            f"write LOW:HIGH for each column, as in 0:1 or 0:1,-5:5, not {text!r}"
        ) from None


estimate_options = bundle(
    "estimate",
    Estimate,
    [
        weights_option,
        click.option(
            "--bandwidth",
            metavar="H",
            callback=_numbers_or_rule,
            help="A number, one for each column, or a rule: auto, scott, silverman, sj, isj, cv "
            "or minimax:BETA. variable, or variable:H, gives each row its own. [auto]",
        ),
        click.option(
            "--covariance",
            metavar="C",
            callback=_numbers_or_rule,
            help="The kernel's covariance matrix, row by row, or scott or plug-in.",
        ),
        click.option(
            "--kernel",
            metavar="K",
            help="gaussian, flat-top, epanechnikov, biweight, triweight, triangular, box or "
            "exponential. [gaussian]",
        ),
        click.option(
            "--bounds",
            metavar="LOW:HIGH",
            callback=ranges,
            help="Where the density is reflected, for each column: 0:1,0: bounds the first on "
            "both sides and the second below.",
        ),
        click.option(
            "--periodic",
            metavar="LOW:HIGH",
            callback=ranges,
            help="Each column's period: 0:360 for angles, or 0:24,: if only the first has one.",
        ),
        click.option(
            "--sphere", is_flag=True, help="The columns are longitude and latitude, in degrees."
        ),
        click.option("--positive", is_flag=True, help="Smooth on the log scale."),
        click.option("--heavy-tailed", is_flag=True, help="Smooth on the asinh scale."),
        click.option(
            "--domain",
            metavar="KINDS",
            callback=comma_list,
            help="Or each column's kind: free, positive, periodic:LOW:HIGH, or heavy-tailed with "
            "an optional :CENTRE:SCALE.",
        ),
        click.option("--counts", is_flag=True, help="The weights count repeated rows."),
    ],
)
