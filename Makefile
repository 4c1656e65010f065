PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e

.PHONY: demo test test-real lint bench constraints

demo: $(VENV)/.has-test
	$(BIN)/modegate demo

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto

# Real agent hosts, PostgreSQL, a browser and other languages' tools. .ci/run installs them.
test-real: $(VENV)/.has-dev
	$(BIN)/python -m pytest -q -n auto -m "host or service"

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
