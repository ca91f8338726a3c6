# usage: assemble.sh WORKLOADS.json ARCH FOLDER
# Assembles each workload's kernel to FOLDER/NAME.cubin, and prints its name and
# what ptxas says of it.
set -e
rm -rf "$3" && mkdir -p "$3"
ccv-run "$1" --emit=ptx --gpu-arch="$2" > "$3/all"
cd "$3"
csplit --quiet --suppress-matched all '/^\/\/ -----$/' '{*}'
for part in xx*; do
  name=$(sed -n '1s|// ||p' "$part")
  echo "kernel $name"
  # Many workloads share their kernel.
  key=$(sed 1d "$part" | sha256sum | cut -c1-16)
  [ -e "$key" ] ||
    ptxas --verbose --warning-as-error -arch="$2" "$part" -o "$key" > "$key.log" 2>&1
  cp "$key" "$name.cubin" && cat "$key.log"
done
