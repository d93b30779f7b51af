PYTHON ?= python3
BIN := .venv/bin
# Where the demo's run goes. Run `make demo` again and it carries on from its last checkpoint.
DIR ?= runs/demo
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: demo test e2e chaos lint bench compare generated
.DELETE_ON_ERROR:

demo: .venv
	$(BIN)/larl run examples/demo.yaml --dir $(DIR)

test: .venv
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

e2e: .venv
	$(BIN)/pytest -o addopts=--import-mode=importlib tests/e2e

chaos: .venv
	$(BIN)/pytest -o addopts=--import-mode=importlib --capture=no tests/chaos

lint: .venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv
	set -e; for each in benchmarks/*.py; do $(BIN)/python $$each; done
	$(BIN)/python -m benchmarks.race

compare: .venv
	$(BIN)/python -m benchmarks.comparisons runs/comparisons

generated: .venv
	$(BIN)/python -m leanagentrl.spec.crd > crds/leanagentrljobs.yaml
	$(BIN)/python -m leanagentrl.spec.reference > docs/job.md

# The stamp is written last, so that an install that was cut short is done again.
.PHONY: .venv
.venv: .venv/installed
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
