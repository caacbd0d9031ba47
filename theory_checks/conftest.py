"""What the two papers add to the plugin: rows for the statements without a check, and an order."""

from theory_checks import ledger


def pytest_addoption(parser):
    group = parser.getgroup("theory checks")
    group.addoption(
        "--ledger", dest="claims_ledger", action="append", help="short for --claims-ledger"
    )
    group.addoption(
        "--minutes", dest="claims_minutes", type=float, default=0, help="short for --claims-minutes"
    )


def pytest_claims_modifyrows(rows):
    rows[:] = ledger.completed(rows)
