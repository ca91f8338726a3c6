#!/usr/bin/env bash
# usage: pack.sh PROGRAM_DIR ARCHIVE
set -euo pipefail
here=$(dirname "$0")
limit=$((60 << 20))

stage=$(mktemp -d)
trap 'rm -rf "$stage" "$2.partial"' EXIT
root=$stage/ccv-gpu-check
mkdir "$root"
cp "$here/run" "$root"
cp -r "$1" "$root/bin"
cp -r "$here/../../fixtures" "$root"

# Take along every shared library but those of glibc.
ldd "$1"/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ {print $3}' |
  sort -u | xargs cp --dereference --target-directory="$root/bin"

tar --create --gzip --file="$2.partial" --directory="$stage" ccv-gpu-check
size=$(stat --format=%s "$2.partial")
if ((size >= limit)); then
  echo "The archive has $size bytes, and must stay under $limit." >&2
  exit 1
fi
mv "$2.partial" "$2"
echo "Wrote $2 ($((size >> 20)) MiB). Unpack it, and run ccv-gpu-check/run."
