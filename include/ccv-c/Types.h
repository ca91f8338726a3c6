//===- Types.h - What a call is made of ---------------------------*- C -*-===//
//
// Both the C API and the kernels of ccv-compile take these. docs/operator.md
// and docs/serving.md give the shapes and the constraints.
//
//===----------------------------------------------------------------------===//

#ifndef CCV_C_TYPES_H
#define CCV_C_TYPES_H

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

/// Later versions may add failures.
typedef enum CcvStatus {
  CcvSuccess = 0,
  /// A size, an attribute, an option or an R rule is wrong.
  CcvInvalidValue = 1,
  /// An element type is wrong.
  CcvInvalidType = 2,
  /// The machine lacks a CPU feature, a GPU or its driver.
  CcvUnavailable = 3,
  CcvOutOfMemory = 4,
  /// The compiler or the CUDA driver reported an error.
  CcvFailure = 5,
} CcvStatus;

/// Takes the reason for a failure, and is empty after a success. May be NULL.
typedef char CcvMessage[512];

typedef enum CcvType {
  /// Marks an operand that is absent.
  CcvAbsent = 0,
  CcvF32 = 1,
  CcvF16 = 2,
  CcvBF16 = 3,
  CcvI32 = 4,
  /// One byte, which is 0 or 1.
  CcvBool = 5,
} CcvType;

/// A view of the caller's memory.
typedef struct CcvArray {
  /// The element whose indices are all 0.
  void *data;
  /// A CcvType.
  int32_t type;
  int32_t rank;
  int64_t shape[3];
  /// In elements, and of any sign.
  int64_t strides[3];
  /// Room to grow. Must be 0.
  uint64_t reserved;
} CcvArray;

/// Views a row-major array. Sizes past its rank are ignored.
#if defined(__GNUC__) && __GNUC__ >= 11
__attribute__((access(none, 1)))
#endif
static inline CcvArray ccvContiguous(const void *data, CcvType type,
                                     int32_t rank, int64_t size0, int64_t size1,
                                     int64_t size2) {
  CcvArray array = {(void *)(uintptr_t)data, type,      rank,
                    {size0, size1, size2},   {1, 1, 1}, 0};
  if (rank == 3)
    array.strides[1] = size2;
  if (rank >= 2)
    array.strides[0] = (int64_t)((uint64_t)size1 * (uint64_t)array.strides[1]);
  return array;
}

typedef void (*CcvTask)(void *closure, int64_t item);

/// Calls `task(closure, item)` once for each item from 0 to `count` - 1, in any
/// order and on any threads, and returns when all have finished. A task needs
/// 128 KiB of stack.
typedef void (*CcvParallelFor)(void *context, CcvTask task, void *closure,
                               int64_t count);

typedef enum CcvOp {
  /// With `accepted` this is commit_state, else with `statePool` or `slots`
  /// pooled_causal_conv, and else varlen_causal_conv. It is never a later op.
  CcvOpOfOperands = 0,
  CcvVarlenCausalConv = 1,
  CcvPooledCausalConv = 2,
  CcvCommitState = 3,
  CcvVarlenCausalConvGrad = 4,
} CcvOp;

/// Start from CCV_CALL_INIT.
typedef struct CcvCall {
  /// The size of this struct in the caller's header. Later versions add fields
  /// at the end, for which 0 means what it meant to have no such field.
  size_t size;

  /// "none", "silu" or "swish". NULL means "none".
  const char *activation;
  int64_t dilation;
  int64_t stateUpdateCapacity;

  CcvArray input, weight, offsets, bias, initialState, captureCount;
  CcvArray output, finalState;
  /// An output, but for a commit an input.
  CcvArray stateUpdate;
  CcvArray statePool, slots, hasInitialState, writeSlots, accepted;

  /// The most of ccv's threads to use, or 0 for one on each available CPU.
  int64_t numThreads;
  /// If set, runs the work in place of ccv's threads, which are never started.
  CcvParallelFor parallelFor;
  void *parallelContext;

  /// The CUstream to launch on.
  void *stream;

  /// If not 0, there are no `offsets`, and each sequence has this many tokens.
  /// It may stay 0 for a stacked batch, whose tokens are [B, L, C].
  int64_t tokensPerSequence;

  /// A CcvOp.
  int64_t op;

  /// Each is optional, and of the shape and type of `input`. The samples are
  /// input * inputGate, and the output is result * outputGate + residual,
  /// rounded after each step. `residual` may be the same view as `output`.
  CcvArray inputGate, outputGate, residual;

  /// "shift", or with a `cursor` "draft" or "ring". NULL means "shift".
  const char *stateLayout;
  CcvArray cursor;
  /// If `hasPadSlot` is not 0, slot `padSlot` counts as a negative one.
  int32_t hasPadSlot, padSlot;

  /// The dynamic two-tap mode. A `groupSize` of 0 means 1.
  CcvArray kernelDelta, previousMask;
  int64_t groupSize, deltaOffset;

  /// For CcvVarlenCausalConvGrad, which reads the first two and writes the
  /// others. Each is optional.
  CcvArray outputGrad, finalStateGrad;
  CcvArray inputGrad, weightGrad, biasGrad, initialStateGrad;
  /// At least ccvCountScratch elements of f32, of rank 1, which it overwrites.
  /// It needs them for `weightGrad` or `biasGrad`, and with over 16 taps.
  CcvArray scratch;

  /// For a pool or a gradient, a flag for each sequence that is padding.
  CcvArray padding;

  /// If 1, a pooled convolution on sm_90 or later may start before the kernel
  /// ahead of it on the stream has ended. No result depends on it.
  int64_t enablePDL;
  /// What each token adds to the weights of each `groupSize` channels.
  CcvArray tapDelta;
  /// For a tree of drafts: each token's parent, and the tokens to commit.
  CcvArray parents, path;
  /// After how many tokens a sequence's state is saved, and to which slots.
  CcvArray snapshotEnds, snapshotSlots;
} CcvCall;

/// No later version needs more.
static inline int64_t ccvCountScratch(int64_t tokens, int64_t sequences,
                                      int64_t channels, int64_t taps) {
  int64_t rows = taps + 1 + (taps > 16 ? taps : 0);
  int64_t tiles = (tokens + sequences + (16 * rows)) / (32 * rows);
  return (tiles > 1 ? tiles : 1) * rows * channels;
}

static inline CcvCall ccvInitCall(size_t size) {
#ifdef __cplusplus
  CcvCall call = {};
#else
  CcvCall call = {0};
#endif
  call.size = size;
  call.dilation = 1;
  return call;
}

/// A call with the default attributes and no operands.
#define CCV_CALL_INIT ccvInitCall(sizeof(CcvCall))

/// A CUDA kernel of ccv-compile, loaded into one context.
typedef struct CcvLoadedKernel CcvLoadedKernel;

// NOLINTEND(modernize-*, performance-enum-size)

#endif // CCV_C_TYPES_H
