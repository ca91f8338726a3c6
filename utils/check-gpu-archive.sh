#!/usr/bin/env bash
# usage: check-gpu-archive.sh BUILD_DIR
# Runs part of the archive of `make gpu-check` on the simulator. Every step must
# pass but the benchmark, for which the simulator has no timings.
set -euo pipefail
build=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
tar --extract --file="$build/ccv-gpu-check.tar.gz" --directory="$folder"

if ldd "$folder"/ccv-gpu-check/bin/ccv-run | grep -E 'LLVM|MLIR'; then
  exit 1
fi
# A compute-sanitizer would not know the simulator.
CCV_SANITIZER='' LD_LIBRARY_PATH=$build/test/cuda-sim \
  "$folder/ccv-gpu-check/run" --filter='decode1|across-tiles' |
  tee "$folder/log" || true
[[ $(grep '^FAILED' "$folder/log") == "FAILED: benchmark" ]]
grep -q 'gives no timings' "$folder/log"
