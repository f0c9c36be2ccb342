PYTHON ?= python3
BIN = .venv/bin
PEERS = .venv-lightgbm-takt/ready .venv-ydf/ready .venv-onnxruntime/ready
ifeq ($(shell uname -m),x86_64)
PEERS += .venv-scikit-learn-intelex/ready
endif
# The first two variables slow NumPy on some machines, which would flatter us.
ONE_THREAD = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# A process for each core. Threads that spin while they wait would hold up the other processes.
PYTEST = OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -rs -n auto --dist worksteal

.PHONY: demo test test-lowest lint docs wheel bench calibrate

demo: .venv/has-base
	$(BIN)/shufflewise demo

test: .venv/has-dev
	$(PYTEST)

# Old libraries use what their newer neighbours have deprecated, which is no fault of ours.
test-lowest: BIN = .venv-lowest/bin
test-lowest: .venv-lowest/ready
	$(PYTEST) -W ignore::DeprecationWarning

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/has-dev
	$(BIN)/mkdocs build --strict

# Build the wheel, and run the demo from it in a clean environment away from this folder.
wheel: .venv/has-base
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/pip wheel -q --no-deps -w "$$away" .; \
	$(PYTHON) -m venv "$$away/env"; cd "$$away"; env/bin/pip install -q shufflewise-*.whl; \
	env/bin/shufflewise demo --report demo.html; test -s demo.html; test -e env/lib/*/site-packages/shufflewise/py.typed

bench: .venv/has-dev .venv/has-bench $(PEERS)
	$(ONE_THREAD) $(BIN)/python benchmarks/run.py $(ONLY)

calibrate: .venv/has-dev
	$(ONE_THREAD) $(BIN)/python benchmarks/calibration.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	touch $@

# Each `name>=version` in pyproject.toml becomes `name==version`.
.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install -q -e ".[dev]" \
		$$(grep -oE '[a-z][^" ]*>=[0-9.]+' pyproject.toml | sed 's/>=/==/')
	touch $@

.venv-onnxruntime/ready: ALSO = skl2onnx
.venv-ydf/ready: ALSO = lightgbm
.venv-%/ready:
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install -q $* $(ALSO) scikit-learn
	touch $@
