#!/usr/bin/env bash
# usage: lint.sh [--fix] BUILD_DIR
# Runs every formatter and linter, with warnings as errors. With --fix, only
# formats the sources in place.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${*: -1}
utils/install-packages.sh lint
ruff=$build/venv/bin/ruff

# The headers that an earlier ccv-compile wrote stay as they are.
mapfile -t sources < <(find docs include lib python test tools \
  -name '*.c' -o -name '*.cpp' -o -name '*.h' ! -path 'test/Compatibility/*')
if [[ $1 == --fix ]]; then
  clang-format-22 -i "${sources[@]}"
  "$ruff" format
  exit
fi

clang-format-22 --dry-run --Werror "${sources[@]}"
"$ruff" format --check
"$ruff" check
"$build/venv/bin/mypy" --cache-dir="$build/mypy"
shellcheck .ci/run utils/*.sh test/gpu-check/{pack.sh,run}
shellcheck --shell=sh test/Inputs/*.sh test/*/Inputs/*.sh test/*/*/Inputs/*.sh

# usage: tidy BUILD_DIR FILE_PATTERN
# A precompiled header would hide a missing include, and doubles the time here.
tidy() {
  mkdir -p "$1/tidy"
  sed 's/ -Xclang -include-pch .*\.pch[^ ]*//' "$1/compile_commands.json" \
    >"$1/tidy/compile_commands.json"
  run-clang-tidy-22 -quiet -p "$1/tidy" -j "$(nproc)" "$2"
}
tidy "$build" '^(?!.*CCVPrecompiled)'
# Only the wheel's build knows how to compile these.
tidy build-wheel '/python/native/|/Backports/'
