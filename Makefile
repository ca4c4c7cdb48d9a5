PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test lint openapi bench faults

run: .venv/installed
	$(BIN)/lowdim serve $(ARGS)

# The tests start hundreds of processes, and where Python writes no bytecode each would compile the source again.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q service
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: .venv/installed
	$(BIN)/lowdim openapi > openapi/openapi.json

# The solvers are also timed outside a worker, so every side gets the BLAS setting that workers have.
bench: .venv/installed-dev
	OPENBLAS_THREAD_TIMEOUT=20 $(BIN)/python -m benchmarks $(ARGS)

faults: .venv/installed-dev
	$(BIN)/python -m tests.faults $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed
