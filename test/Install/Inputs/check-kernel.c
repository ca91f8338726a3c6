// Holds a kernel of ccv-compile to a float64 model of the operator. The kernel
// is `checked`, with K = 4, d = 2, a bias and SiLU. TYPE is its CcvType, and
// with ON_CUDA it runs in managed memory.

#include "checked.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { B = 4, N = 150, C = 77, K = 4, D = 2, P = (K - 1) * D };
static const int32_t bounds[B + 1] = {0, 1, 1, 6, N};

#ifdef ON_CUDA
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int);
int cuCtxPushCurrent_v2(void *), cuMemAllocManaged(void **, size_t, unsigned);
#endif

static CcvArray allocate(CcvType type, int rank, int64_t size0, int64_t size1,
                         int64_t size2) {
  void *data = NULL;
  size_t bytes = size0 * size1 * size2 * sizeof(float);
#ifdef ON_CUDA
  cuMemAllocManaged(&data, bytes, 1);
#else
  data = malloc(bytes);
#endif
  return ccvContiguous(data, type, rank, size0, size1, size2);
}

typedef union {
  float value;
  uint32_t bits;
} Word;

static double get(CcvArray array, int index) {
  if (array.type == CcvF16)
    return (double)((_Float16 *)array.data)[index];
  if (array.type == CcvF32)
    return ((float *)array.data)[index];
  return (Word){.bits = (uint32_t)((uint16_t *)array.data)[index] << 16}.value;
}

static CcvArray fill(int rank, int size0, int size1, int size2) {
  CcvArray array = allocate(TYPE, rank, size0, size1, size2);
  for (int index = 0; index < size0 * size1 * size2; ++index) {
    Word word = {(float)sin((index * 1.7) + size0 + size2)};
    if (array.type == CcvF16)
      ((_Float16 *)array.data)[index] = (_Float16)word.value;
    else if (array.type == CcvF32)
      ((float *)array.data)[index] = word.value;
    else
      ((uint16_t *)array.data)[index] = word.bits >> 16;
  }
  return array;
}

static double getSample(const CcvCall *call, int b, int c, int i) {
  return i < P ? get(call->initialState, (((b * C) + c) * P) + i)
               : get(call->input, ((bounds[b] + i - P) * C) + c);
}

static int countMismatches(const CcvCall *call) {
  static const double relative[] = {
      [CcvF32] = 1e-5, [CcvF16] = 0x1p-11, [CcvBF16] = 0x1p-8};
  int count = 0;
  for (int b = 0; b < B; ++b)
    for (int c = 0; c < C; ++c) {
      int length = bounds[b + 1] - bounds[b];
      for (int t = 0; t < length; ++t) {
        double sum = get(call->bias, c);
        for (int k = 0; k < K; ++k)
          sum += get(call->weight, (c * K) + k) *
                 getSample(call, b, c, t + (k * D));
        sum /= 1 + exp(-sum);
        double error = get(call->output, ((bounds[b] + t) * C) + c) - sum;
        count += !(fabs(error) <= 1e-5 + (relative[TYPE] * fabs(sum)));
      }
      for (int j = 0; j < P; ++j)
        count += get(call->finalState, (((b * C) + c) * P) + j) !=
                 getSample(call, b, c, length + j);
    }
  return count;
}

static CcvStatus run(const CcvCall *call) {
  CcvMessage message;
#ifdef ON_CUDA
  CcvLoadedKernel *kernel = NULL;
  CcvStatus status = checked_load(&kernel, message);
  if (status == CcvSuccess)
    status = checked(kernel, call, message);
  if (status == CcvSuccess)
    status = checked_check_status(kernel, message);
  if (kernel && checked_unload(kernel, NULL) != CcvSuccess)
    abort();
#else
  CcvStatus status = checked(call, message);
#endif
  printf("status %d: %s\n", (int)status, message);
  return status;
}

int main(void) {
#ifdef ON_CUDA
  void *context = NULL;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
      cuCtxPushCurrent_v2(context))
    return 2;
#endif
  static CcvCall call;
  call = CCV_CALL_INIT;
  call.activation = "silu";
  call.dilation = D;
  call.numThreads = 2;
  call.input = fill(2, N, C, 1);
  call.weight = fill(3, C, 1, K);
  call.bias = fill(1, C, 1, 1);
  call.initialState = fill(3, B, C, P);
  call.output = fill(2, N, C, 1);
  call.finalState = fill(3, B, C, P);
  call.offsets = allocate(CcvI32, 1, B + 1, 1, 1);
  int32_t *offsets = call.offsets.data;
  for (int b = 0; b <= B; ++b)
    offsets[b] = bounds[b];

  if (run(&call) != CcvSuccess)
    return 1;
  printf("%d mismatches\n", countMismatches(&call));

  offsets[0] = 1;
  run(&call);
  offsets[0] = 0;
  call.activation = NULL;
  run(&call);
  call.activation = "swish";
  call.input.strides[1] = 0;
  run(&call);
  call.bias = (CcvArray){0};
  run(&call);
  return 0;
}
