// Calls a precompiled gradient. docs/gradients.md has the command for it.

#include "backward.h"
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  const float x[] = {1, 2, 3}, weight[] = {10, 1}, state[] = {5};
  const float dy[] = {1, 2, 4}, dfinal[] = {100};
  float dx[3], dweight[2], dbias[1];
  int64_t count = ccvCountScratch(/*tokens=*/3, /*sequences=*/1, /*channels=*/1,
                                  /*taps=*/2);
  float *scratch = malloc(count * sizeof(float));

  CcvCall call = CCV_CALL_INIT;
  call.op = CcvVarlenCausalConvGrad;
  call.tokensPerSequence = 3;
  call.input = ccvContiguous(x, CcvF32, 2, 3, 1, 0);
  call.weight = ccvContiguous(weight, CcvF32, 3, 1, 1, 2);
  call.initialState = ccvContiguous(state, CcvF32, 3, 1, 1, 1);
  call.outputGrad = ccvContiguous(dy, CcvF32, 2, 3, 1, 0);
  call.finalStateGrad = ccvContiguous(dfinal, CcvF32, 3, 1, 1, 1);
  call.inputGrad = ccvContiguous(dx, CcvF32, 2, 3, 1, 0);
  call.weightGrad = ccvContiguous(dweight, CcvF32, 3, 1, 1, 2);
  call.biasGrad = ccvContiguous(dbias, CcvF32, 1, 1, 0, 0);
  call.scratch = ccvContiguous(scratch, CcvF32, 1, count, 0, 0);

  CcvMessage message;
  CcvStatus status = backward(&call, message);
  free(scratch);
  if (status != CcvSuccess) {
    puts(message);
    return 1;
  }
  printf("input %g %g %g, weight %g %g, bias %g\n", dx[0], dx[1], dx[2],
         dweight[0], dweight[1], dbias[0]);
  return 0;
}
