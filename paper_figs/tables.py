"""The saved tables, and the commands that make them."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Tables:
    """A folder of results. `needs` lists the columns that the caller uses, with spaces between."""

    folder: Path

    def of_study(self, study: str, table: str = "", *, needs: str) -> pd.DataFrame:
        """STUDY_TABLE.csv, or without `table`, STUDY.csv."""
        name = f"{study}_{table}" if table else study
        return self._read(name, needs, f"python -m simulations {study} --out {self._quoted}")

    def slopes(self, study: str) -> pd.DataFrame:
        """The study's checks that are fitted slopes."""
        checks = self.of_study(study, "checks", needs="quantity theory measured low high verdict")
        return checks[checks.quantity.str.contains("slope")]

    def of_benchmark(self, name: str, *, needs: str) -> pd.DataFrame:
        command = f"python -m benchmarks {name} --out {self._quoted}"
        return self._read(f"bench_{name}", needs, command)

    def ledger(self, *, needs: str) -> pd.DataFrame:
        return self._read(
            "ledger", needs, f"pytest theory_checks --claims-ledger {self._quoted}/ledger.csv"
        )

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.csv").is_file()

    @property
    def _quoted(self) -> str:
        return shlex.quote(str(self.folder))

    def _read(self, name: str, needs: str, command: str) -> pd.DataFrame:
        path = self.folder / f"{name}.csv"
        if not self.has(name):
            raise FileNotFoundError(f"there is no table {path}; make it with `{command}`")
        try:
            table = pd.read_csv(path)
        except ValueError as error:
            raise ValueError(f"cannot read {path} ({error}); remake it with `{command}`") from None
        if missing := [column for column in needs.split() if column not in table]:
            raise ValueError(f"{path} has no column {missing[0]!r}; remake it with `{command}`")
        if table.empty:
            raise ValueError(f"{path} has no rows; remake it with `{command}`")
        return table
