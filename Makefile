PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-system lint

demo: .venv/.installed
	$(BIN)/pricepilot demo

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 -m "not system"

test-system: .venv/.installed-dev
	$(BIN)/pytest -n 2 -m system

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/.installed
