PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-targets test-gpu lint bench

demo: $(VENV)/has-base
	$(BIN)/nearkin train iris --out $(VENV)/iris.knn

test: $(VENV)/has-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

# The search tests again, compiled for CPUs other than this one. Needs an x86 CPU with AVX2.
KERNEL_TESTS := tests/search/test_engines.py tests/search/test_pairwise.py
test-targets: $(VENV)/has-dev
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma $(BIN)/pytest -q -n 2 $(KERNEL_TESTS)
	NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES= $(BIN)/pytest -q -n 2 $(KERNEL_TESTS)

test-gpu: $(VENV)/has-dev $(VENV)/has-gpu
	$(BIN)/pytest -q tests/search/test_device.py

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SUITE is search, estimators, startup, accuracy, faces or scale. ARGS go to it.
SUITE ?= search
bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks.$(SUITE) $(ARGS)

EXTRAS_base :=
EXTRAS_dev := [dev,dask,faces,report]
EXTRAS_bench := [bench,dask,faces,report]
EXTRAS_gpu := [gpu]

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(EXTRAS_$*)"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
