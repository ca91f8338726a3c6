#!/usr/bin/env bash
# usage: check-gpu-archive.sh BUILD_DIR
# Runs the archive of `make gpu-check` on the simulator, with few cases. The two
# timings must fail there, and must not keep the report from being whole.
set -euo pipefail
build=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
tar --extract --file="$build/ccv-gpu-check.tar.xz" --directory="$folder"
root=$folder/ccv-gpu-check

if ldd "$root/bin/unit-tests" "$root/site/ccv/bin/ccv-run" | grep -E 'LLVM|MLIR'; then
  exit 1
fi
PYTHONPATH=$root/site "$build/venv/bin/python" -c \
  "import ccv; assert ccv.__file__.startswith('$root')"

# A compute-sanitizer would not know the simulator. `make test` has run the unit
# tests on it, so one share of them will do.
status=0
CCV_SANITIZER='' LD_LIBRARY_PATH=$build/test/cuda-sim \
  "$root/run" "$folder/out" --filter='decode1-bfloat16|across-tiles' \
  --parts='^(?!graphs and edge cases|new kernels and errors [^1])' || status=$?
((status == 1))
python3 - "$folder/out/report.json" <<'PYTHON'
import json
import sys

with open(sys.argv[1]) as file:
    report = json.load(file)
# The benchmark has four fused workloads too.
for name, count in (("benchmark", 5), ("tuner", 1)):
    rows = report.pop(name)["results"]
    assert len(rows) == count, rows
    assert all("gives no timings" in row["error"] for row in rows), rows
assert report["fixtures: workloads"]["status"] == "passed"
assert report["whole functions"]["status"] == "passed"
for name, part in report.items():
    assert part["status"] in ("passed", "skipped"), (name, part)
PYTHON
