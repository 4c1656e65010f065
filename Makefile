PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e
# The tests start thousands of processes, and under PYTHONDONTWRITEBYTECODE each would compile the source.
PYTEST = $(BIN)/python -m compileall -q orchestrator && $(BIN)/python -m pytest -q -n auto

.PHONY: demo test test-slow test-real lint bench constraints

demo: $(VENV)/.has-test
	$(BIN)/modegate demo

test: $(VENV)/.has-test
	$(PYTEST) -m "not slow and not host and not service"

# Whole runs through real test runners and remotes, kills, and generated journeys.
test-slow: $(VENV)/.has-test
	$(PYTEST) -m "slow and not host and not service"

# Real agent hosts, PostgreSQL, a browser and other languages' tools. .ci/run installs them.
test-real: $(VENV)/.has-dev
	$(PYTEST) -m "host or service"

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-dev
	benchmarks/run $(BIN)/python

# Pins the versions that are installed now. Run it after changing a dependency.
constraints: $(VENV)/.has-dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
