"""The pytest plugin, which gathers the rows of `@claim` tests into a ledger.

Every run of pytest loads it. So it imports only the standard library, and its options have names
that no other project is likely to use.
"""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from kdecore.testing import ledger
from kdecore.testing.verdicts import Verdict

_SKIPPED = {"verdict": Verdict.NOT_CHECKED.value}
_SELECTING = "keyword", "deselect", "lf", "stepwise"
_NARROWING = "markexpr", "file_or_dir", "ignore", "ignore_glob"
"""A whole run may have these options too, so they count only if the ledger would lose rows."""


class Hooks:
    @pytest.hookspec
    def pytest_claims_modifyrows(self, rows: list[ledger.Row]) -> None:
        """Add to the ledger's rows or reorder them, in place, before a file is written."""


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(Hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kdecore", "claims (kdecore.testing)")
    group.addoption(
        "--claims-ledger",
        action="append",
        metavar="FILE",
        help="write a row for each claim to a .csv, .md or .tex file; may be repeated",
    )
    group.addoption(
        "--claims-minutes",
        type=float,
        default=0.0,
        metavar="MINUTES",
        help="keep searching with further seeds, for about this much CPU time in all",
    )


def pytest_configure(config: pytest.Config) -> None:
    """Bad options are refused before the search, not after it."""
    if not 0 <= config.getoption("claims_minutes") < float("inf"):
        raise pytest.UsageError("--claims-minutes must be a finite number, and not negative")
    paths = [
        config.invocation_params.dir / path for path in config.getoption("claims_ledger") or ()
    ]
    for path in paths:
        try:
            ledger.check(path)
        except (OSError, ValueError) as error:
            raise pytest.UsageError(str(error)) from None
    if not hasattr(config, "workerinput"):  # A worker of pytest-xdist sees only some claims.
        config.pluginmanager.register(Collector(paths))


def pytest_itemcollected(item: pytest.Item) -> None:
    """A report carries these properties, so the row also comes back from a worker of xdist."""
    if claim := ledger.claim_of(item):
        item.user_properties.append((ledger.PROPERTY, claim.blank_row()))


class Collector:
    """The rows, in the order of their source whichever finishes first."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.rows: list[ledger.Row] = []
        self.places: list[tuple[str, int]] = []
        self.refusals: dict[Path, str] = {}
        self.broken = False
        self.skipped_a_module = False
        self.deselected = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.broken |= report.failed
        self.skipped_a_module |= report.skipped

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected |= any(map(ledger.claim_of, items))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # pytest-xdist reports a worker's crash in no phase, and without the row.
        self.broken |= report.when not in ("setup", "call", "teardown")
        row = ledger.row_in(report.user_properties)
        never_called = report.when == "setup" and not report.passed
        if row and (report.when == "call" or never_called):
            place = report.location[0], report.location[1] or 0
            index = bisect(self.places, place)
            self.places.insert(index, place)
            is_skipped = report.skipped and not hasattr(report, "wasxfail")
            self.rows.insert(index, row | (_SKIPPED if is_skipped else {}))

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self.paths:
            return
        rows = list(self.rows)
        if rows:
            session.config.hook.pytest_claims_modifyrows(rows=rows)
        stopped = exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        self.broken |= stopped or bool(session.shouldfail or session.shouldstop)
        for path in self.paths:
            if refusal := self._refusal(session.config, path, rows):
                self.refusals[path] = refusal
            else:
                ledger.write(path, rows)

    def _refusal(self, config: pytest.Config, path: Path, rows: list[ledger.Row]) -> str:
        """Part of a run may write a new file, but only a whole run replaces one."""
        if not rows:
            return "no claim ran"
        if self.broken:
            return "the run was cut short, or a module could not be collected"
        if not path.exists():
            return ""
        # The options count too, because under xdist only the workers see what is deselected.
        selects = any(config.getoption(name, None) for name in _SELECTING)
        if selects or self.deselected or any("::" in argument for argument in config.args):
            return "only some tests were selected; run them all, or name a new file"
        narrows = any(config.getoption(name, None) for name in _NARROWING)
        if (narrows or self.skipped_a_module) and ledger.would_shrink(path, rows):
            return "it has more rows than this run; run every module, or delete it first"
        return ""

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not (self.rows or self.paths):
            return
        terminalreporter.section("claims")
        if terminalreporter.verbosity < 0:
            counts = Counter(row["verdict"] for row in self.rows)
            terminalreporter.line("; ".join(f"{name}: {n}" for name, n in counts.items()))
        elif self.rows:
            terminalreporter.line(ledger.as_text(self.rows))
        for path in self.paths:
            why = self.refusals.get(path)
            terminalreporter.line(f"did not write {path}: {why}" if why else f"wrote {path}")
