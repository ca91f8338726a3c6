# usage: exits.sh STATUS COMMAND...
expected=$1
shift
"$@"
found=$?
if [ "$found" -ne "$expected" ]; then
  echo "expected exit status $expected, found $found" >&2
  exit 1
fi
