# A short front for CMake. Each target installs what it lacks, and says so. docs/testing.md has the details.
BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)

PYTHON := $(CURDIR)/.venv/bin/python3
CONFIGURE = cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) $(CMAKE_FLAGS)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all demo install test test-gpu test-frameworks test-address test-thread lint clean build-tools test-tools

all: build-tools
	$(CONFIGURE) -DTILEMM_TESTS=OFF
	$(COMPILE)

demo: all
	$(BUILD)/bin/tilemm devices
	$(BUILD)/bin/tilemm bench --type f32 --shape 2048x2048x2048

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

test: test-tools
	$(CONFIGURE) -DTILEMM_TESTS=ON -DTILEMM_TEST_PYTHON=$(PYTHON) -DTILEMM_PYTHON=AUTO -DPython_EXECUTABLE=$(PYTHON)
	$(COMPILE)
	$(PYTHON) scripts/run_tests.py $(BUILD) --parallel $(JOBS)

# Needs only the build's tools. Fails, where `make test` skips, if there is no CUDA device.
test-gpu: build-tools
	$(CONFIGURE) -DTILEMM_TESTS=ON
	$(COMPILE)
	$(BUILD)/bin/tilemm_conformance --device cuda --case odd_strides
	cd $(BUILD) && ctest --output-on-failure --label-regex gpu

# PyTorch, Transformers and JAX are large, so they get an environment and a target of their own.
test-frameworks: test-tools
	@scripts/install-frameworks.sh
	$(CONFIGURE) -DTILEMM_TESTS=ON -DTILEMM_TEST_PYTHON=$(PYTHON) -DTILEMM_PYTHON=AUTO -DPython_EXECUTABLE=$(PYTHON)
	$(COMPILE) --target tilemm_python
	$(PYTHON) scripts/run_tests.py $(BUILD) --build-config frameworks --tests-regex '^frameworks$$'

# The C tests once more under ASan and UBSan, and those with threads under TSan, in builds without nvcc or OpenCL.
test-address: test-tools
	scripts/sanitize.sh $(BUILD)-address address,undefined all --label-exclude 'gpu|pytest|slow'

test-thread: test-tools
	scripts/sanitize.sh $(BUILD)-thread thread 'tilemm_conformance core_staging' \
	    --tests-regex '^(conformance_cpu_threads|core_staging)$$'

lint: test-tools
	@scripts/install-packages.sh scripts/lint-packages.txt
	@scripts/install-python-packages.sh scripts/lint-requirements.txt
	$(CONFIGURE) -DTILEMM_TESTS=ON
	$(COMPILE)
	scripts/lint.sh $(BUILD)

clean:
	rm -rf $(BUILD)

build-tools:
	@scripts/install-packages.sh scripts/build-packages.txt

test-tools:
	@scripts/install-packages.sh scripts/build-packages.txt tests/packages.txt
	@scripts/install-python-packages.sh tests/requirements.txt
