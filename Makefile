# Each target installs what it lacks and then hands over to CMake. See docs/building.md.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600

CONFIGURE = cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) $(CMAKE_FLAGS)
VENV = $(abspath $(BUILD))/python/venv
CONFIGURE_WITH_TESTS = scripts/python-env $(VENV) && \
  $(CONFIGURE) -DSNAPFIT_BUILD_TESTS=ON -DSNAPFIT_PYTHON=ON -DPython_EXECUTABLE=$(VENV)/bin/python
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all demo test lint fuzz format clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	$(CONFIGURE) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-DSNAPFIT_BUILD_TESTS=OFF)
	$(COMPILE) --target snapfit_cli snapfit_shared

demo: all
	@scripts/install-packages demo
	@scripts/demo $(BUILD)

test:
	@scripts/install-packages build test
	$(CONFIGURE_WITH_TESTS)
	$(COMPILE)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error --timeout 600

lint:
	@scripts/install-packages build test lint
	$(CONFIGURE_WITH_TESTS)
	$(COMPILE)
	scripts/lint $(BUILD) $(JOBS)

fuzz:
	@scripts/install-packages build test fuzz
	scripts/fuzz $(FUZZ_SECONDS)

format:
	@scripts/install-packages lint
	scripts/lint --format $(BUILD)

clean:
	rm -rf $(BUILD)
