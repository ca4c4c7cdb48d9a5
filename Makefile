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

# Numba has no wheels for Intel Macs, and h5py has none for Python 3.15. pip would try to compile them, and fail late.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("lowdim needs Python 3.11 to 3.14, and this is %d.%d. Name another, as in: make run PYTHON=python3.13" % sys.version_info[:2])'
	@$(PYTHON) -c 'import platform, sys; (sys.platform, platform.machine()) != ("darwin", "x86_64") or sys.exit("lowdim does not run on an Intel Mac, or on a Python built for one. Use: docker compose up")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed
