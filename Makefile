# Unless PYTHON names one, scripts/install finds the version in .python-version.
PYTHON ?=
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready-$(shell cat .python-version)

.PHONY: demo install test test-slow test-reference lint benchmark no-python

demo: $(READY)
	$(BIN)/ddray demo

install: $(READY)

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test-slow: $(READY)
	$(BIN)/pytest -m slow

test-reference: $(READY)
	$(BIN)/pytest -m reference

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(READY)
	$(BIN)/python -m benchmarks

# An environment whose Python has been removed is out of date too.
$(READY): pyproject.toml constraints.txt $(if $(realpath $(BIN)/python),,no-python)
	@scripts/install "$(VENV)" "$(PYTHON)"
	@touch $@
