// Convolves three tokens of one channel, with a kernel compiled on first use.

#include "ccv-c/Engine.h"

#include <stdio.h>

int main(void) {
  float input[] = {1, 2, 3}, weight[] = {10, 1}, state[] = {5}, output[3];
  int32_t offsets[] = {0, 3};

  CcvCall call = CCV_CALL_INIT;
  call.input = ccvContiguous(input, CcvF32, 2, 3, 1, 0);
  call.weight = ccvContiguous(weight, CcvF32, 3, 1, 1, 2);
  call.offsets = ccvContiguous(offsets, CcvI32, 1, 2, 0, 0);
  call.initialState = ccvContiguous(state, CcvF32, 3, 1, 1, 1);
  call.finalState = call.initialState;
  call.output = ccvContiguous(output, CcvF32, 2, 3, 1, 0);

  CcvEngine *engine;
  CcvMessage message;
  CcvStatus status = ccvCreateEngine(NULL, &engine, message);
  if (status == CcvSuccess)
    status = ccvLaunch(engine, &call, message);
  ccvDestroyEngine(engine);

  if (status == CcvSuccess)
    printf("%g %g %g, state %g\n", output[0], output[1], output[2], state[0]);
  else
    fprintf(stderr, "%s\n", message);
  return status;
}
