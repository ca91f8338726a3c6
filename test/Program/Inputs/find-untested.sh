# usage: find-untested.sh DECLARATIONS TESTS
# Fails, and names the pass, if a .td file declares one that has no test of its own.
passes=$(
  cd "$1" && find . -name '*.td' | while read -r file; do
    folder=$(dirname "${file#./}")
    tr -d ' \n' < "$file" | grep -o 'Pass<"[^"]*' | sed "s|Pass<\"|$folder |"
  done
)
if [ -z "$passes" ]; then
  echo "no pass is declared in $1"
  exit 1
fi

status=0
while read -r folder flag; do
  case $flag in
    convert-*) name=Conversion/${flag#convert-} ;;
    ccv-cpu-* | ccv-cuda-*) name=$folder/${flag#ccv-*-} ;;
    *) name=$folder/${flag#ccv-} ;;
  esac
  if [ ! -f "$2/$name.mlir" ] && [ ! -f "$2/$name.test" ]; then
    echo "$flag: expected $name.mlir or $name.test"
    status=1
  fi
done << END
$passes
END
exit $status
