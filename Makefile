PYTHON ?= python3
VENV ?= .venv
MINUTES ?= 16
LEDGER ?= simulations/results/ledger.csv
BIN := $(VENV)/bin

.PHONY: demo test lint theory bench figures paper

demo: $(VENV)/.plain
	$(BIN)/kdecore demo --out out/demo

test: lint
	$(BIN)/pytest -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

theory: $(VENV)/.dev
	$(BIN)/pytest -q theory_checks --minutes $(MINUTES) --ledger $(LEDGER)
	$(BIN)/python -m theory_checks.ledger $(LEDGER) docs/theory.md

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
