# usage: fail-each-call.sh COMMAND...
# Fails each of the command's driver calls in turn. It must report every one,
# and never crash.
call=1
while :; do
  output=$(CCV_SIM_FAIL_CALL=$call "$@" 2>&1)
  status=$?
  case $output in
  *"failing this call on purpose"*"CUDA_ERROR_UNKNOWN"*) ;;
  *"failing this call on purpose"*) status=255 ;;
  *) break ;;
  esac
  if [ "$status" -gt 2 ]; then
    echo "call $call: $output"
    exit 1
  fi
  call=$((call + 1))
done
echo "reported $((call - 1)) failures"
