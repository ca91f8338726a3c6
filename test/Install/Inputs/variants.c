// Calls precompiled kernels for a ring, the dynamic mode and a tree.

#include "dynamic.h"
#include "ring.h"
#include "tree.h"
#include <stdio.h>

static CcvStatus callRing(void) {
  // In bf16, 2 and 1.
  const uint16_t input[] = {0x4000, 0x3f80};
  const float weight[] = {10, 1};
  const int32_t slots[] = {0, 1}, cursor[] = {-1, 5};
  float pool[] = {1, 2, 3, 4, 5, 6};
  uint16_t output[2];

  CcvCall call = CCV_CALL_INIT;
  call.tokensPerSequence = 1;
  call.stateLayout = "ring";
  call.input = ccvContiguous(input, CcvBF16, 2, 2, 1, 0);
  call.weight = ccvContiguous(weight, CcvF32, 3, 1, 1, 2);
  call.statePool = ccvContiguous(pool, CcvF32, 3, 2, 1, 3);
  call.slots = ccvContiguous(slots, CcvI32, 1, 2, 0, 0);
  call.cursor = ccvContiguous(cursor, CcvI32, 1, 2, 0, 0);
  call.output = ccvContiguous(output, CcvBF16, 2, 2, 1, 0);
  CcvMessage message;
  ring(&call, message);
  puts(message);

  call.hasPadSlot = 1;
  CcvStatus status = ring(&call, message);
  printf("output %#x %#x, pool %g %g %g %g %g %g\n", output[0], output[1],
         pool[0], pool[1], pool[2], pool[3], pool[4], pool[5]);
  return status;
}

static CcvStatus callDynamic(void) {
  const float input[] = {1, 2}, weight[] = {10, 1, 20, 2};
  const float deltas[] = {99, 1, 10}, mask[] = {0.5F};
  float state[] = {5, 6}, output[2];

  CcvCall call = CCV_CALL_INIT;
  call.tokensPerSequence = 1;
  call.groupSize = 2;
  call.input = ccvContiguous(input, CcvF32, 2, 1, 2, 0);
  call.weight = ccvContiguous(weight, CcvF32, 3, 2, 1, 2);
  call.initialState = call.finalState =
      ccvContiguous(state, CcvF32, 3, 1, 2, 1);
  call.kernelDelta = ccvContiguous(deltas, CcvF32, 3, 1, 3, 1);
  call.previousMask = ccvContiguous(mask, CcvF32, 2, 1, 1, 0);
  call.output = ccvContiguous(output, CcvF32, 2, 1, 2, 0);
  CcvMessage message;
  dynamic(&call, message);
  puts(message);

  call.deltaOffset = 1;
  CcvStatus status = dynamic(&call, message);
  printf("output %g %g\n", output[0], output[1]);
  return status;
}

static CcvStatus callTree(void) {
  // In bf16, 1 and 2, and a state of 4.
  const uint16_t input[] = {0x3f80, 0x4000}, weight[] = {0x3f80, 0x3f80};
  uint16_t pool[] = {0x4080, 0}, output[2];
  const float deltas[] = {0, 0, 0, 1};
  const int32_t ends[] = {1}, slots[] = {1};
  int32_t parents[] = {-1, 1};
  CcvCall call = CCV_CALL_INIT;
  call.tokensPerSequence = 2;
  call.input = ccvContiguous(input, CcvBF16, 2, 2, 1, 0);
  call.weight = ccvContiguous(weight, CcvBF16, 3, 1, 1, 2);
  call.statePool = ccvContiguous(pool, CcvBF16, 3, 2, 1, 1);
  call.tapDelta = ccvContiguous(deltas, CcvF32, 3, 2, 1, 2);
  call.parents = ccvContiguous(parents, CcvI32, 1, 2, 0, 0);
  call.snapshotEnds = ccvContiguous(ends, CcvI32, 2, 1, 1, 0);
  call.snapshotSlots = ccvContiguous(slots, CcvI32, 2, 1, 1, 0);
  call.output = ccvContiguous(output, CcvBF16, 2, 2, 1, 0);
  CcvMessage message;
  tree(&call, message);
  puts(message);

  parents[1] = -1;
  CcvStatus status = tree(&call, message);
  printf("output %#x %#x, pool %#x %#x\n", output[0], output[1], pool[0],
         pool[1]);
  return status;
}

int main(void) {
  return callRing() != CcvSuccess || callDynamic() != CcvSuccess ||
         callTree() != CcvSuccess;
}
