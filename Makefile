PYTHON ?= python3
BIN := .venv/bin
WITH_RAY := tests/cli tests/pipeline

.PHONY: demo test test-with-ray test-without-ray faults packaging lint setup

demo: setup
	$(BIN)/vad demo

# Ray's tests spend much of their time waiting, so the others run beside them.
test: setup
	$(MAKE) -j2 test-with-ray test-without-ray

test-with-ray: setup
	$(BIN)/pytest $(WITH_RAY)

test-without-ray: setup
	$(BIN)/pytest $(addprefix --ignore=,$(WITH_RAY))

faults: setup
	$(BIN)/pytest tests/faults -m ''

packaging: setup
	$(BIN)/pytest tests/test_packaging.py -m ''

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
