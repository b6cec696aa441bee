# Shortcuts over the CMake presets. Each target installs what it lacks, and says so.
VENV ?= build/venv
CONFORMANCE ?= ../shared/conformance
CMAKE_FLAGS ?=
PYTHON := $(VENV)/bin/python
JOBS := $(shell nproc)
CXX_FILES = $(shell find src tests examples tools -name '*.cc' -o -name '*.h')

.PHONY: all demo test test-all lint format conformance sanitizers configure test-tools peers clean

all: configure
	cmake --build --preset release -j $(JOBS) --target headrace headrace_cli

demo: all
	build/bin/headrace run examples/penguins/model --csv examples/penguins/data.csv --keep species,island \
	  -o build/predictions.csv
	@head -n 6 build/predictions.csv
	@echo "... and so on, in build/predictions.csv"

test: configure test-tools
	cmake --build --preset release -j $(JOBS)
	ctest --test-dir build --output-on-failure
	$(PYTHON) -m pytest -q -n $(JOBS)

test-all: test lint conformance sanitizers
	$(PYTHON) -m pytest -q -n $(JOBS) -m slow
	@command -v mvn >/dev/null || echo default-jdk-headless maven | xargs -n 1 | scripts/install-packages -
	tests/java/run

lint: all test-tools
	cmake --build --preset release -j $(JOBS)
	clang-format-19 --dry-run --Werror $(CXX_FILES)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	$(PYTHON) scripts/check_layers.py
	$(PYTHON) scripts/tidy.py build

format: test-tools
	clang-format-19 -i $(CXX_FILES)
	$(PYTHON) -m ruff format

# The cases are other people's data and are kept outside the project. The rate in the file may only rise.
conformance: all test-tools
ifneq ($(wildcard $(CONFORMANCE)/run),)
	$(PYTHON) $(CONFORMANCE)/run --library build/lib/libheadrace.so --at-least $(shell cat tests/conformance-rate.txt)
else
	@echo "There are no conformance cases in $(CONFORMANCE), so none are run."
endif

sanitizers: configure
	for preset in asan tsan; do \
	  cmake --preset $$preset && cmake --build --preset $$preset -j $(JOBS) --target headrace_tests && \
	  build/$$preset/bin/headrace_tests --gtest_brief=1 || exit 1; \
	done

configure:
	@scripts/install-packages scripts/packages.txt
	@cmake --preset release --log-level=WARNING $(CMAKE_FLAGS) >/dev/null

test-tools: $(VENV)/tests.stamp
	@scripts/install-packages scripts/test-packages.txt

peers: test-tools $(VENV)/bench.stamp

$(VENV)/%.stamp: %/requirements.txt
	@scripts/install-packages scripts/test-packages.txt
	@echo "Installing $< into $(VENV)"
	test -x $(PYTHON) || python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --no-compile -r tests/requirements.txt -r $<
	@# Its own requirement is the GPU build of TensorFlow.
	$(PYTHON) -m pip install --quiet --no-compile --no-deps tf-keras==2.22.0
	touch $@

clean:
	rm -rf build
