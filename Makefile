PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

# Or every process that a test starts would compile what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint format sample install validate reproduce bench

# The sample model's attention fails, which is exit code 1. The saved report then shows that shap passes.
demo: $(READY)
	$(BIN)/auditor check sample_data/model.pt sample_data/data.jsonl --show-text || test $$? -eq 1
	$(BIN)/auditor report audit --require shap | grep '^PASS'

# A process to a core is quicker than threads, for models this small. tests/conftest.py orders the files.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

test: lint
	$(PYTEST)

test-slow: $(READY)
	$(PYTEST) -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

sample: $(READY)
	$(BIN)/python sample_data/build.py

validate: test-slow
	$(BIN)/python -m validation

reproduce: $(READY)
	$(BIN)/python -m reproduce $(if $(DATA),--data "$(DATA)") $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(ARGS)

install: $(READY)

# torch goes first and alone, so that no other package chooses its build.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(PIP_FLAGS) -c constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet $(PIP_FLAGS) -c constraints.txt -e '.[dev,lora,cluster]'
	touch $@
