PYTHON ?= python3
VENV ?= .venv
PYTEST ?= pytest
CONDA = micromamba create --yes --quiet --override-channels --channel conda-forge
# The checks start hundreds of processes, and each would compile the package and pytest's plugins anew.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test lint lint-workflows coverage test-integrations test-lowest test-package oracle bench

demo: $(VENV)/.ready
	sh examples/demo.sh

test: $(VENV)/.ready
	$(VENV)/bin/$(PYTEST) --prefix-snapshot -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-logo

lint-workflows: .tools/actionlint
	.tools/actionlint/bin/actionlint
	awk '/^```/ { file = "" } file { print > file } /^```yaml/ { file = ".tools/recipe-" ++count ".yml" }' docs/ci.md
	.tools/actionlint/bin/actionlint .tools/recipe-*.yml

coverage: $(VENV)/.ready
	$(VENV)/bin/coverage erase
	$(MAKE) test PYTEST="coverage run -m pytest"
	$(VENV)/bin/coverage combine -q
	$(VENV)/bin/coverage report

test-integrations:
	tests/integrations/run

# The lowest version of each direct dependency that pyproject.toml allows. Some of them need the oldest Python too.
test-lowest:
	$(MAKE) test VENV=.venv-lowest RESOLUTION=lowest-direct

test-package: $(VENV)/.ready
	PYTHON=$(PYTHON) sh tests/package.sh

oracle: $(VENV)/.ready
	oracle/run

bench: $(VENV)/.ready
	benchmarks/run

.tools/actionlint:
	$(CONDA) --prefix $(abspath $@) actionlint

.tools/python3.%:
	$(CONDA) --prefix $(abspath $@) python=3.$*

$(VENV)/.ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV) --compile-bytecode --resolution $(or $(RESOLUTION),highest) \
		--editable '.[all]' --group dev
	touch $@
