# Sets up, builds and checks ccv on Debian 12. Elsewhere, use CMake directly.

BUILD := build
CMAKE_FLAGS ?=

.PHONY: run test gpu-check cuda-tools lint format reference build setup clean
.NOTPARALLEL:

run: build
	$(BUILD)/bin/ccv-run fixtures/conformance.json

# The build looks for a cross compiler, so that comes first.
test:
	@utils/install-packages.sh test
	@$(MAKE) --no-print-directory build
	cmake $(BUILD) >/dev/null
	ninja -C $(BUILD) -j $(shell nproc) check-ccv

gpu-check: build
	ninja -C $(BUILD) gpu-check

# NVIDIA's own packages, for the tests that assemble the PTX.
cuda-tools:
	@utils/install-packages.sh python
	python3 -m venv $(BUILD)/cuda-tools
	$(BUILD)/cuda-tools/bin/pip install --quiet 'nvidia-cuda-nvcc==13.2.*' \
	  'nvidia-cuda-cuobjdump==13.2.*' 'nvidia-cuda-nvdisasm==13.2.*'

lint: build
	ninja -C $(BUILD) lint-headers
	utils/lint.sh $(BUILD)

format:
	utils/lint.sh --fix $(BUILD)

reference: setup
	utils/write-reference.sh /usr/lib/llvm-22 docs/reference

build: setup $(BUILD)/build.ninja
	ninja -C $(BUILD) -j $(shell nproc)

setup:
	@utils/install-packages.sh build

$(BUILD)/build.ninja:
	cmake -S . -B $(BUILD) -G Ninja \
	  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
	  '-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_BASEDIR=$(CURDIR);ccache' \
	  -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld \
	  -DCMAKE_MODULE_LINKER_FLAGS=-fuse-ld=lld \
	  -DCMAKE_SHARED_LINKER_FLAGS=-fuse-ld=lld $(CMAKE_FLAGS)

clean:
	rm -rf $(BUILD)
