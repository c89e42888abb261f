PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

# Without cached bytecode, each test process would compile the backend and rewrite the test modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run install test test-quick lint bench

run: install
	$(BIN)/paretoboard serve

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/python -m compileall -q backend  # once, instead of in each test process
	$(BIN)/pytest --numprocesses=3 --dist=loadgroup --no-loadscope-reorder

test-quick: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 -m "not slow"

lint: .venv/installed-dev node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent check

# All suites take hours. `make bench SUITES="workbench"` runs some; see docs/benchmarks.md.
bench: .venv/installed-bench .venv-peer/installed
	$(BIN)/python -m benchmarks $(SUITES)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv; the first time takes a few minutes."
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev]'
	touch $@

.venv/installed-bench: .venv/installed
	$(PIP) --editable '.[dev,bench,mujoco,box2d,highway]'
	touch $@

# MORL-Baselines installs pygame, which overwrites MO-Gymnasium's pygame-ce, so it lives apart.
.venv-peer/installed:
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet --constraint constraints.txt 'morl-baselines[jax]==1.3.0' 'gymnasium[mujoco,box2d]'
	touch $@

node_modules: package-lock.json
	npm ci --silent
	touch $@
