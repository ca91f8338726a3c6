#!/usr/bin/env bash
# usage: write-reference.sh LLVM_PREFIX FOLDER
# Generates the dialect and pass reference pages from the .td files.
set -euo pipefail
include=$(dirname "$0")/../include
llvm=$1

generate() {
  "$llvm/bin/mlir-tblgen" "$1" -I "$include" -I "$llvm/include" \
    "$include/ccv/$2" | grep -v -e '^<!--' -e '^\[TOC\]$'
}

notice='<!-- Generated from the .td files by make reference. -->'
mkdir -p "$2"
{
  echo "$notice"
  # Show each custom directive as the syntax that it stands for.
  generate -gen-dialect-doc Dialect/IR/CCVOps.td | sed -E \
    's/ *.. custom<Clause>\("\\"(\w+)\\"", [^)]*\)\)/\n              \1(%value : type)/g' |
    sed '/^  *$/d'
  printf '\n## Attributes\n'
  generate -gen-attrdef-doc Dialect/IR/CCVAttrs.td | sed '/^<!--/d; s/ *$//'
} | cat --squeeze-blank >"$2/dialect.md"

{
  printf '%s\n\n# Passes\n\n## Conversions\n' "$notice"
  for folder in OnnxToCCV LinalgToCCV CCVToLinalg; do
    generate -gen-pass-doc Conversion/$folder/Passes.td
  done
  generate -gen-pass-doc Pipelines/IREE.td
  printf '\n## Steps of the pipelines\n\n%s\n' \
    'Unlike the [pipelines](../tools.md#ccv-opt), these are not a stable interface.'
  for folder in Program Kernel Kernel/CPU Kernel/CUDA Workarounds; do
    generate -gen-pass-doc $folder/Passes.td
  done
} | cat --squeeze-blank >"$2/passes.md"
