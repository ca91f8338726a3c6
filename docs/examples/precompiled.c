// Decodes one token of two channels, with a kernel from ccv-compile.

#include "conv.h"

#include <stdio.h>

int main(void) {
  float token[] = {1, 2}, weights[] = {10, 1, 20, 1}, states[] = {5, 6};
  float result[2];
  int32_t offsets[] = {0, 1};

  CcvCall call = CCV_CALL_INIT;
  call.offsets = ccvContiguous(offsets, CcvI32, 1, 2, 0, 0);
  call.input = ccvContiguous(token, CcvF32, 2, 1, 2, 0);
  call.output = ccvContiguous(result, CcvF32, 2, 1, 2, 0);
  call.weight = ccvContiguous(weights, CcvF32, 3, 2, 1, 2);
  call.initialState = call.finalState =
      ccvContiguous(states, CcvF32, 3, 1, 2, 1);

  CcvMessage message;
  if (conv(&call, message) != CcvSuccess) {
    fprintf(stderr, "%s\n", message);
    return 1;
  }
  printf("%g %g\n", result[0], result[1]);
  return 0;
}
