# Sets up, builds and checks ccv on Debian 12. Elsewhere, use CMake directly.

BUILD := build
CMAKE_FLAGS ?=
SEED ?= $(shell date +%s)
VENV := $(BUILD)/venv
NINJA := ninja -C $(BUILD) -j $(shell nproc)
BENCHMARK := PYTHONPATH=utils $(VENV)/bin/python -m benchmark
CONDA_INSTALL := $(VENV)/bin/python utils/install_conda.py
SYSROOT := $(BUILD)/sysroot
MACHINE := $(shell uname -m)

.PHONY: run test test-native test-python test-oldest-hosts test-random asan tsan fuzz wheel \
  benchmark gpu-check cuda-tools lint format reference build setup clean
.NOTPARALLEL:

run: build
	$(BUILD)/bin/ccv-run fixtures/conformance.json

test: test-native test-python

# CMake looks for the cross compiler, so it runs again once that is there.
test-native: setup $(BUILD)/build.ninja
	@utils/install-packages.sh test
	cmake $(BUILD) >/dev/null
	$(NINJA) check-ccv

test-python: wheel $(BUILD)/python-3.10/ready $(BUILD)/python-3.15/ready
	$(NINJA) CCVCUDASimulator
	CCV_BUILD_DIR=$(abspath $(BUILD)) $(VENV)/bin/pytest --quiet --numprocesses=auto

test-oldest-hosts: wheel $(BUILD)/oldest-hosts/ready
	$(BUILD)/oldest-hosts/bin/pip install --quiet --no-deps --force-reinstall \
	  $(BUILD)/dist/*.whl
	cd python/tests && $(abspath $(BUILD))/oldest-hosts/bin/pytest --quiet \
	  --numprocesses=auto test_torch*.py test_compat.py test_vllm*.py test_distributed.py \
	  test_transformers.py test_onnxruntime*.py

# Builds the wheel, and installs it for the tests.
wheel: setup $(BUILD)/build.ninja $(VENV)/ready $(SYSROOT)/ready
	rm -rf $(BUILD)/dist $(BUILD)/unaudited
	CCV_SYSROOT=$(abspath $(SYSROOT)) $(VENV)/bin/pip wheel --quiet \
	  --no-build-isolation --no-deps -w $(BUILD)/unaudited .
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair \
	  --plat=manylinux_2_28_$(MACHINE) -w $(BUILD)/dist $(BUILD)/unaudited/*.whl
	$(VENV)/bin/pip install --quiet --no-deps --force-reinstall $(BUILD)/dist/*.whl

benchmark: wheel
	$(BENCHMARK).peers $(BUILD)/benchmark
	$(BENCHMARK).fused
	$(BENCHMARK).backward
	$(BENCHMARK).scaling
	$(BENCHMARK).sweep
	$(BENCHMARK).variants
	$(BENCHMARK).overhead
	$(BENCHMARK).hosts
	$(BENCHMARK).model
	$(BENCHMARK).programs

# Each CPU runs 300 kernels with 12 calls for each, and 300 schedules with 8.
# Then all share 300 whole programs, and 300 fused ones.
test-random: build wheel
	seq $(shell nproc) | xargs -P 0 -I {} sh -c 'CCV_RANDOM_SEED=$$(($(SEED) + {})) \
	  CCV_RANDOM_KERNELS=300 LD_LIBRARY_PATH=$(BUILD)/test/cuda-sim \
	  $(BUILD)/test/Unit/CCVUnitTests --gtest_brief=1 --gtest_filter="Property.*:AnySchedule.*:Gates.Give*/Tuned:RandomGradients.*"'
	CCV_RANDOM_SEED=$(SEED) CCV_RANDOM_PROGRAMS=300 CCV_BUILD_DIR=$(abspath $(BUILD)) \
	  $(VENV)/bin/pytest --quiet --numprocesses=auto python/tests/test_random_*.py

asan tsan fuzz: setup
	utils/sanitize.sh $@

gpu-check: wheel
	$(NINJA) unit-tests
	test/gpu-check/pack.sh $(BUILD)

# NVIDIA's own packages, for the tests that assemble the PTX.
cuda-tools: setup
	python3 -m venv $(BUILD)/cuda-tools
	$(BUILD)/cuda-tools/bin/pip install --quiet 'nvidia-cuda-nvcc==13.2.*' \
	  'nvidia-cuda-cuobjdump==13.2.*' 'nvidia-cuda-nvdisasm==13.2.*'

lint: build wheel
	$(NINJA) lint-headers
	utils/lint.sh $(BUILD)

format: $(VENV)/ready
	utils/lint.sh --fix $(BUILD)

reference: setup
	utils/write-reference.sh /usr/lib/llvm-22 docs/reference

build: setup $(BUILD)/build.ninja
	$(NINJA)

setup:
	@utils/install-packages.sh build

$(BUILD)/build.ninja:
	cmake -S . -B $(BUILD) -G Ninja \
	  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
	  '-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_BASEDIR=$(CURDIR);ccache' \
	  $(foreach kind,EXE MODULE SHARED,-DCMAKE_$(kind)_LINKER_FLAGS=-fuse-ld=lld) \
	  $(CMAKE_FLAGS)

$(VENV)/ready: python/requirements.txt | setup
	@echo "Installing python/requirements.txt into $(VENV). PyTorch is large."
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile -r $<
	touch $@

$(BUILD)/oldest-hosts/ready: python/oldest-requirements.txt | setup
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile -r $<
	touch $@

# The oldest libraries that manylinux_2_28 allows.
$(SYSROOT)/ready: | $(VENV)/ready
	$(CONDA_INSTALL) $(@D) sysroot_linux-$(MACHINE:x86_%=%)=2.28 libgcc-ng=7.5 \
	  libstdcxx-ng=7.5 zlib=1.3 zstd-static=1.5
	touch $@

# Other Pythons, for the tests that install ccv.
$(BUILD)/python-%/ready: | $(VENV)/ready
	$(CONDA_INSTALL) $(@D) python=$*
	touch $@

clean:
	rm -rf $(BUILD) build-*
