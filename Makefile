# A thin front for CMake. Each target installs the packages it lacks.

BUILD ?= build
# Flags for CMake, such as -DSLUICE_CUDA=OFF. They are remembered for that build folder.
CMAKE_FLAGS ?=
# One architecture, as in `make ARCH=90`, builds quickest.
ARCH ?=
# Where `make install` puts it.
PREFIX ?= /usr/local
# For `make fuzz`: the seconds for each target, and which of them. By default all.
FUZZ_SECONDS ?= 30
TARGETS ?=
export PYTHON ?= /usr/bin/python3

arch_flag = $(if $(ARCH),-DCMAKE_CUDA_ARCHITECTURES=$(ARCH))
configure = cmake -S . -G Ninja --log-level=WARNING $(arch_flag) $(CMAKE_FLAGS)
with_python = -DSLUICE_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.cache/python/bin/python
# Runs the C++ test program that follows as two processes, each with half of the tests.
in_halves = seq 0 1 | xargs -P 2 -I % env GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=%

.PHONY: all install deb demo test-programs test test-quick test-wheel test-threads fuzz lint format docs clean

all:
	@tools/setup build
	$(configure) -B $(BUILD)
	cmake --build $(BUILD) --target sluice

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

deb: all
	@tools/setup deb
	cd $(BUILD) && cpack

demo: all
	@tools/scripts/demo $(BUILD)/sluice

test-programs:
	@tools/setup build deb test
	@tools/scripts/venv
	@tools/scripts/venv peers
	$(configure) -B $(BUILD) -DSLUICE_TESTS=ON $(with_python)
	cmake --build $(BUILD)

test: test-programs
	$(in_halves) $(BUILD)/sluice_tests --gtest_brief=1
	SLUICE_PROGRAM=$(BUILD)/sluice $(PYTHON) -m pytest -n 3

# Fewer random cases, and nothing that is slow or needs a GPU.
test-quick: test-programs
	$(in_halves) SLUICE_TEST_CASES=15 $(BUILD)/sluice_tests --gtest_brief=1 --gtest_filter='-*/gpu:*/hybrid'
	SLUICE_PROGRAM=$(BUILD)/sluice $(PYTHON) -m pytest -n 3 -m 'not slow and not gpu'

test-wheel:
	@tools/setup build test
	@tools/scripts/venv
	tools/scripts/try_wheel $(arch_flag) $(CMAKE_FLAGS)

test-threads:
	@tools/setup build test
	$(configure) -B build-tsan -DSLUICE_TESTS=ON -DSLUICE_CUDA=OFF -DSLUICE_SANITIZE=thread \
	  -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DSLUICE_UNITY=ON
	cmake --build build-tsan --target sluice_tests
	$(in_halves) SLUICE_TEST_CASES=10 TSAN_OPTIONS=halt_on_error=1 setarch -R build-tsan/sluice_tests --gtest_brief=1 \
	  --gtest_filter='-EdgeCase*:Fusion.M*:*Simd*' # slow there, and no other use of threads

fuzz:
	@tools/setup build test fuzz
	$(configure) -B build-fuzz -DCMAKE_CXX_COMPILER=clang++-19 -DSLUICE_FUZZ=ON -DSLUICE_CUDA=OFF \
	  -DSLUICE_SANITIZE=address,undefined -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DSLUICE_UNITY=ON
	cmake --build build-fuzz --target sluice-fuzz
	PYTHONPATH=tests/end_to_end/support $(PYTHON) tests/fuzz/run.py build-fuzz --seconds $(FUZZ_SECONDS) $(TARGETS)

lint:
	@tools/setup build test lint
	@tools/scripts/venv
	$(configure) -B build-lint -DSLUICE_TESTS=ON -DSLUICE_UNITY=OFF $(with_python)
	tools/scripts/lint build-lint

format:
	@tools/setup lint
	tools/scripts/lint --format

docs: all
	$(BUILD)/sluice stages --markdown > docs/reference.md

clean:
	rm -rf $(BUILD) build-tsan build-fuzz build-lint build-wheel
