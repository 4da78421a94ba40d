# Every target does its own set-up, in .venv. All it needs is Python 3.11 or later and GCC or Clang.

PYTHON ?= python3
PYTHONS ?= python3.12 python3.13
WHEELS ?= 3.11 3.12 3.13 3.14 3.14t 3.15
VENV := .venv
PY := $(VENV)/bin/python
PIP := $(PY) -m pip --quiet --disable-pip-version-check
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
# Everything runs against the installed wheel, never against pkg/.
unexport PYTHONPATH

# Directories are listed too, so that removing a file rebuilds the wheel.
SOURCES := meson.build pyproject.toml $(shell find pkg codegen -name __pycache__ -prune -o ! -name '*.so' -print)

.PHONY: demo test test-slow test-onnx test-native test-peers test-torch test-packages test-pythons test-aarch64
.PHONY: sanitize fuzz limits beyond-memory growth lint bench report compare history docs site install clean
.PHONY: wheels test-windows check-macos
.NOTPARALLEL:
.PRECIOUS: $(VENV)/group-%

demo: install $(VENV)/group-demo
	$(PY) docs/examples/airports.py
	$(PY) docs/examples/flights.py

test: install $(VENV)/group-test
	$(PY) ci/check_wheel.py dist/*.whl
	$(PY) -m mypy.stubtest tyval._core --ignore-missing-stub --ignore-disjoint-bases
	$(PY) -m pytest -q -n auto
	$(PY) -m pytest -q -n auto --native tests/engine/test_random_*.py
	$(PY) ci/other_cpu_levels.py -q -n auto

test-slow: install $(VENV)/group-test
	$(PY) -m pytest -q -n auto -m slow

test-native: install $(VENV)/group-test
	$(PY) -m pytest -q -n auto --native

test-onnx: install $(VENV)/group-test
	$(PY) -m pytest -q -n auto -m slow -k onnx

test-peers: install $(VENV)/group-test $(VENV)/group-peers
	$(PY) tools/run_peer_suites.py

test-torch: install $(VENV)/group-torch
	$(PY) -m pytest -q tests/with_torch

sanitize: install $(VENV)/group-test
	ci/sanitize.sh -n auto $(TESTS)

FUZZ_SECONDS ?= 300
fuzz: install $(VENV)/group-fuzz
	ci/fuzz.sh $(FUZZ_SECONDS) $(TARGETS)

limits: install $(VENV)/group-test
	PYTHONPATH=tests $(PY) -m costly
	PYTHONPATH=tests $(PY) -m costly.kernels

beyond-memory: install $(VENV)/group-test
	$(PY) ci/beyond_memory.py

growth: install $(VENV)/group-test
	PYTHONPATH=tests $(PY) -m costly.growth

lint: $(VENV)/group-lint
	ci/lint.sh

bench: install $(VENV)/group-bench
	$(PY) -m asv_bench.table $(CASES)

report: install $(VENV)/group-bench
	$(PY) -m asv_bench.report $(GROUPS)

BASE ?= HEAD~1
compare: $(VENV)/group-bench
	cd asv_bench && asv machine --yes >/dev/null && asv continuous --bench '$(or $(CASES),.)' $(BASE) HEAD

COMMITS ?= HEAD~3..HEAD
history: $(VENV)/group-bench
	cd asv_bench && asv machine --yes >/dev/null
	cd asv_bench && asv run --show-stderr --skip-existing-successful --bench '$(or $(CASES),.)' '$(COMMITS)'; \
	status=$$? && asv publish && exit $$status

docs: install $(VENV)/group-test
	$(PY) tools/write_reference.py
	$(PY) tests/public_interface.py

site: $(VENV)/group-site
	$(PY) tools/write_site_source.py
	zensical build --strict --clean

test-packages: $(VENV)/group-build $(VENV)/group-packaging
	ci/packages.sh

test-pythons: install
	ci/pythons.sh $(PYTHONS)

test-aarch64: install
	ci/aarch64.sh

wheels: $(VENV)/group-packaging
	TESTS='$(TESTS)' ci/wheels.sh $(WHEELS)

test-windows: install $(VENV)/group-build $(VENV)/group-cross
	ci/windows.sh $(TESTS)

check-macos: $(VENV)/group-build $(VENV)/group-cross
	ci/macos.sh

install: $(VENV)/installed

clean:
	rm -rf $(VENV) build/wheel build/wheel-* dist wheelhouse

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tyval needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) install 'pip>=25.1'
	@touch $@

$(VENV)/group-%: pyproject.toml $(VENV)/created
	$(PIP) install --group $*
	@touch $@

$(VENV)/installed: $(VENV)/group-build $(SOURCES)
	@echo "Building the wheel. The first build takes a few minutes."
	@rm -f dist/tyval-*.whl
	$(PIP) wheel --no-deps --no-build-isolation --config-settings build-dir=build/wheel --wheel-dir dist .
	$(PIP) install --no-deps --force-reinstall dist/tyval-*.whl
	$(PIP) install dist/tyval-*.whl
	@touch $@
