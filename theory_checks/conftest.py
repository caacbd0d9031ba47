"""The options --minutes and --ledger, and the fixture that runs a check."""

import itertools
import time

import pytest

from kdecore.testing import record
from theory_checks import ledger

ROWS = pytest.StashKey[list]()
LONG_ROUND = 5
"""How many times more examples a round of the long search has than the quick one."""


def pytest_addoption(parser):
    group = parser.getgroup("theory checks")
    group.addoption(
        "--minutes",
        type=float,
        default=0.0,
        help="keep searching with further seeds, for about this long in all",
    )
    group.addoption("--ledger", metavar="FILE", help="write a CSV with a row for each statement")


def pytest_configure(config):
    config.addinivalue_line("markers", "statement(check): a check that has a row in the ledger")
    config.stash[ROWS] = []
    if path := config.getoption("ledger"):
        ledger.check_destination(path)


def pytest_sessionfinish(session, exitstatus):
    """A search that was interrupted leaves the earlier ledger as it was."""
    rows, path = session.config.stash[ROWS], session.config.getoption("ledger")
    if rows and path and exitstatus != pytest.ExitCode.INTERRUPTED:
        ledger.write(path, rows)


@pytest.fixture(scope="session")
def deadlines(request):
    """When each repeatable check should stop: after an equal share of the time that is left."""
    marks = [item.get_closest_marker("statement") for item in request.session.items]
    count = sum(mark.args[0].repeatable for mark in marks if mark)
    end = time.monotonic() + 60 * request.config.getoption("minutes")
    return (end - (end - time.monotonic()) * (1 - 1 / left) for left in range(count, 0, -1))


@pytest.fixture
def run_check(request, deadlines):
    """Run the quick search at seed 0, then longer ones at seeds 1, 2, ... while time remains."""
    is_long = request.config.getoption("minutes") > 0

    def run(check):
        deadline = next(deadlines) if check.repeatable else 0.0
        check.tried, passed = 0, False
        with record() as seen:
            try:
                check.run()
                # Earlier rounds can overrun, so a long search gives each check at least one.
                for seed in itertools.count(1) if is_long and check.repeatable else []:
                    check.run(seed, examples=LONG_ROUND * check.examples)
                    if time.monotonic() >= deadline:
                        break
                assert check.kind == "identity" or seen.ratio, "the check compared nothing"
                passed = True
            finally:
                request.config.stash[ROWS].append(ledger.row_for(check, passed, seen.ratio))

    return run
