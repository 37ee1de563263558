PYTHON ?= python3
BIN := .venv/bin
PIP ?= $(BIN)/python -m pip
TRAINING := tests/pipeline/test_ray_train.py
FAULTS := tests/faults $(TRAINING)
PIPELINE := $(filter-out $(TRAINING) %/test_recorder_files.py,$(wildcard tests/pipeline/test_*.py))

.PHONY: demo test test-pipeline test-rest faults quick-faults test-slow lint setup lock

# The tests start hundreds of Pythons, each of which would otherwise compile torch and Ray anew.
unexport PYTHONDONTWRITEBYTECODE

demo: setup
	$(BIN)/vad demo

# In two halves that take about as long, since Ray's tests spend much of their time waiting.
test: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(MAKE) -j2 test-pipeline test-rest

test-pipeline: setup
	$(BIN)/pytest $(PIPELINE)

test-rest: setup
	$(BIN)/pytest $(addprefix --ignore=,$(PIPELINE) $(FAULTS))

faults: setup
	$(BIN)/pytest $(FAULTS) -m ''

quick-faults: setup
	$(BIN)/pytest $(FAULTS)

test-slow: setup
	$(BIN)/pytest $(addprefix --ignore=,$(FAULTS)) -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

# With uv, `make PIP="uv pip"` is several times faster.
.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(PIP) install --quiet --upgrade pip
	$(PIP) install --constraint requirements.lock --editable '.[dev]'
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "vad needs Python 3.11 to 3.14: try make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

# Follows a change to pyproject.toml, and keeps the other versions. To take newer ones as well:
#   make lock OPTIONS=--upgrade, or OPTIONS="--upgrade-package av"
lock: | $(BIN)/pip
	$(PIP) install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra cluster --extra dev --quiet --no-annotate \
		--universal --python-version 3.11 --fork-strategy fewest \
		--custom-compile-command 'make lock' --output-file requirements.lock $(OPTIONS)
