# Each target makes .venv on first use. Only make and Python 3.11 to 3.14 are needed: the pins have no wheels for others.

IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))'
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python3.14 python; do \
	$$python $(IS_SUPPORTED) 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
# Compiling every module is half of an install. Python compiles those that it imports, unless it may write no bytecode.
PIP_FLAGS := --quiet --disable-pip-version-check $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile)
INSTALL := $(BIN)/python -m pip install $(PIP_FLAGS) --constraint constraints.txt --editable
# A first install that fails leaves no .venv, or the next try would keep its Python.
START_OVER := { test -e .venv/installed || rm -rf .venv; exit 1; }
# pip compiles no editable package, and where Python may not write bytecode, each process would do it afresh.
COMPILE := $(BIN)/python -m compileall -q covey router workers agents store migrations toolkit core
# Passed through the environment, so that a file's name needs no quoting here.
export PHOTO

.PHONY: install demo downloads test test-full coverage drill bench lint constraints
.NOTPARALLEL:

install: .venv/installed

demo: downloads .venv/installed
	@$(BIN)/python examples/demo.py

downloads:
	@echo "On its first run this downloads, and then keeps:"
	@echo "  - Python packages, into .venv: about 2 GB, or 6 GB where pip's build of torch includes CUDA"
	@echo "  - the models for routing, search, judging and photos, from the Hugging Face hub: about 2 GB if all are used"
	@echo "It calls no other service, and needs no key."

# A file's tests share their fleet, so each file stays with one process.
PYTEST := $(BIN)/python -m pytest --dist loadfile

test: .venv/installed-dev
	$(PYTEST) -n 3 -m "not full"

test-full: .venv/installed-dev
	$(PYTEST) -n 2 -m full -p tests.no_skips

# Branch coverage of the kernel, over all the tests and the fleets that they start.
coverage: export COVERAGE_FOLDER := $(CURDIR)/.venv/coverage
coverage: .venv/installed-dev
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest --dist loadfile -n 2
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report --skip-covered

drill: .venv/installed-dev
	$(BIN)/python benchmarks/drill.py

bench: .venv/installed-dev
	$(BIN)/python benchmarks/throughput.py --chart docs/throughput.svg

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what .venv holds now. A local tag, as in torch's +cpu, names a build that other machines do not have.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	@test -n "$(PYTHON)" && $(PYTHON) $(IS_SUPPORTED) \
		|| { echo "Covey needs Python 3.11 to 3.14. Install one, or name it: make PYTHON=..." >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Covey into .venv; the first time takes a few minutes."
	$(INSTALL) ".[vision]" || $(START_OVER)
	@$(COMPILE)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Covey and its test tools into .venv; the first time takes a few minutes."
	$(INSTALL) ".[vision,postgres,anthropic,dev]" || $(START_OVER)
	@$(COMPILE)
	@touch .venv/installed $@
