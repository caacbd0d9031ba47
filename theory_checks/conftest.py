"""What the two papers add to the plugin: rows for the statements without a check, and an order."""

from theory_checks import ledger


def pytest_claims_modifyrows(rows):
    rows[:] = ledger.completed(rows)
