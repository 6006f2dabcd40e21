PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/pytest -n 2 --dist worksteal

.PHONY: run test slow-test install benchmark experiments h100

run: install
	$(BIN)/jaxmsg train reaching-goals --seeds 8

test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST) -m 'not slow'

slow-test: .venv/has-dev
	$(PYTEST) -m slow

benchmark: .venv/has-bench
	$(BIN)/python benchmarks/speed.py

experiments: .venv/has-dev
	$(BIN)/python experiments/run.py

h100: .venv-h100/has-compiler
	.venv-h100/bin/python benchmarks/h100.py

install: .venv/has-jaxmsg

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jaxmsg needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-jaxmsg: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# Tests use the versions in constraints.txt, so that a new release of a tool cannot fail them.
.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/has-bench: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[bench]'
	touch $@

# Apart from .venv, where CUDA's plugin would look for a card at every start.
.venv-h100/has-compiler: pyproject.toml
	$(PYTHON) -m venv .venv-h100
	.venv-h100/bin/python -m pip install --quiet --editable '.[h100]'
	touch $@
