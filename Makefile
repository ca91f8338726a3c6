# Sets up, builds and checks ccv on Debian 12. Elsewhere, use CMake directly.

BUILD := build
CMAKE_FLAGS ?=
PEERS_FLAGS ?=
SEED ?= $(shell date +%s)
VENV := $(BUILD)/venv
NINJA := ninja -C $(BUILD) -j $(shell nproc)
LIT := /usr/lib/llvm-22/bin/lit --succinct --verbose $(BUILD)/test
export CCV_BUILD_DIR := $(abspath $(BUILD))
export PIP_ROOT_USER_ACTION := ignore
PYTEST := -m pytest --quiet --numprocesses=auto
PEERS := $(BUILD)/peers
BENCHMARK := PYTHONPATH=utils:$(PEERS)/python $(BUILD)/newest/bin/python -m benchmark
CONDA_INSTALL := $(BUILD)/rattler/bin/python utils/install_conda.py
SYSROOT := $(BUILD)/sysroot
ONNXRUNTIME := $(BUILD)/onnxruntime
# CMake looks for optional packages, so it runs again once they are there.
RECONFIGURE := cmake $(BUILD) -DONNXRUNTIME_ROOT=$(abspath $(ONNXRUNTIME)) >/dev/null
MACHINE := $(shell uname -m)
NATIVE_SOURCES := CMakeLists.txt pyproject.toml python/CMakeLists.txt \
  $(shell find cmake include lib python/native tools -type f)

.PHONY: run check test test-native test-python test-wheel test-release test-random \
  test-vllm asan tsan fuzz package wheel benchmark benchmark-peers gpu-check cuda-tools \
  lint format reference build test-build setup clean
.NOTPARALLEL:

run: setup $(BUILD)/build.ninja
	$(NINJA) ccv-run
	$(BUILD)/bin/ccv-run fixtures/conformance.json

check: test-build package
	$(LIT) --param=quick
	$(VENV)/bin/python $(PYTEST) -m 'not (slow or wheel or release)'

test: test-native test-wheel test-python

test-native: test-build
	$(LIT)

test-python: test-build package
	$(VENV)/bin/python $(PYTEST) -m 'not (wheel or release)'

test-wheel: wheel
	$(VENV)/bin/python $(PYTEST) -m 'wheel and not release'

test-release: test-build wheel-oldest wheel-newest $(BUILD)/python-3.10/ready \
    $(BUILD)/python-3.15/ready
	$(VENV)/bin/python $(PYTEST) -m release
	cd python/tests && for hosts in oldest newest; do \
	  $(CCV_BUILD_DIR)/$$hosts/bin/python $(PYTEST) test_torch*.py test_compat*.py \
	    test_vllm*.py test_distributed.py test_transformers*.py test_onnxruntime*.py \
	  || exit; done

test-vllm: wheel-vllm
	$(BUILD)/vllm/bin/python -m pytest --quiet python/tests/check_vllm_layers.py

# The package's Python files become links, so that an edit needs no new wheel.
package: $(BUILD)/dist/installed
	@cp --recursive --symbolic-link --force $(abspath $(filter-out %/__pycache__, \
	  $(wildcard python/ccv/*))) $(VENV)/lib/python3.13/site-packages/ccv

wheel: $(BUILD)/dist/current

$(BUILD)/dist/installed: $(NATIVE_SOURCES)
$(BUILD)/dist/current: $(NATIVE_SOURCES) $(shell find python/ccv -name '*.py*' ! -name '*.pyc')
$(BUILD)/dist/installed $(BUILD)/dist/current: $(VENV)/ready $(SYSROOT)/ready \
    $(ONNXRUNTIME)/ready
	rm -rf $(BUILD)/dist $(BUILD)/unaudited
	CCV_SYSROOT=$(abspath $(SYSROOT)) ONNXRUNTIME_ROOT=$(abspath $(ONNXRUNTIME)) \
	  $(VENV)/bin/pip wheel --quiet --no-build-isolation --no-deps -w $(BUILD)/unaudited .
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair --zip-compression-level=9 \
	  --plat=manylinux_2_28_$(MACHINE) -w $(BUILD)/dist $(BUILD)/unaudited/*.whl
	$(VENV)/bin/pip install --quiet --no-deps --force-reinstall $(BUILD)/dist/*.whl
	touch $(BUILD)/dist/installed $(BUILD)/dist/current

# Installs the wheel beside vLLM, or the oldest or the newest hosts, as PyPI has them.
wheel-%: wheel $(BUILD)/%/ready
	$(BUILD)/$*/bin/pip install --quiet --no-deps --force-reinstall $(BUILD)/dist/*.whl

benchmark: benchmark-peers
	$(BENCHMARK).fused
	$(BENCHMARK).backward
	$(BENCHMARK).scaling
	$(BENCHMARK).sweep
	$(BENCHMARK).variants
	$(BENCHMARK).overhead
	$(BENCHMARK).hosts
	$(BENCHMARK).model
	$(BENCHMARK).programs
	$(BENCHMARK).exports

# oneDNN needs the libstdc++ beside it, so that one must be found before the system's.
benchmark-peers: wheel-newest $(PEERS)/ready
	LD_LIBRARY_PATH=$(abspath $(PEERS))/lib $(BENCHMARK).peers $(BUILD)/benchmark $(PEERS_FLAGS)

# Each CPU runs 300 kernels with 12 calls for each, and 300 schedules with 8.
# Then all share 300 whole programs, and 300 fused ones.
test-random: test-build package
	seq $(shell nproc) | xargs -P 0 -I {} sh -c 'CCV_RANDOM_SEED=$$(($(SEED) + {})) \
	  CCV_RANDOM_KERNELS=300 LD_LIBRARY_PATH=$(BUILD)/test/cuda-sim \
	  $(BUILD)/test/Unit/CCVUnitTests --gtest_brief=1 --gtest_filter="Property.*:AnySchedule.*:Gates.Give*/Tuned:RandomGradients.*"'
	CCV_RANDOM_SEED=$(SEED) CCV_RANDOM_PROGRAMS=300 \
	  $(VENV)/bin/python $(PYTEST) python/tests/test_random_*.py

asan tsan fuzz: setup
	utils/sanitize.sh $@

gpu-check: test-build wheel
	$(NINJA) unit-tests
	test/gpu-check/pack.sh $(BUILD)

# NVIDIA's own packages, for the tests that assemble the PTX: the newest assembler,
# the first that knows Blackwell, and the oldest for earlier GPUs.
cuda-tools: $(BUILD)/cuda-tools/ready

$(BUILD)/cuda-tools/ready: | setup
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet 'nvidia-cuda-nvcc==13.5.*' \
	  'nvidia-cuda-cuobjdump==13.5.*' 'nvidia-cuda-nvdisasm==13.5.*'
	$(@D)/bin/pip install --quiet --target=$(@D)/12.8 'nvidia-cuda-nvcc-cu12==12.8.*'
	$(@D)/bin/pip install --quiet --target=$(@D)/11.8 'nvidia-cuda-nvcc-cu11==11.8.*'
	touch $@

lint: build package
	$(NINJA) lint-headers
	utils/lint.sh $(BUILD)

format: $(VENV)/ready
	utils/lint.sh --fix $(BUILD)

reference: setup
	utils/write-reference.sh /usr/lib/llvm-22 docs/reference

build: setup $(BUILD)/build.ninja $(ONNXRUNTIME)/ready
	$(RECONFIGURE)
	$(NINJA)

test-build: setup $(BUILD)/build.ninja $(ONNXRUNTIME)/ready
	@utils/install-packages.sh test
	$(RECONFIGURE)
	$(NINJA) ccv-test-depends

setup:
	@utils/install-packages.sh build

$(BUILD)/build.ninja:
	cmake -S . -B $(BUILD) -G Ninja \
	  -DCMAKE_PROJECT_INCLUDE_BEFORE=$(CURDIR)/cmake/QuickTools.cmake $(CMAKE_FLAGS)

$(BUILD)/rattler/ready: | setup
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet 'py-rattler==0.30.*'
	touch $@

# PyPI's PyTorch brings gigabytes of GPU libraries, and conda-forge's need not.
$(VENV)/ready: python/requirements.txt | $(BUILD)/rattler/ready
	@echo "Installing PyTorch and python/requirements.txt into $(VENV)."
	rm -rf $(VENV)
	$(CONDA_INSTALL) $(VENV) python=3.13 pip 'pytorch 2.14.* cpu*'
	$(VENV)/bin/pip install --quiet --no-compile -r $<
	touch $@

$(BUILD)/oldest/ready $(BUILD)/newest/ready $(BUILD)/vllm/ready: $(BUILD)/%/ready: \
    python/requirements-%.txt | setup
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile -r $<
	touch $@

$(PEERS)/ready: python/requirements-benchmark.txt | $(BUILD)/rattler/ready \
    $(BUILD)/newest/ready
	rm -rf $(@D)
	$(CONDA_INSTALL) $(@D) 'onednn 3.13.* omp*'
	$(BUILD)/newest/bin/pip install --quiet --no-compile --no-deps --target=$(@D)/python -r $<
	touch $@

# The oldest libraries that manylinux_2_28 allows.
$(SYSROOT)/ready: | $(BUILD)/rattler/ready
	$(CONDA_INSTALL) $(@D) sysroot_linux-$(MACHINE:x86_%=%)=2.28 libgcc-ng=7.5 \
	  libstdcxx-ng=7.5 zlib=1.3 zstd-static=1.5
	touch $@

# For its headers, which the execution provider is built on.
$(ONNXRUNTIME)/ready: | $(BUILD)/rattler/ready
	$(CONDA_INSTALL) $(@D) 'onnxruntime-cpp 1.24.* *cpu'
	touch $@

# Other Pythons, for the tests that install ccv.
$(BUILD)/python-%/ready: | $(BUILD)/rattler/ready
	$(CONDA_INSTALL) $(@D) python=$*
	touch $@

clean:
	rm -rf $(BUILD) build-*
