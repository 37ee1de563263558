PYTHON ?= python3
BIN := .venv/bin
PIPELINE := tests/cli $(filter-out %/test_ray_train.py,$(wildcard tests/pipeline/test_*.py))

.PHONY: demo test test-pipeline test-rest faults test-slow lint setup

demo: setup
	$(BIN)/vad demo

# In two halves that take about as long, since Ray's tests spend much of their time waiting.
test: setup
	$(MAKE) -j2 test-pipeline test-rest

test-pipeline: setup
	$(BIN)/pytest $(PIPELINE)

test-rest: setup
	$(BIN)/pytest $(addprefix --ignore=,$(PIPELINE))

faults: setup
	$(BIN)/pytest tests/faults -m ''

test-slow: setup
	$(BIN)/pytest --ignore=tests/faults -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vad needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@
