# `make demo` and `make test` each do all their own set-up, into .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
MESA := libegl1 libgl1-mesa-dri libopengl0
DEMO_MODEL := hf:HuggingFaceTB/SmolLM2-360M-Instruct

.PHONY: demo test lint browser renderer constraints

demo: .venv/installed
	$(BIN)/rungwise run harp --source sample --model $(DEMO_MODEL)

test: lint browser renderer
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy rungwise
	$(BIN)/lint-imports

# The browser tests use the Chromium on PATH, and say that they skip where there is none.
browser:
	@command -v chromium >/dev/null || ! command -v apt-get >/dev/null || [ "$$(id -u)" != 0 ] \
		|| (apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium)

# The simulator's cameras need OpenGL. Where no back end works, this installs Mesa's software one.
renderer: .venv/installed
	@$(BIN)/python -c 'from rungwise.sim.backend import rendering_context as r; r()' 2>/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq \
			&& DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(MESA); } \
		|| echo "Cameras will not work. On Debian or Ubuntu: sudo apt-get install $(MESA)"

# Pins what is in .venv now. Run it after changing the dependencies in pyproject.toml.
constraints: .venv/installed-dev
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip | sed 's/+cpu$$//' > constraints.txt

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rungwise needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@
