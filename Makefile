PYTHON ?= python3
VENV ?= .venv
LOWEST ?= .venv-lowest
NEWEST ?= .venv-newest
CONDA ?= micromamba
MINUTES ?= 6
LEDGER ?= simulations/results/ledger.csv
BIN := $(VENV)/bin
# The workers fill the cores, so BLAS threads would only contend with them.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal
# DATA=DIR adds the real data sets. The loss studies run only then, so that their committed tables stay.
WITH_DATA := $(if $(DATA),--data "$(DATA)")
STUDIES := exponents published lower_bounds bands illustrations worst_cases $(if $(DATA),losses matched)

.PHONY: demo test suite check lint docs quotes lowest newest theory bench figures gallery paper

demo: $(VENV)/.plain
	$(BIN)/kdecore demo --out out/demo

# The site takes one core, so it is built while the tests run.
test: lint
	$(MAKE) --jobs 2 docs suite

suite: $(VENV)/.dev
	$(PYTEST)

check: lint
	$(PYTEST) -m "not slow"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The site runs the tutorials and the examples. The tests run the other pages.
docs: $(VENV)/.dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs out/site

quotes: $(VENV)/.dev
	$(BIN)/python -m docs.tools.quotes

# Each direct dependency at the lowest version that pyproject.toml allows.
lowest: $(LOWEST)/.installed
	$(MAKE) --jobs 2 --assume-old=$(LOWEST)/.dev VENV=$(LOWEST) docs suite

# The lowest Matplotlib calls names that pyparsing 3.3 warns of, and some tests allow no warning.
$(LOWEST)/.installed: pyproject.toml | $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--editable ".[dev]" "pyparsing==3.2.*"
	touch $@

# The newest Python that conda-forge has. Remove its folder to look for a newer one.
newest: $(NEWEST)/conda-meta/history
	$(MAKE) VENV=$(NEWEST) suite

$(NEWEST)/conda-meta/history:
	$(CONDA) create --quiet --yes --prefix "$(abspath $(NEWEST))" --override-channels --channel conda-forge python pip

theory: $(VENV)/.dev
	$(BIN)/pytest -q theory_checks --claims-minutes $(MINUTES) --claims-ledger $(LEDGER)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(WITH_DATA)

figures: $(VENV)/.plain
	$(BIN)/python -m paper_figs

gallery: $(VENV)/.plain
	$(BIN)/python -m paper_figs --previews docs/images

# A study that misses a check is still drawn, and then fails the target.
paper: $(VENV)/.plain
	$(BIN)/python -m simulations $(STUDIES) --out simulations/results $(WITH_DATA); \
	status=$$?; $(BIN)/python -m paper_figs && exit $$status

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
