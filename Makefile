PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
# Python compiles, once, the few installed modules that are imported. pip would compile them all.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := install --quiet --no-compile

SET ?= visible

.PHONY: repro test quick lint halmstad

repro: .venv/.installed
	.venv/bin/dvc repro

test: .venv/.installed .venv/datumaro/.installed .venv/scan/.installed
	.venv/bin/pytest -n auto --maxprocesses 4 --dist worksteal

quick: .venv/.installed
	.venv/bin/pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow"

lint: .venv/.installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# HALMSTAD=path uses a local copy. docs/benchmarks.md lists the other values of SET.
halmstad: .venv/.installed
	.venv/bin/python benchmarks/halmstad.py $(SET) $(if $(ONLY),--only $(ONLY)) $(if $(HALMSTAD),--source "$$HALMSTAD")

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | .venv/bin/pip
	.venv/bin/pip $(INSTALL) --constraint constraints.txt --editable ".[dev]"
	touch $@

# CVAT's importer, for the tests of exports. It needs an older OpenCV than ours, so it stands apart.
.venv/datumaro/.installed: | .venv/bin/pip
	$(PYTHON) -m venv .venv/datumaro
	.venv/datumaro/bin/pip $(INSTALL) datumaro==1.13.12
	touch $@

# The scan-only package on its own, as its users have it.
.venv/scan/.installed: packaging/scan/pyproject.toml constraints.txt | .venv/bin/pip
	$(PYTHON) -m venv --clear .venv/scan
	.venv/scan/bin/pip $(INSTALL) --constraint constraints.txt ./packaging/scan
	touch $@
