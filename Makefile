# The project's commands. Each does its own set-up; README.md says what they are for.
.PHONY: all demo test python test-python lint bench gpu-kit gpu-report packages

JOBS ?= $(shell nproc)
BIN := .venv/bin
SOURCES = $(shell find api bench examples kernels layers nets runtime tests tools -type f -regex '.*\.\(c\|h\|cpp\|cu\|cuh\)')
# The Python package compiles the library again. The cache makes that free, if both call the compiler by the same name.
export CXX
export CMAKE_CXX_COMPILER_LAUNCHER = $(shell command -v ccache)
export CMAKE_CUDA_COMPILER_LAUNCHER = $(CMAKE_CXX_COMPILER_LAUNCHER)
export CMAKE_ARGS

all: build/CMakeCache.txt
	cmake --build build -j $(JOBS) --target warpsight warpsight-cli

packages:
	@tools/setup/install-packages.sh build

build/CMakeCache.txt: | packages
	cmake --preset default $(CMAKE_ARGS) || { rm -f $@; exit 1; }

demo: all
	tools/demo/read.sh
	@tools/setup/install-packages.sh demo
	tools/demo/demo.sh "$$PHOTOS"

test: build/CMakeCache.txt
	cmake --build build -j $(JOBS)
	ctest --test-dir build -j $(JOBS) --output-on-failure $(if $(SLOW),-C slow)

.venv/requirements-dev.txt: requirements-dev.txt
	@tools/setup/install-packages.sh python
	python3 -m venv .venv
	$(BIN)/pip install --quiet -r $<
	cp $< $@

python: all .venv/requirements-dev.txt
	$(BIN)/pip install --quiet --no-build-isolation --no-deps --force-reinstall .

test-python: python
	cmake --build build -j $(JOBS) --target example-search warpsight-simt-tests
	$(BIN)/pytest

lint: build/CMakeCache.txt .venv/requirements-dev.txt
	@tools/setup/install-packages.sh lint
	@clang-format --dry-run --Werror $(SOURCES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python tools/lint/includes.py
	$(BIN)/python tools/lint/tidy.py --jobs $(JOBS)

bench: python
	cmake --build build -j $(JOBS) --target benchmarks
	$(BIN)/python bench/report.py --compile --only "$(ONLY)" --json build/bench.json

gpu-kit: packages
	tools/setup/gpu-kit.sh build/gpu-kit

# With the machine's own Python, which has PyTorch. DEVICE=cpu is a dry run.
gpu-report:
	$(or $(PYTHON),python3) bench/gpu_report.py --only "$(ONLY)" --device $(or $(DEVICE),cuda) --output "$(or $(REPORT),build/gpu-report)"
