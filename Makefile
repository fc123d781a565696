PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

BAND ?= visible

.PHONY: repro test lint halmstad

repro: .venv/.installed
	.venv/bin/dvc repro

test: .venv/.installed
	.venv/bin/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# HALMSTAD=path uses a local copy. BAND=infrared takes the thermal clips.
halmstad: .venv/.installed
	.venv/bin/python benchmarks/halmstad.py $(BAND) $(if $(HALMSTAD),--source "$$HALMSTAD")

.venv/.installed: pyproject.toml constraints.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
