PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick coverage lint docs

demo: .venv/.core
	$(BIN)/deadreckon demo

test: .venv/.test
	$(BIN)/pytest -q -n 2 --dist loadfile

quick: .venv/.test
	$(BIN)/pytest -q -n 2 --dist loadfile --quick

coverage: .venv/.test
	$(BIN)/pytest -q -n 2 --dist loadfile --cov --cov-report=term --cov-report=html

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.test
	$(BIN)/python tools/generate.py
	$(BIN)/mkdocs build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[test,lint]"
	touch $@ .venv/.core
