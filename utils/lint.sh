#!/usr/bin/env bash
# usage: lint.sh [--fix] BUILD_DIR
# Runs every formatter and linter, with warnings as errors. With --fix, only
# formats the sources in place.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${*: -1}
utils/install-packages.sh lint
ruff=$build/lint-venv/bin/ruff
if [[ ! -x $ruff ]]; then
  python3 -m venv "$build/lint-venv"
  "$build/lint-venv/bin/pip" install --quiet 'ruff==0.14.*'
fi

mapfile -t sources < <(find docs include lib test tools \
  -name '*.c' -o -name '*.cpp' -o -name '*.h')
if [[ $1 == --fix ]]; then
  clang-format-22 -i "${sources[@]}"
  "$ruff" format
  exit
fi

clang-format-22 --dry-run --Werror "${sources[@]}"
"$ruff" format --check
"$ruff" check
shellcheck .ci/run utils/*.sh test/gpu-check/{pack.sh,run}
shellcheck --shell=sh test/Inputs/*.sh test/*/Inputs/*.sh test/*/*/Inputs/*.sh
run-clang-tidy-22 -quiet -p "$build" -j "$(nproc)"
