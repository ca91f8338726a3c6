// Calls a precompiled kernel with both gates, and a residual in place.

#include "gated.h"

#include <stdio.h>

static CcvArray viewTokens(const float *data) {
  return ccvContiguous(data, CcvF32, 2, 3, 1, 0);
}

int main(void) {
  const float input[] = {1, 2, 3}, weight[] = {10, 1};
  const float inputGate[] = {2, -1, 3}, outputGate[] = {1, 2, -1};
  float state[] = {5}, sums[] = {100, 200, 300};
  CcvCall call = CCV_CALL_INIT;
  call.tokensPerSequence = 3;
  call.input = viewTokens(input);
  call.weight = ccvContiguous(weight, CcvF32, 3, 1, 1, 2);
  call.initialState = call.finalState =
      ccvContiguous(state, CcvF32, 3, 1, 1, 1);
  call.inputGate = viewTokens(inputGate);
  call.outputGate = viewTokens(outputGate);
  call.output = viewTokens(sums);

  CcvMessage message;
  gated(&call, message);
  puts(message);
  call.residual = call.output;
  CcvStatus status = gated(&call, message);
  printf("%g %g %g, state %g\n", sums[0], sums[1], sums[2], state[0]);
  return status != CcvSuccess;
}
