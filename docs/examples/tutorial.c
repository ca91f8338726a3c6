// Runs the tutorial's kernel on a prompt, and then on one more token.

#include "conv.h"

#include <stdio.h>
#include <stdlib.h>

/// Convolves `length` tokens, at most 3, and updates `state` in place.
static void step(const float *tokens, int32_t length, float *state) {
  float weights[] = {100, 10, 1}, output[3];
  int32_t offsets[] = {0, length};

  CcvCall call = CCV_CALL_INIT;
  call.input = ccvContiguous(tokens, CcvF32, 2, length, 1, 0);
  call.weight = ccvContiguous(weights, CcvF32, 3, 1, 1, 3);
  call.offsets = ccvContiguous(offsets, CcvI32, 1, 2, 0, 0);
  call.output = ccvContiguous(output, CcvF32, 2, length, 1, 0);
  call.initialState = call.finalState =
      ccvContiguous(state, CcvF32, 3, 1, 1, 2);

  CcvMessage message;
  if (conv(&call, message) != CcvSuccess) {
    fprintf(stderr, "%s\n", message);
    exit(1);
  }
  printf("output");
  for (int32_t t = 0; t < length; ++t)
    printf(" %g", output[t]);
  printf(", state %g %g\n", state[0], state[1]);
}

int main(void) {
  float state[] = {1, 2}, prompt[] = {3, 4, 5}, next[] = {6};
  step(prompt, 3, state);
  step(next, 1, state);
  return 0;
}
