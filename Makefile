PYTHON ?= python3
BIN := .venv/bin
# mypy and import-linter cannot follow setup.py's folder mapping, so they read this tree of links.
TREE ?= build/tree

.PHONY: chromium demo test lint types tree

demo: .venv/installed
	$(BIN)/corrobot demo

test: lint types .tools/opensearch/installed chromium
	$(BIN)/pytest

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: .venv/developing tree
	MYPYPATH=$(TREE) $(BIN)/mypy -p corrobot
	PYTHONPATH=$(TREE) $(BIN)/lint-imports --no-cache

tree:
	@rm -rf $(TREE) && mkdir -p $(TREE)/corrobot
	@ln -s $(abspath $(filter-out %/__pycache__,$(wildcard plugin/*)) collectors dashboards detector zeek_scripts) $(TREE)/corrobot

.venv/installed: pyproject.toml setup.py
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements-dev.txt -e .
	touch $@

.venv/developing: .venv/installed requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)

.tools/opensearch/installed:
	@test -n "$(CONDA)" || { echo "The tests run a real OpenSearch from conda-forge. Install micromamba, mamba or conda (none needs root)."; exit 1; }
	rm -rf $(@D)
	$(CONDA) create -y -q -p $(abspath $(@D)) --override-channels -c conda-forge opensearch=3.5
	mkdir -p $(@D)/libexec/opensearch/plugins
	touch $@

# The report's tests drive a real browser. CHROMIUM may name one that is not on PATH.
chromium:
	@test -n "$(CHROMIUM)" || { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null \
		|| { test "$$(id -u)" = 0 && apt-get update -q && apt-get install -y -q chromium; } \
		|| { echo "The report's tests need Chromium. Install it (Debian: sudo apt-get install chromium)."; exit 1; }
