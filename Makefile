PYTHON ?= python3
BIN := .venv/bin

# The pinned versions need Python 3.11. On 3.10, pip chooses its own.
PINS = $(shell $(BIN)/python -c "import sys; print('-c constraints.txt' * (sys.version_info >= (3, 11)))")

.PHONY: run ui test lint constraints

run: .venv/installed
	$(BIN)/python run.py $(ARGS)

ui: .venv/installed
	$(BIN)/python run.py task=ui $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what .venv holds now. torch's build (+cpu, +cu130) is left to the machine.
constraints:
	{ echo "# The versions that were tested. Written by 'make constraints'."; \
	  $(BIN)/pip list --format=freeze --exclude dualjudge --exclude pip | sed 's/+.*//'; } > constraints.txt

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet $(PINS) --editable ".[local,launchers,dev]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
