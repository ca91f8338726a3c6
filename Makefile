# Sets up, builds and checks ccv on Debian 12. Elsewhere, use CMake directly.

BUILD := build
CMAKE_FLAGS ?=

.PHONY: run test lint format build setup clean
.NOTPARALLEL:

run: build
	$(BUILD)/bin/ccv-run fixtures/conformance.json

test: build
	ninja -C $(BUILD) check-ccv

lint: build
	utils/lint.sh $(BUILD)

format:
	utils/lint.sh --fix $(BUILD)

build: setup $(BUILD)/build.ninja
	ninja -C $(BUILD) -j $(shell nproc)

setup:
	@utils/install-packages.sh build

$(BUILD)/build.ninja:
	cmake -S . -B $(BUILD) -G Ninja \
	  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld $(CMAKE_FLAGS)

clean:
	rm -rf $(BUILD)
