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

_SELECTING_OPTIONS = "keyword", "deselect", "lf", "stepwise"
"""A run with one of these pytest options is partial, so it never replaces a ledger."""
_NARROWING_OPTIONS = "markexpr", "file_or_dir", "ignore", "ignore_glob"
"""A run with one of these may be complete. It replaces a ledger unless that would lose rows."""


class Hooks:
    """The hooks that this plugin offers to a project's conftest.py."""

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
        default=[],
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
    """Check the options before any search starts, and register the collector of rows."""
    if not 0 <= config.getoption("claims_minutes") < float("inf"):
        raise pytest.UsageError("--claims-minutes must be a finite number, and not negative")
    names = config.getoption("claims_ledger")
    paths = [config.invocation_params.dir / name for name in names]
    for path in paths:
        try:
            ledger.check(path)
        except (OSError, ValueError) as error:
            raise pytest.UsageError(str(error)) from None
    is_xdist_worker = hasattr(config, "workerinput")
    if not is_xdist_worker:  # A worker sees only some of the claims.
        config.pluginmanager.register(Collector(paths))


def pytest_itemcollected(item: pytest.Item) -> None:
    """Give each claim a blank row in `user_properties`, which xdist sends back from its workers."""
    if claim := ledger.claim_of(item):
        item.user_properties.append((ledger.PROPERTY, claim.blank_row()))


class Collector:
    """Gathers the claims' rows, in the order of their source code, and writes the ledgers."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.rows: list[ledger.Row] = []
        self.locations: list[tuple[str, int]] = []
        """The file and line of each row's test."""
        self.refusals: dict[Path, str] = {}
        """For each ledger that was not written, the reason."""
        self.is_incomplete = False
        self.skipped_a_module = False
        self.deselected_a_claim = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.is_incomplete |= report.failed
        self.skipped_a_module |= report.skipped

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected_a_claim |= any(map(ledger.claim_of, items))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when not in ("setup", "call", "teardown"):
            self.is_incomplete = True  # This is how pytest-xdist reports that a worker crashed.
        row = ledger.row_in(report.user_properties)
        stopped_in_setup = report.when == "setup" and not report.passed
        is_final_report = report.when == "call" or stopped_in_setup
        if not row or not is_final_report:
            return

        row = dict(row)
        is_expected_failure = hasattr(report, "wasxfail")
        if report.skipped and not is_expected_failure:
            row["verdict"] = Verdict.NOT_CHECKED.value
        file, line, _ = report.location
        location = (file, 0 if line is None else line)
        index = bisect(self.locations, location)  # Reports may arrive in any order.
        self.locations.insert(index, location)
        self.rows.insert(index, row)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self.paths:
            return
        rows = list(self.rows)
        if rows:
            session.config.hook.pytest_claims_modifyrows(rows=rows)
        ended_normally = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if not ended_normally or session.shouldfail or session.shouldstop:
            self.is_incomplete = True
        for path in self.paths:
            if refusal := self._refusal(session.config, path, rows):
                self.refusals[path] = refusal
            else:
                ledger.write(path, rows)

    def _refusal(self, config: pytest.Config, path: Path, rows: list[ledger.Row]) -> str:
        """Return the reason not to write this ledger, or an empty string if there is none.

        A run of some of the tests may write a new file, but only a run of all replaces one.
        """
        if not rows:
            return "no claim ran"
        if self.is_incomplete:
            return "the run was cut short, or a module could not be collected"
        if not path.exists():
            return ""
        # Under xdist only the workers see what is deselected, so the options are checked too.
        has_selecting_option = any(config.getoption(name, None) for name in _SELECTING_OPTIONS)
        names_single_tests = any("::" in argument for argument in config.args)
        if has_selecting_option or names_single_tests or self.deselected_a_claim:
            return "only some tests were selected; run them all, or name a new file"
        has_narrowing_option = any(config.getoption(name, None) for name in _NARROWING_OPTIONS)
        may_be_partial = has_narrowing_option or self.skipped_a_module
        if may_be_partial and ledger.would_shrink(path, rows):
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
            if path in self.refusals:
                terminalreporter.line(f"did not write {path}: {self.refusals[path]}")
            else:
                terminalreporter.line(f"wrote {path}")
